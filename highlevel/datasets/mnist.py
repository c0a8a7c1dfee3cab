"""70,000 handwritten digits of 28x28 pixels."""

from highlevel.datasets.sources import Parts, find_one, read_parts

__all__ = ["load_data"]

_SHA256 = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"


def load_data(path: str = "mnist.npz") -> Parts:
    """Return `(x_train, y_train), (x_test, y_test)`: 60,000 and 10,000 images, with labels.

    Pixels are uint8 from 0 to 255, and labels run from 0 to 9. The first call may download the
    data. `path` is the name that the file has in Keras's cache, `~/.keras/datasets`.
    """
    return read_parts(find_one("mnist.npz", _SHA256, path))
