"""Saves that cannot finish, and files that must not load."""

import io
import json
import os
import random
import sys
import zipfile

import h5py
import numpy as np
import pytest
from support import saved_models
from support.saved_models import (
    assert_refused,
    assert_same,
    edit_json,
    members,
    small,
    stepped,
    write_members,
)

import highlevel
from highlevel import layers, saving


@pytest.fixture
def model():
    return stepped(small())


@pytest.fixture
def archive(model, tmp_path):
    model.save(tmp_path / "m.keras")
    return tmp_path / "m.keras"


@pytest.fixture
def weights(model, tmp_path):
    model.save_weights(tmp_path / "m.weights.h5")
    return tmp_path / "m.weights.h5"


def test_an_interrupted_save_leaves_nothing_behind(model, archive, tmp_path):
    def interrupt(store):
        raise KeyboardInterrupt

    old, model.layers[-1].save_own_variables = archive.read_bytes(), interrupt
    for path, zipped in [(archive, True), (tmp_path / "folder", False)]:
        with pytest.raises(KeyboardInterrupt):
            model.save(path, zipped=zipped)
    assert (os.listdir(tmp_path), archive.read_bytes()) == (["m.keras"], old)


@pytest.mark.parametrize(("answer", "replaced"), [("y", True), ("n", False)])
def test_overwrite_false_asks_first(archive, monkeypatch, answer, replaced):
    old = archive.read_bytes()
    monkeypatch.setattr("builtins.input", lambda prompt: answer)
    small(7).save(archive, overwrite=False)
    assert (archive.read_bytes() != old) == replaced


@pytest.mark.parametrize(
    ("method", "name", "arguments", "cause"),
    [
        ("save", "m.model", {}, r"must end in `\.keras`"),
        ("save", "m.keras", {"zipped": False}, "zipped=False"),
        ("save", "m.keras", {"save_format": "tf"}, "save_format"),
        ("save_weights", "m.h5", {}, r"\.weights\.h5"),
        ("save_weights", "m.weights.json", {}, "max_shard_size"),
        ("save_weights", "m.json", {"max_shard_size": 1}, r"\.weights\.json"),
        ("save_weights", "m.weights.json", {"max_shard_size": 0}, "positive"),
        ("save_weights", "m.weights.json", {"max_shard_size": 1e-8}, "0 of 'dense.*exceeds"),
        ("load_weights", "absent.weights.h5", {}, "not found"),
    ],
)
def test_bad_arguments_are_named(model, tmp_path, method, name, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(model, method)(tmp_path / name, **arguments)
    assert os.listdir(tmp_path) == []


def test_by_name_is_refused_for_a_file_without_names(weights):
    with pytest.raises(ValueError, match="by_name"):
        small().load_weights(weights, by_name=True)


def test_an_unbuilt_model_takes_no_weights(weights):
    with pytest.raises(ValueError, match="not yet been built"):
        highlevel.Sequential([layers.Dense(3)]).load_weights(weights)


def test_a_shape_mismatch_names_the_weight_and_both_shapes(weights):
    assert_refused(weights, r"head/kernel.*\(3, 7\).*\(3, 2\)", small(7))


def test_skip_mismatch_loads_the_layers_that_fit(model, weights):
    other = small(7)
    head = other.layers[-1].get_weights()
    with pytest.warns(UserWarning, match="Skipping (layer 'head'|variable loading for optimizer)"):
        other.load_weights(weights, skip_mismatch=True)
    assert_same(other.get_weights(), model.get_weights()[:2] + head)


def test_damage_in_the_last_dataset_undoes_the_whole_load(weights):
    with h5py.File(weights) as file:
        chunk = file["optimizer/vars/9"].id.get_chunk_info(0)
    with open(weights, "r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))  # Zeros, whose Fletcher-32 sum is zero too.
    assert_refused(weights, "optimizer/vars/9.*damaged")


@pytest.mark.filterwarnings("ignore:Skipping variable loading")
def test_a_mutated_config_gives_a_model_or_a_value_error(archive):
    whole, draw, refused = archive.read_bytes(), random.Random(0), 0

    def mutate(node):
        key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and draw.random() < 0.9:
            return mutate(node[key])
        node[key] = draw.choice([None, -1, 10**12, 0.5, "x", [], {}, [[1]], {"class_name": "x"}])

    for _ in range(60):
        archive.write_bytes(whole)
        edit_json(archive, lambda config: mutate(draw.choice([config, config["config"]["layers"]])))
        try:
            assert isinstance(saving.load_model(archive), highlevel.Sequential)
        except ValueError as error:
            refused += 1
            assert str(archive) in str(error)
    assert refused > 15


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"<html>", "neither"), (b"PK\x03\x04", "cut short"), (None, "no metadata")],
)
def test_a_foreign_file_is_refused(tmp_path, content, cause):
    path = tmp_path / "m.keras"
    write_members(path, {"x.npy": b""}) if content is None else path.write_bytes(content)
    assert_refused(path, cause)


