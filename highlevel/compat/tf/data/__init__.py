"""`tf.data`."""

from highlevel.compat.tf._front import absent
from highlevel.compat.tf.data import experimental
from highlevel.data import (
    AUTOTUNE,
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    Dataset,
    DatasetSpec,
    FixedLengthRecordDataset,
    Iterator,
    NumpyIterator,
    Options,
    TextLineDataset,
    TFRecordDataset,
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
    "FixedLengthRecordDataset",
    "TextLineDataset",
    "TFRecordDataset",
    "experimental",
]
__getattr__ = absent(__name__)
