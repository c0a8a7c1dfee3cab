"""Input pipelines, with the methods and the behaviour of `tf.data`.

A `Dataset` is a chain of stages. To iterate it, each stage opens a reader, which asks the one
before it for as many elements as it needs. They travel in blocks of stacked arrays.

A good order to read in: `blocks`, `reader`, `stage`, `dataset`, `order`, `functions`.
"""

from highlevel.data.csv_batches import make_csv_dataset
from highlevel.data.csv_rows import CsvDataset
from highlevel.data.dataset import Dataset
from highlevel.data.options import AutoShardPolicy, Options
from highlevel.data.records import TFRecordDataset
from highlevel.data.specs import DatasetSpec, RaggedTensorSpec, SparseTensorSpec, TensorSpec
from highlevel.data.stage import (
    AUTOTUNE,
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    NumpyIterator,
    OutOfRangeError,
)
from highlevel.data.stage import DatasetIterator as Iterator
from highlevel.data.streams import FixedLengthRecordDataset, TextLineDataset

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "AutoShardPolicy",
    "Dataset",
    "DatasetSpec",
    "Iterator",
    "NumpyIterator",
    "Options",
    "OutOfRangeError",
    "RaggedTensorSpec",
    "TensorSpec",
    "CsvDataset",
    "FixedLengthRecordDataset",
    "SparseTensorSpec",
    "TFRecordDataset",
    "TextLineDataset",
    "make_csv_dataset",
]
