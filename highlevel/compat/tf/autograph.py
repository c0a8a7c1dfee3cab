"""`tf.autograph`. No Python source is rewritten here, so there is little to control."""

from highlevel.compat.tf._front import absent

__all__ = ["set_verbosity"]
__getattr__ = absent(
    __name__, dict.fromkeys(("to_code", "to_graph"), "Print a concrete function's `graph` instead.")
)


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Ask for silence about rewritten functions, with `level` 0. There are none to report."""
    if level > 0:
        raise ValueError(f"There is no AutoGraph to log, so `level` must be 0, but got {level}.")
