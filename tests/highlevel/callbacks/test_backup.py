import itertools
import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from support.resumable import bits, train
from support.training import classes, classifier, two_headed

import highlevel
from highlevel import callbacks, layers
from highlevel.callbacks import BackupAndRestore
from highlevel.models.steps import Step
from lowlevel import GradientTape

BACKUP = Path("backup/backup.state.h5")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOWLEVEL_ENGINE", "numpy")  # Only the processes wait for machine code.


class Crash(Exception):
    pass


def crash(hook="on_train_batch_end", call=7):
    """Return a callback that fails in the given call of a hook."""
    callback, calls = callbacks.Callback(), []

    def count(*args, **kwargs):
        calls.append(args)
        if len(calls) == call:
            raise Crash

    setattr(callback, hook, count)
    return callback


def left_alone(run, **options):
    os.mkdir("alone")
    with chdir("alone"):
        return run(**options)


def assert_resumes(run, *crashes, **options):
    expected = left_alone(run, **options)
    for callback in crashes:
        with pytest.raises(Crash):
            run(callback, **options)
    assert run(**options) == expected and not os.path.exists("backup")


@pytest.mark.slow
@pytest.mark.parametrize(
    "hook, call, options",
    [
        ("on_train_batch_end", 2, {}),
        ("on_train_batch_end", 14, {"steps_per_epoch": 7, "class_weight": {0: 2.0}}),
        ("on_test_end", 3, {}),
        ("on_epoch_end", 1, {"save_freq": "epoch", "append": True}),
        ("on_epoch_end", 4, {"save_freq": 7, "append": True}),
        ("on_train_end", 1, {"save_freq": "epoch"}),
    ],
)
def test_a_resumed_run_leaves_the_same_bits_history_and_files(hook, call, options):
    assert_resumes(train, crash(hook, call), **options)


def fit(model, *more, data=None, backup=None, epochs=2, **options):
    watchers = [backup or BackupAndRestore("backup", 2), *more]
    options = {"batch_size": 10, "epochs": epochs, "verbose": 0, "callbacks": watchers} | options
    return model.fit(*data or classes(), **options).history, bits(model)


def test_a_resumed_run_takes_only_the_steps_after_the_backup():
    with pytest.raises(Crash):
        fit(classifier(), crash(call=8))
    steps = []
    fit(classifier(), callbacks.LambdaCallback(on_train_batch_end=lambda n, logs: steps.append(n)))
    assert steps == [1, 2, 3, 4]


def test_saving_every_few_steps_keeps_them_in_one_call(monkeypatch):
    monkeypatch.setattr("highlevel.models.loops.TURN_SECONDS", 1e9)
    sizes, usual = [], Step.__call__
    monkeypatch.setattr(Step, "__call__", lambda s, c: sizes.append(c.steps) or usual(s, c))
    fit(classifier(), backup=BackupAndRestore("backup", 20), batch_size=1, epochs=1)
    assert sizes == [1, 19, 20, 10]


class Rivals(highlevel.Model):
    """Has its optimizers in a list, a metric of its own, and unseeded noise."""

    def __init__(self):
        super().__init__()
        self.nets = [layers.Dense(1), layers.Dense(1)]
        self.rules = [highlevel.optimizers.Adam(), highlevel.optimizers.RMSprop()]
        self.mean = highlevel.metrics.Mean(name="gap")

    def train_step(self, data):
        for net, rule in zip(self.nets, self.rules):
            with GradientTape() as tape:
                gap = highlevel.ops.mean((net(data[0]) - highlevel.random.normal(())) ** 2)
            rule.apply(tape.gradient(gap, net.trainable_weights), net.trainable_weights)
        return {"gap": self.mean(gap)}


def unbuilt():
    return highlevel.Sequential([layers.Dense(4), layers.Dropout(0.5), layers.Dense(1)])


