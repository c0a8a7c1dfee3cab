"""Checkpoints: the values of any objects, without their code. `highlevel.saving` exports them.

`checkpoint` and `manager` are what users call. `objects` finds the values, `restoring` gives them
back, and `late` does so for variables that are made afterwards. `reader` opens any file as
`tensors.SavedTensors`: ours (`native`) or TensorFlow's (`bundle`).
"""
