import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import highlevel

ROOT = Path(__file__).parent.parent


def test_every_package_goes_into_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert found == set(settings["packages"])


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("name", [name for name in highlevel.__all__ if name.islower()])
@pytest.mark.slow
def test_any_part_can_be_the_first_to_be_used(name):
    heavy = "{'h5py', 'llvmlite', 'scipy', 'tqdm'} & set(sys.modules)"
    assert run(f"import sys, highlevel; highlevel.{name}; print({heavy})") == "set()"


def test_a_model_loads_in_a_process_that_has_used_nothing_else():
    path = ROOT / "tests/highlevel/saving/fixtures/version_1.keras"
    script = f"from highlevel.saving import load_model; print(load_model({str(path)!r}).compiled)"
    assert run(script) == "True"


def test_every_public_name_exists():
    assert all(getattr(highlevel, name) for name in highlevel.__all__)
    assert not hasattr(highlevel, "Sequentail")
