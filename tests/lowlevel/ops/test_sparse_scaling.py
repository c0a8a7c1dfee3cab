import pytest

from lowlevel import SparseTensor


def test_a_sparse_tensor_is_scaled_by_one_number_only():
    x = SparseTensor([[0], [2]], [1.0, 2.0], [3])
    assert (2 * x * 3.0 / 4).to_dense().numpy().tolist() == [1.5, 0, 3]
    with pytest.raises(ValueError, match="one number"):
        x * [1.0, 2.0]
