"""A layer's class and settings, from Keras 1 to Keras 2."""

from typing import Any

from highlevel.saving.legacy.entries import Config, labelled, renamed, without
from highlevel.warn import warn_once

_CLASSES = {
    "AtrousConvolution1D": "Conv1D",
    "AtrousConvolution2D": "Conv2D",
    "Convolution1D": "Conv1D",
    "Convolution2D": "Conv2D",
    "Convolution3D": "Conv3D",
    "Deconvolution2D": "Conv2DTranspose",
    "SeparableConvolution2D": "SeparableConv2D",
    "TimeDistributedDense": "Dense",
}
_KEYS = {
    "atrous_rate": "dilation_rate",
    "beta_init": "beta_initializer",
    "bias": "use_bias",
    "border_mode": "padding",
    "dropout_U": "recurrent_dropout",
    "dropout_W": "dropout",
    "filter_length": "kernel_size",
    "gamma_init": "gamma_initializer",
    "inner_activation": "recurrent_activation",
    "inner_init": "recurrent_initializer",
    "length": "size",
    "nb_filter": "filters",
    "p": "rate",
    "pool_length": "pool_size",
    "sigma": "stddev",
    "stride": "strides",
    "subsample": "strides",
    "subsample_length": "strides",
}
_MAIN_WEIGHTS = {"Embedding": "embeddings", "PReLU": "alpha", "SeparableConv2D": "depthwise"}
_KERNEL_SIZES = ("nb_row", "nb_col", "kernel_dim1", "kernel_dim2", "kernel_dim3")
_INITIALIZERS = {
    "normal": "random_normal",
    "one": "ones",
    "uniform": "random_uniform",
    "zero": "zeros",
}
_MERGES = {"ave": "Average", "max": "Maximum", "mul": "Multiply", "sum": "Add"}


def upgrade(class_name: str, config: Config) -> tuple[str, Config]:
    """Return what Keras 2 calls this layer, and its settings."""
    class_name = _CLASSES.get(class_name, class_name)
    config = renamed(config, _KEYS | _weight_keys(class_name))
    if sizes := [config.pop(key) for key in _KERNEL_SIZES if key in config]:
        config["kernel_size"] = sizes
    if ordering := config.pop("dim_ordering", None):
        config["data_format"] = "channels_first" if ordering == "th" else "channels_last"
    if "forget_bias_init" in config:
        config["unit_forget_bias"] = config.pop("forget_bias_init") == "one"
    if class_name == "Conv2DTranspose":
        config.pop("output_shape", None)
    if class_name == "Embedding" and config.pop("dropout", 0):
        warn_once(f"Embedding '{config.get('name')}' loses its `dropout`, as it did in Keras 2.")
    if class_name.startswith("ZeroPadding"):
        config["padding"] = _padding(class_name, config["padding"])
    return class_name, {k: _setting(k, v) for k, v in without(config, "consume_less").items()}


def _weight_keys(class_name: str) -> dict[str, str]:
    main = _MAIN_WEIGHTS.get(class_name, "kernel")
    keys = {
        f"{old}_{part}": f"{new}_{part}"
        for old, new in {"W": main, "U": "recurrent", "b": "bias"}.items()
        for part in ("regularizer", "constraint")
    }
    keys["init"] = f"{main}_initializer"
    return keys if class_name == "Embedding" else keys | {"output_dim": "units"}


def _padding(class_name: str, padding: Any) -> Any:
    if isinstance(padding, dict):
        sides = ["top", "bottom"] * (class_name == "ZeroPadding2D") + ["left", "right"]
        padding = [padding.get(f"{side}_pad", 0) for side in sides]
    is_flat = isinstance(padding, list) and len(padding) == 4
    return [padding[:2], padding[2:]] if is_flat else padding


def _setting(key: str, value: Any) -> Any:
    if key.endswith("_initializer") and isinstance(value, str):
        return _INITIALIZERS.get(value, value)
    if not isinstance(value, dict) or "class_name" in value:
        return value
    if key.endswith("_regularizer") and {"l1", "l2"} & set(value):
        return labelled("regularizer", "L1L2", without(value, "name"))
    if key.endswith(("_regularizer", "_constraint")):
        settings = renamed(without(value, "name"), {"m": "max_value"})
        return labelled(key.rpartition("_")[2], value["name"], settings)
    return value


def merge(config: Config) -> tuple[str, Config]:
    """Return the layer that took the place of a `Merge`, which lived on until Keras 2.2."""
    mode, common = config["mode"], {"name": config["name"]}
    if config.get("mode_type", "raw") != "raw":
        return "Lambda", common | {"function": mode, "function_type": config["mode_type"]}
    if mode == "concat":
        return "Concatenate", common | {"axis": config.get("concat_axis", -1)}
    if mode == "dot":
        return "Dot", common | {"axes": config.get("dot_axes", -1)}
    if mode not in _MERGES:
        raise ValueError(
            f"Merge '{config['name']}' has the mode {mode!r:.40}, which is not supported. Make "
            "the model in code, and call `load_weights`."
        )
    return _MERGES[mode], common
