"""A layer's class and settings, from Keras 2 to Keras 3."""

from typing import Any

from highlevel import registry
from highlevel.saving.legacy.entries import Config, is_entry, labelled, relabelled, renamed, without

_CUDNN = {"activation": "tanh", "recurrent_activation": "sigmoid"}
# Classes that are gone, each with the one that computes the same under these settings.
REPLACED: dict[str, tuple[str, Config]] = {
    "BatchNormalizationV1": ("BatchNormalization", {}),
    "BatchNormalizationV2": ("BatchNormalization", {}),
    "CuDNNGRU": ("GRU", _CUDNN | {"reset_after": True}),
    "CuDNNLSTM": ("LSTM", _CUDNN),
    "SyncBatchNormalization": ("BatchNormalization", {}),
    "ThresholdedReLU": ("ReLU", {}),
}
_KEYS = {"LeakyReLU": {"alpha": "negative_slope"}, "ReLU": {"theta": "threshold"}}
# Hints about speed and rounding, and sizes that the input tells.
_IDLE = (
    "enable_caching_device",
    "fused",
    "implementation",
    "input_length",
    "key_shape",
    "query_shape",
    "rng_type",
    "robust_masking",
    "softmax_robust_masking",
    "value_shape",
)
# Settings that these families inherited from the plain convolution, and never used.
_INHERITED = ("groups", "kernel_constraint", "kernel_initializer", "kernel_regularizer")
# Features that are gone. They are off when their value is false.
_GONE = ("adjustment", "num_constants", "time_major", "virtual_batch_size")
_ACTIVATIONS = {"log_softmax_v2": "log_softmax", "softmax_v2": "softmax"}


def upgrade(class_name: str, config: Config) -> Config:
    """Return the settings of a layer of this class, or of a subclass."""
    config = without(renamed(config, _KEYS.get(class_name, {})), *_IDLE)
    is_normalization = class_name == "BatchNormalization"
    for key in (*_GONE, "mode") if is_normalization else _GONE:
        if value := config.pop(key, None):
            raise ValueError(
                f"{class_name} '{config.get('name')}' has `{key}={value!r:.40}`, which Keras 3 "
                "no longer has. Make the model in code without it, and call `load_weights`."
            )
    if class_name != "Embedding":
        config.pop("input_dim", None)
    elif "int" in str(config.get("dtype")):  # It was the type of the input, not of the weights.
        del config["dtype"]
    if class_name.startswith(("Depthwise", "Separable")):
        config = without(config, *_INHERITED)
    if class_name.startswith("SpatialDropout") or class_name == "Discretization":
        config = without(config, "noise_shape", "trainable")
    if class_name.endswith("Transpose"):
        config.pop("groups", None)
    if class_name in ("GRU", "GRUCell"):
        config.setdefault("reset_after", False)
    if is_normalization and isinstance(axes := config.get("axis"), list | tuple) and len(axes) == 1:
        config["axis"] = axes[0]
    return config


def setting(key: str, value: Any) -> Any:
    """Return a setting whose form is the same in every layer, the user's own included."""
    kind = key.rpartition("_")[2]
    if kind == "activation":
        return _activation(value)
    if key == "dtype" and is_entry(value):
        return value["config"]["name"]
    if kind in ("initializer", "regularizer", "constraint") and is_entry(value):
        if not isinstance(value["config"], dict):  # It names a function.
            return value
        config = without(value["config"], "dtype")
        if value["class_name"] == "VarianceScaling" and config.get("distribution") == "normal":
            config["distribution"] = "truncated_normal"
        return relabelled(kind, value, config)
    return value


def _activation(value: Any) -> Any:
    name = value["config"] if is_entry(value) and value["class_name"] == "function" else value
    if not isinstance(name, str):
        return value
    if name == "hard_sigmoid":
        return labelled("legacy", "function", name)
    return _ACTIVATIONS.get(name, name)


def lambda_settings(config: Config) -> Config:
    """Return a `Lambda`'s settings. In place of bytecode, it gets the function named like it."""
    name = config["name"]
    kept: Config = {
        key: config[key] for key in ("name", "trainable", "dtype", "arguments") if key in config
    }
    kept["function"] = _code(config, "function", name)
    if config.get("mask") is not None:
        kept["mask"] = _code(config, "mask", f"{name}_mask")
    is_plain = config.get("output_shape_type", "raw") == "raw"  # Otherwise, tracing finds it.
    if is_plain and isinstance(shape := config.get("output_shape"), list | tuple):
        kept["output_shape"] = shape
    return kept


def _code(config: Config, key: str, stand_in: str) -> Any:
    code = config[key]
    is_bytecode = config.get(f"{key}_type") == "lambda" or isinstance(code, list | tuple)
    if is_bytecode or (is_entry(code) and code["class_name"] == "__lambda__"):
        if registry.get_registered_object(stand_in) is None:
            raise ValueError(
                f"Lambda '{config['name']}' holds its {key} as Python bytecode, which is never "
                "run, even with `safe_mode=False`. Write that function, and pass "
                f"`custom_objects={{{stand_in!r}: function}}`."
            )
        code = stand_in
    if isinstance(code, str):
        return {"module": None, "class_name": "function", "config": code, "registered_name": code}
    return code
