"""`Example` messages, and turning their lists of values into tensors.

Each kind of feature says which arrays it needs (`_specs`), fills them from one list of values per
row (`_arrays`), and wraps the resulting tensors (`_result`). `lead` is the shape of the rows:
`()` for a single example, and otherwise their number.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from highlevel import protos
from highlevel.data.blocks import as_array
from highlevel.text.ragged import RaggedTensor
from lowlevel import SparseTensor, Tensor, dtypes, ops
from lowlevel.ops.host import call_host

Rows = Sequence[list[Any] | None]  # None where the feature is missing.
Lead = tuple[Any, ...]
_LISTS = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}


@functools.cache
def messages() -> Any:
    """Return the classes `Example`, `SequenceExample` and those of their parts."""
    return protos.declare(
        BytesList="repeated bytes value = 1",
        FloatList="repeated float value = 1",
        Int64List="repeated int64 value = 1",
        Feature="""oneof kind BytesList bytes_list = 1; oneof kind FloatList float_list = 2;
            oneof kind Int64List int64_list = 3""",
        Features="map<string, Feature> feature = 1",
        FeatureList="repeated Feature feature = 1",
        FeatureLists="map<string, FeatureList> feature_list = 1",
        Example="Features features = 1",
        SequenceExample="Features context = 1; FeatureLists feature_lists = 2",
    )


def parsed(kind: Any, data: bytes) -> Any:
    """Return the message of this class that `data` holds."""
    from google.protobuf.message import DecodeError

    try:
        return kind.FromString(data)
    except DecodeError:
        raise ValueError(
            f"The {len(data)} bytes {data[:24]!r}... are not a serialized {kind.__name__}."
        ) from None


class _Feature:
    dtype: Any

    def __post_init__(self) -> None:
        if dtypes.standardize(self.dtype) not in _LISTS:
            raise ValueError(f"A feature's type is one of {list(_LISTS)}, not {self.dtype}.")

    def _specs(self, lead: Lead) -> list[tuple[Any, Any]]:
        raise NotImplementedError

    def _arrays(self, rows: Rows, lead: Lead) -> list[Any]:
        raise NotImplementedError

    def _result(self, tensors: list[Tensor], lead: Lead) -> Any:
        return tensors[0]

    def _joined(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return all values in one vector, and how many each row has."""
        values = [value for row in rows for value in row or ()]
        lengths = np.array([len(row or ()) for row in rows], "int64")
        return np.array(values, dtypes.to_numpy(dtypes.standardize(self.dtype))), lengths

    def _values_in(self, feature: Any) -> list[Any] | None:
        kind = None if feature is None else feature.WhichOneof("kind")
        if kind not in (None, _LISTS[dtype := dtypes.standardize(self.dtype)]):
            raise ValueError(f"it is described as {dtype}, but holds a `{kind}`.")
        return getattr(feature, kind).value[:] if kind else None


def _sizes(shape: Any) -> tuple[int, ...]:
    sizes = [shape] if isinstance(shape, int) else list(shape)
    if any(size is None or size < 0 for size in sizes):
        raise ValueError(f"A feature's shape must be fixed, not {shape}. Use `VarLenFeature`.")
    return tuple(map(int, sizes))


@dataclass
class FixedLenFeature(_Feature):
    """A feature that has the same `shape` in every example. Without a default it is required."""

    shape: Any
    dtype: Any
    default_value: Any = None

    def _specs(self, lead: Lead) -> list[tuple[Any, Any]]:
        return [((*lead, *_sizes(self.shape)), self.dtype)]

    def _arrays(self, rows: Rows, lead: Lead) -> list[Any]:
        shape = _sizes(self.shape)
        if None in rows:
            if self.default_value is None:
                raise ValueError("it is missing. Check its name, or give it a `default_value`.")
            default = as_array(self.default_value, self.dtype).ravel().tolist()
            rows = [default if row is None else row for row in rows]
        values, lengths = self._joined(rows)
        if wrong := set(lengths.tolist()) - {math.prod(shape)}:
            raise ValueError(f"its {min(wrong)} values do not have the shape {list(shape)}.")
        return [values.reshape(lead + shape)]


