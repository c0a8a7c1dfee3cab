import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.saved_models import X, edit_json, members, with_assets, write_members

import highlevel
from highlevel import layers, saving
from highlevel.saving import limits

FIXTURES = Path(__file__).parent / "fixtures"
FIRST = "assets/layers/offsets/first.txt"


@pytest.fixture
def model():
    return with_assets(highlevel)[0]


def load(path):
    return saving.load_model(path, with_assets(highlevel)[1])


@pytest.fixture
def folder(model, tmp_path):
    """A folder as Keras writes it, without our list of its files."""
    model.save(tmp_path / "m.keras")
    with zipfile.ZipFile(tmp_path / "m.keras") as archive:
        archive.extractall(tmp_path / "m")
    return tmp_path / "m"


@pytest.mark.parametrize(("name", "zipped"), [("m.keras", True), ("m", False)])
def test_each_layer_gets_its_own_assets_back(model, name, zipped, tmp_path):
    model.save(tmp_path / name, zipped=zipped)
    np.testing.assert_array_equal(load(tmp_path / name)(X), model(X))


def test_an_archive_loads_unzipped_and_zipped_again(model, folder, tmp_path):
    assert (folder / FIRST).read_text() == "0.5"
    again = shutil.make_archive(tmp_path / "again", "zip", folder)  # It lists the folders too.
    for path in (folder, again):
        np.testing.assert_array_equal(load(path)(X), model(X))


class Notes(layers.Layer):
    """Saves a file for each of `names`, and finds which are there."""

    names, found = (), "nothing was called"

    def build(self, input_shape):
        pass

    def call(self, x):
        return x

    def save_assets(self, folder):
        for name in self.names:
            Path(folder, name).touch()

    def load_assets(self, folder):
        self.found = folder and sorted(path.name for path in Path(folder).iterdir())


def found_after_saving(path, *names, **options):
    model = highlevel.Sequential([highlevel.Input((1,)), *[Notes() for _ in names]])
    for layer, own in zip(model.layers, names):
        layer.names = own
    model.save(path, **options)
    return [layer.found for layer in saving.load_model(path, {"Notes": Notes}).layers]


def test_a_layer_without_assets_is_told_as_keras_tells_it(tmp_path):
    assert found_after_saving(tmp_path / "m.keras", ["a"], []) == [["a"], None]
    assert found_after_saving(tmp_path / "m.keras", []) == ["nothing was called"]


def test_a_folder_keeps_its_other_files_but_does_not_load_them(tmp_path):
    assert found_after_saving(tmp_path, ["a", "b"], zipped=False) == [["a", "b"]]
    assert found_after_saving(tmp_path, ["b"], zipped=False) == [["b"]]
    assert (tmp_path / "assets/layers/notes/a").exists()


def test_too_many_assets_are_neither_saved_nor_loaded(model, tmp_path, monkeypatch):
    model.save(path := tmp_path / "m.keras")
    monkeypatch.setattr(limits, "MAX_ASSETS", 3)
    for attempt in (model.save, load):
        with pytest.raises(ValueError, match=r"4 assets\. The limit is 3"):
            attempt(path)


def test_a_name_cannot_be_both_a_file_and_a_folder(model, tmp_path):
    model.save(path := tmp_path / "m.keras")
    write_members(path, {**members(path), f"{FIRST}/x": b""})
    with pytest.raises(ValueError, match=r"m\.keras.*path of its own"):
        load(path)


def test_an_asset_that_has_gone_from_our_archive_is_noticed(model, tmp_path):
    model.save(path := tmp_path / "m.keras")
    write_members(path, {name: data for name, data in members(path).items() if name != FIRST})
    with pytest.raises(ValueError, match=r"m\.keras.*assets are missing"):
        load(path)


def test_a_link_out_of_a_folder_is_refused(folder, tmp_path):
    (folder / FIRST).rename(tmp_path / "outside.txt")
    (folder / FIRST).symlink_to(tmp_path / "outside.txt")
    with pytest.raises(ValueError, match=r"first\.txt.*outside the folder"):
        load(folder)


def test_a_folders_list_of_assets_cannot_lead_outside(model, tmp_path):
    model.save(tmp_path / "m.keras")
    change = lambda metadata: metadata.update(highlevel_checksums={"assets/../../m.keras": 0})
    edit_json(tmp_path / "m.keras", change, "metadata.json")
    shutil.unpack_archive(tmp_path / "m.keras", tmp_path / "m", "zip")
    with pytest.raises(ValueError, match="outside the archive"):
        load(tmp_path / "m")


def test_a_changed_asset_in_our_folder_is_named_with_the_way_to_accept_it(model, tmp_path):
    model.save(tmp_path, zipped=False)
    (tmp_path / FIRST).write_text("0.7")
    with pytest.raises(ValueError, match=r"first\.txt is damaged.*delete `highlevel_checksums`"):
        load(tmp_path)


def test_assets_of_format_version_1_still_load():
    """This file was written once, and must never be written again."""
    outer, nested = load(FIXTURES / "version_1_assets.keras").layers
    assert (outer.offsets, nested.layers[0].offsets) == ([0.5, 0.25], [-2.0, 8.0])
