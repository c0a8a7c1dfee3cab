"""Regular expressions in RE2's syntax, which is TensorFlow's, on Python's `re`."""

import functools
import itertools
import re
import sys
import unicodedata
from collections.abc import Callable

# fmt: off
_POSIX = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "ascii": r"\x00-\x7f", "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f", "digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~",
    "punct": r"!-/:-@\[-`{-~", "space": r"\t\n\v\f\r ", "upper": "A-Z", "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
# fmt: on
_SHORTHANDS = {"d": _POSIX["digit"], "w": _POSIX["word"], "s": r"\t\n\f\r "}  # ASCII only.
_OUTSIDE_CLASSES = {r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", r"\z": r"\Z", "(?<": "(?P<"}
_ESCAPE = r"\\[pPx]\{[^}]*\}|\\[pP].|\\."
_MEMBER = rf"\[:\^?[a-z]+:\]|{_ESCAPE}"
_PIECE = rf"\\Q.*?(?:\\E|\Z)|{_ESCAPE}|\[\^?+\]?+(?:{_MEMBER}|[^]])*+\]|\(\?<(?![=!])|\$"


def decode(text: bytes) -> str:
    """Read UTF-8, so that `encode` gives back even the bytes that are not valid."""
    return text.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


@functools.lru_cache(maxsize=256)
def translate(pattern: str) -> re.Pattern[str]:
    """Return a pattern of Python's that matches what `pattern` does in RE2."""
    is_multiline = re.match(r"\(\?[a-z]*m", pattern)

    def piece(match: re.Match[str]) -> str:
        text = match[0]
        if text == "$":  # Python's would match before a final newline too.
            return text if is_multiline else r"\Z"
        if text.startswith(r"\Q"):
            return re.escape(text[2:].removesuffix(r"\E"))
        if text.startswith("["):
            inside = re.sub(rf"(?s){_MEMBER}|[\[&~|]|(?<=-)-", lambda m: _member(m[0]), text[1:-1])
            return f"[{inside}]"
        members = _member(text)
        return _OUTSIDE_CLASSES.get(text) or (text if members == text else f"[{members}]")

    try:
        return re.compile(re.sub(_PIECE, piece, pattern, flags=re.DOTALL))
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a valid pattern: {error.msg}.") from None


def _member(text: str) -> str:
    """Return how a character, or a named set of them, is written inside Python's brackets."""
    if len(text) == 1:
        return f"\\{text}"
    if text.startswith("[:"):
        if (name := text.strip("[:^]")) not in _POSIX:
            raise re.error(f"there is no class {text}")
        return _all_but(_POSIX[name]) if "^" in text else _POSIX[name]
    letter, name = text[1], text[2:].strip("{}")
    if letter == "x" and name:
        return re.escape(chr(int(name, 16)))
    members = _category(name.lstrip("^")) if letter in "pP" else _SHORTHANDS.get(letter.lower())
    if members is None:
        return text
    return _all_but(members) if letter.isupper() != name.startswith("^") else members


@functools.cache
def _all_but(members: str) -> str:
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    return "".join(_range(*match.span()) for match in re.finditer(f"[^{members}]+", everything))


def _range(start: int, end: int) -> str:
    return rf"\U{start:08x}-\U{end - 1:08x}"


def _category(name: str) -> str:
    ranges = [text for category, text in _categories() if name and category.startswith(name)]
    if not ranges:
        raise re.error(
            rf"\p{{{name}}} is no Unicode category, such as L or Lu. For a script, give its range"
        )
    return "".join(ranges)


@functools.cache
def _categories() -> list[tuple[str, str]]:
    """Return each run of characters that are in one category."""
    runs, end = [], 0
    for name, run in itertools.groupby(map(unicodedata.category, map(chr, range(sys.maxunicode)))):
        start, end = end, end + len(list(run))
        runs.append((name, _range(start, end)))
    return [run for run in runs if run[0] != "Cn"]


def replacer(pattern: str, rewrite: str, count: int) -> Callable[[bytes], bytes]:
    r"""Return a function that replaces `count` matches, or all if it is 0. `\1` is group 1."""
    compiled = translate(pattern)
    parts = re.split(r"\\(.?)", rewrite)  # Every other one followed a backslash.
    escapes = ["\\", *map(str, range(compiled.groups + 1))]
    if bad := [part for part in parts[1::2] if part not in escapes]:
        raise ValueError(rf"In {rewrite!r}, \{bad[0]} is not a group of the pattern {pattern!r}.")

    def expand(match: re.Match[str]) -> str:
        group = lambda part: part if part == "\\" else match[int(part)] or ""
        return "".join(group(part) if i % 2 else part for i, part in enumerate(parts))

    def replace(text: bytes) -> bytes:
        last_end = -1

        def substitute(match: re.Match[str]) -> str:
            nonlocal last_end
            if match.end() == last_end:  # RE2 takes no empty match right after another match.
                return ""
            last_end = match.end()
            return rewrite if len(parts) == 1 else expand(match)

        return encode(compiled.sub(substitute, decode(text), count))

    return replace