@pytest.mark.parametrize(
    ("attribute", "cause"),
    [("model_config", "no `model_w"), ("layer_names", "no group"), ("title", "not one of Keras")],
)
def test_other_hdf5_files_are_refused(tmp_path, attribute, cause):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.attrs[attribute] = "{}"
    assert_refused(tmp_path / "m.h5", cause)
    with pytest.raises(ValueError, match=cause):
        saving.load_model(tmp_path / "m.h5")


def test_load_model_points_from_a_weights_file_to_load_weights(weights):
    with pytest.raises(ValueError, match=r"only weights.*`load_weights`"):
        saving.load_model(weights)


def test_a_newer_format_asks_for_an_upgrade(archive, weights):
    stamp = {"highlevel_format_version": 2, "highlevel_version": "9.0"}
    edit_json(archive, lambda metadata: metadata.update(stamp), "metadata.json")
    with h5py.File(weights, "r+") as file:
        file.attrs.update(stamp)
    for path in (archive, weights):
        assert_refused(path, r"format version 2, from highlevel 9\.0.*Upgrade")


def virtual(group, other):
    layout = h5py.VirtualLayout((4, 3), "f4")
    layout[:] = h5py.VirtualSource(other, "x", (4, 3))
    group.create_virtual_dataset("0", layout)


@pytest.mark.parametrize(
    ("put", "cause"),
    [
        (lambda group, other: group.update({"0": h5py.ExternalLink(other, "x")}), "link"),
        (lambda group, other: group.update({"0": h5py.SoftLink("/optimizer/vars/2")}), "link"),
        (lambda group, other: group.update({"0": group.parent}), "link"),
        (lambda group, other: group.create_dataset("0", (4, 3), "f4", external=other), "external"),
        (virtual, "virtual"),
        (lambda group, _: group.create_dataset("0", (10**6, 10**6), "f4"), "stores fewer"),
        (lambda group, _: group.create_dataset("0", (10**9,), "f4", compression=1), "expand"),
        (lambda group, _: group.create_dataset("0", data=np.zeros(3, "f4,f4")), "not an array"),
        (lambda group, _: group.create_group("0" + "/0" * 200), "deeper"),
    ],
)
def test_hdf5_that_leads_elsewhere_or_claims_too_much_is_refused(weights, tmp_path, put, cause):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["x"] = np.ones((4, 3), "f4")
    with h5py.File(weights, "r+") as file:
        del file["layers/dense/vars/0"]
        put(file["layers/dense/vars"], str(tmp_path / "other.h5"))
    assert_refused(weights, rf"h5'\. .*{cause}")


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("config.json", 1, "duplicate"),
        *[
            (name, 1, "outside")
            for name in ["../x", "/x", "assets/../x", "assets\\x", "assets/C:x"]
        ],
        ("assets//x", 1, "path of its own"),
        ("assets/" + "x" * 256, 1, "too long"),
        ("assets/x", 65 << 20, "expand"),
    ],
)
def test_unsafe_zip_members_are_refused(archive, name, size, cause):
    with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, bytes(size))
    assert_refused(archive, cause)


