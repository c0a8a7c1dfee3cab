"""Arithmetic, entry by entry. This is the place to see what a primitive is."""

from typing import Any

from lowlevel import dtypes
from lowlevel.ops.conversion import cast, convert_to_tensor, promoted
from lowlevel.ops.logic import where
from lowlevel.primitive import Elementwise, Gradients
from lowlevel.storage import Array
from lowlevel.tensor import Tensor


class Add(Elementwise):
    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return x + y

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Gradients:
        return grad, grad


class Join(Elementwise):
    """One text after the other. Unlike a sum, it has no machine code."""

    accepts = ("string",)

    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return xp.add(x, y, out=xp.empty(xp.broadcast_shapes(x.shape, y.shape), object))


class Subtract(Elementwise):
    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return x - y

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Gradients:
        return grad, lambda: -grad


class Multiply(Elementwise):
    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return x * y

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Gradients:
        return lambda: grad * y, lambda: grad * x


class Divide(Elementwise):
    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return x / y

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Gradients:
        return lambda: grad / y, lambda: -grad * out / y


class FloorDivide(Elementwise):
    accepts = ("int", "float")

    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return x // y


class Mod(Elementwise):
    accepts = ("int", "float")

    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return x % y

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Gradients:
        return grad, lambda: -grad * (x // y)


class Negative(Elementwise):
    def compute(self, xp: Any, x: Array) -> Array:
        return -x

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor) -> Gradients:
        return (-grad,)


class Maximum(Elementwise):
    accepts = ("bool", "int", "float")

    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return xp.maximum(x, y)

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Gradients:
        first = x >= y  # A tie goes to the first, as in TensorFlow.
        return lambda: where(first, grad, 0), lambda: where(first, 0, grad)


class Minimum(Elementwise):
    accepts = ("bool", "int", "float")

    def compute(self, xp: Any, x: Array, y: Array) -> Array:
        return xp.minimum(x, y)

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor, y: Tensor) -> Gradients:
        first = x <= y
        return lambda: where(first, grad, 0), lambda: where(first, 0, grad)


class Abs(Elementwise):
    def result_dtype(self, dtype: str) -> str:
        return dtypes.real_part(dtype)

    def compute(self, xp: Any, x: Array) -> Array:
        return xp.abs(x)

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor) -> Gradients:
        return (grad * conjugate(sign(x)),)


class Sign(Elementwise):
    accepts = ("int", "float")

    def compute(self, xp: Any, x: Array) -> Array:
        return xp.sign(x)

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor) -> Gradients:
        return (grad * 0,)


class Floor(Elementwise):
    accepts = ("float",)

    def compute(self, xp: Any, x: Array) -> Array:
        return xp.floor(x)


class Round(Elementwise):
    accepts = ("float",)

    def compute(self, xp: Any, x: Array) -> Array:
        return xp.rint(x)


class Conjugate(Elementwise):
    def compute(self, xp: Any, x: Array) -> Array:
        return xp.conj(x)

    def gradient(self, grad: Tensor, out: Tensor, x: Tensor) -> Gradients:
        return (conjugate(grad),)


def add(x1: Any, x2: Any) -> Tensor:
    """Return `x1 + x2`. Texts are joined."""
    x1, x2 = promoted(x1, x2)
    return (Join if x1.dtype == "string" else Add)()(x1, x2)


def subtract(x1: Any, x2: Any) -> Tensor:
    """Return `x1 - x2`."""
    return Subtract()(*promoted(x1, x2))


def multiply(x1: Any, x2: Any) -> Tensor:
    """Return `x1 * x2`."""
    return Multiply()(*promoted(x1, x2))


def divide(x1: Any, x2: Any) -> Tensor:
    """Return `x1 / x2`. Integers give a float."""
    return Divide()(*promoted(x1, x2, inexact=True))


def divide_no_nan(x1: Any, x2: Any) -> Tensor:
    """Return `x1 / x2`, but 0 where `x2` is 0."""
    x1, x2 = promoted(x1, x2, inexact=True)
    is_zero = x2 == 0
    return where(is_zero, 0, x1 / where(is_zero, 1, x2))  # Keeps NaN out of the gradient too.


def floor_divide(x1: Any, x2: Any) -> Tensor:
    """Return `x1 // x2`: the quotient, rounded down."""
    return FloorDivide()(*promoted(x1, x2))


def mod(x1: Any, x2: Any) -> Tensor:
    """Return `x1 % x2`: the remainder, with the sign of `x2`."""
    return Mod()(*promoted(x1, x2))


def negative(x: Any) -> Tensor:
    """Return `-x`."""
    return Negative()(convert_to_tensor(x))


def square(x: Any) -> Tensor:
    """Return `x * x`."""
    x, _ = promoted(x, 0)  # Bools count as integers.
    return x * x


def reciprocal(x: Any) -> Tensor:
    """Return `1 / x`."""
    return divide(1, x)


def maximum(x1: Any, x2: Any) -> Tensor:
    """Return the larger of each pair of entries, or NaN if either is."""
    return Maximum()(*promoted(x1, x2))


def minimum(x1: Any, x2: Any) -> Tensor:
    """Return the smaller of each pair of entries, or NaN if either is."""
    return Minimum()(*promoted(x1, x2))


def clip(x: Any, x_min: Any, x_max: Any) -> Tensor:
    """Move the entries that lie outside `[x_min, x_max]` to its nearer end."""
    return maximum(minimum(x, x_max), x_min)


def absolute(x: Any) -> Tensor:
    """Return each entry's distance from zero."""
    x = convert_to_tensor(x)
    return x if x.dtype == "bool" else Abs()(x)


def sign(x: Any) -> Tensor:
    """Return -1, 0 or 1 for each entry; for a complex one, `x / abs(x)`."""
    x = convert_to_tensor(x)
    return divide_no_nan(x, abs(x)) if dtypes.is_complex(x.dtype) else Sign()(x)


def floor(x: Any) -> Tensor:
    """Round down to a whole number."""
    return Floor()(*promoted(x, inexact=True))


def ceil(x: Any) -> Tensor:
    """Round up to a whole number."""
    (x,) = promoted(x, inexact=True)
    return -floor(-x)


def round(x: Any, decimals: int = 0) -> Tensor:
    """Round to `decimals` places. A half goes to the even neighbour."""
    x = convert_to_tensor(x)
    if decimals >= 0 and not dtypes.is_inexact(x.dtype):
        return x
    if decimals == 0:
        return Round()(x)
    scale = 10.0 ** abs(decimals)
    return cast(round(x * scale) / scale if decimals > 0 else round(x / scale) * scale, x.dtype)


def conjugate(x: Any) -> Tensor:
    """Negate the imaginary part."""
    x = convert_to_tensor(x)
    return Conjugate()(x) if dtypes.is_complex(x.dtype) else x


def real(x: Any) -> Tensor:
    """Return the real part."""
    x = convert_to_tensor(x)
    return cast(x, dtypes.real_part(x.dtype))


def imag(x: Any) -> Tensor:
    """Return the imaginary part, which is zero for real numbers."""
    x = convert_to_tensor(x)
    return real(x * -1j) if dtypes.is_complex(x.dtype) else where(True, False, x)
