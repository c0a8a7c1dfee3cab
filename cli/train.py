"""`highlevel train`: read the data, make or load a model, fit it, and save it."""

import math
import os
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from highlevel import Model, optimizers, utils

from . import architectures, labels, model_files
from .data import Rows, training_rows
from .head import Head
from .output import check_out, note, report, working
from .resume import Backup


def train(
    data: str,
    model: str,
    epochs: int,
    batch_size: int,
    optimizer: str | None,
    learning_rate: float | None,
    task: str | None,
    seed: int,
    out: Path | None,
    resume: bool,
    as_json: bool,
) -> None:
    """Do the job, given the command's options."""
    if out:
        check_out(out, ".keras", data)
    elif resume:
        raise ValueError("--resume needs the --out of the interrupted run, to find its backup.")
    if learning_rate is not None and not 0 <= learning_rate < math.inf:
        raise ValueError(f"--learning-rate must be finite and at least 0, not {learning_rate}.")
    options = {"--seed": seed, "--optimizer": optimizer, "--learning-rate": learning_rate}
    backup = out and Backup(out, resume, options)
    with working():
        utils.set_random_seed(seed)
        rows, held_out = training_rows(data, seed)
        network = _compiled_model(model, rows, held_out, task)
        _set_optimizer(network, optimizer, learning_rate)
        head = Head(network, rows.x)
        y, validation = head.targets(rows.y), (held_out.x, head.targets(held_out.y))
        goal = f"{head.classes} classes" if head.classes else "regression"
        note(f"Training {model} ({goal}) on {len(y):,} rows, validating on {len(held_out.y):,}.")

        with backup.heeding_signals() if backup else nullcontext():
            start = time.perf_counter()
            history = network.fit(
                rows.x, y, batch_size, epochs, callbacks=backup, validation_data=validation
            ).history
            seconds = round(time.perf_counter() - start, 3)
            if out and backup:
                _save(network, out, backup)
    last_epoch = {name: values[-1] for name, values in history.items()}
    report({"fallback_nodes": network._fallback_nodes, "seconds": seconds, **last_epoch}, as_json)


def _compiled_model(choice: str, rows: Rows, held_out: Rows, task: str | None) -> Model:
    every_label = np.concatenate([rows.y, held_out.y])
    chosen_task = task or labels.infer_task(every_label)
    model = _make_model(choice, rows, every_label, chosen_task)
    if not model.compiled:
        model.compile(optimizer=None, **Head(model, rows.x).objective(chosen_task))
    elif task and (task == "classification") != bool(Head(model, rows.x).classes):
        raise ValueError(f"{choice} is compiled already, and not for {task}. Leave out --task.")
    return model


def _make_model(choice: str, rows: Rows, every_label: np.ndarray, task: str) -> Model:
    if choice in architectures.ARCHITECTURES:
        return architectures.build(choice, rows, task, labels.count_outputs(every_label, task))
    file, _, function = choice.rpartition(":")
    if file.endswith(".py"):
        offers = {
            "input_shape": lambda: rows.x.shape[1:],
            "classes": lambda: labels.count_outputs(every_label, task),
        }
        return model_files.call_function(Path(file), function, offers)
    if choice.endswith(".py"):
        raise ValueError(f"Name the function that returns the model: --model {choice}:FUNCTION.")
    if choice.endswith(".keras") or os.path.isfile(choice):
        return model_files.load_saved(choice)
    raise ValueError(
        f"--model is {choice!r}, but it must be {', '.join(architectures.ARCHITECTURES)}, "
        "FILE.py:FUNCTION or FILE.keras."
    )


def _set_optimizer(model: Model, name: str | None, learning_rate: float | None) -> None:
    if name is not None or model.optimizer is None:
        model.optimizer = _new_optimizer("adam" if name is None else name)
    if learning_rate is None:
        return
    try:
        model.optimizer.learning_rate = learning_rate
    except TypeError:  # It follows a schedule, so it has no variable to hold a rate.
        config = model.optimizer.get_config() | {"learning_rate": learning_rate}
        model.optimizer = type(model.optimizer).from_config(config)
        note("--learning-rate replaces the model's schedule, so the optimizer starts afresh.")


def _new_optimizer(name: str) -> optimizers.Optimizer:
    try:
        return optimizers.get(name.lower())
    except ValueError:
        known = sorted(n.lower() for n in optimizers.__all__ if n[0].isupper() and n != "Optimizer")
        raise ValueError(
            f"--optimizer is {name!r}, but must be one of {', '.join(known)}."
        ) from None


def _save(model: Model, out: Path, backup: Backup) -> None:
    if out.exists() and not all(np.isfinite(weight).all() for weight in model.get_weights()):
        backup._delete()
        raise ValueError(
            f"Training diverged, so {out} was left as it was. Try a lower --learning-rate."
        )
    model.save(out)
    backup._delete()
    note(f"Saved {out}.")
