"""`load_model` and `load_weights` for old files. A failure changes no weight."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from highlevel import allowance
from highlevel.optimizers import LossScaleOptimizer, Nadam, Optimizer
from highlevel.saving import limits, masks, paths
from highlevel.saving import weights as modern
from highlevel.saving.hdf5 import Store
from highlevel.saving.legacy import configs, layouts, slots, training, trees, weights
from highlevel.saving.legacy.entries import Config, is_entry, layer_name
from highlevel.saving.legacy.file import OldFile, Saved
from highlevel.saving.legacy.weights import Origin, Pairs, Run
from highlevel.serialization import dicts_in
from highlevel.warn import warn_once
from lowlevel import context


def model_from_h5(file: OldFile, compile: bool) -> Any:
    """Return the model in a legacy `.h5` file."""
    if file.config is None:
        raise ValueError("It holds only weights. Make the model, then call `load_weights`.")
    keras = configs.generation(file.version)
    arrays = [*file.own, *(array for group in file.layers.values() for array in group)]
    model = _make_model(file.config, keras, [array.shape for array in arrays])
    origin = Origin(keras, _is_from_theano(file, model), _layer_names(file.config))
    groups = weights.by_name(model, file.layers)
    loaded = {id(layer) for layer, _ in groups}
    if any(x.weights and id(x) not in loaded for x in getattr(model, "layers", ())):
        groups = weights.by_position(model, file.layers)  # A subclass's layers have new names.
    elif not model.built and arrays and not model.weights:
        raise ValueError(
            f"It does not say how to build '{model.name}'. Make the model in code, call it on "
            "some data, and then call `load_weights`."
        )
    runs = _restore_layers(model, groups, file.own, origin, skip_mismatch=False)
    masks.restore(model, file.metadata)
    if compile and file.training:
        training.compile_model(model, file.training, keras)
        before_2_11 = not any("use_ema" in entry for entry in dicts_in(file.training))
        _restore_optimizer(model, file.optimizer, runs, origin, before_2_11)
    return model


def weights_from_h5(
    model: Any, file: OldFile, by_name: bool, skip_mismatch: bool, skipped: Iterable[Any]
) -> None:
    """Give `model` the weights in a legacy `.h5` file. As in Keras, its optimizer gets nothing."""
    if skipped:
        raise ValueError("`objects_to_skip` is not for legacy `.h5` files. Use `by_name=True`.")
    groups = (weights.by_name if by_name else weights.by_position)(model, file.layers)
    if by_name and not any(arrays for _, arrays in groups) and not file.own:
        warn_once(f"No weights were loaded: no layer of '{model.name}' is named as in the file.")
    origin = Origin(configs.generation(file.version), _is_from_theano(file, model))
    _restore_layers(model, groups, file.own, origin, skip_mismatch)


def model_from_archive(
    config: Config, stores: Mapping[str, Store], asset_root: str | None, compile: bool
) -> Any:
    """Return the model in a `.keras` file from Keras 2."""
    shapes = [shape for store in stores.values() for shape in store.shapes().values()]
    model = _make_model(config, 2, shapes)
    if compile and config.get("compile_config"):
        training.compile_model(model, config["compile_config"], 2)
    weights_from_tree(model, stores, asset_root=asset_root, config=config)
    return model


def weights_from_tree(
    model: Any,
    stores: Mapping[str, Store],
    skip_mismatch: bool = False,
    skipped: Iterable[Any] = (),
    asset_root: str | None = None,
    config: Config | None = None,
) -> None:
    """Give `model` and its optimizer the values in a `.keras` or `.weights.h5` file of Keras 2."""
    optimizer, skipped = getattr(model, "optimizer", None), list(skipped)
    store = stores.get("optimizer/inner_optimizer/vars") or stores.get("optimizer/vars") or Store()
    saved = [Saved(key, store.shape(key), store, key) for key in sorted(store, key=int)]
    for key in store:  # Now, since the layers cannot be put back afterwards.
        store.verify(key)
    optimizers = [stop.obj for stop in paths.walk(model) if isinstance(stop.obj, Optimizer)]
    modern.restore(
        model, trees.moved(model, stores), skip_mismatch, skipped + optimizers, asset_root
    )
    if not any(optimizer is other for other in skipped):
        origin = Origin(2, layer_names=_layer_names(config))
        owners = weights.owners_of(model, origin)
        runs = [Run(owner, [x], [Saved("", x.shape, store, "")]) for x, owner in owners.items()]
        _restore_optimizer(model, saved, runs, origin, before_2_11=False)


def _make_model(config: Config, keras: int, shapes: list[tuple[int, ...]]) -> Any:
    with allowance.at_most(2 * sum(map(math.prod, shapes)) + limits.SPARE_VALUES):
        return configs.make_model(config, keras)


def _layer_names(config: Config | None) -> dict[str, list[str]]:
    """Return the order that each functional model's layers had."""
    models = (entry for entry in dicts_in(config) if "input_layers" in entry and entry.get("name"))
    return {
        layer_name(model["name"]): [layer_name(x["name"]) for x in model["layers"] if is_entry(x)]
        for model in models
    }


