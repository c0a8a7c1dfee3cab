"""`tf.version`."""

from highlevel.compat.tf import __version__ as VERSION
from highlevel.compat.tf._front import absent

__all__ = ["VERSION"]
__getattr__ = absent(__name__)
