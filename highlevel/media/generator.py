"""`ImageDataGenerator`, the older way to load and augment images."""

import numbers
from collections.abc import Callable
from dataclasses import InitVar, dataclass
from typing import Any

import numpy as np

from highlevel import config
from highlevel.media import distortions, pictures
from highlevel.media.distortions import around_zero, as_pair
from highlevel.media.flows import DirectoryIterator, NumpyArrayIterator
from highlevel.warn import warn_once

_EPSILON = 1e-6  # Keeps a deviation of 0 from dividing.


@dataclass(eq=False)
class ImageDataGenerator:
    """Make batches of images that are changed at random, and then standardized.

    It works in NumPy, one image at a time. `utils.image_dataset_from_directory`, with layers such
    as `RandomFlip` in the model, is faster.

    Args:
        featurewise_center, featurewise_std_normalization: Subtract each channel's mean, and divide
            by its deviation. Call `fit` to find those.
        samplewise_center, samplewise_std_normalization: The same with each image's own.
        zca_whitening, zca_epsilon: Remove the correlation between pixels that `fit` finds.
        rotation_range, shear_range: The largest angles, in degrees.
        width_shift_range, height_shift_range: The largest shifts: in pixels, or as a share if below
            1, or a list to choose from. As in Keras, each moves the image the other one's way.
        brightness_range: The least and the greatest factor.
        zoom_range: The same, or `z` for `(1 - z, 1 + z)`.
        channel_shift_range: The most that is added to all pixels, or taken away.
        fill_mode, cval, interpolation_order: See `apply_affine_transform`.
        horizontal_flip, vertical_flip: Whether half of the images are mirrored that way.
        rescale: A factor for all pixels, usually `1 / 255`.
        preprocessing_function: Applied to each image after the random changes, before `rescale`.
        validation_split: The share of the samples that is in `subset="validation"`: the first ones.

    >>> generator = highlevel.preprocessing.image.ImageDataGenerator(rescale=0.5, rotation_range=9)
    >>> x, y = next(generator.flow(np.ones((5, 8, 8, 3)), np.arange(5), batch_size=2))
    >>> x.shape, float(x.mean())
    ((2, 8, 8, 3), 0.5)
    """

    featurewise_center: bool = False
    samplewise_center: bool = False
    featurewise_std_normalization: bool = False
    samplewise_std_normalization: bool = False
    zca_whitening: bool = False
    zca_epsilon: float = 1e-6
    rotation_range: float = 0
    width_shift_range: Any = 0.0
    height_shift_range: Any = 0.0
    brightness_range: Any = None
    shear_range: float = 0.0
    zoom_range: Any = 0.0
    channel_shift_range: float = 0.0
    fill_mode: str = "nearest"
    cval: float = 0.0
    horizontal_flip: bool = False
    vertical_flip: bool = False
    rescale: float | None = None
    preprocessing_function: Callable[[np.ndarray], Any] | None = None
    data_format: str | None = None
    validation_split: InitVar[float] = 0.0
    interpolation_order: int = 1
    dtype: Any = None

    def __post_init__(self, validation_split: float) -> None:
        self.data_format = pictures.layout(self.data_format)
        self.dtype = self.dtype or config.floatx()
        axes = (1, 2, 3) if self.data_format == "channels_last" else (2, 3, 1)
        self.row_axis, self.col_axis, self.channel_axis = axes
        self._validation_split = validation_split or 0.0
        if not 0 <= self._validation_split < 1:
            raise ValueError(f"`validation_split` is between 0 and 1, but got {validation_split}.")
        if isinstance(zoom := self.zoom_range, numbers.Real):
            self.zoom_range = 1 - zoom, 1 + zoom
        self.zoom_range = list(as_pair(self.zoom_range, "zoom_range"))
        if self.brightness_range is not None:
            as_pair(self.brightness_range, "brightness_range")
        self._settle("zca_whitening", "featurewise_std_normalization", False)
        self._settle("zca_whitening", "featurewise_center", True)
        self._settle("featurewise_std_normalization", "featurewise_center", True)
        self._settle("samplewise_std_normalization", "samplewise_center", True)
        self.mean: Any = None
        self.std: Any = None
        self.zca_whitening_matrix: Any = None

    def _settle(self, cause: str, setting: str, value: bool) -> None:
        if getattr(self, cause) and bool(getattr(self, setting)) != value:
            warn_once(f"`{cause}` needs `{setting}={value}`, so that is used.")
            setattr(self, setting, value)

    # fmt: off
    def flow(
        self, x: Any, y: Any = None, batch_size: int = 32, shuffle: bool = True,
        sample_weight: Any = None, seed: int | None = None, save_to_dir: Any = None,
        save_prefix: str = "", save_format: str = "png", ignore_class_split: bool = False,
        subset: str | None = None,
    ) -> NumpyArrayIterator:
        """Return batches from arrays. `x` is images, or a list of those and further inputs.

        With `save_to_dir`, each changed image is also written to that folder, to be looked at.
        """
        saving = save_to_dir, save_prefix, save_format
        batches = NumpyArrayIterator(self, subset, saving, batch_size, shuffle, seed)
        return batches._take(x, y, sample_weight, ignore_class_split)

    def flow_from_directory(
        self, directory: Any, target_size: Any = (256, 256), color_mode: str = "rgb",
        classes: Any = None, class_mode: str | None = "categorical", batch_size: int = 32,
        shuffle: bool = True, seed: int | None = None, save_to_dir: Any = None,
        save_prefix: str = "", save_format: str = "png", follow_links: bool = False,
        subset: str | None = None, interpolation: str = "nearest", keep_aspect_ratio: bool = False,
    ) -> DirectoryIterator:
        """Return batches from a folder with a subfolder for each class, read by `load_img`.

        Args:
            classes: The subfolders to use, in the order of their numbers. By default, all, sorted.
            class_mode: The labels: `"categorical"` for one-hot rows, `"sparse"` or `"binary"` for
                numbers, `"input"` for the images again, and None for none.
        """
        saving = save_to_dir, save_prefix, save_format
        batches = DirectoryIterator(self, subset, saving, batch_size, shuffle, seed)
        batches._read_as(target_size, color_mode, interpolation, keep_aspect_ratio)
        return batches._search(directory, classes, class_mode, follow_links)

    def flow_from_dataframe(
        self, dataframe: Any, directory: Any = None, x_col: str = "filename", y_col: Any = "class",
        weight_col: str | None = None, target_size: Any = (256, 256), color_mode: str = "rgb",
        classes: Any = None, class_mode: str | None = "categorical", batch_size: int = 32,
        shuffle: bool = True, seed: int | None = None, save_to_dir: Any = None,
        save_prefix: str = "", save_format: str = "png", subset: str | None = None,
        interpolation: str = "nearest", validate_filenames: bool = True,
    ) -> DirectoryIterator:
        """Return batches from a table of files in `directory`, and of their labels and weights.

        Args:
            class_mode: As for `flow_from_directory`, where `"categorical"` also takes a list of
                classes in a row. `"raw"` gives the values of `y_col`, which may be several columns,
                and `"multi_output"` gives an array for each.
            validate_filenames: Leave out the rows whose file is missing, with a warning.
        """
        saving, columns = (save_to_dir, save_prefix, save_format), (x_col, y_col, weight_col)
        batches = DirectoryIterator(self, subset, saving, batch_size, shuffle, seed)
        batches._read_as(target_size, color_mode, interpolation, False)
        return batches._look_up(
            dataframe, directory or "", columns, classes, class_mode, validate_filenames
        )
    # fmt: on

    def get_random_transform(self, img_shape: Any, seed: int | None = None) -> dict[str, Any]:
        """Draw the changes for one image, to give to `apply_transform`."""
        if seed is not None:
            np.random.seed(seed)
        within = lambda limit, otherwise=0: around_zero(limit) if limit else otherwise
        brightness = self.brightness_range
        return {  # In Keras's order, so that a seed gives the same images.
            "theta": within(self.rotation_range),
            "tx": _shift(self.height_shift_range, img_shape[self.row_axis - 1]),
            "ty": _shift(self.width_shift_range, img_shape[self.col_axis - 1]),
            "shear": within(self.shear_range),
            **distortions.zooms(self.zoom_range),
            "flip_horizontal": np.random.random() < 0.5 and self.horizontal_flip,
            "flip_vertical": np.random.random() < 0.5 and self.vertical_flip,
            "channel_shift_intensity": within(self.channel_shift_range, None),
            "brightness": None if brightness is None else np.random.uniform(*brightness),
        }

    def apply_transform(self, x: np.ndarray, transform_parameters: dict[str, Any]) -> np.ndarray:
        """Change one image as a dict like `get_random_transform`'s says. Any key may be missing."""
        get = transform_parameters.get
        rows, columns, channels = self.row_axis - 1, self.col_axis - 1, self.channel_axis - 1
        moves = [get(key, 0) for key in ("theta", "tx", "ty", "shear")]
        how: Any = [*moves, get("zx", 1), get("zy", 1), rows, columns, channels, self.fill_mode]
        how += [self.cval, self.interpolation_order]
        x = distortions.apply_affine_transform(np.asarray(x), *how)
        if (intensity := get("channel_shift_intensity")) is not None:
            x = distortions.apply_channel_shift(x, intensity, channels)
        flips = {"flip_horizontal": columns, "flip_vertical": rows}
        x = np.flip(x, tuple(axis for key, axis in flips.items() if get(key)))
        if (brightness := get("brightness")) is not None:
            default = 2 if pictures.layout(None) == "channels_last" else 0
            x = distortions.apply_brightness_shift(
                np.moveaxis(x, channels, default), brightness, scale=False
            )
            x = np.moveaxis(x, default, channels)
        return x

    def random_transform(self, x: np.ndarray, seed: int | None = None) -> np.ndarray:
        """Change one image at random."""
        return self.apply_transform(x, self.get_random_transform(x.shape, seed))

    def standardize(self, x: np.ndarray) -> np.ndarray:
        """Apply the changes that are not random. An array of floats is changed in place."""
        if self.preprocessing_function:
            x = self.preprocessing_function(x)
        if not isinstance(x, np.ndarray) or x.dtype.kind != "f" or not x.flags.writeable:
            x = np.array(x, self.dtype)
        if self.rescale:
            x *= self.rescale
        if self.samplewise_center:
            x -= x.mean()
        if self.samplewise_std_normalization:
            x /= x.std() + _EPSILON
        if self._is_fitted("featurewise_center", self.mean):
            x -= self.mean
        if self._is_fitted("featurewise_std_normalization", self.std):
            x /= self.std + _EPSILON
        if self._is_fitted("zca_whitening", matrix := self.zca_whitening_matrix):
            x = (x.reshape(-1, len(matrix)) @ matrix).reshape(x.shape)
        return x

    def _is_fitted(self, setting: str, statistic: Any) -> bool:
        if getattr(self, setting) and statistic is None:
            warn_once(f"`{setting}` does nothing until you call the generator's `fit(images)`.")
        return getattr(self, setting) and statistic is not None

    def fit(self, x: Any, augment: bool = False, rounds: int = 1, seed: int | None = None) -> None:
        """Find what the featurewise settings and `zca_whitening` need, from a batch of images.

        With `augment`, it looks at `rounds` random changes of each image instead.
        """
        x = np.array(x, self.dtype)
        if x.ndim != 4:
            raise ValueError(f"`x` is a batch of images, with 4 axes, but has shape {x.shape}.")
        if seed is not None:
            np.random.seed(seed)
        x *= self.rescale or 1
        if augment:
            x = np.array([self.random_transform(image) for _ in range(rounds) for image in x])
        pixels = (0, self.row_axis, self.col_axis)
        if self.featurewise_center:
            self.mean = x.mean(pixels, "float64", keepdims=True)[0].astype(x.dtype)
            x -= self.mean
        if self.featurewise_std_normalization:
            self.std = x.std(pixels, "float64", keepdims=True)[0].astype(x.dtype)
        if self.zca_whitening:
            directions, spreads, _ = np.linalg.svd(x.reshape(len(x), -1).T, full_matrices=False)
            scaled = directions * (len(x) ** 0.5 / (spreads + self.zca_epsilon))
            self.zca_whitening_matrix = scaled @ directions.T


def _shift(limit: Any, length: int) -> float:
    if not np.any(limit):
        return 0
    if np.ndim(limit) or isinstance(limit, numbers.Integral):
        shift = np.random.choice(limit) * np.random.choice([-1, 1])
    else:
        shift = around_zero(limit)
    return shift * length if np.max(limit) < 1 else shift
