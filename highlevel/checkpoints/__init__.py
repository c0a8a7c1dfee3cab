"""Checkpoints: the values of any objects, without their code. `highlevel.saving` exports them.

`checkpoint`, `manager`, `reader` and `warm_starting` are what users call. `objects` finds the
values, `restoring` gives them back, and `late` does so for variables that are made afterwards.
`reader` opens any file as `tensors.SavedTensors`: ours (`native`), TensorFlow's (`bundle`, whose
index is a `table`) or Keras's (`keras_files`).
"""

from highlevel.checkpoints.directory import latest_checkpoint

__all__ = ["latest_checkpoint"]
