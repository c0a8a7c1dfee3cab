"""`tf.errors`: TensorFlow's names for the errors that our ops raise, which are mostly Python's."""

from highlevel.compat.tf._front import absent
from highlevel.deferred.session import FailedPreconditionError

__all__ = [
    "AlreadyExistsError",
    "DataLossError",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnimplementedError",
]
__getattr__ = absent(__name__)

OpError = Exception
AlreadyExistsError = FileExistsError
DataLossError = InvalidArgumentError = ValueError
NotFoundError = FileNotFoundError
OutOfRangeError = EOFError
PermissionDeniedError = PermissionError
ResourceExhaustedError = MemoryError
UnimplementedError = NotImplementedError
