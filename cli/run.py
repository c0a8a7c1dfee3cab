"""`highlevel run`: do as `python` would, with `keras` and `tensorflow` standing for highlevel."""

import builtins
import os
import runpy
import sys
import zipfile
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from highlevel.compat import aliases


def run(script: str, arguments: tuple[str, ...], as_module: bool) -> None:
    """Do the job, given the command's options."""
    aliases.install()
    sys.argv = [script, *arguments]
    if not sys.flags.safe_path:
        del sys.path[0]  # Python put this command's folder there.
    try:
        if as_module:
            _search_first(os.getcwd())
            runpy.run_module(script, run_name="__main__", alter_sys=True)
        elif os.path.isdir(script) or (os.path.isfile(script) and zipfile.is_zipfile(script)):
            runpy.run_path(script, run_name="__main__")
        else:
            _run_file(script)
    except SystemExit:
        raise
    except BaseException as error:
        frames = _from_script_on(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.excepthook = lambda *shown_already: None
        raise  # So that Python chooses the exit status, which for Ctrl-C is a signal.


def _search_first(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path.insert(0, folder)


def _run_file(script: str) -> None:
    """Unlike with `runpy`, the script stays `__main__` for its threads and exit handlers."""
    path = os.path.abspath(script)
    _search_first(os.path.dirname(os.path.realpath(path)))
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__, module.__loader__ = path, SourceFileLoader("__main__", path)
    vars(module).update(__builtins__=builtins, __cached__=None)
    exec(code, vars(module))


def _from_script_on(frames: TracebackType | None) -> TracebackType | None:
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    return frames
