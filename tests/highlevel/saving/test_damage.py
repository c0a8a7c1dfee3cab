"""Every form of file, when it is damaged and when a save is cut short."""

import errno
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support import saved_models
from support.saved_models import X, assert_same, small, state, stepped

import highlevel
from highlevel.saving import limits

pytestmark = pytest.mark.filterwarnings("error")

# The name of each form, and the method and arguments that write it.
FORMS = {
    "m.keras": ("save", {}),
    "m": ("save", {"zipped": False}),
    "m.weights.h5": ("save_weights", {}),
    "m.weights.json": ("save_weights", {"max_shard_size": 120 / 2**30}),
}
every_form = pytest.mark.parametrize("name", FORMS)


def save(model, path):
    method, arguments = FORMS[path.name]
    getattr(model, method)(path, **arguments)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def mutations(folder, count):
    """Damage one of the files in `folder` for each turn of a loop."""
    files, draw = contents(folder), random.Random(0)
    for _ in range(count):
        path, whole = draw.choice(list(files.items()))
        # The ends of a file hold the most structure.
        start = draw.choice([draw.randrange(len(whole)), draw.randrange(-250, 250) % len(whole)])
        rest, size = whole[start:], draw.choice([1, 4, 64, 1000])
        flipped = bytes([rest[0] ^ 1 << draw.randrange(8)]) + rest[1:]
        noise, zeros = draw.randbytes(size) + rest[size:], bytes(size) + rest[size:]
        path.write_bytes(whole[:start] + draw.choice([b"", rest[size:], flipped, noise, zeros]))
        yield
        path.write_bytes(whole)


every_amount = pytest.mark.parametrize("count", [12, pytest.param(150, marks=pytest.mark.slow)])


@every_form
@every_amount
def test_mutated_weights_load_correctly_or_not_at_all(name, count, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNDO_BYTES", 60)  # Some weights are undone, and the rest wait.
    model, target, refused = stepped(small()), stepped(small()), 0
    path, before = save(model, tmp_path / name), state(target)
    for _ in mutations(tmp_path, count):
        try:
            target.load_weights(path)
        except ValueError as error:
            refused += 1
            assert str(path) in str(error)
            assert_same(state(target), before)
        else:
            assert_same(state(target), state(model))
            before = state(stepped(target))
    assert refused > count / 2


@pytest.mark.parametrize("name", ["m.keras", "m"])
@every_amount
def test_a_mutated_model_with_assets_loads_correctly_or_not_at_all(name, count, tmp_path):
    (model, custom_objects), refused = saved_models.with_assets(highlevel), 0
    path = save(model, tmp_path / name)
    for _ in mutations(tmp_path, count):
        try:
            loaded = highlevel.saving.load_model(path, custom_objects)
        except ValueError as error:
            refused += 1
            assert str(path) in str(error)
        else:
            np.testing.assert_array_equal(loaded(X), model(X))
    assert refused > count / 2


@every_form
def test_a_full_disk_at_any_point_leaves_the_old_files_whole(name, tmp_path):
    resource = pytest.importorskip("resource")
    path, new = save(stepped(small()), tmp_path / name), stepped(small())
    old, usual = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in range(0, max(map(len, old.values())) - 2048, 1009):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))  # Python ignores the signal.
        try:
            with pytest.raises(OSError) as caught:
                save(new, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert caught.value.errno == errno.EFBIG
        assert caught.value.filename.startswith(str(path).removesuffix(".weights.json"))
        assert contents(tmp_path) == old


@pytest.mark.slow
def test_shards_load_as_one_save_before_every_change_to_their_folder(tmp_path, monkeypatch):
    old, new, seen = stepped(small()), stepped(small()), []
    path = save(old, tmp_path / "m.weights.json")

    def loading_first(change):
        def changed(*args):
            (target := small()).load_weights(path)
            seen.append(np.array_equal(target.get_weights()[0], new.get_weights()[0]))
            assert_same(state(target), state(new if seen[-1] else old))
            change(*args)

        return changed

    for name in ("replace", "remove", "link"):
        monkeypatch.setattr(os, name, loading_first(getattr(os, name)))
    save(new, path)
    assert seen == sorted(seen) and not seen[0] and seen[-1]


@pytest.mark.parametrize("has_links", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_folder_loads_as_one_save_before_every_change_to_it(has_links, tmp_path, monkeypatch):
    (old, custom_objects), (new, _) = (saved_models.with_assets(highlevel) for _ in range(2))
    new.layers[0].offsets, path, seen = [3.0, 4.0], save(old, tmp_path / "m"), []
    names = list(contents(path))

    def look():
        loaded = highlevel.saving.load_model(path, custom_objects)
        seen.append(loaded.layers[0].offsets == new.layers[0].offsets)
        np.testing.assert_array_equal(loaded(X), (new if seen[-1] else old)(X))

    def looking_first(change):
        return lambda *args: look() or change(*args)

    def no_link(*args):
        raise OSError(errno.EPERM, "No links here")

    if not has_links:
        monkeypatch.setattr(os, "link", no_link)
    for name in ("replace", "remove"):
        monkeypatch.setattr(os, name, looking_first(getattr(os, name)))
    save(new, path)
    look()
    assert len(seen) > 7 and seen == sorted(seen) and not seen[0] and seen[-1]
    assert list(contents(path)) == names


def test_a_folder_outlives_saves_that_stop_between_renames(tmp_path, monkeypatch):
    old, new, replace = stepped(small()), stepped(small()), os.replace
    path = save(old, tmp_path / "m")

    def stopping_before_the_last(draft, target):
        if target.endswith("metadata.json"):
            raise KeyboardInterrupt
        replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", stopping_before_the_last)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                save(new, path)
            assert_same(state(highlevel.saving.load_model(path)), state(old))
    assert_same(state(highlevel.saving.load_model(save(new, path))), state(new))
    assert len(os.listdir(path)) == 3


SAVE_FOREVER = """
import itertools, sys
import numpy as np
import highlevel as keras

model = keras.Sequential([keras.Input((200,)), *[keras.layers.Dense(200) for _ in range(4)]])
for turn in itertools.count():
    model.set_weights([np.full(weight.shape, turn, "float32") for weight in model.weights])
    getattr(model, {!r})(sys.argv[1], **{!r})
    if turn == 0:
        print("saved", flush=True)
"""


@pytest.mark.slow
@every_form
def test_a_killed_save_leaves_a_whole_file(name, tmp_path):
    method, arguments = FORMS[name]
    arguments = {"max_shard_size": 2e-4} if "max_shard_size" in arguments else arguments
    command = [sys.executable, "-c", SAVE_FOREVER.format(method, arguments), tmp_path / name]
    layers, draw = [highlevel.layers.Dense(200) for _ in range(4)], random.Random(name)
    model = highlevel.Sequential([highlevel.Input((200,)), *layers])
    for _ in range(2):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout.readline().strip() == b"saved"
                time.sleep(draw.uniform(0, 0.2))
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
        model.load_weights(tmp_path / name)
        assert np.ptp(np.concatenate(model.get_weights(), axis=None)) == 0
