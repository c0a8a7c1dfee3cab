import numpy as np
import pytest
from support.media import kinds_of_image, noise, tone
from support.tf_parity import covers, each, parity_test

from highlevel.compat import tf as ours
from highlevel.data import Dataset
from highlevel.media.resizing import METHODS

BYTES, FILES = noise(2, 13, 16, 3), kinds_of_image()
BATCH = (BYTES / 255).astype("float32")
ONE, OTHER = BATCH
BOXES = np.array([[0.1, 0.2, 0.7, 0.9], [-0.3, 0.5, 0.6, 1.2], [0.15, 0.2, 0.7, 0.8]], "float32")
LOSSLESS = [name for name in FILES if name.endswith(".png")]


def gradient(function, tf):
    x = tf.constant(BATCH)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_mean(function(x) ** 2)
    return tape.gradient(y, x) * 100


def resized(tf, method, **options):
    sizes = [(5, 7), (20, 33), (13, 16)]
    return [tf.image.resize(x, n, method, **options) for x in (ONE, BATCH) for n in sizes]


RESIZES = {
    f"image.resize: {method} {antialias}": lambda tf, m=method, a=antialias: resized(
        tf, m, antialias=a
    )
    for method in METHODS
    for antialias in (False, True)
}
test_resizing_matches_tensorflow = parity_test(RESIZES, atol=2e-6)

