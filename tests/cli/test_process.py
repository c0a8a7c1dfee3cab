"""What only a real process shows: streams, signals and start-up."""

import json
import os
import signal
import sys

import numpy as np
import pytest
from support.command import refusal, run, start, write_model_file

import highlevel


def test_help_lists_the_commands_without_importing_numpy():
    process = start("--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    text, imports = process.communicate()
    assert all(f"\n  {command} " in text for command in ("train", "evaluate", "predict"))
    assert "click" in imports and "numpy" not in imports


def test_version_is_the_packages():
    assert run("--version").stdout == f"highlevel {highlevel.__version__}\n"


def test_a_misspelt_command_gets_one_line():
    assert "No such command 'trian'" in refusal("trian digits")


@pytest.mark.parametrize("variable", ["LOWLEVEL_ENGINE", "LOWLEVEL_THREADS"])
def test_a_bad_setting_in_the_environment_gets_one_line(variable, monkeypatch):
    monkeypatch.setenv(variable, "plenty")
    assert f"{variable} is 'plenty'" in refusal("train digits")


def test_standard_output_holds_only_the_json_whatever_a_model_file_prints():
    write_model_file("""
        import os, sys
        print("one")
        os.write(1, b"two")

        def build():
            print("three", file=sys.__stdout__)
            model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
            model.summary()
            return model
    """)
    text, errors = start("train blobs.npz --model net.py:build --epochs 1 --json").communicate()
    assert "val_accuracy" in json.loads(text)
    assert all(word in errors for word in ("one", "two", "three", "Total params"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
@pytest.mark.slow
def test_ctrl_c_is_quiet_and_writes_nothing(folder):
    # A process started in the background inherits an ignored SIGINT.
    heed_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    process = start("train blobs.npz --epochs 1000000 --out m.keras", preexec_fn=heed_ctrl_c)
    assert any("loss" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    text, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and not text and "Traceback" not in errors
    assert not (folder / "m.keras").exists()


def test_a_closed_pipe_is_quiet():
    run("train blobs.npz --epochs 1 --out m.keras")
    np.savez("many.npz", x=np.zeros((20_000, 4)))
    with start("predict m.keras many.npz") as process:
        assert process.stdout.readline().startswith("label,")
        process.stdout.close()
        assert process.stderr.read() == ""
