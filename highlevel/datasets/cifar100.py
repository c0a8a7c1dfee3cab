"""60,000 colour photos of 32x32 pixels in 100 classes of 20 groups. From Krizhevsky (2009)."""

from highlevel.datasets.cifar import joined, read_batches
from highlevel.datasets.sources import Parts, find_one

__all__ = ["load_data"]

_SHA256 = "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7"


def load_data(label_mode: str = "fine") -> Parts:
    """Return `(x_train, y_train), (x_test, y_test)`: 50,000 and 10,000 uint8 images, with labels.

    Labels have the shape `(n, 1)`. They are classes if `label_mode` is `"fine"`, and groups if it
    is `"coarse"`. The first call may download the data.
    """
    if label_mode not in ("fine", "coarse"):
        raise ValueError(f"`label_mode` must be 'fine' or 'coarse', but got {label_mode!r}.")
    file = find_one("cifar-100-python.tar.gz", _SHA256, "cifar-100-python-target_archive")
    train, test = read_batches(file, ["train", "test"])
    return joined([train], f"{label_mode}_labels", int), joined([test], f"{label_mode}_labels", int)
