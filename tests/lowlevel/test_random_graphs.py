"""To try other programs, set a range such as `RANDOM_GRAPH_SEEDS=1000:2000`.

To read one: `p = RandomProgram(seed); print(lowlevel.trace(p, p.arguments(0)))`.
"""

import os

import pytest
from support.programs import treat_everything_as_large
from support.random_graphs import RandomProgram, assert_compiled_matches_eager

import lowlevel

SEEDS = range(*map(int, os.environ.get("RANDOM_GRAPH_SEEDS", "0:60").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_the_same_results_compiled(seed, engine):
    assert_compiled_matches_eager(seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_the_same_results_in_blocks(seed, monkeypatch):
    treat_everything_as_large(monkeypatch)
    assert_compiled_matches_eager(seed)


def test_the_default_programs_reach_every_family_of_primitives():
    programs = [RandomProgram(seed) for seed in range(60)]
    graphs = [lowlevel.trace(program, program.arguments(0)) for program in programs]
    names = {node.primitive.name for graph in graphs for node in graph.nodes}
    assert names >= {
        "assign", "concatenate", "cond", "conv", "conv_input_grad", "conv_kernel_grad", "gather",
        "matmul", "max", "max_pool", "pad", "random_bits", "scan", "scatter", "slice", "sum",
        "transpose", "unpool", "while",
    }  # fmt: skip
