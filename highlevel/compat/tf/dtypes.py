"""`tf.dtypes`: the types of elements. Each is its own name, so `tf.float32 == "float32"`."""

from highlevel.compat.tf._creation import cast, complex, saturate_cast
from highlevel.compat.tf._front import absent
from highlevel.compat.tf._tensors import DType, as_dtype
from lowlevel.dtypes import ALL

_TYPES = {name: name for name in ALL} | {"half": "float16", "double": "float64"}
globals().update({name: as_dtype(dtype) for name, dtype in _TYPES.items()})

__all__ = ["DType", "as_dtype", "cast", "complex", "saturate_cast"]
__all__ += _TYPES
__getattr__ = absent(__name__)
