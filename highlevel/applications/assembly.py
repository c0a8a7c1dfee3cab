"""What every application shares: its arguments, its input, its head and its published weights."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from highlevel import activations, layers
from highlevel.applications.blocks import channel_axis, channels, sides
from highlevel.downloads import get_file
from highlevel.models import Model
from highlevel.symbolic import KerasTensor

HOST = "https://storage.googleapis.com/"

Stage = Callable[[KerasTensor], KerasTensor]

ARGUMENTS = """

    Args:
        include_top: Whether to end in the classifier. Without it, the model gives feature maps.
        weights: `"imagenet"` for the published ones, which are downloaded once, `None` for random
            ones, or the path of a file.
        input_tensor: A symbolic tensor to build on, such as the result of `Input`.
        input_shape: The shape of one image. ImageNet's classifier takes only its own size.
        pooling: Without the top, `"avg"` or `"max"` reduces each feature map to one number.
        classes: How many scores the top gives. ImageNet has 1,000.
        classifier_activation: The last layer's activation. `None` gives logits.
        name: The model's name.
    """


class Published(NamedTuple):
    """A file of ImageNet weights."""

    path: str  # Under `HOST`.
    md5: str | None


def published(folder: str, stem: str, with_top: str, without: str) -> tuple[Published, Published]:
    """Return the two files of a network whose files have the usual names, given their hashes."""
    path = f"tensorflow/keras-applications/{folder}/{stem}_weights_tf_dim_ordering_tf_kernels"
    return Published(f"{path}.h5", with_top), Published(f"{path}_notop.h5", without)


def average(x: KerasTensor) -> KerasTensor:
    return layers.GlobalAveragePooling2D(name="avg_pool")(x)


class Design(NamedTuple):
    """What sets one network apart."""

    body: Stage  # From images to feature maps.
    files: tuple[Published, Published]  # With the top, and without.
    size: int = 224  # Of the images that it was trained on.
    min_size: int = 32
    neck: Stage = average  # From feature maps to what the classifier sees.
    classifier_initializer: Callable[[], Any] = lambda: "glorot_uniform"
    names_pooling: bool = False
    imagenet_body: Stage | None = None  # If the published weights need another one.


class Request(NamedTuple):
    """The caller's arguments."""

    include_top: bool
    weights: Any
    input_tensor: KerasTensor | None
    input_shape: Any
    pooling: str | None
    classes: int
    classifier_activation: Any

    @property
    def is_imagenet(self) -> bool:
        return bool(self.weights == "imagenet")


def constructor(title: str, default_name: str, design: Design, summary: str) -> Any:
    """Return the public function that makes a network."""

    def make(
        include_top: bool = True,
        weights: Any = "imagenet",
        input_tensor: KerasTensor | None = None,
        input_shape: Any = None,
        pooling: str | None = None,
        classes: int = 1000,
        classifier_activation: Any = "softmax",
        name: str = default_name,
    ) -> Model:
        request = Request(
            include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
        )
        return assemble(design, request, name)

    make.__name__ = make.__qualname__ = title
    make.__module__, make.__doc__ = "highlevel.applications", summary + ARGUMENTS
    return make


def assemble(design: Design, request: Request, name: str) -> Model:
    _check(request)
    images = _images(design, request)
    body = design.imagenet_body if request.is_imagenet and design.imagenet_body else design.body
    model = Model(_sources(images), _head(body(images), design, request), name=name)
    if request.is_imagenet:
        path, md5 = design.files[0 if request.include_top else 1]
        model.load_weights(get_file(origin=HOST + path, md5_hash=md5, cache_subdir="models"))
    elif request.weights is not None:
        model.load_weights(request.weights)
    return model


def _head(x: KerasTensor, design: Design, request: Request) -> KerasTensor:
    if request.include_top:
        x = design.neck(x)
        return layers.Dense(
            request.classes,
            request.classifier_activation,
            kernel_initializer=design.classifier_initializer(),
            name="predictions",
        )(x)
    if request.pooling is None:
        return x
    pool = layers.GlobalAveragePooling2D if request.pooling == "avg" else layers.GlobalMaxPooling2D
    return pool(name=f"{request.pooling}_pool" if design.names_pooling else None)(x)


def _check(request: Request) -> None:
    weights = request.weights
    is_file = isinstance(weights, str | os.PathLike) and os.path.exists(weights)
    if weights is not None and not request.is_imagenet and not is_file:
        raise ValueError(f"`weights` is 'imagenet', None or a file's path, but got {weights!r}.")
    if not request.include_top:
        if request.pooling not in (None, "avg", "max"):
            raise ValueError(f"`pooling` is 'avg', 'max' or None, but got {request.pooling!r}.")
        return
    if request.is_imagenet and request.classes != 1000:
        raise ValueError(
            f"ImageNet's top has 1000 `classes`, not {request.classes}. Pass `include_top=False`, "
            "and add a classifier of your own."
        )
    activation = activations.get(request.classifier_activation)
    if weights is not None and activation not in (activations.softmax, activations.linear):
        raise ValueError(
            "With trained weights, `classifier_activation` must be 'softmax' or None, but got "
            f"{request.classifier_activation!r}."
        )


def _images(design: Design, request: Request) -> KerasTensor:
    """Return the tensor that the body starts from."""
    images, shape = request.input_tensor, request.input_shape
    if images is None:
        if shape is None:
            side = design.size if request.include_top else None
            shape = (side, side, 3) if channel_axis() == 3 else (3, side, side)
        images = layers.Input(shape)
    elif not isinstance(images, KerasTensor):
        raise ValueError(f"`input_tensor` must come from `Input` or a layer, but got {images!r}.")
    _check_shape(images, design, request)
    return images


def _check_shape(images: KerasTensor, design: Design, request: Request) -> None:
    shape = images.shape[1:]
    if len(shape) != 3:
        raise ValueError(f"`input_shape` is a height, a width and channels, but got {shape}.")
    if request.is_imagenet and channels(images) != 3:
        raise ValueError(f"ImageNet's weights need 3 channels, but the input's shape is {shape}.")
    if any(side is not None and side < design.min_size for side in sides(images)):
        raise ValueError(
            f"Images must be at least {design.min_size}x{design.min_size}, but the input's shape "
            f"is {shape}. A `Resizing` layer can enlarge them."
        )
    if not request.include_top or request.input_tensor is not None:
        return
    if None in shape:
        raise ValueError(f"With `include_top`, `input_shape` must be all known, but got {shape}.")
    if request.is_imagenet and sides(images) != (design.size, design.size):
        raise ValueError(
            f"ImageNet's top needs images of {design.size}x{design.size}, but `input_shape` is "
            f"{shape}. Pass `include_top=False` to use another size."
        )


def _sources(x: KerasTensor) -> Any:
    """Return the `Input`, or the list of them, that `x` is computed from."""
    sources, pending, seen = [], [x], set()
    while pending:
        if (x := pending.pop()) not in seen:
            seen.add(x)
            earlier = x._node.inputs if x._node else []
            pending += earlier[::-1]
            sources += [] if earlier else [x]
    return sources[0] if len(sources) == 1 else sources
