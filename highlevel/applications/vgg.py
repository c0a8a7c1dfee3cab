"""VGG (Simonyan and Zisserman, 2014): five plain stacks of 3x3 convolutions."""

from functools import partial
from typing import Any

from highlevel import layers
from highlevel.applications.assembly import Design, constructor, published
from highlevel.applications.blocks import conv
from highlevel.symbolic import KerasTensor


def _body(x: KerasTensor, depths: tuple[int, ...]) -> KerasTensor:
    for block, (filters, depth) in enumerate(zip((64, 128, 256, 512, 512), depths), 1):
        for number in range(1, depth + 1):
            x = conv(x, filters, 3, f"block{block}_conv{number}", use_bias=True, activation="relu")
        x = layers.MaxPooling2D(2, name=f"block{block}_pool")(x)
    return x


def _neck(x: KerasTensor) -> KerasTensor:
    x = layers.Flatten(name="flatten")(x)
    x = layers.Dense(4096, "relu", name="fc1")(x)
    return layers.Dense(4096, "relu", name="fc2")(x)


def vgg(depths: tuple[int, ...], *hashes: str) -> Any:
    """Return the constructor for a number of convolutions in each stack."""
    name = f"vgg{sum(depths) + 3}"
    design = Design(partial(_body, depths=depths), published(name, name, *hashes), neck=_neck)
    summary = f"Return VGG with {name[3:]} layers. Give it `{name}.preprocess_input` of images."
    return constructor(name.upper(), name, design, summary)
