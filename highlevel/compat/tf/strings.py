"""`tf.strings`. Text is bytes, so lengths and positions count bytes unless a `unit` says otherwise.

>>> from highlevel.compat import tf
>>> tf.strings.split(tf.strings.lower(["To be", "Or"])).to_list()
[[b'to', b'be'], [b'or']]
"""

import builtins
from typing import Any

import numpy as np

from highlevel.compat.tf._front import absent, op
from highlevel.text import formatting, hashes, patterns, unicode
from highlevel.text import strings as text
from highlevel.text.ragged import as_tensor, is_ragged
from highlevel.text.strings import as_bytes, as_text, cut, each, each_row, on_arrays
from lowlevel import dtypes, ops
from lowlevel.ops.host import call_host

# fmt: off
__all__ = [
    "as_string", "bytes_split", "format", "join", "length", "lower", "ngrams", "reduce_join",
    "regex_full_match", "regex_replace", "split", "strip", "substr", "to_hash_bucket_fast",
    "to_hash_bucket_strong", "to_number", "unicode_decode", "unicode_encode", "unicode_split",
    "unicode_transcode", "upper",
]
# fmt: on
__getattr__ = absent(__name__)


def _change_case(method: str, x: Any, encoding: str) -> Any:
    if encoding not in ("", "utf-8"):
        raise ValueError(f"`encoding` must be '', for ASCII, or 'utf-8', but got {encoding!r}.")
    in_unicode = lambda s: patterns.encode(getattr(patterns.decode(s), method)())
    return each(in_unicode if encoding else getattr(bytes, method), "string", as_text(x))


@op
def lower(input: Any, encoding: str = "") -> Any:
    """Return the text in lower case: only its ASCII letters, unless `encoding` is "utf-8"."""
    return _change_case("lower", input, encoding)


@op
def upper(input: Any, encoding: str = "") -> Any:
    """Return the text in upper case: only its ASCII letters, unless `encoding` is "utf-8"."""
    return _change_case("upper", input, encoding)


@op
def strip(input: Any) -> Any:
    """Remove white space from both ends."""
    return each(bytes.strip, "string", as_text(input))


def _is_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f"`unit` must be 'BYTE' or 'UTF8_CHAR', but got {unit!r}.")
    return unit == "UTF8_CHAR"


@op
def length(input: Any, unit: str = "BYTE") -> Any:
    """Return the length of each string, in bytes or in characters ("UTF8_CHAR")."""
    characters = lambda s: len(patterns.decode(s))
    return each(characters if _is_characters(unit) else len, "int32", as_text(input))


@op
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE") -> Any:
    """Return `len` units from `pos` on. A negative `pos` counts from the end."""

    def part(s: Any, start: int, size: int) -> Any:
        if abs(start) > builtins.len(s):
            raise ValueError(f"The position {start} is outside the string {s!r:.80}.")
        return s[start:][: None if size < 0 else size]

    characters = lambda s, *where: patterns.encode(part(patterns.decode(s), *where))
    return each(characters if _is_characters(unit) else part, "string", as_text(input), pos, len)


@op
def regex_replace(input: Any, pattern: Any, rewrite: Any, replace_global: bool = True) -> Any:
    r"""Replace the matches of an RE2 pattern, or only the first. In `rewrite`, `\1` is group 1."""
    pattern, rewrite = (patterns.decode(as_bytes(x)) for x in (pattern, rewrite))
    replace = patterns.replacer(pattern, rewrite, count=0 if replace_global else 1)
    return each(replace, "string", as_text(input))


@op
def regex_full_match(input: Any, pattern: Any) -> Any:
    """Return whether an RE2 pattern matches the whole of each string."""
    compiled = patterns.translate(patterns.decode(as_bytes(pattern)))
    return each(lambda s: bool(compiled.fullmatch(patterns.decode(s))), "bool", as_text(input))


@op
def split(input: Any, sep: Any = None, maxsplit: int = -1) -> Any:
    """Cut each string at `sep`, by default at white space. The new last axis is ragged."""
    separator = None if sep is None else as_bytes(sep) or None
    return cut(lambda s: s.split(separator, maxsplit or -1), "string", input)


@op
def bytes_split(input: Any) -> Any:
    """Cut each string into single bytes."""
    return cut(lambda s: [bytes([byte]) for byte in s], "string", input)


@op
def join(inputs: Any, separator: Any = "") -> Any:
    """Join several tensors of text, entry by entry."""
    glue = as_bytes(separator)
    return each(lambda *parts: glue.join(parts), "string", *map(as_text, inputs))


