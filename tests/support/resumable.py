"""A run with every kind of state. As a script, it trains in the current folder."""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np
from support.training import classes, classifier

import highlevel
from highlevel import callbacks, layers


class Noise(callbacks.Callback):
    """A user's callback, which remembers something and draws from NumPy's generator."""

    def on_train_begin(self, logs=None):
        self.draws = []

    def on_epoch_begin(self, epoch, logs=None):
        self.draws.append(np.random.normal())

    def on_epoch_end(self, epoch, logs=None):
        logs["noise"] = sum(self.draws)

    def get_state(self):
        return {"draws": self.draws}

    def set_state(self, state):
        self.draws = state["draws"]


def train(*more_callbacks, save_freq=3, append=False, double=False, **options):
    """Train for up to 12 epochs, and return all that the run leaves behind."""
    model = classifier(
        layers.BatchNormalization,
        lambda: layers.Dropout(0.3),
        optimizer=highlevel.optimizers.Adam(0.2, use_ema=True),
    )
    watchers = [
        callbacks.BackupAndRestore("backup", save_freq, double_checkpoint=double),
        Noise(),
        callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.99),
        callbacks.ReduceLROnPlateau(factor=0.5, patience=1, cooldown=2, min_delta=10),
        callbacks.EarlyStopping("noise", 10, patience=3, mode="max", restore_best_weights=True),
        callbacks.ModelCheckpoint("best.weights.h5", "loss", 0, True, True, mode="max"),
        callbacks.CSVLogger("log.csv", append=append),
        *more_callbacks,
    ]
    options = {"batch_size": 8, "epochs": 12, "validation_split": 0.25} | options
    record = model.fit(*classes(), verbose=0, callbacks=watchers, **options)
    last = bits(model)
    model.load_weights("best.weights.h5")
    return last, bits(model), record.epoch, record.history, Path("log.csv").read_text()


def bits(model):
    return [np.array(x).tobytes() for x in [*model.variables, *model.optimizer.variables]]


def kill_before(function, call):
    """Have the process killed just before the given call of a function of `os`."""
    usual, calls = getattr(os, function), []
    is_cleared_draft = lambda path: function == "remove" and path.endswith(".tmp")

    def counted(path, *args):
        calls.extend([path] if "backup" in str(path) and not is_cleared_draft(path) else [])
        if len(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return usual(path, *args)

    setattr(os, function, counted)


if __name__ == "__main__":
    if sys.argv[1:]:
        kill_before(sys.argv[1], int(sys.argv[2]))
    announce = callbacks.LambdaCallback(on_epoch_begin=lambda *_: print(flush=True))
    Path("result").write_bytes(pickle.dumps(train(announce, double=True, steps_per_epoch=13)))
