"""`tf.linalg`: products, diagonals, norms and factorizations, on the last two axes."""

from collections import namedtuple
from typing import Any

from highlevel.compat.tf import _creation, math
from highlevel.compat.tf._arguments import Function, matched, named, ops_in
from highlevel.compat.tf._front import absent, op
from lowlevel import Tensor, ops, shapes
from lowlevel.ops.creation import Iota

Qr = namedtuple("Qr", "q r")
LogMatrixDeterminant = namedtuple("LogMatrixDeterminant", "sign log_abs_determinant")
eye, l2_normalize = _creation.eye, math.l2_normalize


@op
def matrix_transpose(a: Any, *, conjugate: bool = False) -> Tensor:
    """Exchange the last two axes."""
    return ops.swapaxes(ops.conj(a) if conjugate else a, -1, -2)


def _oriented(x: Any, transpose: bool, adjoint: bool) -> Any:
    if ops.ndim(x) < 2:
        raise ValueError(
            f"A matrix has two axes or more, but got shape {ops.shape(x)}. For a vector, use "
            "`tf.linalg.matvec` or `tf.tensordot`."
        )
    return matrix_transpose(x, conjugate=adjoint) if transpose or adjoint else x


@op
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
) -> Tensor:
    """Multiply matrices, or batches of them. `a_is_sparse` and `b_is_sparse` are only hints."""
    a, b = matched(a, b)
    return ops.matmul(_oriented(a, transpose_a, adjoint_a), _oriented(b, transpose_b, adjoint_b))


@op
def matvec(a: Any, b: Any, transpose_a: bool = False, adjoint_a: bool = False) -> Tensor:
    """Multiply a matrix by a vector."""
    a, b = matched(a, b)
    return matmul(a, ops.expand_dims(b, -1), transpose_a, adjoint_a=adjoint_a)[..., 0]


@op
def tensordot(a: Any, b: Any, axes: Any) -> Tensor:
    """Multiply, and add up along `axes`: a number of them, or a list for each operand."""
    a, b = matched(a, b)
    return ops.tensordot(a, b, axes)


@op
def einsum(equation: str, *inputs: Any, optimize: Any = None) -> Tensor:
    """Multiply and add up along the axes that `equation` names, such as `"ij,jk->ik"`."""
    return ops.einsum(equation, *matched(*inputs), optimize=optimize)


@op
def cross(a: Any, b: Any) -> Tensor:
    """Return the cross products of vectors of 3 entries."""
    return ops.cross(*matched(a, b))


def _offsets(x: Any) -> Tensor:
    """Return how far above the diagonal each entry of a matrix like `x` lies."""
    rows, columns = ops.shape(_oriented(x, False, False))[-2:]
    return Iota(columns)() - Iota(rows)()[:, None]


@op
def band_part(input: Any, num_lower: Any, num_upper: Any) -> Tensor:
    """Keep that many diagonals below and above the main one, or all for -1, and zero the rest."""
    offsets = _offsets(input)
    within = lambda distance, limit: ops.less(limit, 0) | (distance <= limit)
    keep = within(-offsets, num_lower) & within(offsets, num_upper)
    return ops.where(keep, input, ops.zeros_like(input))


@op
def diag_part(input: Any, *, k: int = 0) -> Tensor:
    """Return the diagonal that lies `k` places above the main one."""
    return ops.diagonal(input, k, -2, -1)


@op
def set_diag(input: Any, diagonal: Any, *, k: int = 0) -> Tensor:
    """Return `input` with `diagonal` in place of the one `k` places above the main one."""
    input, diagonal = matched(input, diagonal)
    if not shapes.agree(ops.shape(diagonal), needed := ops.shape(diag_part(input, k=k))):
        raise ValueError(f"The diagonal needs shape {needed}, but has {ops.shape(diagonal)}.")
    size = needed[-1]
    places = ops.clip(Iota(ops.shape(input)[-1])() - max(k, 0), 0, size - 1)
    by_column = ops.expand_dims(ops.take(diagonal, places, -1), -2)
    return ops.where(_offsets(input) == k, by_column, input)


@op
def diag(diagonal: Any, *, k: int = 0, padding_value: Any = 0) -> Tensor:
    """Return square matrices with `diagonal` lying `k` places above the main diagonal."""
    *batch, size = ops.shape(diagonal := ops.convert_to_tensor(diagonal))
    blank = ops.full((*batch, size + abs(k), size + abs(k)), padding_value, diagonal.dtype)
    return set_diag(blank, diagonal, k=k)