test_matches_tensorflow = parity_test(
    {
        "image.resize: bytes": lambda tf: [
            tf.image.resize(BYTES[0], tf.constant([6, 9]), method) for method in METHODS[:2]
        ],
        "image.resize: proportions": lambda tf: tf.image.resize(ONE, (9, 9), "bilinear", True),
        "image.ResizeMethod": lambda tf: [
            getattr(tf.image.ResizeMethod, name)
            for name in sorted(vars(ours.image.ResizeMethod))
            if name.isupper()
        ],
        **each(
            "image.resize_with_pad image.resize_with_crop_or_pad",
            lambda f, tf: [f(x, *size) for x in (ONE, BYTES) for size in [(8, 21), (20, 7)]],
        ),
        "image.crop_to_bounding_box": lambda tf: [
            tf.image.crop_to_bounding_box(x, 1, tf.constant(2), 5, 6) for x in (ONE, BYTES)
        ],
        "image.pad_to_bounding_box": lambda tf: tf.image.pad_to_bounding_box(BYTES, 1, 2, 15, 18),
        "image.central_crop": lambda tf: [tf.image.central_crop(ONE, f) for f in (0.33, 0.5, 1.0)],
        "image.rot90": lambda tf: [tf.image.rot90(BATCH, k) for k in (1, 2, -1)],
        "image.rot90: tensor": lambda tf: tf.image.rot90(ONE[:, :13], tf.constant(3)),
        **each(
            """image.flip_left_right image.flip_up_down image.transpose image.rgb_to_grayscale
            image.per_image_standardization""",
            lambda f, tf: [f(ONE), f(BATCH), f(BYTES)],
        ),
        **each(
            "image.rgb_to_hsv image.hsv_to_rgb image.rgb_to_yuv image.yuv_to_rgb",
            lambda f, tf: [f(BATCH), f(ONE[0, 0])],
        ),
        **each(
            "image.total_variation image.image_gradients image.sobel_edges",
            lambda f, tf: f(tf.constant(BATCH)),
        ),
        "image.grayscale_to_rgb": lambda tf: tf.image.grayscale_to_rgb(tf.constant(BYTES[..., :1])),
        "image.extract_patches": lambda tf: [
            tf.image.extract_patches(BATCH, [1, 3, 2, 1], [1, 2, 3, 1], [1, rate, 1, 1], padding)
            for rate, padding in [(1, "VALID"), (2, "SAME")]
        ],
        "image.convert_image_dtype": lambda tf: [
            tf.image.convert_image_dtype(x, dtype)
            for x in (ONE, BYTES, BYTES.astype("uint16") * 200)
            for dtype in (tf.uint8, tf.uint16, tf.int16, tf.float32, tf.float64)
        ],
        "image.convert_image_dtype: saturate": lambda tf: tf.image.convert_image_dtype(
            ONE * 3 - 1, tf.uint8, saturate=True
        ),
        **each(
            """image.adjust_brightness image.adjust_contrast image.adjust_gamma image.adjust_hue
            image.adjust_saturation""",
            lambda f, tf: [f(ONE, 0.3), f(BATCH, 0.9)],
        ),
        "image.adjust_hue: negative": lambda tf: tf.image.adjust_hue(ONE * 2 - 1, -0.2),
        "image.adjust_brightness: bytes": lambda tf: tf.image.adjust_brightness(BYTES, 0.3),
        **each(
            "image.psnr image.ssim",
            lambda f, tf: [f(ONE, OTHER, 1.0), f(BYTES, BYTES // 2, max_val=255)],
        ),
        "image.crop_and_resize": lambda tf: [
            tf.image.crop_and_resize(BATCH, BOXES, [1, 0, 1], size, method, 0.5)
            for size, method in [((4, 6), "bilinear"), ((1, 3), "nearest")]
        ],
        "image.non_max_suppression": lambda tf: [
            tf.image.non_max_suppression(BOXES, [0.5, 0.2, 0.9], *limits)
            for limits in [(3,), (1,), (3, 0.9), (3, 0.9, 0.3)]
        ],
        "image.draw_bounding_boxes": lambda tf: tf.image.draw_bounding_boxes(
            BATCH, np.stack([BOXES, BOXES[::-1]]), [[1.0, 0, 0], [0, 1, 0]]
        ),
        "audio.decode_wav": lambda tf: [
            tf.audio.decode_wav(tone(9, 2), *shape) for shape in [(), (1, 4), (3, 12)]
        ],
        "audio.encode_wav": lambda tf: tf.audio.encode_wav(ONE[0] * 3 - 1.5, 8000),
    },
    compiled=True,
    atol=2e-6,
)

test_gradients_match_tensorflow = parity_test(
    {
        f"image.{name}: gradient": lambda tf, name=name, more=more: gradient(
            lambda x: getattr(tf.image, name)(x, *more), tf
        )
        for name, more in {
            "resize": [(7, 20)],
            "resize_with_pad": [9, 9],
            "central_crop": [0.5],
            "adjust_contrast": [2.0],
            "rgb_to_grayscale": [],
            "psnr": [BATCH[::-1], 1.0],
            "ssim": [BATCH**2, 1.0],
            "total_variation": [],
            "crop_and_resize": [BOXES, [0, 1, 1], (3, 4)],
        }.items()
    },
    atol=1e-5,
)

ACCURATE = {"dct_method": "INTEGER_ACCURATE"}  # By default, TensorFlow takes a rougher shortcut.
test_files_match_tensorflow = parity_test(
    {
        "image.decode_png": lambda tf: [
            tf.image.decode_png(FILES[name], channels)
            for name in LOSSLESS
            for channels in (0, 1, 3)
        ],
        "image.decode_png: opacity and depth": lambda tf: [
            tf.image.decode_png(FILES[name], 4, dtype)
            for name in ("colour.png", "clear.png", "clear_palette.png", "deep.png")
            for dtype in (tf.uint8, tf.uint16)
        ],
        "image.decode_jpeg": lambda tf: [
            tf.image.decode_jpeg(FILES[name], channels, ratio, **ACCURATE)
            for name in ("colour.jpg", "grey.JPG")
            for channels, ratio in [(0, 1), (1, 1), (3, 2), (3, 8)]
        ],
        "image.decode_gif": lambda tf: tf.image.decode_gif(FILES["moving.gif"]),
        "image.decode_bmp": lambda tf: tf.image.decode_bmp(FILES["colour.bmp"]),
        "image.decode_image": lambda tf: [
            tf.image.decode_image(FILES["moving.gif"]),
            tf.image.decode_image(FILES["moving.gif"], expand_animations=False),
            tf.image.decode_image(FILES["deep.png"], 3, tf.float32),
            tf.image.decode_image(FILES["palette.png"], dtype=tf.float32),
        ],
        "image.is_jpeg": lambda tf: [tf.image.is_jpeg(x) for x in FILES.values()],
        "image.encode_png": lambda tf: [
            tf.image.decode_png(tf.image.encode_png(noise(3, 4, n))) for n in (1, 2, 3, 4)
        ],
        "image.encode_png: batch": lambda tf: tf.image.decode_png(tf.image.encode_png(BYTES)[1]),
        "image.is_jpeg: encoded": lambda tf: tf.image.is_jpeg(tf.image.encode_jpeg(BYTES[0])),
    },
    compiled=True,
)


@covers("image.encode_jpeg image.adjust_jpeg_quality")
@pytest.mark.parametrize("options", [{}, {"quality": 40}, {"chroma_downsampling": False}])
def test_a_jpeg_loses_as_much_as_tensorflows(options, tf):
    def losses(tf):
        saved = tf.image.decode_jpeg(tf.image.encode_jpeg(BYTES[0], **options)).numpy() / 255
        adjusted = tf.image.adjust_jpeg_quality(ONE, options.get("quality", 75)).numpy()
        return [abs(x - ONE).mean() for x in (saved, adjusted)]

    np.testing.assert_allclose(losses(ours), losses(tf), atol=1 / 255)


RANDOM = {
    "brightness": [0.3],
    "contrast": [0.5, 1.5],
    "crop": [(4, 5, 3)],
    "flip_left_right": [],
    "flip_up_down": [],
    "hue": [0.2],
    "jpeg_quality": [5, 30],
    "saturation": [0.2, 0.9],
}


@covers(" ".join(f"image.{p}random_{name}" for name in RANDOM for p in ("", "stateless_")))
@pytest.mark.parametrize("name", RANDOM)
@pytest.mark.parametrize("prefix", ["", "stateless_"])
def test_random_changes_are_distributed_as_tensorflows(prefix, name, tf):
    ramp = (np.mgrid[:8, :9].sum(0)[..., None] / 15 * [1, 0.6, 0.2]).astype("float32")

    def draws(tf):
        tf.random.set_seed(0)
        change = getattr(tf.image, f"{prefix}random_{name}")
        seeds = [[i, 1] if prefix else None for i in range(150)]
        return np.stack([change(ramp, *RANDOM[name], seed=seed).numpy() for seed in seeds])

    actual, expected = draws(ours), draws(tf)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    five_errors = 5 * expected.std(0).max() * (2 / 150) ** 0.5
    np.testing.assert_allclose(actual.mean(0), expected.mean(0), atol=five_errors)
    np.testing.assert_allclose(actual.std(0).mean(), expected.std(0).mean(), rtol=0.2)


@pytest.mark.parametrize("name", RANDOM)
def test_a_stateless_change_follows_from_its_seed(name):
    change = lambda i: getattr(ours.image, f"stateless_random_{name}")(ONE, *RANDOM[name], (i, 7))
    np.testing.assert_array_equal(change(1), change(1))
    assert len({change(i).numpy().tobytes() for i in range(8)}) > 1


def test_each_image_of_a_batch_is_flipped_by_itself():
    flipped = ours.image.random_flip_left_right(np.tile([[[[0], [1]]]], (40, 1, 1, 1))).numpy()
    assert 5 < flipped[:, 0, 0].sum() < 35 and (flipped.sum(2) == 1).all()


def test_augmentation_compiles_in_a_map_and_differs_for_each_element():
    def augment(x):
        x = ours.image.random_crop(ours.image.resize_with_crop_or_pad(x, 15, 15), (8, 8, 3))
        x = ours.image.rot90(x, ours.random.uniform((), 0, 4, "int32"))
        return ours.image.random_brightness(ours.image.random_flip_up_down(x), 0.1)

    images = Dataset.from_tensors(ONE).repeat(6).map(augment)
    assert not images._waits
    assert len({x.tobytes() for x in images.as_numpy_iterator()}) == 6


@pytest.mark.parametrize(
    ("change", "shape"),
    [
        (lambda x: ours.image.resize(x, (4, 5), "gaussian"), (4, 5, 3)),
        (lambda x: ours.image.resize(x, (4, 5), preserve_aspect_ratio=True), (None, None, 3)),
        (lambda x: ours.image.resize_with_pad(x, 4, 5), (4, 5, 3)),
        (lambda x: ours.image.resize_with_crop_or_pad(x, 4, 5), (4, 5, 3)),
        (lambda x: ours.image.random_crop(x, (4, 5, 3)), (4, 5, 3)),
        (lambda x: ours.image.crop_to_bounding_box(x, 1, 1, 4, 5), (4, 5, 3)),
        (lambda x: ours.image.pad_to_bounding_box(x, 1, 1, 40, 50), (40, 50, 3)),
        (lambda x: ours.image.central_crop(x, 0.5), (None, None, 3)),
        (ours.image.per_image_standardization, (None, None, 3)),
        (lambda x: ours.image.random_hue(x, 0.1), (None, None, 3)),
    ],
)
def test_a_pipeline_knows_the_shapes_that_follow_from_decoding(change, shape):
    files = Dataset.from_tensor_slices([FILES["grey.JPG"]])
    images = files.map(lambda contents: change(ours.image.decode_jpeg(contents, 3)))
    assert images._spec.shape == shape
    assert images.element_spec.is_compatible_with(next(iter(images)))


@pytest.mark.parametrize("how", [lambda f: f, lambda f: ours.function(f)])
def test_an_image_of_unknown_rank_can_be_resized(how):
    load = how(lambda x: ours.image.resize(ours.image.decode_image(x, 3), (4, 5)))
    images = Dataset.from_tensor_slices([FILES["grey.JPG"], FILES["clear.png"]]).map(load)
    assert next(iter(images.batch(2))).shape == (2, 4, 5, 3)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: ours.image.resize(ONE[0], (2, 2)), "add an axis"),
        (lambda: ours.image.resize(ONE, (2, 0)), "positive"),
        (lambda: ours.image.resize(ONE, (2, 2), "cubic"), "`method` is one of"),
        (lambda: ours.image.random_crop(ONE, (99, 2, 3)), "does not fit"),
        (lambda: ours.image.random_contrast(ONE, 2, 1), "must rise"),
        (lambda: ours.image.random_hue(ONE, 0.7), "max_delta"),
        (lambda: ours.image.central_crop(ONE, 0), "central_fraction"),
        (lambda: ours.image.encode_png(ONE), "convert_image_dtype"),
        (lambda: ours.image.encode_jpeg(noise(2, 2, 4)), "channels"),
        (lambda: ours.image.decode_png([b"a", b"b"]), "before `batch`"),
        (lambda: ours.image.decode_png(b"cat.png"), "cat.png"),
        (lambda: ours.image.extract_patches(BATCH, [2, 2], [1] * 4, [1] * 4, "SAME"), "rows"),
    ],
)
def test_a_mistake_is_explained(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()
