import subprocess
import sys
import threading

import numpy as np
import pytest
from support.media import kinds_of_image, noise, pets, tone, write
from support.tf_parity import assert_same

import highlevel
from highlevel import layers, utils
from highlevel.data import Dataset
from highlevel.media.resizing import METHODS

SPLIT = {"validation_split": 0.35, "seed": 7}


@pytest.fixture
def folder(tmp_path):
    return pets(tmp_path / "pets")


def images(folder, **options):
    return utils.image_dataset_from_directory(folder, **{"image_size": (8, 10), **options})


def listed(dataset):
    return list(dataset.as_numpy_iterator())


@pytest.mark.oracle
@pytest.mark.parametrize(
    "options",
    [
        *[{"interpolation": method} for method in METHODS],
        {"color_mode": "grayscale", "label_mode": "categorical", "batch_size": 5},
        {"color_mode": "rgba", "label_mode": None, "data_format": "channels_first"},
        {"class_names": ["dog", "cat"], "label_mode": "binary", "batch_size": None},
        {"labels": [2, 0, 1] * 4, "pad_to_aspect_ratio": True},
        {"labels": [0.5, 1.5] * 6, "crop_to_aspect_ratio": True, "image_size": (7, 13)},
        {"labels": None, "subset": "validation", **SPLIT},
    ],
    ids=str,
)
def test_images_match_keras(options, folder, keras, capsys):
    options = {"image_size": (8, 10), "shuffle": False, **options}
    expected = keras.utils.image_dataset_from_directory(folder, **options)
    printed = capsys.readouterr().out
    actual = images(folder, **options)
    assert capsys.readouterr().out == printed
    assert (actual.class_names, actual.file_paths) == (expected.class_names, expected.file_paths)
    assert len(actual) == len(expected)
    assert_same(listed(actual), listed(expected), atol=1e-3)


@pytest.mark.oracle
def test_a_seed_gives_the_split_of_keras(folder, keras):
    expected = keras.utils.image_dataset_from_directory(
        folder, image_size=(8, 10), subset="both", **SPLIT
    )
    actual = images(folder, subset="both", **SPLIT)
    assert [x.file_paths for x in actual] == [x.file_paths for x in expected]
    assert images(folder, subset="training", **SPLIT).file_paths == expected[0].file_paths
    assert_same(listed(actual[1]), listed(expected[1]), atol=1e-3)


@pytest.mark.oracle
@pytest.mark.parametrize("options", [{}, {"max_length": 4, "batch_size": None, "labels": None}])
def test_texts_match_keras(options, tmp_path, keras):
    for i, text in enumerate(["good", "", "très bien\r\n", "bad\0"]):
        write(tmp_path / "ab"[i % 2] / f"{i}.txt", text.encode())
    read = lambda utils: utils.text_dataset_from_directory(tmp_path, shuffle=False, **options)
    assert_same(list(read(utils)), list(read(keras.utils)))


@pytest.mark.oracle
@pytest.mark.parametrize("options", [{}, {"output_sequence_length": 30}, {"batch_size": None}])
def test_sounds_match_keras(options, tmp_path, keras):
    for i in range(4):
        write(tmp_path / "ab"[i % 2] / f"{i}.wav", tone(10 + 9 * i, 2))
    read = lambda utils: utils.audio_dataset_from_directory(tmp_path, shuffle=False, **options)
    assert_same(list(read(utils)), list(read(keras.utils)))


@pytest.mark.oracle
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"targets": None, "batch_size": None},
        {"targets": np.arange(9.0), "sequence_stride": 2, "sampling_rate": 3, "batch_size": 2},
        {"start_index": 3, "end_index": 15, "sampling_rate": 2},
        {"data": [0.5] * 20},
    ],
    ids=str,
)
def test_windows_match_keras(options, keras):
    options = {"data": noise(20, 2) / 2, "targets": np.arange(20), "sequence_length": 4, **options}
    read = lambda utils: list(utils.timeseries_dataset_from_array(**options))
    assert_same(read(utils), read(keras.utils))


@pytest.mark.oracle
@pytest.mark.parametrize("sizes", [(0.25,), (None, 0.35), (3, 2), (0.5, None, True, 3)], ids=str)
def test_splitting_matches_keras(sizes, keras, tf):
    def parts(utils, Dataset):
        pairs = [np.arange(10, dtype="int32"), noise(10, 2)]
        sources = [pairs[0], pairs, Dataset.from_tensor_slices(tuple(pairs)).batch(3)]
        return [list(part) for x in sources for part in utils.split_dataset(x, *sizes)]

    assert_same(parts(utils, Dataset), parts(keras.utils, tf.data.Dataset))


@pytest.mark.filterwarnings("error")
def test_all_kinds_of_image_are_read_and_stray_files_are_not(tmp_path):
    files = kinds_of_image()
    for name, contents in files.items():
        write(tmp_path / "cat" / name, contents)
    strays = ".DS_Store cat/Thumbs.db cat/._colour.png cat/.ipynb_checkpoints/a.png __MACOSX/a.png"
    for name in [*strays.split(), ".ipynb_checkpoints/a.png"]:
        write(tmp_path / name, b"not an image")
    dataset = images(tmp_path)
    assert dataset.class_names == ["cat"]
    assert [x.shape for x, _ in dataset] == [(len(files), 8, 10, 3)]


