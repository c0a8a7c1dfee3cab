import pytest

from highlevel import ops
from highlevel.data import Dataset


@pytest.mark.parametrize(
    "stage",
    [
        lambda d: d,
        lambda d: d.batch(1).unbatch().prefetch(1),
        lambda d: d.shuffle(1).cache().concatenate(d),
        lambda d: d.map(lambda row: {key: x + 0 for key, x in row.items()}),
        lambda d: Dataset.zip(d, d).map(lambda first, second: second),
    ],
)
def test_a_function_sees_a_dicts_values_in_their_own_order(stage):
    rows = stage(Dataset.from_tensor_slices({"b": [1.0], "a": [2.0]}))
    assert list(rows.element_spec) == list(next(iter(rows))) == ["b", "a"]
    stacked = rows.map(lambda row: ops.stack(list(row.values())))
    assert next(iter(stacked)).numpy().tolist() == [1, 2]