@dataclass
class FixedLenSequenceFeature(_Feature):
    """Any number of steps of one `shape`. A batch is padded with `default_value`."""

    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None

    def _specs(self, lead: Lead) -> list[tuple[Any, Any]]:
        if not self.allow_missing:
            raise ValueError("In an `Example`, a sequence feature needs `allow_missing=True`.")
        return [((*lead, None, *_sizes(self.shape)), self.dtype)]

    def _arrays(self, rows: Rows, lead: Lead) -> list[Any]:
        (values, lengths), shape = self._joined(rows), _sizes(self.shape)
        if (lengths % math.prod(shape)).any():
            raise ValueError(f"its values do not divide into steps of the shape {list(shape)}.")
        zero = "" if values.dtype.hasobject else 0
        filler = as_array(zero if self.default_value is None else self.default_value, self.dtype)
        width = lengths.max(initial=0)
        padded = np.full((len(rows), width), filler)
        padded[np.arange(width) < lengths[:, None]] = values
        return [padded.reshape(*lead, width // math.prod(shape), *shape)]


@dataclass
class VarLenFeature(_Feature):
    """A feature with any number of values, which becomes a sparse tensor."""

    dtype: Any

    def _specs(self, lead: Lead) -> list[tuple[Any, Any]]:
        rank = len(lead) + 1
        return [((None, rank), "int64"), ((None,), self.dtype), ((rank,), "int64")]

    def _arrays(self, rows: Rows, lead: Lead) -> list[Any]:
        values, lengths = self._joined(rows)
        width = lengths.max(initial=0)
        numbers = np.repeat(np.arange(len(rows)), lengths)
        places = np.arange(len(values)) - (lengths.cumsum() - lengths)[numbers]
        return [np.stack([numbers, places] if lead else [places], 1), values, [*lead, width]]

    def _result(self, tensors: list[Tensor], lead: Lead) -> Any:
        return SparseTensor._join(
            tensors, (*[n if isinstance(n, int) else None for n in lead], None)
        )


@dataclass
class RaggedFeature(_Feature):
    """A feature with any number of values, which becomes a ragged tensor in a batch."""

    dtype: Any
    value_key: str | None = None
    partitions: Sequence[Any] = ()
    row_splits_dtype: Any = "int32"
    validate: bool = False  # It is about `partitions`.

    def _specs(self, lead: Lead) -> list[tuple[Any, Any]]:
        if self.partitions:
            raise NotImplementedError(
                "`RaggedFeature` takes no `partitions`. Parse them as features of their own, and "
                "use `RaggedTensor.from_row_lengths`."
            )
        splits = [((None if n is None else n + 1,), self.row_splits_dtype) for n in lead]
        return [((None,), self.dtype), *splits]

    def _arrays(self, rows: Rows, lead: Lead) -> list[Any]:
        values, lengths = self._joined(rows)
        return [values, np.pad(lengths.cumsum(), (1, 0))] if lead else [values]

    def _result(self, tensors: list[Tensor], lead: Lead) -> Any:
        return RaggedTensor(tensors[0], tensors[1]) if lead else tensors[0]


def parse_examples(serialized: Any, features: dict[str, Any]) -> dict[str, Any]:
    """Return a tensor for each of `features`, from one serialized `Example` or a vector of them."""
    if not features:
        raise ValueError("`features` must describe at least one feature.")
    serialized = _strings(serialized, 1)
    load = lambda data: parsed(messages().Example, data).features.feature
    return _parse(serialized, features, ops.shape(serialized), load, _of_each)


def parse_sequence(
    serialized: Any, context: dict[str, Any], lists: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the context and the feature lists of one serialized `SequenceExample`."""
    if not context and not lists:
        raise ValueError("Describe at least one feature, of the context or of the sequence.")
    serialized = _strings(serialized, 0)
    load = lambda data: parsed(messages().SequenceExample, data)
    optional = {key for key, feature in lists.items() if getattr(feature, "allow_missing", True)}

    def steps(examples: list[Any], key: str) -> Sequence[Any]:
        found = examples[0].feature_lists.feature_list.get(key)
        if found is None and key in lists and key not in optional:
            raise ValueError("it is missing. Check its name, or set `allow_missing=True`.")
        return [] if found is None else found.feature

    return (
        _parse(serialized, context, (), lambda data: load(data).context.feature, _of_each),
        _parse(serialized, {key: _step(x) for key, x in lists.items()}, (None,), load, steps),
    )


def _step(feature: Any) -> Any:
    if isinstance(feature, FixedLenFeature):
        raise ValueError("A feature list needs a `FixedLenSequenceFeature`.")
    if isinstance(feature, FixedLenSequenceFeature):
        return FixedLenFeature(feature.shape, feature.dtype, feature.default_value)
    return feature


def _of_each(examples: list[Any], key: str) -> list[Any]:
    return [example.get(key) for example in examples]


def _strings(serialized: Any, rank: int) -> Tensor:
    serialized = ops.convert_to_tensor(serialized, "string")
    if serialized.ndim > rank:
        raise ValueError(
            f"Expected one serialized example{' or a vector of them' * rank}, but got the shape "
            f"{serialized.shape}."
        )
    return serialized


def _parse(
    serialized: Tensor,
    features: dict[str, Any],
    lead: Lead,
    load: Callable[[bytes], Any],
    rows_in: Callable[[list[Any], str], Sequence[Any]],
) -> dict[str, Any]:
    features = dict(features)
    for key, feature in features.items():
        if not isinstance(feature, _Feature):
            raise ValueError(f"'{key}' needs a `FixedLenFeature` or the like, not {feature!r:.80}.")

    def run(strings: np.ndarray) -> list[Any]:
        examples, arrays = [load(data) for data in strings.flat], []
        for key, feature in features.items():
            try:
                found = rows_in(examples, getattr(feature, "value_key", None) or key)
                rows = [feature._values_in(x) for x in found]
                arrays += feature._arrays(rows, (len(rows),) * len(lead))
            except ValueError as error:
                raise ValueError(f"Cannot parse the feature '{key}': {error}") from None
        return arrays

    specs = [feature._specs(lead) for feature in features.values()]
    results = iter(call_host(run, [serialized], [*itertools.chain(*specs)], True) if specs else ())
    return {
        key: feature._result([next(results) for _ in own], lead)
        for (key, feature), own in zip(features.items(), specs)
    }
