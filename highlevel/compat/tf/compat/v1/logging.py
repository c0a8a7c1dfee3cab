"""Messages to the logger that `tf.get_logger` returns."""

from logging import DEBUG, ERROR, FATAL, INFO, WARN

from highlevel.compat import tf as _tf
from highlevel.compat.tf._front import absent

# fmt: off
__all__ = [
    "DEBUG", "ERROR", "FATAL", "INFO", "WARN", "debug", "error", "fatal", "get_verbosity", "info",
    "log", "set_verbosity", "warn", "warning",
]
# fmt: on
__getattr__ = absent(__name__)

_logger = _tf.get_logger()
debug, info, error, fatal, log = (
    _logger.debug,
    _logger.info,
    _logger.error,
    _logger.fatal,
    _logger.log,
)
warn = warning = _logger.warning
set_verbosity, get_verbosity = _logger.setLevel, _logger.getEffectiveLevel
