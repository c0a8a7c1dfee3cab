"""The arguments of `compile`, from Keras 1 and 2 to Keras 3."""

from collections.abc import Callable
from typing import Any

from highlevel import registry
from highlevel.saving.legacy.entries import (
    Config,
    is_entry,
    labelled,
    relabelled,
    renamed,
    untagged,
    without,
)
from highlevel.warn import warn_once

_FUNCTIONS = {
    "cosine": "cosine_similarity",
    "cosine_proximity": "cosine_similarity",
    "huber_loss": "huber",
    "kullback_leibler_divergence": "kl_divergence",
    "logcosh": "log_cosh",
}
_OPTIMIZER_HINTS = ("is_legacy_optimizer", "jit_compile", "mesh")
_COPIED = ("loss_weights", "run_eagerly", "steps_per_execution")


def compile_model(model: Any, config: Config, keras: int) -> None:
    """Compile `model` as a `training_config`, or the `compile_config` of Keras 2, says."""
    config = renamed(untagged(config), {"optimizer_config": "optimizer"})
    outputs = getattr(model, "output_names", None) or []
    new = {key: config[key] for key in _COPIED if config.get(key)}
    new["optimizer"] = _optimizer(config.get("optimizer"), keras)
    new["loss"] = _each(_loss, config.get("loss"))
    for key in ("metrics", "weighted_metrics"):
        metrics = _each(lambda metric: _metric(metric, outputs), config.get(key) or None)
        new[key] = metrics if keras == 3 else _by_output(metrics, len(outputs))
    try:
        model.compile_from_config(new)
    except registry.UnknownNameError as error:
        raise type(error)(f"{error} To predict without it, pass `compile=False`.") from None


def _each(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, list | tuple):
        return [_each(function, item) for item in nest]
    if isinstance(nest, dict) and not is_entry(nest):
        return {key: _each(function, item) for key, item in nest.items()}
    return None if nest is None else function(nest)


def _by_output(metrics: Any, outputs: int) -> Any:
    """A flat list used to apply to every output."""
    if not isinstance(metrics, list):
        return metrics
    if any(isinstance(item, list) for item in metrics):
        return metrics[0] if len(metrics) == 1 else metrics
    return [metrics] * outputs if outputs > 1 else metrics


def _function_name(name: str) -> str:
    return name if registry.get_registered_object(name) else _FUNCTIONS.get(name, name)


def _scorer(kind: str, old: Any) -> Any:
    if isinstance(old, str):
        return _function_name(old)
    if old["class_name"] == "function":
        return _function_name(old["config"])
    config = without(old["config"], "fn")
    if old["class_name"].endswith("Wrapper"):
        function = _scorer(kind, old["config"]["fn"])
        config["fn"] = (
            labelled(kind, "function", function) if isinstance(function, str) else function
        )
    return relabelled(kind, old, config)


def _loss(old: Any) -> Any:
    new = _scorer("loss", old)
    if is_entry(new) and new["config"].get("reduction") == "auto":
        new["config"]["reduction"] = "sum_over_batch_size"
    return new


def _metric(old: Any, outputs: list[str]) -> Any:
    new = _scorer("metric", old)
    if is_entry(new) and len(outputs) > 1 and (name := new["config"].get("name")):
        # The output's name was saved as a part of the metric's, and is about to be added again.
        new["config"]["name"] = min((name.removeprefix(f"{x}_") for x in outputs), key=len)
    return new


def _optimizer(old: Any, keras: int) -> Any:
    if not is_entry(old):
        return old
    class_name, config = old["class_name"], without(old["config"], *_OPTIMIZER_HINTS)
    if registry.get_registered_object(class_name) is None:
        class_name = class_name.removeprefix("Custom>")
    if keras < 3 and "LossScaleOptimizer" in class_name:
        inner = _optimizer(config.get("inner_optimizer") or config["optimizer"], keras)
        if not config.get("dynamic", True):
            inner["config"]["loss_scale_factor"] = config["initial_scale"]
            return inner
        kept = {
            key: config[key] for key in ("initial_scale", "dynamic_growth_steps") if key in config
        }
        return labelled("optimizer", "LossScaleOptimizer", kept | {"inner_optimizer": inner})
    if keras < 3 and "use_ema" not in config:
        config = _before_2_11(class_name, config)
    if is_entry(config.get("learning_rate")):
        rate = config["learning_rate"]
        config["learning_rate"] = relabelled("schedule", rate, rate["config"])
    return relabelled("optimizer", {**old, "class_name": class_name}, config)


def _before_2_11(class_name: str, config: Config) -> Config:
    """Return the settings under which today's optimizer takes the steps that the old one took."""
    if "lr" in config:  # Before `tf.keras`, all gradients were clipped together.
        config = renamed(config, {"lr": "learning_rate", "clipnorm": "global_clipnorm"})
    config = {key: value for key, value in config.items() if value is not None}
    if config.get("clipvalue") and (config.get("clipnorm") or config.get("global_clipnorm")):
        warn_once(
            f"An optimizer clips in one way now, so `clipvalue={config.pop('clipvalue')}` is off."
        )
    for key in ("learning_rate", "momentum"):
        if isinstance(config.get(key), int):
            config[key] = float(config[key])
    if class_name == "Adagrad":
        config.setdefault("initial_accumulator_value", 0.0)
    if class_name in ("Adagrad", "RMSprop") and not config.get("momentum"):
        config["epsilon"] = config.get("epsilon", 1e-7) ** 2  # It has moved under the root.
    decay, rate = config.pop("decay", 0), config.get("learning_rate")
    if class_name == "Nadam":  # Its `decay` was how fast the momentum rises, which is fixed now.
        return without(config, "schedule_decay")
    if decay and is_entry(rate):
        warn_once(f"An optimizer follows one schedule now, so `decay={decay}` is off.")
    elif decay:
        schedule = {"initial_learning_rate": rate, "decay_steps": 1, "decay_rate": decay}
        config["learning_rate"] = labelled("schedule", "InverseTimeDecay", schedule)
    return config
