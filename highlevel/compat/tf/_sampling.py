"""Losses that compare the true class with a sample of the others, as word2vec does."""

import math
from collections import namedtuple
from typing import Any

from highlevel.compat.tf._arguments import Function, named
from highlevel.compat.tf._front import op
from highlevel.compat.tf._seeds import source_for
from lowlevel import Tensor, ops, random

LogUniformCandidateSampler = namedtuple(
    "LogUniformCandidateSampler", "sampled_candidates true_expected_count sampled_expected_count"
)


@op
def log_uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: Any = None,
) -> LogUniformCandidateSampler:
    """Draw classes by Zipf's law. Also return how often the true and the drawn are expected."""
    if ops.shape(true_classes)[1:] != (num_true,):
        raise ValueError(f"The true classes need shape (batch, {num_true}).")
    span, seed = math.log(range_max + 1), source_for("candidates", seed)
    chance = lambda classes: ops.log1p(1 / (ops.cast(classes, "float32") + 1)) / span
    if unique:  # Each class arrives after a random wait. Drawing ends when enough have come.
        waits = -ops.log1p(-random.uniform([range_max], seed=seed)) / chance(ops.arange(range_max))
        earliness, drawn = ops.top_k(-waits, num_sampled)
        expected = lambda classes: -ops.expm1(chance(classes) * earliness[-1])
    else:
        drawn = ops.expm1(random.uniform([num_sampled], 0, span, "float64", seed))
        drawn = ops.minimum(ops.floor(drawn), range_max - 1)
        expected = lambda classes: chance(classes) * num_sampled
    drawn = ops.cast(drawn, "int64")
    return LogUniformCandidateSampler(drawn, expected(true_classes), expected(drawn))


def _sampled_loss(name: str, loss: Function, removes_hits: bool, doc: str) -> Function:
    def sampled(
        weights: Any,
        biases: Any,
        labels: Any,
        inputs: Any,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Any = None,
        remove_accidental_hits: bool = removes_hits,
        seed: Any = None,
    ) -> Tensor:
        labels, inputs = ops.cast(labels, "int64"), ops.convert_to_tensor(inputs)
        drawn, *counts = sampled_values or log_uniform_candidate_sampler(
            labels, num_true, num_sampled, True, num_classes, seed
        )
        true = ops.sum(ops.take(weights, labels, 0) * inputs[:, None], -1)
        true += ops.take(biases, labels, 0) - ops.log(counts[0])
        others = inputs @ ops.take(weights, drawn, 0).T
        others += ops.take(biases, drawn, 0) - ops.log(counts[1])
        if remove_accidental_hits:
            others = ops.where(ops.any(labels[..., None] == drawn, 1), -1e30, others)
        targets = ops.concatenate([ops.ones_like(true) / num_true, ops.zeros_like(others)], 1)
        return loss(targets, ops.concatenate([true, others], 1), from_logits=True)

    return named(name, sampled, doc)


nce_loss = _sampled_loss(
    "nce_loss",
    lambda *args, **kwargs: ops.sum(ops.binary_crossentropy(*args, **kwargs), 1),
    False,
    "Return the logistic loss of telling the true classes from `num_sampled` random ones.",
)
sampled_softmax_loss = _sampled_loss(
    "sampled_softmax_loss",
    ops.categorical_crossentropy,
    True,
    "Return the softmax cross-entropy among the true classes and `num_sampled` random ones.",
)
