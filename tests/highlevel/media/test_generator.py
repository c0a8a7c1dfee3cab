import numpy as np
import pytest
from support.media import noise, pets, write
from support.tf_parity import assert_same

import highlevel
from highlevel import layers
from highlevel.preprocessing import image
from highlevel.preprocessing.image import ImageDataGenerator

X, Y = noise(7, 6, 9, 3).astype("float32"), np.arange(7) % 2
MOVES = {
    "rotation_range": 40,
    "width_shift_range": 0.2,
    "height_shift_range": 0.1,
    "shear_range": 9,
    "zoom_range": 0.2,
    "horizontal_flip": True,
    "vertical_flip": True,
}


@pytest.fixture
def compare(tf, capsys):
    """Check that a function of the module `image` returns and prints what it does with Keras's."""

    def compare(function, atol=1e-4):
        results = []
        for module in (image, tf.keras.preprocessing.image):
            np.random.seed(0)
            results.append([function(module), capsys.readouterr().out])
        assert_same(*results, atol=atol)

    return compare


def some(batches):
    """Batches of more than one pass, by `next` and by number."""
    drawn = [next(batches) for _ in range(len(batches) + 1)]
    batches.on_epoch_end()
    return [*drawn, batches[len(batches) - 1], batches.n]


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "settings",
    [
        MOVES | {"rescale": 1 / 255},
        MOVES | {"fill_mode": "constant", "cval": 9, "interpolation_order": 0},
        {"width_shift_range": 3, "height_shift_range": [-2, 1], "fill_mode": "reflect"},
        {"brightness_range": (0.5, 1.5), "channel_shift_range": 30, "zoom_range": (1, 1)},
        {"featurewise_std_normalization": True, "rescale": 0.5, "horizontal_flip": True},
        {"samplewise_std_normalization": True, "preprocessing_function": np.sqrt},
        {"zca_whitening": True, "zca_epsilon": 1.0},
        MOVES | {"data_format": "channels_first", "featurewise_center": True},
    ],
)
def test_a_seed_gives_the_batches_of_keras(settings, compare):
    def batches(module):
        generator = module.ImageDataGenerator(**settings)
        generator.fit(X, augment=True, rounds=2, seed=1)
        return some(generator.flow(X, Y, 3, seed=5))

    compare(batches, atol=1e-3)


@pytest.mark.oracle
@pytest.mark.parametrize("subset", ["training", "validation"])
def test_arrays_flow_as_in_keras(subset, compare):
    generator = lambda module: module.ImageDataGenerator(validation_split=0.3)
    compare(lambda m: some(generator(m).flow((X, [Y, -Y]), Y, 2, True, Y / 2, subset=subset)))
    compare(lambda m: some(generator(m).flow(X, shuffle=False, subset=subset)))