def test_links_are_followed_on_request_but_not_in_a_circle(folder):
    (folder / "cat" / "again").symlink_to(folder / "cat")
    (folder / "cat" / "emus").symlink_to(folder / "Emu")
    assert [len(images(folder, follow_links=x).file_paths) for x in (False, True)] == [12, 16]


def test_a_corrupt_image_is_named_and_costs_no_other(folder):
    write(folder / "cat" / "broken.jpg", b"<html>")
    with pytest.raises(ValueError, match=r"broken\.jpg"):
        list(images(folder))
    kept = images(folder, batch_size=None, shuffle=False).ignore_errors()
    assert [int(y) for _, y in kept] == [0] * 4 + [1] * 3 + [2] * 5


def test_each_pass_has_a_new_order_in_which_labels_stay_with_their_images(folder):
    pairs = lambda dataset: [(x.tobytes(), y) for xs, ys in listed(dataset) for x, y in zip(xs, ys)]
    dataset = images(folder, batch_size=5, seed=1)
    first, second = pairs(dataset), pairs(dataset)
    assert first != second and first == pairs(images(folder, batch_size=5, seed=1))
    assert sorted(first) == sorted(second) == sorted(pairs(images(folder, shuffle=False)))


def test_reading_resumes_at_its_place_and_leaves_no_thread(folder):
    first, second = (iter(images(folder, batch_size=2, seed=1)) for _ in range(2))
    next(first)
    second.set_state(first.get_state())
    np.testing.assert_equal(*[[(x.numpy(), y.numpy()) for x, y in it] for it in (first, second)])
    del first, second
    assert not [x for x in threading.enumerate() if x.name.startswith("highlevel-files")]


def test_a_model_fits_on_a_folder(folder):
    model = highlevel.Sequential([layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(3)])
    model.compile("adam", highlevel.losses.SparseCategoricalCrossentropy(from_logits=True))
    losses = model.fit(images(folder, batch_size=6), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"validation_split": 0.2}, "both"),
        ({"validation_split": 0.2, "subset": "training"}, "seed"),
        ({"validation_split": 0.01, "subset": "both", "seed": 1}, "none of the 12"),
        ({"labels": [0, 1]}, "2 `labels`, but 12 files"),
        ({"labels": [0, 2] * 6, "label_mode": "categorical"}, "from 0 to 1"),
        ({"label_mode": "binary"}, "found 3"),
        ({"class_names": ["cow"]}, "cow"),
        ({"image_size": (8, 8, 3)}, "image_size"),
        ({"batch_size": 0}, "batch_size"),
        ({"format": "grain"}, "grain"),
    ],
)
def test_a_mistake_is_explained(options, complaint, folder):
    with pytest.raises(ValueError, match=complaint):
        images(folder, **options)


def test_a_folder_without_classes_or_a_missing_one_is_explained(folder):
    with pytest.raises(ValueError, match="labels=None"):
        images(folder / "cat")
    with pytest.raises(FileNotFoundError, match="cow"):
        images(folder / "cow", labels=None)


def test_sounds_can_be_ragged_and_resampled(tmp_path):
    write(tmp_path / "a" / "1.WAV", tone(400, rate=4000))
    write(tmp_path / "a" / "2.wav", tone(3200, rate=16000))
    options = {"labels": None, "shuffle": False, "ragged": True, "sampling_rate": 8000}
    (batch,) = utils.audio_dataset_from_directory(tmp_path, **options)
    assert batch.row_lengths().numpy().tolist() == [800, 1600]
    wave = 0.5 * np.sin(np.arange(100, 700) / 8000 * 2 * np.pi * 440)
    np.testing.assert_allclose(batch.to_tensor()[:, 100:700, 0], [wave, wave], atol=0.005)


def test_sounds_that_need_a_missing_ffmpeg_are_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    write(tmp_path / "a" / "1.wav", tone())
    write(tmp_path / "a" / "2.mp3", b"ID3")
    with pytest.warns(UserWarning, match=r"2\.mp3"):
        assert len(utils.audio_dataset_from_directory(tmp_path).file_paths) == 1


def test_shuffled_windows_keep_their_targets():
    series = np.arange(50)
    ((x, y),) = listed(utils.timeseries_dataset_from_array(series, series[3:], 3, shuffle=True))
    assert (x[:, -1] + 1 == y).all() and sorted(y) == list(range(3, 50)) != list(y)


def test_an_impossible_split_is_explained():
    with pytest.raises(ValueError, match="10 samples cannot be split into 8 and 3"):
        utils.split_dataset(np.arange(10), 0.8, 3)
    with pytest.raises(ValueError, match="never ends"):
        utils.split_dataset(Dataset.range(3).repeat(), 0.5)


@pytest.mark.slow
def test_the_utilities_import_no_codec_until_it_is_used():
    code = (
        "import sys, highlevel.utils; sys.exit(bool({'PIL', 'highlevel.media'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
