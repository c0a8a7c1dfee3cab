"""Objects to put in checkpoints, and a writer of TensorFlow's index for faulty files."""

import struct
from pathlib import Path

import numpy as np

import highlevel
from highlevel import layers
from highlevel.protos import masked_crc
from lowlevel import Variable

FIXTURES = Path(__file__).parents[1] / "highlevel" / "checkpoints" / "fixtures"
X = np.linspace(-1, 1, 24, dtype="float32").reshape(8, 3)
Y = X[:, :1] ** 2


class Holder:
    """An object with a state of its own."""

    def __init__(self, state=None):
        self.state = state

    def get_state(self):
        return self.state

    def set_state(self, state):
        self.state = state


def unbuilt_model(optimizer="adam", **options):
    stack = [layers.Dense(4), layers.Dropout(0.3), layers.BatchNormalization(), layers.Dense(1)]
    model = highlevel.Sequential(stack)
    model.compile(optimizer, "mse", **options)
    return model


def values_of(variables):
    return [np.asarray(variable).tolist() for variable in variables]


def mixed_objects(scale):
    """Return one of each kind of thing, with values that `scale` settles."""
    model = highlevel.Sequential([highlevel.Input((3,)), layers.Dense(2), layers.Dropout(0.5)])
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    for index, variable in enumerate([*model.variables, *model.optimizer.variables], 1):
        variable.assign(np.full(variable.shape, scale * index, variable.dtype))
    return {
        "model": model,
        "words": {"a/b": [Variable([b"x\0" * scale, b""])]},
        "holder": Holder({"place": scale, "rows": np.arange(scale)}),
    }


def summary(objects):
    """Return all values of `mixed_objects`."""
    model, state = objects["model"], objects["holder"].state
    variables = [*model.variables, *model.optimizer.variables, *objects["words"]["a/b"]]
    return values_of(variables), state["place"], state["rows"].tolist()


def mutated(data, rng):
    """Return `data` cut short, or with a bit flipped, or with a stretch wiped or scrambled."""
    data, at, kind = bytearray(data), int(rng.integers(len(data))), rng.integers(4)
    size = min(int(rng.integers(1, 64)), len(data) - at)
    if kind == 0:
        del data[at:]
    elif kind == 1:
        data[at] ^= 1 << int(rng.integers(8))
    else:
        data[at : at + size] = bytes(size) if kind == 2 else rng.bytes(size)
    return bytes(data)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def table_bytes(pairs, compress=None):
    """Return an index file with one block of data. `compress` is Snappy, if given."""

    def block(items):
        body = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in items)
        body += struct.pack("<II", 0, 1)
        body = compress(body) + b"\1" if compress else body + b"\0"
        return body + struct.pack("<I", masked_crc(body))

    data = block(sorted(pairs.items()))
    index = block([(b"\xff", varint(0) + varint(len(data) - 5))])
    footer = (b"\0\0" + varint(len(data)) + varint(len(index) - 5)).ljust(40, b"\0")
    return data + index + footer + bytes.fromhex("57fb808b247547db")
