"""The older names that `tf.keras` has and `keras` has not. They appear once `tf` is imported."""

import importlib
from typing import Any

from highlevel import backend, losses, metrics

_SHORT_NAMES = {
    "KLD kld kullback_leibler_divergence": losses.kl_divergence,
    "MAE mae": losses.mean_absolute_error,
    "MAPE mape": losses.mean_absolute_percentage_error,
    "MSE mse": losses.mean_squared_error,
    "MSLE msle": losses.mean_squared_logarithmic_error,
    "logcosh": losses.log_cosh,
}
_LOSSES = {name: loss for names, loss in _SHORT_NAMES.items() for name in names.split()}


class Reduction:
    """Names for the `reduction` argument of a loss."""

    NONE, SUM, SUM_OVER_BATCH_SIZE = "none", "sum", "sum_over_batch_size"


def _add(module: Any, names: Any) -> None:
    def __getattr__(name: str) -> Any:
        if not name.startswith("_") and name in (found := names()):
            return found[name]
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    module.__getattr__ = __getattr__


def extend_keras() -> None:
    """Let `backend`, `losses` and `metrics` answer to the older names."""
    _add(backend, lambda: importlib.import_module("._keras_backend", __package__).FUNCTIONS)
    _add(losses, lambda: {**_LOSSES, "Reduction": Reduction})
    _add(metrics, lambda: _LOSSES)
