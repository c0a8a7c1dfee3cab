import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.saved_models import assert_refused, assert_same, small, state, stepped

from highlevel import saving
from highlevel.saving import limits

FIXTURES = Path(__file__).parent / "fixtures"
SIZE = 120 / 2**30


@pytest.fixture
def model():
    return stepped(small())


@pytest.fixture
def index(model, tmp_path):
    model.save_weights(tmp_path / "m.weights.json", max_shard_size=SIZE)
    return tmp_path / "m.weights.json"


def assert_loads_as(path, model):
    (loaded := small()).load_weights(path)
    assert_same(state(loaded), state(model))


def point_to(index, name):
    document = json.loads(index.read_text())
    document["weight_map"]["/vars"] = name
    index.write_text(json.dumps(document))


def test_shards_keep_to_their_size_and_load_back(model, index, tmp_path):
    names = [f"m_0000{number}.weights.h5" for number in range(3)]
    assert sorted(os.listdir(tmp_path)) == ["m.weights.json", *names]
    for name in names:
        with h5py.File(tmp_path / name) as file:
            file.visit((paths := []).append)
            assert sum(getattr(file[path], "nbytes", 0) for path in paths) <= 120
    total = json.loads(index.read_text())["metadata"]["total_size"]
    assert total == sum(array.nbytes for array in state(model))
    assert_loads_as(index, model)


def test_saving_again_removes_only_the_shards_that_are_left_over(model, index, tmp_path):
    model.save_weights(tmp_path / "other.weights.h5")
    point_to(index, "other.weights.h5")
    (tmp_path / "m_00007.0123456789ab.weights.h5").touch()  # As a killed save leaves it.
    stepped(model).save_weights(index, max_shard_size=1)
    assert set(os.listdir(tmp_path)) == {"m.weights.json", "m_00000.weights.h5", "other.weights.h5"}
    assert_loads_as(index, model)


def test_a_file_system_without_hard_links_gets_copies(model, index, monkeypatch):
    def refuse(source, target):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    stepped(model).save_weights(index, max_shard_size=SIZE)
    assert_loads_as(index, model)


def test_the_index_gets_the_suffix_of_json_as_in_keras(model, tmp_path):
    with pytest.warns(UserWarning, match=r"saved as '.*m\.weights\.json'"):
        model.save_weights(tmp_path / "m.weights.h5", max_shard_size=1)
    assert_loads_as(tmp_path / "m.weights.json", model)


def test_a_missing_shard_is_named(index, tmp_path):
    os.remove(tmp_path / "m_00002.weights.h5")
    assert_refused(index, r"m_00002\.weights\.h5' is missing")


def test_a_shard_of_another_save_is_refused(model, index, tmp_path):
    old = (shard := tmp_path / "m_00001.weights.h5").read_bytes()
    stepped(model).save_weights(index, max_shard_size=SIZE)
    shard.write_bytes(old)
    assert_refused(index, r"m_00001\.weights\.h5.*another save")


@pytest.mark.parametrize("name", ["../x.weights.h5", "/x.weights.h5", "a\\b", "C:x", "..", "", 5])
def test_a_shard_outside_the_folder_is_refused(index, name):
    point_to(index, name)
    assert_refused(index, "not a file in the index's own folder")


def test_a_link_in_a_shard_is_refused(index, tmp_path):
    with h5py.File(tmp_path / "m_00002.weights.h5", "r+") as file:
        file["x"] = h5py.ExternalLink("m_00000.weights.h5", "/")
    assert_refused(index, r"m_00002\.weights\.h5.*link")


def test_too_many_shards_are_neither_saved_nor_loaded(model, index, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHARDS", 2)
    assert_refused(index, "3 shards are over the limit of 2")
    with pytest.raises(ValueError, match="3 shards are over the limit of 2"):
        model.save_weights(index, max_shard_size=SIZE)


def test_other_json_and_load_model_are_told_apart(model, index):
    with pytest.raises(ValueError, match=r"index of sharded weights.*`load_weights`"):
        saving.load_model(index)
    index.write_text(model.to_json())
    assert_refused(index, "not an index of shards")


def test_shards_of_format_version_1_still_load():
    """These files were written once, and must never be written again."""
    (model := small()).load_weights(FIXTURES / "version_1_shards.weights.json")
    variables = state(model)
    assert len(variables) == 14
    for number, array in enumerate(variables):
        np.testing.assert_array_equal(array.ravel(), number + np.arange(array.size))