def _is_from_theano(file: OldFile, model: Any) -> bool:
    if file.backend or not any(map(layouts.has_filters, model._all_layers())):
        return file.backend == "theano"
    # Keras 1 names no backend, but the name of each of TensorFlow's variables ends in ":0".
    if any(":" in array.name for group in file.layers.values() for array in group):
        return False
    # Files of weights alone were often converted by hand, and then saved by Theano all the same.
    is_whole = file.config is not None
    warn_once(
        "This file seems to be from Theano, which stored convolution kernels mirrored. They have "
        f"{'been turned back' if is_whole else 'been loaded as they are'}. If the predictions are "
        "wrong, apply `np.flip` to each kernel's spatial axes."
    )
    return is_whole


def _restore_layers(
    model: Any, groups: list[Any], own: list[Saved], origin: Origin, skip_mismatch: bool
) -> list[Run]:
    """Load the groups that fit, and return their runs."""
    jobs = [(layer, weights.owners_of(layer, origin), arrays) for layer, arrays in groups]
    if own or model._own_weights:
        jobs.append((model, dict.fromkeys(model._own_weights, model), own))
    runs, pairs = [], []
    for layer, owners, arrays in jobs:
        try:
            found = weights.runs_of(layer, owners, arrays, origin.keras)
            pairs += weights.pairs_of(found, origin)
            runs += found
        except modern.Mismatch as mismatch:
            modern.pass_over(layer, mismatch, skip_mismatch)
    _transfer(model, pairs)
    return runs


def _restore_optimizer(
    model: Any, saved: list[Saved], runs: list[Run], origin: Origin, before_2_11: bool
) -> None:
    optimizer = getattr(model, "optimizer", None)
    is_unused = len(saved) <= 2 and not any(x.shape or x.store[x.key] for x in saved[:1])
    if optimizer is None or is_unused:
        return
    with context.escape():
        optimizer.build(model.trainable_variables)
    if origin.keras < 3 and isinstance(optimizer, LossScaleOptimizer):
        optimizer = optimizer.inner_optimizer
    try:
        _transfer(optimizer, slots.pairs_of(optimizer, saved, runs, origin, before_2_11))
    except modern.Mismatch as mismatch:
        modern.pass_over(optimizer, mismatch, True)
        return
    has_product = origin.keras == 3 or (before_2_11 and saved[1:] and saved[1].shape == ())
    if isinstance(optimizer, Nadam) and not has_product:
        optimizer._recompute_unlisted()


def _transfer(holder: Any, pairs: Pairs) -> None:
    transfer = modern.Transfer()
    with modern.undone_on_failure([stop.obj for stop in paths.walk(holder)]):
        for variable, saved in pairs:
            transfer.add(variable, saved.store, saved.key)
    transfer.finish()
