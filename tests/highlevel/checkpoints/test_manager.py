import itertools
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from highlevel.saving import Checkpoint, CheckpointManager, latest_checkpoint
from lowlevel import Variable


def manager_for(folder, max_to_keep=2, **options):
    return CheckpointManager(Checkpoint(step=Variable(0)), folder, max_to_keep, **options)


def advance(manager, times=1):
    for _ in range(times):
        manager.checkpoint.step.assign_add(1)
        path = manager.save()
    return path


def names(paths):
    return [os.path.basename(path) for path in paths]


def test_old_checkpoints_go_also_after_a_restart_in_a_moved_folder(tmp_path):
    assert latest_checkpoint(tmp_path / "run") is None
    advance(manager_for(tmp_path / "run"), 3)
    folder = shutil.move(tmp_path / "run", tmp_path / "moved")
    (folder / "ckpt-2.notes").touch()
    manager = manager_for(folder)
    assert manager.restore_or_initialize() == str(folder / "ckpt-3")
    assert advance(manager) == manager.latest_checkpoint == latest_checkpoint(folder)
    assert names(manager.checkpoints) == ["ckpt-3", "ckpt-4"]
    expected = ["checkpoint", "ckpt-2.notes", "ckpt-3.state.h5", "ckpt-4.state.h5"]
    assert sorted(os.listdir(folder)) == expected


def test_a_number_that_is_saved_again_becomes_the_latest(tmp_path):
    manager = manager_for(tmp_path, None, checkpoint_name="é[1]")
    for number in 5, Variable(1), 5:
        manager.save(number)
    assert names(manager_for(tmp_path).checkpoints) == ["é[1]-1", "é[1]-5"]


def test_the_interval_counts_steps_since_the_last_save(tmp_path):
    step = Variable(0)
    manager = CheckpointManager(
        Checkpoint(step=step), tmp_path, None, step_counter=step, checkpoint_interval=3
    )
    assert [bool(advance(manager)) for _ in range(5)] == [True, False, False, True, False]
    assert manager.save(check_interval=False) and not manager.save(check_interval=False)


def test_one_checkpoint_in_so_many_hours_stays_for_good(tmp_path, monkeypatch):
    now = [1e9]
    monkeypatch.setattr(time, "time", lambda: now[0])
    for _ in range(7):
        manager = manager_for(tmp_path, 1, keep_checkpoint_every_n_hours=2.5)
        manager.restore_or_initialize()
        now[0] += 3600
        advance(manager)
    assert sorted(path.name[:6] for path in tmp_path.glob("*.h5")) == ["ckpt-3", "ckpt-6", "ckpt-7"]


def test_with_no_checkpoint_the_run_is_initialized(tmp_path):
    calls = []
    assert manager_for(tmp_path, init_fn=lambda: calls.append(1)).restore_or_initialize() is None
    assert calls == [1]


def test_a_damaged_latest_gives_way_to_the_one_before(tmp_path):
    advance(manager_for(tmp_path), 2)
    os.truncate(tmp_path / "ckpt-2.state.h5", 100)
    manager = manager_for(tmp_path)
    with pytest.warns(UserWarning, match=r"ckpt-2.*The checkpoint before it"):
        assert manager.restore_or_initialize().endswith("ckpt-1")
    assert int(manager.checkpoint.step) == 1
    os.truncate(tmp_path / "ckpt-1.state.h5", 100)
    with pytest.raises(ValueError, match="ckpt-1"):
        manager.restore_or_initialize()


@pytest.mark.parametrize("path", ["../other/ckpt-1", "{}/other/ckpt-1"])
def test_a_listing_cannot_reach_outside_its_folder(tmp_path, path):
    advance(manager_for(tmp_path / "other"))
    (folder := tmp_path / "run").mkdir()
    (folder / "checkpoint").write_text(f'model_checkpoint_path: "{path.format(tmp_path)}"')
    assert latest_checkpoint(folder) is None
    advance(manager_for(folder, 1), 2)
    assert (tmp_path / "other" / "ckpt-1.state.h5").exists()


def test_bad_settings_and_listings_are_refused(tmp_path):
    with pytest.raises(ValueError, match="max_to_keep"):
        manager_for(tmp_path, 0)
    with pytest.raises(ValueError, match="step_counter"):
        manager_for(tmp_path, checkpoint_interval=2)
    (tmp_path / "checkpoint").write_bytes(b"\xff\0")
    with pytest.raises(ValueError, match="not a list of checkpoints"):
        latest_checkpoint(tmp_path)


@pytest.mark.parametrize("stop", range(4))
def test_a_stop_at_any_step_of_a_save_loses_nothing(tmp_path, monkeypatch, stop):
    advance(manager := manager_for(tmp_path, 1))
    calls = itertools.count()

    def stopping(function):
        return lambda *paths: function(*paths) if next(calls) < stop else sys.exit()

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", stopping(os.replace))
        patch.setattr(os, "remove", stopping(os.remove))
        advance(manager)
    (manager := manager_for(tmp_path, 1)).restore_or_initialize()
    assert int(manager.checkpoint.step) == (1 if stop < 2 else 2)
    last = os.path.basename(advance(manager))
    assert sorted(os.listdir(tmp_path)) == ["checkpoint", f"{last}.state.h5"]


SAVER = """
import sys, numpy as np, lowlevel
from highlevel.saving import Checkpoint, CheckpointManager
step = lowlevel.Variable(np.zeros(200_000, "int32"))
manager = CheckpointManager(Checkpoint(step=step), sys.argv[1], 1)
manager.restore_or_initialize()
while True:
    step.assign_add(1)
    print(manager.save().rpartition("-")[2], flush=True)
"""


@pytest.mark.slow
def test_a_killed_process_leaves_its_last_checkpoint_whole(tmp_path):
    for delay in np.random.default_rng(0).uniform(0, 0.1, 6):
        with subprocess.Popen([sys.executable, "-c", SAVER, tmp_path], stdout=-1) as process:
            first = process.stdout.readline()
            time.sleep(delay)
            process.kill()
            reported = int((first + process.stdout.read()).split()[-1])
        checkpoint = Checkpoint(step=Variable(np.zeros(200_000, "int32")))
        checkpoint.restore(latest_checkpoint(tmp_path)).assert_consumed()
        assert set(checkpoint.step.numpy()) == {int(checkpoint.save_counter)}
        assert int(checkpoint.save_counter) >= reported and len(os.listdir(tmp_path)) <= 4


def test_a_manager_asks_at_once_for_a_checkpoint_around_the_objects(tmp_path):
    with pytest.raises(TypeError, match=r"Checkpoint\(model=model\)"):
        CheckpointManager(Variable(0), tmp_path, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="There, a backslash ends a folder's name")
def test_a_name_with_a_backslash_is_found_again(tmp_path):
    path = advance(manager_for(tmp_path, checkpoint_name="a\\b"))
    assert latest_checkpoint(tmp_path) == path


def test_an_emptied_listing_is_not_taken_for_a_new_run(tmp_path):
    advance(manager_for(tmp_path))
    (tmp_path / "checkpoint").write_text("")
    with pytest.raises(ValueError, match=r"checkpoint'.*it is empty"):
        manager_for(tmp_path)
