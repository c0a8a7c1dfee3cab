"""60,000 colour photos of 32x32 pixels in 10 classes. From Krizhevsky (2009)."""

from highlevel.datasets.cifar import joined, read_batches
from highlevel.datasets.sources import Parts, find_one

__all__ = ["load_data"]

_SHA256 = "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"


def load_data() -> Parts:
    """Return `(x_train, y_train), (x_test, y_test)`: 50,000 and 10,000 uint8 images, with labels.

    Labels have the shape `(n, 1)`. 0 to 9 mean airplane, automobile, bird, cat, deer, dog, frog,
    horse, ship and truck. The first call may download the data.
    """
    file = find_one("cifar-10-python.tar.gz", _SHA256, "cifar-10-batches-py-target_archive")
    *train, test = read_batches(file, [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"])
    return joined(train, "labels", "uint8"), joined([test], "labels", "uint8")
