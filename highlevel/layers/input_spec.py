"""What a layer requires of its input, so that a mismatch is reported before any maths."""

from dataclasses import dataclass
from typing import Any

from lowlevel import dtypes, tree


@dataclass
class InputSpec:
    """Requirements on one input. Set a layer's `input_spec` to one, or to a list of them.

    Args:
        dtype: The type of the elements.
        shape: Every size, the batch's included, with `None` for any.
        ndim, max_ndim, min_ndim: The number of axes, or limits on it.
        axes: The size of some axes, such as `{-1: 3}`.
        allow_last_axis_squeeze: Whether a last axis of size 1 may be missing or extra.
        name: The input's key, if the layer is called with a dict.
        optional: Whether the input may be `None`.
    """

    dtype: Any = None
    shape: Any = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Any = None
    allow_last_axis_squeeze: bool = False
    name: str | None = None
    optional: bool = False

    def __post_init__(self) -> None:
        self.dtype = None if self.dtype is None else dtypes.standardize(self.dtype)
        self.axes = {int(axis): size for axis, size in (self.axes or {}).items()}
        if self.shape is not None:
            self.shape, self.ndim = tuple(self.shape), len(self.shape)

    def _unmet(self, x: Any) -> str | None:
        """Return the first requirement that `x` does not meet, in words."""
        if not hasattr(x, "shape"):
            return None if x is None and self.optional else "a tensor"
        shape = x.shape
        if self.shape is not None and not self._fits(shape):
            return f"shape {self.shape}"
        if self.ndim not in (None, len(shape)) and not self.allow_last_axis_squeeze:
            return f"{self.ndim} axes (ndim={self.ndim})"
        if self.min_ndim is not None and len(shape) < self.min_ndim:
            return f"at least {self.min_ndim} axes (min_ndim={self.min_ndim})"
        if self.max_ndim is not None and len(shape) > self.max_ndim:
            return f"at most {self.max_ndim} axes (max_ndim={self.max_ndim})"
        for axis, size in self.axes.items():
            exists = -len(shape) <= axis < len(shape)
            if size is not None and not (exists and shape[axis] in (size, None)):
                return f"size {size} on axis {axis}"
        return None if self.dtype in (None, x.dtype) else f"dtype {self.dtype}"

    def _fits(self, shape: tuple[Any, ...]) -> bool:
        wanted = self.shape
        if self.allow_last_axis_squeeze and abs(len(shape) - len(wanted)) == 1:
            shape, wanted = (
                s + (1,) * (len(s) < len(t)) for s, t in [(shape, wanted), (wanted, shape)]
            )
        return sizes_agree(shape, wanted)


def sizes_agree(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    """Whether two shapes are equal, where `None` equals any size."""
    pairs = zip(first, second)
    return len(first) == len(second) and all(a == b or a is None or b is None for a, b in pairs)


def describe(x: Any) -> str:
    """Return a few words for an argument in an error message, without its values."""
    if hasattr(x, "shape") and hasattr(x, "dtype"):
        return f"{x.dtype} of shape {tuple(x.shape)}"
    if isinstance(x, dict):
        return "{" + ", ".join(f"{key!r}: {describe(item)}" for key, item in x.items()) + "}"
    if isinstance(x, list | tuple):
        return "[" + ", ".join([*map(describe, x[:5]), *["..."] * (len(x) > 5)]) + "]"
    return repr(x)[:60]


def check_inputs(layer_name: str, input_spec: Any, inputs: Any) -> None:
    """Raise a `ValueError` unless `inputs` meet `input_spec`."""
    specs = [input_spec] if isinstance(input_spec, InputSpec) else tree.leaves(input_spec)
    if isinstance(inputs, dict) and all(spec and spec.name for spec in specs):
        tensors = [inputs.get(spec.name) for spec in specs]
    else:
        tensors = tree.flatten(inputs, lambda x: hasattr(x, "shape"))[0]
    if len(tensors) != len(specs):
        raise ValueError(
            f"Layer '{layer_name}' expected {len(specs)} input(s), but got {len(tensors)}: "
            f"{describe(inputs)}."
        )
    for index, (spec, x) in enumerate(zip(specs, tensors)):
        if spec is not None and (wanted := spec._unmet(x)):
            which = "an input" if len(specs) == 1 else f"input {spec.name or index!r}"
            raise ValueError(
                f"Layer '{layer_name}' expected {which} with {wanted}, but got {describe(x)}."
            )
