"""What `cifar10` and `cifar100` share: a tar file of pickled batches of 32x32 colour images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from highlevel.config import image_data_format
from highlevel.datasets.pickles import unpickle
from highlevel.datasets.rows import Rows


def read_batches(path: Path, names: Sequence[str]) -> list[dict[bytes, Any]]:
    """Read them straight from the archive, which is as quick as unpacking it, and takes no disk."""
    import tarfile

    batches = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if name in names and (file := archive.extractfile(member)):
                batches[name] = unpickle(file)
    return [batches[name] for name in names]


def joined(batches: Sequence[dict[bytes, Any]], label_key: str, dtype: Any) -> Rows:
    """Return the images in the current `image_data_format`, and their labels as a column."""
    images = np.concatenate([batch[b"data"] for batch in batches]).reshape(-1, 3, 32, 32)
    if image_data_format() == "channels_last":
        images = np.ascontiguousarray(images.transpose(0, 2, 3, 1))
    labels = np.concatenate([batch[label_key.encode()] for batch in batches])
    return images, labels.astype(dtype)[:, None]
