"""Carrying an embedding's rows over from one vocabulary to another."""

import codecs
import os
from typing import Any, NamedTuple

import numpy as np

from highlevel import initializers
from highlevel.warn import warn_once
from lowlevel import context, dtypes
from lowlevel.shapes import Spec


class VocabInfo(NamedTuple):
    """Tells `warm_start` that a variable has a row for each token, and that the tokens changed.

    Args:
        new_vocab: A text file with the variable's tokens, one on each line, or a list of them.
        new_vocab_size: How many of them are used.
        num_oov_buckets: How many more rows the variable has at its end, for unknown tokens.
        old_vocab: The tokens of the saved tensor.
        old_vocab_size: How many of those may be used, or -1 for all.
        backup_initializer: For the new tokens' rows and the buckets. By default, zeros.
        axis: 1 if the tokens have columns and not rows, as in an output layer's kernel.
    """

    new_vocab: Any
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: Any
    old_vocab_size: int = -1
    backup_initializer: Any = None
    axis: int = 0


def remapped(old: np.ndarray, info: VocabInfo, spec: Spec, name: str) -> np.ndarray:
    """Return the value for the variable `name`, given the saved one."""
    _check_shapes(old.shape, info, spec.shape, name)
    old_rows = _rows_by_token(_tokens(info.old_vocab, info.old_vocab_size, "old_vocab"))
    tokens = _tokens(info.new_vocab, info.new_vocab_size, "new_vocab")
    sources = np.array([old_rows.get(token, -1) for token in tokens], int)
    if sources.max(initial=-1) >= old.shape[info.axis]:
        raise ValueError(
            f"`old_vocab` has {len(old_rows)} tokens, but the saved '{name}' has shape "
            f"{old.shape}. Give the vocabulary that it was trained with, or `old_vocab_size`."
        )
    if not (known := np.flatnonzero(sources >= 0)).size:
        warn_once(f"The two vocabularies of '{name}' share no token, so nothing is carried over.")
    with context.escape():
        start = initializers.get(info.backup_initializer or "zeros")(spec.shape)
    new = np.array(start, dtypes.to_numpy(spec.dtype))
    np.moveaxis(new, info.axis, 0)[known] = np.moveaxis(old, info.axis, 0)[sources[known]]
    return new


def _check_shapes(old: tuple[int, ...], info: VocabInfo, new: tuple[int, ...], name: str) -> None:
    axis, size, buckets = info.axis, info.new_vocab_size, info.num_oov_buckets
    if axis not in (0, 1) or axis >= len(new):
        raise ValueError(f"`axis` is 0 or 1, and an axis of '{name}', of shape {new}. Got {axis}.")
    if min(size, buckets) < 0 or new[axis] != size + buckets:
        raise ValueError(
            f"Variable '{name}' has shape {new}, but `new_vocab_size` and `num_oov_buckets` ask "
            f"for {size} + {buckets} along axis {axis}."
        )
    if len(old) != len(new) or old[:axis] + old[axis + 1 :] != new[:axis] + new[axis + 1 :]:
        raise ValueError(
            f"Variable '{name}' has shape {new}, but the saved one has shape {old}. They may "
            f"differ only along axis {axis}."
        )


def _tokens(vocabulary: Any, size: int, argument: str) -> list[bytes]:
    if isinstance(vocabulary, str | os.PathLike):
        tokens = _lines(vocabulary)
    else:
        tokens = [x if isinstance(x, bytes) else str(x).encode() for x in vocabulary]
    if not -1 <= size <= len(tokens):
        raise ValueError(f"`{argument}_size` is {size}, but `{argument}` has {len(tokens)} tokens.")
    return tokens if size == -1 else tokens[:size]


def _lines(path: Any) -> list[bytes]:
    with open(path, "rb") as file:
        text = file.read()
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16").encode()
    return text.removeprefix(codecs.BOM_UTF8).splitlines()


def _rows_by_token(tokens: list[bytes]) -> dict[bytes, int]:
    rows: dict[bytes, int] = {}
    for row, token in enumerate(tokens):
        if rows.setdefault(token, row) != row and token:
            raise ValueError(
                f"`old_vocab` has {token!r:.80} twice, on lines {rows[token] + 1} and {row + 1}, "
                "so it is unclear which row is meant."
            )
    return rows
