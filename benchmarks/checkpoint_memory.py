"""How much memory saving and loading take: the peak resident size of a fresh process for each.

    python benchmarks/checkpoint_memory.py [--gigabytes 1] [--folder FOLDER]

It needs disk space for about four times the weights, and a system with `resource`, such as Linux.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np

import highlevel as keras

WIDTH = 1024
# Each step's function, and its file. Those that load read what an earlier step wrote.
STEPS = {
    "save": "m.keras",
    "load_model": "m.keras",
    "load_weights (.keras)": "m.keras",
    "save_weights": "m.weights.h5",
    "load_weights": "m.weights.h5",
    "save_weights (shards)": "m.weights.json",
    "load_weights (shards)": "m.weights.json",
}


def model_of(gigabytes: float, tables: int, value: float) -> Any:
    """Return a model whose every page of memory has been written to, as after training."""
    rows, ids = int(gigabytes * 1e9 / (4 * WIDTH * tables)), keras.Input((1,), dtype="int32")
    layers = [keras.layers.Embedding(rows, WIDTH, "zeros") for _ in range(tables)]
    model = keras.Model(ids, [layer(ids) for layer in layers])
    for layer in layers:
        # A random draw of this size would set the peak by itself. Loading has to do without one.
        layer.embeddings_initializer = keras.initializers.RandomNormal()
        for block in np.array_split(np.arange(rows), rows // 1024 + 1):
            layer.embeddings.assign_rows(block, np.full((len(block), WIDTH), value, "float32"))
    return model


def run_step(step: str, gigabytes: float, tables: int, folder: str) -> None:
    path, function = os.path.join(folder, STEPS[step]), step.split()[0]
    is_saving = function.startswith("save")
    model = None if function == "load_model" else model_of(gigabytes, tables, 1 if is_saving else 2)
    options = {"max_shard_size": gigabytes / tables} if step == "save_weights (shards)" else {}
    start = time.perf_counter()
    if model is None:
        model = keras.models.load_model(path)
    else:
        getattr(model, function)(path, **options)
    seconds = time.perf_counter() - start
    arrays = [np.asarray(weight) for weight in model.weights]
    assert all(array.min() == array.max() == 1 for array in arrays)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    size = sum(array.nbytes for array in arrays)
    print(f"| {step} | {tables} | {size / 1e9:.2f} | {peak / 1e9:.2f} | {seconds:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1.0, help="The size of the weights.")
    parser.add_argument("--folder", help="Where to put the files for the time being.")
    parser.add_argument("--tables", type=int, nargs="+", default=[1, 50], help="How many weights.")
    parser.add_argument("--step", choices=STEPS, help="Run only this step, in this process.")
    options = parser.parse_args()
    if options.step:
        return run_step(options.step, options.gigabytes, options.tables[0], options.folder)
    print(
        "| Step | Variables | Weights, GB | Peak, GB | Seconds |\n|---|---|---|---|---|", flush=True
    )
    for tables in options.tables:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            for step in STEPS:
                arguments = [f"--step={step}", f"--tables={tables}", f"--folder={folder}"]
                size = f"--gigabytes={options.gigabytes}"
                subprocess.run([sys.executable, __file__, *arguments, size], check=True)


if __name__ == "__main__":
    main()