@op
def trace(x: Any) -> Tensor:
    """Add up the diagonal."""
    return ops.trace(x, 0, -2, -1)


@op
def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: Any = None) -> Tensor:
    """Return the length of all entries, of vectors along one `axis`, or of matrices along two."""
    x, order = ops.convert_to_tensor(tensor), None if ord == "euclidean" else ord
    if axis is not None:
        axes = shapes.as_axes(axis, x.ndim)
        return ops.norm(x, order, axes if len(axes) > 1 else axes[0], bool(keepdims))
    return ops.reshape(ops.norm(ops.ravel(x), order), (1,) * x.ndim if keepdims else ())


@op
def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None) -> tuple[Tensor, Tensor]:
    """Return `tensor` divided by its `norm`, and that norm."""
    length = norm(tensor, ord, axis, keepdims=True)
    return ops.divide(tensor, length), length


@op
def global_norm(t_list: Any) -> Tensor:
    """Return the length of all entries of all tensors together. None is left out."""
    return ops.sqrt(sum(ops.sum(ops.square(x)) for x in t_list if x is not None))


def _of_matrix(name: str, function: Function, doc: str | None = None) -> Function:
    return named(name, lambda input: function(input), doc or function.__doc__)


adjoint = _of_matrix("adjoint", lambda x: _oriented(x, False, True), "Transpose and conjugate.")
cholesky = _of_matrix("cholesky", ops.cholesky)
det = _of_matrix("det", ops.det)
eigh = _of_matrix("eigh", lambda x: tuple(ops.eigh(x)), ops.eigh.__doc__)
eigvalsh = _of_matrix("eigvalsh", lambda x: ops.eigh(x)[0], "Return the eigenvalues of `eigh`.")
logdet = _of_matrix("logdet", ops.logdet)
slogdet = _of_matrix(
    "slogdet", lambda x: LogMatrixDeterminant(*ops.slogdet(x)), ops.slogdet.__doc__
)


@op
def inv(input: Any, adjoint: bool = False) -> Tensor:
    """Return the inverse."""
    return ops.inv(_oriented(input, False, adjoint))


@op
def pinv(a: Any, rcond: Any = None) -> Tensor:
    """Return the pseudo-inverse. Singular values below `rcond` times the largest count as 0."""
    return ops.pinv(a, rcond)


@op
def matrix_rank(a: Any, tol: Any = None) -> Tensor:
    """Count the singular values above `tol`."""
    return ops.cast(ops.matrix_rank(a, tol), "int32")


@op
def solve(matrix: Any, rhs: Any, adjoint: bool = False) -> Tensor:
    """Return the `x` for which `matrix @ x` is `rhs`."""
    return ops.solve(*matched(_oriented(matrix, False, adjoint), rhs))


@op
def triangular_solve(matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False) -> Tensor:
    """Like `solve`, but read only the lower or the upper triangle of `matrix`."""
    matrix, rhs = matched(_oriented(matrix, False, adjoint), rhs)
    return ops.solve_triangular(matrix, rhs, lower != adjoint)


@op
def lstsq(matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True) -> Tensor:
    """Return the `x` that brings `matrix @ x` nearest to `rhs`. `fast` is only a hint."""
    matrix, rhs = matched(matrix, rhs)
    if not l2_regularizer:
        return matmul(ops.pinv(matrix), rhs)
    gram = matmul(matrix, matrix, adjoint_a=True)
    ridge = l2_regularizer * ops.eye(gram.shape[-1], dtype=gram.dtype)
    return ops.solve(gram + ridge, matmul(matrix, rhs, adjoint_a=True))


@op
def qr(input: Any, full_matrices: bool = False) -> Qr:
    """Return an orthogonal `q` and an upper triangular `r` whose product is `input`."""
    return Qr(*ops.qr(input, "complete" if full_matrices else "reduced"))


@op
def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """Return `s, u, v`, for which `tensor` is `u @ diag(s) @ adjoint(v)`, or `s` alone."""
    if not compute_uv:
        return ops.svd(tensor, full_matrices, False)
    u, s, v = ops.svd(tensor, full_matrices)
    return s, u, adjoint(v)


__all__ = ops_in(globals())
__getattr__ = absent(__name__)
