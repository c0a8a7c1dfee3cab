"""`highlevel run` is compared with `python` itself."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import refusal, start

SURROUNDINGS = """
import atexit, pickle, sys, warnings
class Mine: pass
print(__name__, __file__, __package__, sys.argv, sys.path, sys.exc_info())
print(type(pickle.loads(pickle.dumps(Mine()))))
warnings.warn("as Python shows it")
"""


def outcome(process):
    return *process.communicate(timeout=60), process.returncode


@pytest.mark.slow
@pytest.mark.parametrize(
    "line, source",
    [
        ("lesson/main.py -m --help -- -x 'a b'", SURROUNDINGS),
        ("-m lesson.main --help", SURROUNDINGS),
        ("lesson/main.py", f"{SURROUNDINGS}atexit.register(pickle.dumps, Mine())\nsys.exit(7)"),
        ("lesson/main.py", "def f():\n    raise EOFError('mine')\nf()"),
        ("lesson/main.py", "raise KeyboardInterrupt"),
        ("lesson/main.py", "raise SystemExit('a message')"),
        ("lesson/main.py", "print 'hello'"),
    ],
    ids=["file", "module", "status", "error", "interrupt", "message", "syntax"],
)
def test_output_and_status_are_those_of_python(line, source):
    Path("lesson").mkdir()
    Path("lesson/main.py").write_text(source)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    expected = outcome(subprocess.Popen([sys.executable, *shlex.split(line)], **pipes))
    assert outcome(start(f"run {line}")) == expected


@pytest.mark.slow
def test_a_keras_script_trains_on_highlevel_even_beside_another_keras():
    Path("keras.py").write_text("raise SystemExit('the other one')")
    Path("lesson.py").write_text(
        "import keras, numpy as np, tensorflow as tf\n"
        "from tensorflow.keras.layers import Dense\n"
        "assert tf.__version__ >= '2.0' and tf.keras.__version__.startswith('3.')\n"
        "model = keras.Sequential([Dense(1)])\n"
        "model.compile('sgd', 'mse')\n"
        "print(type(model.fit(np.ones((2, 2)), np.ones(2), verbose=0)).__module__)\n"
    )
    assert outcome(start("run lesson.py")) == ("highlevel.callbacks.callback\n", "", 0)


def test_a_missing_script_gets_one_line():
    assert "Cannot run nothing.py: there is no such file" in refusal("run nothing.py")


@pytest.mark.slow
def test_a_missing_module_gets_one_line():
    assert outcome(start("run -m nothing")) == ("", "ImportError: No module named nothing\n", 1)
