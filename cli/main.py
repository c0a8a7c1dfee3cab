"""The commands and their options.

Each command imports its job only when it runs, so that `--help` need not wait for NumPy.
"""

import os
from pathlib import Path
from typing import Any

import click

from .errors import Commands, Handover

_OUT = click.Path(dir_okay=False, readable=False, path_type=Path)

_model_file = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
_data = click.argument("data")
_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the results as one JSON object."
)


def _batch_size(default: int) -> Any:
    return click.option(
        "--batch-size",
        type=click.IntRange(min=1),
        default=default,
        metavar="N",
        help="Rows in each step.",
    )


@click.group(
    "highlevel",
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="highlevel", message="highlevel %(version)s")
def main() -> None:
    """Train a neural network, measure it, and predict with it.

    \b
    Try these, which need no network:
      highlevel train digits --out digits.keras
      highlevel evaluate digits.keras digits
      highlevel predict digits.keras digits --out digits.csv

    Results go to standard output, and progress to standard error.
    """


@main.command()
@_data
@click.option(
    "--model",
    default="mlp",
    metavar="MODEL",
    help="mlp, convnet, FILE.py:FUNCTION to call a function that returns a model, "
    "or FILE.keras to go on training a saved one.",
)
@click.option(
    "--epochs", type=click.IntRange(min=1), default=20, metavar="N", help="Passes over the data."
)
@_batch_size(32)
@click.option(
    "--optimizer",
    metavar="NAME",
    help="A Keras optimizer, such as sgd or rmsprop.  [default: the model's own, or adam]",
)
@click.option(
    "--learning-rate",
    type=float,
    metavar="RATE",
    help="The size of a step.  [default: the optimizer's own]",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    metavar="TASK",
    help="classification or regression, for a model that is not compiled yet.  "
    "[default: classification if the labels are whole numbers]",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The same seed gives the same run, bit for bit.",
)
@click.option("--out", type=_OUT, metavar="FILE.keras", help="Save the trained model here.")
@click.option(
    "--resume", is_flag=True, help="Go on with an interrupted run that had the same --out."
)
@_json
def train(**options: Any) -> None:
    """Train a model on DATA.

    DATA is digits, mnist, fashion_mnist, or an .npz file with the arrays x and y (or x_train and
    y_train). The model is validated on x_test and y_test, or else on a random fifth of the rows.

    \b
    Examples:
      highlevel train digits
      highlevel train fashion_mnist --model convnet --epochs 5 --batch-size 128
      highlevel train mine.npz --model net.py:build --out mine.keras
    """
    from .train import train

    train(**options)


@main.command()
@_model_file
@_data
@_batch_size(128)
@_json
def evaluate(**options: Any) -> None:
    """Measure the model saved in FILE on DATA.

    DATA is digits, mnist, fashion_mnist, or an .npz file with the arrays x and y. If it has a test
    part (x_test and y_test), that part is used.
    """
    from .evaluate import evaluate

    evaluate(**options)


@main.command()
@_model_file
@_data
@_batch_size(128)
@click.option(
    "--out", type=_OUT, metavar="FILE.csv", help="Write here.  [default: standard output]"
)
def predict(**options: Any) -> None:
    """Predict with the model saved in FILE for each row of DATA.

    DATA is digits, mnist, fashion_mnist, or an .npz file with the array x. If it has a test part
    (x_test), that part is used. The result is CSV: a label and the probability of each class, or
    the predicted values.
    """
    from .predict import predict

    predict(**options)


@main.command()
@click.argument("file")
@_json
def inspect(**options: Any) -> None:
    """Show the layers and tensors in FILE, and what wrote it.

    FILE is a model or weights file of any Keras; a checkpoint's prefix or folder, also
    TensorFlow's; or a SavedModel's folder. Its checksums are verified, and no model is built.
    """
    from .inspect import inspect

    inspect(**options)


@main.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "as_module", is_flag=True, help="SCRIPT names a module, as for python -m.")
@click.argument("script")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(script: str, arguments: tuple[str, ...], as_module: bool) -> None:
    """Run a Keras or TensorFlow SCRIPT on highlevel, unchanged.

    It runs as with python, but `import keras` and `import tensorflow` give highlevel. Everything
    after SCRIPT is passed on to it. In a notebook, use `%load_ext highlevel` instead.
    """
    if not as_module and not os.access(script, os.R_OK):
        reason = "it cannot be read" if os.path.exists(script) else "there is no such file"
        raise click.UsageError(f"Cannot run {script}: {reason}.")
    from .run import run

    raise Handover(lambda: run(script, arguments, as_module))
