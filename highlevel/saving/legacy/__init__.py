"""Files from Keras 1 and 2, and the `.h5` format that Keras 3 still writes.

The layers know nothing of old files. A config is first rewritten as Keras 3 would have it:

- `configs` goes through a model, `graphs` through its calls, and `training` through `compile`.
- `keras1` takes a layer's settings to Keras 2, and `keras2` takes them on to Keras 3.
- `tf_functions` and `tf_nodes` turn TensorFlow's functions into `ops`.
- `backend` and `masking` keep what Keras 3 would compute differently.

Then the values are put in place:

- `file` reads an `.h5` file, `weights` pairs its arrays with variables, and `layouts` rearranges
  those that were stored another way. `slots` does the same for the optimizer.
- `trees` finds the variables in the `.keras` and `.weights.h5` files of Keras 2.

`loading` and `writing` are what `saving.api` calls.
"""
