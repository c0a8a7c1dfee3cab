"""What pipelines promise besides their elements: laziness, errors, threads, seeds and resuming."""

import itertools
import json
import threading
import tracemalloc

import numpy as np
import pytest

import highlevel
import lowlevel
from highlevel import layers, ops
from highlevel.data import AUTOTUNE, Dataset, OutOfRangeError, TensorSpec
from highlevel.data.blocks import BLOCK_BYTES, Block
from highlevel.data.dataset import Source
from highlevel.data.stage import MAX_STAGES
from highlevel.text import RaggedTensor
from lowlevel import tree
from lowlevel.ops.host import call_host
from lowlevel.tracing import TracingError

NUMBER = TensorSpec((), "int64")


def plain(elements):
    as_lists = lambda x: x.to_list() if isinstance(x, RaggedTensor) else np.asarray(x).tolist()
    leaves = lambda element: tree.flatten(element, lambda x: isinstance(x, RaggedTensor))[0]
    return [[as_lists(x) for x in leaves(element)] for element in elements]


def numbers(dataset):
    return [x.tolist() for x in dataset.as_numpy_iterator()]


def logged(log, count=None):
    def generate():
        for number in itertools.islice(itertools.count(), count):
            log.append(number)
            yield number

    return Dataset.from_generator(generate, output_signature=NUMBER)


def runs():
    make = lambda: (np.arange(1 + n % 3) + n for n in range(12))
    return Dataset.from_generator(make, output_signature=TensorSpec([None], "int64"))


def noisy(x):
    return ops.cast(x, "float32") + highlevel.random.uniform(())


def eagerly(function):
    return lambda x: function(ops.convert_to_tensor(x.numpy()))


def fails_at_five(x):
    return ops.take(ops.arange(100), ops.where(x == 5, 1000, x))


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("highlevel")]


class Tens(Source):
    def _blocks(self, place):
        for first in range(place or 0, 30, 10):
            yield Block.of_rows(np.arange(first, first + 10)), first + 10


PIPELINES = {
    "shuffle": lambda: Dataset.range(20).shuffle(6, seed=1).repeat(2).batch(3),
    "text": lambda: Dataset.from_tensor_slices({"a": [b"x\0" * n for n in range(14)]}).shuffle(99),
    "random map": lambda: Dataset.range(14).map(noisy).map(noisy).skip(1).shard(2, 1).repeat(2),
    "threads": lambda: Dataset.range(14).map(eagerly(noisy), 3).prefetch(4),
    "varying": lambda: runs().shuffle(4, seed=2).repeat(2).padded_batch(2).prefetch(AUTOTUNE),
    "ragged": lambda: runs().repeat(2).ragged_batch(2).shuffle(3, seed=3).unbatch(),
    "windows": lambda: Dataset.range(9).window(3, 1).shuffle(3).flat_map(lambda w: w.shuffle(3)),
    "interleave": lambda: Dataset.range(6).interleave(lambda n: Dataset.range(n).shuffle(4), 3, 2),
    "cache": lambda: Dataset.range(6).shuffle(6, seed=4).cache().repeat(2).enumerate(),
    "buckets": lambda: runs().repeat(2).bucket_by_sequence_length(len, [2], [2, 2]),
    "scan": lambda: Dataset.range(12).scan({"n": 0}, lambda s, x: ({"n": s["n"] + 2}, s["n"])),
    "source": lambda: Tens(NUMBER).filter(lambda x: x % 3 > 0).concatenate(Tens(NUMBER).take(2)),
    "sample": lambda: Dataset.sample_from_datasets([Dataset.range(7), Tens(NUMBER)], seed=5),
}


def fresh(name):
    highlevel.utils.set_random_seed(7)
    return PIPELINES[name]()


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("taken", [0, 11])
def test_a_pipeline_resumes_at_its_place_and_in_its_epoch(name, taken):
    dataset = fresh(name)
    iter(dataset)
    iterator = iter(dataset)
    plain(itertools.islice(iterator, taken))
    leaves, structure = tree.flatten(iterator.get_state())
    assert not any(isinstance(x, np.ndarray) and x.dtype.hasobject for x in leaves)
    leaves = [x if isinstance(x, np.ndarray) else json.loads(json.dumps(x)) for x in leaves]
    expected = plain(iterator), plain(dataset)

    rebuilt = fresh(name)
    resumed = iter(rebuilt)
    resumed.set_state(tree.unflatten(structure, leaves))
    assert expected[0]
    assert (plain(resumed), plain(rebuilt)) == expected


@pytest.mark.parametrize("name", PIPELINES)
def test_elements_do_not_depend_on_how_many_are_read_at_once(name):
    reader, blocks = iter(fresh(name))._reader, []
    while block := reader.read(7):
        blocks += block.singles()
    assert plain(block.element() for block in blocks) == plain(fresh(name))