def stateful():
    start = [highlevel.Input((4,), batch_size=10), layers.Reshape((2, 2))]
    return highlevel.Sequential([*start, layers.SimpleRNN(1, stateful=True, dropout=0.2)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "make, eagerly",
    [(unbuilt, False), (unbuilt, True), (Rivals, False), (stateful, False), (two_headed, False)],
)
def test_state_that_only_a_step_makes_is_restored(make, eagerly):
    def run(*more):
        highlevel.utils.set_random_seed(0)
        model, (x, y) = make(), classes()
        model.compile("adam", "mse", run_eagerly=eagerly)
        return fit(model, *more, data=(x, [y, x[:, :3]] if make is two_headed else y))

    assert_resumes(run, crash(call=8))


class Shuffler(highlevel.utils.PyDataset):
    def __init__(self):
        self.rows = np.arange(50)

    def __len__(self):
        return 5

    def __getitem__(self, index):
        return tuple(part[self.rows[index::5]] for part in classes())

    def on_epoch_begin(self):
        np.random.shuffle(self.rows)

    def get_state(self):
        return {"rows": self.rows}

    def set_state(self, state):
        self.rows = state["rows"]


class Batches:
    def __iter__(self):
        return (classes(10, seed) for seed in range(5))


def pipeline():
    rows = highlevel.data.Dataset.from_tensor_slices(classes())
    return rows.shuffle(20, seed=1).map(lambda x, y: (x / 2, y)).batch(10).prefetch(1)


def endless():
    return (classes(10, seed) for seed in range(1000))


@pytest.mark.slow
@pytest.mark.parametrize(
    "source, steps",
    [*itertools.product([Shuffler, Batches, pipeline], [None, 3]), (endless, 4)],
)
def test_batches_from_any_source_go_on_at_their_place(source, steps):
    def run(*more):
        options = {"steps_per_epoch": steps, "validation_data": source(), "validation_steps": 2}
        return fit(classifier(), *more, data=[source()], epochs=3, **options)

    assert_resumes(run, crash(call=5), crash(call=4))


def other_labels():
    x, y = classes()
    return x, np.roll(y, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model, options, message",
    [
        (lambda: classifier(lambda: layers.Dense(9)), {}, "another model: it has Dense.softmax"),
        (lambda: classifier(optimizer="sgd"), {}, "it has Adam, where this run has SGD"),
        (lambda: classifier(run_eagerly=True, metrics=None), {}, "another model"),
        (classifier, {"data": other_labels()}, "other data.*checksum"),
        (classifier, {"batch_size": 5}, "batches of 10.*batches of 5"),
        (classifier, {"steps_per_epoch": 2}, "2 steps at a time"),
    ],
)
def test_the_backup_of_another_run_is_refused_and_nothing_changes(model, options, message):
    with pytest.raises(Crash):
        fit(classifier(), crash())
    saved, model = BACKUP.read_bytes(), model()
    weights = model.get_weights()
    with pytest.raises(ValueError, match=message):
        fit(model, **options)
    assert BACKUP.read_bytes() == saved
    np.testing.assert_equal(model.get_weights(), weights)


def test_a_run_that_saved_no_step_is_in_nobodys_way():
    with pytest.raises(Crash):
        fit(classifier(), crash(call=1))
    assert len(fit(classifier(optimizer="sgd"), data=other_labels())[0]["loss"]) == 2


@pytest.mark.parametrize("double", [False, True])
def test_a_damaged_backup_is_an_error_unless_there_is_an_older_one(double):
    run = lambda *more: fit(classifier(), *more, backup=BackupAndRestore("backup", 2, double))
    with pytest.raises(Crash):
        run(crash())
    BACKUP.write_bytes(BACKUP.read_bytes()[:2000])
    if double:
        with pytest.warns(UserWarning, match="backup before it"):
            assert run() == left_alone(run)
    else:
        with pytest.raises(ValueError, match=r"backup\.state\.h5.*delete the backup"):
            run()
        assert BACKUP.exists()


def test_a_kept_backup_lets_a_stopped_run_go_on():
    run = lambda *more: fit(
        classifier(), *more, backup=BackupAndRestore("backup", 4, False, False), epochs=3
    )
    stop = callbacks.LambdaCallback(on_epoch_end=lambda *_: setattr(stop.model, "stop_training", 1))
    assert len(run(stop)[0]["loss"]) == 1
    assert run() == left_alone(run) and BACKUP.exists()


def test_a_worse_model_never_replaces_the_best_one_after_a_restart():
    def run(score, *more):
        scorer = callbacks.LambdaCallback(on_epoch_end=lambda _, logs: logs.update(score=score))
        best = callbacks.ModelCheckpoint("{score}.weights.h5", "score", 0, True, True, "max")
        fit(classifier(), scorer, best, *more, backup=BackupAndRestore("backup", 1000))

    with pytest.raises(Crash):
        run(2, crash())
    run(1)
    assert os.listdir() == ["2.weights.h5"]


def test_cleaning_up_spares_the_users_files():
    os.mkdir("backup")
    Path("backup/notes.txt").touch()
    fit(classifier())
    assert os.listdir("backup") == ["notes.txt"]


def test_rows_that_another_run_appended_meanwhile_are_kept():
    logger = lambda: callbacks.CSVLogger("log.csv", append=True)
    with pytest.raises(Crash):
        fit(classifier(), logger(), crash())
    classifier().fit(*classes(), verbose=0, callbacks=[logger()])
    fit(classifier(), logger())
    assert [row[0] for row in Path("log.csv").read_text().splitlines()] == list("e001")


def test_a_folder_that_cannot_be_made_is_found_before_the_first_step():
    Path("backup").touch()
    with pytest.raises(OSError, match="backup"):
        fit(classifier(), crash("on_train_batch_begin", 1))


def test_mistakes_in_its_use_are_named():
    with pytest.raises(ValueError, match="`backup_dir`"):
        BackupAndRestore("")
    with pytest.raises(ValueError, match="`save_freq`"):
        BackupAndRestore("backup", "batch")
    with pytest.raises(ValueError, match="only one"):
        fit(classifier(), BackupAndRestore("other"))
    with pytest.raises(ValueError, match="only in `fit`"):
        callbacks.CallbackList([BackupAndRestore("backup")]).on_epoch_begin(0)


@pytest.mark.slow
def test_a_backup_in_format_version_1_still_resumes():
    """It was left by `train(crash(call=14))`."""
    shutil.copytree(Path(__file__).parent / "fixtures" / "backup_v1", "backup")
    begun = []
    watcher = callbacks.LambdaCallback(on_train_batch_begin=lambda n, logs: begun.append(n))
    expected = left_alone(train)[3]
    shutil.copy("alone/best.weights.h5", ".")  # The best epoch came before the backup.
    history = train(watcher)[3]
    assert begun[:4] == [2, 3, 4, 0] and history.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(history[name], values, rtol=1e-2)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_a_process_that_is_killed_again_and_again_ends_with_the_same_bits(monkeypatch):
    monkeypatch.delenv("LOWLEVEL_ENGINE")
    tests = Path(__file__).parents[2]
    monkeypatch.setenv("PYTHONPATH", f"{tests.parent}{os.pathsep}{tests}")

    def run(*arguments, seconds=None):
        command = [sys.executable, "-m", "support.resumable", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            if seconds is not None:
                process.stdout.readline()
                time.sleep(seconds)
                process.kill()
            process.stdout.read()
        return process.returncode

    assert left_alone(run) == 0
    for save in (6, 7):  # Before an old backup is set aside, and before a new one is in place.
        assert run("replace", str(save)) == -signal.SIGKILL
    for seed in range(4):  # On a fast machine, the clean-up may come first.
        assert run("remove", "1", seconds=random.Random(seed).uniform(0, 0.2)) == -signal.SIGKILL
    assert run("remove", "2") == -signal.SIGKILL  # In the middle of the clean-up.
    assert run() == 0 and not os.path.exists("backup")
    results = [pickle.loads(Path(path).read_bytes()) for path in ("result", "alone/result")]
    assert results[0] == results[1]


def test_a_number_of_batches_may_come_from_numpy():
    for kind, path in [(BackupAndRestore, "backup"), (callbacks.ModelCheckpoint, "{batch}.keras")]:
        assert type(kind(path, save_freq=np.int64(2)).save_freq) is int
