"""Looking into a file of any format, without building anything."""

import errno
import os

from highlevel.checkpoints import directory
from highlevel.checkpoints.directory import Path
from highlevel.checkpoints.tensors import SavedTensors


def open_tensors(source: Path) -> SavedTensors:
    """Open a checkpoint, given as its prefix, its file, or the folder in which it is the last."""
    from highlevel.checkpoints.native import NativeTensors
    from highlevel.saving.api import MissingFileError

    path = os.fspath(source)
    if os.path.isdir(path) and not directory.exists(path):
        path = directory.latest_checkpoint(path) or path
    for file in (path + directory.SUFFIX, path):
        if os.path.isfile(file):
            return NativeTensors(file)
    raise MissingFileError(errno.ENOENT, "No checkpoint found", path)