def test_a_link_in_a_zip_is_refused(archive):
    link = zipfile.ZipInfo("assets/x")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr(link, "../config.json")
    assert_refused(archive, "is a link")


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_json_is_refused(archive, depth):
    write_members(archive, {**members(archive), "config.json": '{"a":' * depth + "1" + "}" * depth})
    assert_refused(archive, "deeper than the limit of 100")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"units": 10**12}, "far larger than the weights"),
        ({"activation": {"class_name": "__lambda__", "config": {}}}, "'head'.*bytecode"),
        ({"activation": {"module": "math", "class_name": "function", "config": "erf"}}, "Unknown"),
        ({"bias_initializer": {"module": "keras.layers", "class_name": "Flatten"}}, "Unknown"),
    ],
)
@pytest.mark.parametrize("safe_mode", [True, False])
def test_a_config_gets_neither_code_nor_huge_weights(archive, change, cause, safe_mode):
    edit_json(archive, lambda config: config["config"]["layers"][-1]["config"].update(change))
    with pytest.raises(ValueError, match=cause):
        saving.load_model(archive, safe_mode=safe_mode)


@pytest.mark.parametrize(
    ("module", "name", "config"),
    [
        ("keras.layers", "TorchModuleWrapper", {"module": "a pickle"}),
        ("keras.layers", "TFSMLayer", {"filepath": "another_model"}),
        ("keras.config", "enable_unsafe_deserialization", {}),
        ("keras.models", "function", "load_model"),
        ("keras.utils", "function", "set_random_seed"),
        ("this", "function", "s"),
    ],
)
@pytest.mark.parametrize("as_function", [False, True])
def test_a_config_reaches_no_helper_pickle_or_module(archive, module, name, config, as_function):
    entry = {"module": module, "class_name": name, "config": config}
    if as_function:
        entry = {"module": "keras.layers", "class_name": "Lambda", "config": {"function": entry}}
    edit_json(archive, lambda config: config["config"]["layers"].append(entry))
    with pytest.raises(ValueError, match=r"m\.keras.*Unknown"):
        saving.load_model(archive)
    assert "this" not in sys.modules


@pytest.mark.parametrize("layer", ["StringLookup", "IntegerLookup", "TextVectorization"])
def test_a_config_cannot_name_a_file_as_a_vocabulary(archive, tmp_path, layer):
    (tmp_path / "words.txt").write_text("1\n2\n")
    config = {"vocabulary": str(tmp_path / "words.txt")}
    entry = {"module": "keras.layers", "class_name": layer, "config": config}
    write_members(archive, {**members(archive), "config.json": json.dumps(entry)})
    with pytest.raises(ValueError, match=r"m\.keras'\. .*vocabulary"):
        saving.load_model(archive)


@pytest.mark.parametrize(("call", "cause"), [(0, "cycle"), (9, "no such|missing|never")])
def test_a_graph_with_a_cycle_or_a_missing_node_is_refused(tmp_path, call, cause):
    def close_the_loop(config):
        first, last = config["config"]["layers"][1], config["config"]["layers"][-1]
        first["inbound_nodes"][0]["args"][0]["config"]["keras_history"] = [last["name"], call, 0]

    saved_models.nested_and_shared(highlevel)[0].save(tmp_path / "m.keras")
    edit_json(tmp_path / "m.keras", close_the_loop)
    with pytest.raises(ValueError, match=rf"m\.keras.*({cause})"):
        saving.load_model(tmp_path / "m.keras")


def test_a_file_object_is_refused_with_the_way_around(model):
    for attempt in (model.save, model.save_weights, model.load_weights, saving.load_model):
        with pytest.raises(TypeError, match=r"`filepath`.*TemporaryDirectory"):
            attempt(io.BytesIO())


def test_tensorflows_ways_to_save_and_load_are_told_what_works(model, tmp_path):
    prefix = saving.Checkpoint(model=model).save(tmp_path / "ckpt")
    (tmp_path / "saved_model.pb").touch()
    for path in (prefix, f"{prefix}.state.h5", tmp_path):
        for attempt in (model.load_weights, saving.load_model):
            with pytest.raises(ValueError, match=r"saving\.warm_start"):
                attempt(path)
    with pytest.raises(ValueError, match=r"save_format='tf'.*`\.keras`"):
        model.save(tmp_path / "m", save_format="tf")


def test_the_legacy_format_makes_its_folder(model, tmp_path):
    model.save(path := tmp_path / "new" / "m.h5")
    assert_same(saving.load_model(path).get_weights(), model.get_weights())