def test_a_state_from_another_pipeline_is_refused():
    state = iter(Dataset.range(4).batch(2)).get_state()
    with pytest.raises(ValueError, match="another pipeline"):
        iter(Dataset.range(4).repeat()).set_state(state)


def test_windows_slide():
    windows = Dataset.range(6).window(3, 1, drop_remainder=True)
    assert [numbers(window) for window in windows] == [[n, n + 1, n + 2] for n in range(4)]


def test_a_checkpoint_keeps_an_iterators_place(tmp_path):
    first, second = iter(fresh("varying")), iter(fresh("varying"))
    next(first)
    path = highlevel.saving.Checkpoint(iterator=first).write(tmp_path / "place")
    highlevel.saving.Checkpoint(iterator=second).read(path)
    assert plain(second) == plain(first)


def test_every_order_is_about_as_likely():
    orders = numbers(Dataset.range(3).shuffle(3, seed=0).repeat(600).batch(3))
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 6 and counts.min() > 70


def test_sampling_follows_the_weights():
    sources = [Dataset.from_tensors(n).repeat() for n in (0, 1)]
    (drawn,) = numbers(Dataset.sample_from_datasets(sources, [1, 3], 0).take(1000).batch(1000))
    assert 0.7 < np.mean(drawn) < 0.8


def test_a_map_is_traced_once_and_runs_in_one_loop(engine, monkeypatch):
    calls, sizes, repeat = [], [], type(lowlevel.jit(abs))._repeat
    counted = lambda self, *stacked: sizes.append(len(stacked[0])) or repeat(self, *stacked)
    monkeypatch.setattr(type(lowlevel.jit(abs)), "_repeat", counted)
    doubled = Dataset.range(64).map(lambda x: calls.append(x) or 2 * x).batch(32)
    assert numbers(doubled) == np.arange(0, 128, 2).reshape(2, 32).tolist()
    assert len(calls) == 1 and sizes == [32, 32]


@pytest.mark.parametrize("wrap", [lambda f: f, eagerly])
def test_each_element_epoch_and_map_draws_new_numbers(wrap):
    zeros = Dataset.from_tensors(0).repeat(20)
    first, second = zeros.map(wrap(noisy), 2), zeros.map(wrap(noisy))
    drawn = [
        numbers(first),
        numbers(first),
        numbers(second),
        *zip(*plain(Dataset.zip(first, first))),
    ]
    assert len(np.unique(drawn)) == 100


def test_a_random_layer_in_a_map_is_compiled_and_follows_its_seed():
    def dropped(seed):
        highlevel.utils.set_random_seed(0)
        layer = layers.Dropout(0.5, seed=seed)
        dataset = Dataset.from_tensor_slices(np.ones((4, 32), "float32"))
        dataset = dataset.map(lambda x: layer(x, training=True))
        assert not dataset._waits
        return numbers(dataset)

    assert dropped(1) == dropped(1) != dropped(2)
    assert len(np.unique(dropped(1), axis=0)) == 4


def test_a_map_reads_and_assigns_variables_as_it_goes():
    scale, total = lowlevel.Variable(1, dtype="int64"), lowlevel.Variable(0, dtype="int64")
    scaled = iter(Dataset.range(1, 9).map(lambda x: x * scale))
    assert [int(next(scaled)) for _ in range(4)] == [1, 2, 3, 4]
    scale.assign(10)
    assert int(next(scaled)) == 50
    assert numbers(Dataset.range(4).map(total.assign_add, 4)) == [0, 1, 3, 6]


def test_a_function_sees_the_names_as_they_were_when_it_was_given():
    dataset = Dataset.range(3).batch(2)
    for step in (1, 10):
        dataset = dataset.map(lambda x: x + step)  # noqa: B023
    assert numbers(dataset) == [[11, 12], [13]]


def test_host_calls_run_side_by_side():
    meeting = threading.Barrier(2, timeout=20)
    meet = lambda x: [x + 0 * meeting.wait()]
    dataset = Dataset.range(4).map(lambda x: call_host(meet, [x], [((), "int64")])[0], 2)
    assert numbers(dataset) == [0, 1, 2, 3]


def test_nothing_is_read_that_was_not_asked_for():
    log = []
    dataset = logged(log).map(lambda x: x + 1).filter(lambda x: x != 2)
    assert not log
    assert numbers(dataset.take(3).batch(100)) == [[1, 3, 4]] and len(log) == 4
    log.clear()
    next(iter(dataset.batch(2)))
    assert len(log) == 3


def test_an_endless_source_is_not_searched_beyond_what_is_taken():
    few = iter(Dataset.counter().filter(lambda x: x < 6).map(lambda x: -x).batch(1))
    assert [int(next(few)[0]) for _ in range(6)] == [0, -1, -2, -3, -4, -5]


