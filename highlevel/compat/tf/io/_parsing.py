"""The ops that turn strings into other tensors, and back."""

import base64
import binascii
from collections.abc import Sequence
from typing import Any

import numpy as np

from highlevel.compat.tf._front import op
from highlevel.data import csv_rows, examples, tensor_bytes
from highlevel.text.strings import as_text, each
from lowlevel import Tensor, dtypes, ops
from lowlevel.ops.host import call_host

Features = dict[str, Any]


@op
def parse_example(serialized: Any, features: Features, example_names: Any = None) -> Features:
    """Return a tensor for each of `features`, with a row for each serialized `Example`.

    `example_names` are only labels.
    """
    return examples.parse_examples(as_text(serialized), features)


@op
def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None
) -> Features:
    """Return a tensor for each of `features`, from one serialized `Example`."""
    if (serialized := as_text(serialized)).ndim:
        raise ValueError(f"Got the shape {serialized.shape}. For a batch, use `parse_example`.")
    return examples.parse_examples(serialized, features)


@op
def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
) -> tuple[Features, Features]:
    """Return the context of a `SequenceExample`, and its feature lists with a row for each step."""
    return examples.parse_sequence(serialized, context_features or {}, sequence_features or {})


@op
def serialize_tensor(tensor: Any) -> Tensor:
    """Return one string that holds the type, shape and values of `tensor`."""
    write = lambda x: [np.array(tensor_bytes.serialize(x), object)]
    return call_host(write, [tensor], [((), "string")], pure=True)[0]


@op
def parse_tensor(serialized: Any, out_type: Any) -> Tensor:
    """Undo `serialize_tensor`."""
    if (serialized := as_text(serialized)).ndim:
        raise ValueError(f"Expected one string, but got the shape {serialized.shape}.")
    read = lambda x: [tensor_bytes.parse(x.item(), dtypes.standardize(out_type))]
    return call_host(read, [serialized], [(None, out_type)], pure=True)[0]


@op
def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """Return a tensor for each column of `records`. A default gives its column a type.

    An empty default, such as `tf.constant([], tf.int32)`, makes the column required.
    """
    records, dialect = as_text(records), csv_rows.Dialect(field_delim, use_quote_delim, na_value)
    defaults = [ops.convert_to_tensor(csv_rows.as_default(x)) for x in record_defaults]
    decode = lambda x, *defaults: csv_rows.Columns(defaults, dialect, select_cols).decode(x)
    results = [(ops.shape(records), default.dtype) for default in defaults]
    return list(call_host(decode, [records, *defaults], results, pure=True))


@op
def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: int | None = None
) -> Tensor:
    """Read each string's bytes as numbers, along a new axis. `fixed_length` cuts or pads them."""
    strings, kind = as_text(input_bytes), dtypes.to_numpy(dtypes.standardize(out_type))
    decode = lambda x: [tensor_bytes.numbers_in(x, kind, little_endian, fixed_length)]
    count = None if fixed_length is None else fixed_length // kind.itemsize
    return call_host(decode, [strings], [((*ops.shape(strings), count), out_type)], pure=True)[0]


@op
def encode_base64(input: Any, pad: bool = False) -> Tensor:
    """Spell each string in the base 64 of web addresses, with `-` and `_`."""
    encode = lambda x: base64.urlsafe_b64encode(x).rstrip(b"" if pad else b"=")
    return each(encode, "string", as_text(input))


@op
def decode_base64(input: Any) -> Tensor:
    """Undo `encode_base64`, with or without padding."""

    def decode(text: bytes) -> bytes:
        try:
            return base64.b64decode(text + b"=" * (-len(text) % 4), b"-_", validate=True)
        except binascii.Error as error:
            raise ValueError(f"{text!r:.80} is not base 64: {error}.") from None

    return each(decode, "string", as_text(input))
