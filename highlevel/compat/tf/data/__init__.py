"""`tf.data`."""

from highlevel.compat.tf._front import absent
from highlevel.compat.tf.data import experimental
from highlevel.data import (
    AUTOTUNE,
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    Dataset,
    DatasetSpec,
    Iterator,
    NumpyIterator,
    Options,
)

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "DatasetSpec",
    "Iterator",
    "NumpyIterator",
    "Options",
    "experimental",
]
__getattr__ = absent(__name__)