@pytest.mark.oracle
@pytest.mark.parametrize(
    "options",
    [
        {"subset": "training"},
        {"subset": "validation", "class_mode": "sparse", "color_mode": "grayscale"},
        {"classes": ["dog", "cat"], "class_mode": "binary", "keep_aspect_ratio": True},
        {"class_mode": "input", "interpolation": "bilinear", "shuffle": False},
        {"class_mode": None},
    ],
)
def test_a_folder_flows_as_in_keras(options, compare, tmp_path):
    def batches(module):
        generator = module.ImageDataGenerator(validation_split=0.4, **MOVES)
        flow = generator.flow_from_directory(pets(tmp_path), (8, 6), batch_size=5, **options)
        names = "filenames filepaths classes labels class_indices samples num_classes image_shape"
        return some(flow), [getattr(flow, name) for name in names.split()]

    compare(batches)


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"subset": "training", "weight_col": "age"},
        {"y_col": "tags"},
        {"class_mode": "binary"},
        {"class_mode": "sparse", "classes": ["b"]},
        {"class_mode": "raw", "y_col": ["age", "legs"]},
        {"class_mode": "multi_output", "y_col": ["age", "legs"]},
        {"class_mode": None, "subset": "validation"},
    ],
)
def test_a_table_flows_as_in_keras(options, compare, tmp_path):
    import pandas

    names = ["cat/x.png", "dog/2.png", "cat/missing.png", "Emu/1.png", "cat/y.png"]
    columns = {"filename": names, "class": list("babab"), "age": np.arange(5.0), "legs": [4] * 5}
    table = pandas.DataFrame(columns | {"tags": [["u", "v"], "v", [], ["w"], []]}, list("edcba"))

    def batches(module):
        generator = module.ImageDataGenerator(validation_split=0.3)
        flow = generator.flow_from_dataframe(table, pets(tmp_path), target_size=(4, 5), **options)
        return some(flow), flow.filenames, getattr(flow, "classes", None)

    compare(batches)


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("random_rotation", [30]),
        ("random_shift", [0.2, 0.4, 1, 0, 2]),
        ("random_shear", [20, 0, 1, 2, "wrap"]),
        ("random_zoom", [(0.5, 2)]),
        ("random_channel_shift", [50]),
        ("random_brightness", [(0.2, 2)]),
        ("smart_resize", [(4, 4)]),
    ],
)
def test_the_functions_match_keras(name, arguments, compare):
    compare(lambda module: getattr(module, name)(X[0], *arguments))


def test_a_model_fits_and_predicts_in_order_on_a_flow(tmp_path):
    write(pets(tmp_path) / ".ipynb_checkpoints" / "a.png", b"")
    flow = lambda generator, **options: generator.flow_from_directory(tmp_path, (4, 4), **options)
    model = highlevel.Sequential([layers.Flatten(), layers.Dense(3, "softmax")])
    model.compile("adam", "categorical_crossentropy")
    batches = flow(ImageDataGenerator(rescale=1 / 255, **MOVES), batch_size=5)
    model.fit(batches, steps_per_epoch=len(batches), epochs=2, verbose=0)
    assert int(model.optimizer.iterations) == 6
    plain = ImageDataGenerator(rescale=1 / 255)
    expected = model(next(flow(plain, shuffle=False))[0])
    actual = model.predict(flow(plain, shuffle=False, batch_size=5), verbose=0)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_saved_images_replace_none_and_the_arrays_stay_as_they_were(tmp_path):
    x = X.copy()
    for _ in range(2):
        next(ImageDataGenerator(rescale=2).flow(x, seed=1, save_to_dir=tmp_path, save_prefix="a"))
    assert len(list(tmp_path.glob("a_*.png"))) == 14
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize("name", ["Emu/0.png", "cat/y.png", "dog/2.png"])
def test_a_corrupt_image_is_named_whichever_thread_meets_it(name, tmp_path):
    write(pets(tmp_path) / name, b"")
    with pytest.raises(OSError, match=name[4:]):
        next(ImageDataGenerator().flow_from_directory(tmp_path, (4, 4)))


def test_a_missing_file_or_fit_is_pointed_out(tmp_path):
    table = {"filename": ["cat/x.png", "cat/gone.png"], "class": ["a", "b"]}
    with pytest.warns(UserWarning, match=r"gone\.png"):
        batches = ImageDataGenerator(True).flow_from_dataframe(table, pets(tmp_path))
    with pytest.warns(UserWarning, match=r"fit\(images\)"):
        next(batches)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: ImageDataGenerator().flow(X[0]), "4 axes"),
        (lambda: ImageDataGenerator().flow(X, Y[1:]), "differ in length"),
        (lambda: ImageDataGenerator().flow(X)[1], "no batch 1"),
        (lambda: ImageDataGenerator(zoom_range=(1, 2, 3)), "zoom_range"),
        (lambda: ImageDataGenerator(validation_split=2), "validation_split"),
        (
            lambda: ImageDataGenerator(validation_split=0.3).flow(X, sorted(Y), subset="training"),
            "Shuffle the arrays",
        ),
    ],
)
def test_a_mistake_is_explained(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()
