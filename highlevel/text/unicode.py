"""Between bytes and code points, with TensorFlow's choices for what is not valid."""

import codecs
import sys
from collections.abc import Callable


def _replacement(encoding: str, errors: str, code_point: int) -> str:
    """Check the arguments, and return what takes the place of an invalid character."""
    if errors not in ("strict", "replace", "ignore"):
        raise ValueError(f"`errors` must be 'strict', 'replace' or 'ignore', but got {errors!r}.")
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is not the name of an encoding, such as 'UTF-8'.") from None
    return "" if errors == "ignore" else chr(code_point)


def decoder(
    encoding: str, errors: str, code_point: int, replace_controls: bool = False
) -> Callable[[bytes], str]:
    """Return a function that decodes text, with `code_point` in place of what is not valid."""
    replacement = _replacement(encoding, errors, code_point)
    handler = errors if errors == "strict" else f"highlevel.replace.{replacement!a}"
    if errors != "strict":
        codecs.register_error(handler, lambda error: (replacement, error.end))
    controls = dict.fromkeys(range(0x20 if replace_controls else 0), replacement)
    return lambda text: text.decode(encoding, handler).translate(controls)


def encoder(encoding: str, errors: str, code_point: int) -> Callable[[list[int]], bytes]:
    """Return a function that makes text of code points."""
    replacement = _replacement(encoding, errors, code_point)

    def character(number: int) -> str:
        if 0 <= number <= sys.maxunicode and not 0xD800 <= number <= 0xDFFF:
            return chr(number)
        if errors == "strict":
            raise ValueError(f"{number} is not the code point of a character.")
        return replacement

    return lambda numbers: "".join(map(character, numbers)).encode(encoding)