@pytest.mark.parametrize("function", [fails_at_five, eagerly(fails_at_five)])
@pytest.mark.parametrize("then", [lambda d: d, lambda d: d.prefetch(8), lambda d: d.cache()])
def test_an_error_comes_after_the_elements_before_it(function, then):
    reader = iter(then(Dataset.range(9).map(function, 2)).batch(1))._reader
    assert reader.collect(9)[0].columns[0].ravel().tolist() == [0, 1, 2, 3, 4]
    with pytest.raises((IndexError, ValueError), match="1000"):
        reader.read(9)


def test_an_abandoned_iterator_leaves_no_thread_and_reads_little():
    log = []
    iterator = iter(logged(log).map(eagerly(abs), 2).prefetch(3))
    next(iterator)
    del iterator
    assert not our_threads() and len(log) <= 6


def test_an_endless_prefetch_stops_when_its_iterator_goes():
    next(iter(logged([]).prefetch(10**9)))
    assert not our_threads()


def test_iterators_are_independent_and_end_with_an_error():
    dataset = logged([], 2).prefetch(1)
    first, second = iter(dataset), iter(dataset)
    assert [int(x.get_next()) for x in (first, second, first, second)] == [0, 0, 1, 1]
    with pytest.raises(OutOfRangeError):
        first.get_next()


def test_a_compiled_function_cannot_read_a_dataset():
    iterator = iter(Dataset.range(3))
    for read in (lambda: next(iterator), lambda: list(Dataset.range(3))):
        with pytest.raises(TracingError, match="Loop outside"):
            lowlevel.jit(read)()
    assert int(next(iterator)) == 0


def test_a_tape_does_not_see_into_a_pipeline():
    weight = lowlevel.Variable(2.0)
    with lowlevel.GradientTape() as tape:
        (x,) = Dataset.from_tensors(3.0).map(eagerly(lambda x: x * weight))
        y = x * weight
    assert float(tape.gradient(y, weight)) == 6


def test_elements_are_not_tied_to_the_users_arrays():
    array = np.zeros((2, 2))
    dataset = Dataset.from_tensor_slices(array)
    array += 1
    next(dataset.as_numpy_iterator())[:] = 5
    assert numbers(dataset) == [[0, 0], [0, 0]]


def test_a_memory_map_streams_in_little_memory(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "float32", (2000, 8192))
    tracemalloc.start()
    try:
        count = sum(len(x) for x in Dataset.from_tensor_slices(rows).shuffle(50).batch(20))
        assert count == 2000 and tracemalloc.get_traced_memory()[1] < 4 * BLOCK_BYTES < rows.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("in_file", [False, True])
def test_a_cache_keeps_only_a_whole_pass(in_file, tmp_path):
    log = []
    dataset = logged(log, 4).map(lambda x: (x, "é")).cache(tmp_path / "c" if in_file else "")
    next(iter(dataset))
    assert not list(tmp_path.iterdir())
    assert plain(dataset) == plain(dataset) == [[n, "é".encode()] for n in range(4)]
    assert log == [0, 0, 1, 2, 3]


def test_a_cache_file_serves_a_new_pipeline_unless_it_is_damaged(tmp_path):
    log, path = [], tmp_path / "c.cache"
    cached = lambda: numbers(logged(log, 3).cache(tmp_path / "c"))
    assert cached() == cached() == log
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"c\.cache.*Delete it"):
        cached()


def test_any_number_of_datasets_can_be_joined_but_a_chain_has_a_limit():
    joined = chain = Dataset.range(1)
    for _ in range(MAX_STAGES - 1):
        joined, chain = joined.concatenate(Dataset.range(1)), chain.take(1)
    assert len(numbers(joined.concatenate(joined))) == 2 * MAX_STAGES and numbers(chain) == [0]
    with pytest.raises(ValueError, match=f"{MAX_STAGES} stages"):
        chain.take(1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: runs().batch(2), "padded_batch"),
        (lambda: runs().padded_batch(3, [2]), "do not fit"),
        (lambda: Dataset.range(4).window(2).batch(2), "flat_map"),
        (lambda: Dataset.range(4).batch(0), "`batch_size` must be at least 1"),
        (lambda: Dataset.range(4).flat_map(abs), "must return a dataset"),
        (lambda: Dataset.range(4).shuffle(2.5), "`buffer_size` must be an integer"),
        (lambda: Dataset.range(4).shard(2, 2), "below `num_shards`"),
        (lambda: Dataset.list_files("no such folder/*"), "No file matches"),
        (lambda: Dataset.from_generator(lambda: [[1]], output_signature=NUMBER), "number 0"),
        (lambda: Dataset.range(2).get_single_element(), "several"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(mistake())