@op
def reduce_join(inputs: Any, axis: Any = None, keepdims: bool = False, separator: Any = "") -> Any:
    """Join the strings along an axis, along several in turn, or by default along all."""
    x, glue = as_text(inputs), as_bytes(separator).join
    rank = x.ndim
    axes = range(rank)[::-1] if axis is None else [range(rank)[a] for a in np.ravel(axis)]
    left = list(range(rank))
    for number in axes:
        if number != left[-1] and is_ragged(x):
            raise ValueError("A ragged tensor can be joined only from its last axis backwards.")
        x = each_row(glue, "string", x if is_ragged(x) else ops.moveaxis(x, left.index(number), -1))
        left.remove(number)
    return x[tuple(slice(None) if i in left else None for i in range(rank))] if keepdims else x


@op
def ngrams(
    data: Any,
    ngram_width: Any,
    separator: Any = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
) -> Any:
    """Join each run of `ngram_width` neighbours on the last axis. There may be several widths."""
    widths, glue, data = np.ravel(ngram_width).tolist(), as_bytes(separator), as_text(data)
    if min(widths) < 1 or (padding_width is not None and (pad_values is None or padding_width < 1)):
        raise ValueError("Widths must be 1 or more, and `padding_width` needs `pad_values`.")
    pads = pad_values if isinstance(pad_values, list | tuple) else [pad_values or ""] * 2
    before, after = map(as_bytes, pads)

    def padded(words: list[bytes], width: int) -> list[bytes]:
        count = 0 if pad_values is None else min(padding_width or width, width - 1)
        return [before] * count + words + [after] * count

    def runs(words: list[bytes]) -> list[bytes]:
        found = [run for n in widths for run in text.ngrams(padded(words, n), n, glue)]
        if preserve_short_sequences and words and not found:
            return [glue.join(padded(words, max(widths)))]
        return found

    result = each_row(runs, "string", data, many=True)
    return result.to_tensor() if is_ragged(result) and not is_ragged(data) else result


@op
def to_number(input: Any, out_type: Any = "float32") -> Any:
    """Read the number that each string spells."""
    dtype = dtypes.standardize(out_type)
    return each(lambda s: formatting.parse_number(s, dtype), dtype, as_text(input))


@op
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Any:
    """Write each number as text. A float gets 6 decimals, unless `precision` says otherwise."""
    x = as_tensor(input)
    style = "e" if scientific else "g" if shortest else "f"
    return each(formatting.writer(x.dtype, precision, style, width, fill), "string", x)


@op
def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3) -> Any:
    """Put tensors in the placeholders. Only `summarize` entries at each end of an axis show."""
    tensors = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    first, *rest = template.encode().split(placeholder.encode())
    if len(rest) != len(tensors):
        raise ValueError(f"There are {len(rest)} placeholders for {len(tensors)} tensors.")

    def fill(*arrays: np.ndarray) -> list[bytes]:
        parts = [formatting.summary(x, summarize) + after for x, after in zip(arrays, rest)]
        return [b"".join([first, *parts])]

    return call_host(fill, tensors, [((), "string")], pure=True)[0]


def _hash(x: Any, count: int, key: Any) -> Any:
    if count < 1 or not (key is None or len(key) == 2):
        raise ValueError("`num_buckets` must be 1 or more, and a `key` is two integers.")
    return on_arrays(lambda x: hashes.buckets(x, count, key), "int64", as_text(x))


@op
def to_hash_bucket_fast(input: Any, num_buckets: int) -> Any:
    """Return each string's FarmHash fingerprint, modulo `num_buckets`."""
    return _hash(input, num_buckets, None)


@op
def to_hash_bucket_strong(input: Any, num_buckets: int, key: Any) -> Any:
    """Return each string's SipHash for a `key` of two integers, modulo `num_buckets`."""
    return _hash(input, num_buckets, key)


@op
def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
) -> Any:
    """Return the code point of each character, along a new, ragged axis."""
    decode = unicode.decoder(input_encoding, errors, replacement_char, replace_control_characters)
    return cut(lambda s: [*map(ord, decode(s))], "int32", input)


@op
def unicode_split(
    input: Any, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD
) -> Any:
    """Cut each string into its characters, along a new, ragged axis."""
    decode, codec = unicode.decoder(input_encoding, errors, replacement_char), input_encoding
    return cut(lambda s: [character.encode(codec) for character in decode(s)], "string", input)


@op
def unicode_encode(
    input: Any, output_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD
) -> Any:
    """Make one string of the code points along the last axis."""
    return each_row(unicode.encoder(output_encoding, errors, replacement_char), "string", input)


@op
def unicode_transcode(
    input: Any,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
) -> Any:
    """Turn text from one encoding into another."""
    decode = unicode.decoder(input_encoding, errors, replacement_char, replace_control_characters)
    return each(lambda s: decode(s).encode(output_encoding), "string", as_text(input))
