import pickle

import numpy as np
import pytest
import scipy.sparse

import cntk as C


def test_sequences_keep_their_lengths_and_start_flags():
    x = C.sequence.input_variable(2)
    value = C.Value.create(x, [[[1, 2]], np.arange(6.0).reshape(3, 2)], seq_starts=[True, False])
    assert (value.shape, len(value), value.dtype) == ((2, 3, 2), 2, np.float32)
    assert value.mask.tolist() == [[2, 0, 0], [1, 1, 1]]
    assert [steps.tolist() for steps in value.as_sequences()] == [[[1, 2]], [[0, 1], [2, 3], [4, 5]]]
    assert value.asarray()[0].tolist() == [[1, 2], [0, 0], [0, 0]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f4", np.int32, np.uint8, bool])
def test_any_numbers_take_the_variables_type(dtype):
    array = C.Value.create(C.input_variable(2, np.float64), np.eye(2).astype(dtype)).asarray()
    assert array.dtype == np.float64
    assert array.tolist() == [[1, 0], [0, 1]]


def test_a_transposed_array_keeps_its_order_and_warns():
    with pytest.warns(RuntimeWarning, match="contiguous"):
        value = C.Value.create(C.input_variable(2), np.arange(6, dtype=np.float32).reshape(2, 3).T)
    assert value.asarray().tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_value_does_not_change_with_the_array_it_came_from():
    array = np.ones((1, 2), np.float32)
    value = C.Value.create(C.input_variable(2), array)
    array[:] = 0
    assert np.asarray(value).tolist() == [[1, 1]]


@pytest.mark.parametrize("form", [scipy.sparse.csr_matrix, scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_sparse_sequences_come_back_sparse(form):
    given = [form([[0.0, 1, 0], [2, 0, 0]]), form([[0.0, 0, 3]])]
    value = C.Value.create(C.sequence.input_variable(3, is_sparse=True), given)
    assert value.is_sparse
    assert [steps.toarray().tolist() for steps in value.as_sequences()] == [each.toarray().tolist() for each in given]


def test_one_hot_takes_samples_sequences_and_gaps():
    assert C.Value.one_hot(np.array([2, 0]), 3).asarray().toarray().tolist() == [[0, 0, 1], [1, 0, 0]]
    value = C.Value.one_hot([[1, C.Value.ONE_HOT_SKIP], [0]], 2, dtype=np.float64)
    assert [steps.toarray().tolist() for steps in value.as_sequences()] == [[[0, 1], [0, 0]], [[1, 0]]]
    assert value.dtype == np.float64
    assert C.Value.one_hot([[0, 1, 2, 0]], (2, 3)).shape == (1, 2, 2, 3)


@pytest.mark.parametrize(
    ("indices", "message"),
    [([3], "index 3 is out of range for size 3"), ([-1], "-1 is not a natural"), ([0.5], "0.5"), ([], "empty")],
)
def test_one_hot_names_a_bad_index(indices, message):
    with pytest.raises(ValueError, match=message):
        C.Value.one_hot(indices, 3)


def test_a_damaged_sparse_matrix_is_refused():
    matrix = scipy.sparse.csr_matrix([[0.0, 1]])
    matrix.indices[0] = 7
    with pytest.raises(ValueError, match="index 7 is out of range for size 2"):
        C.NDArrayView.from_csr(matrix)


def test_slice_view_cuts_a_block():
    array = np.arange(24.0).reshape(2, 3, 4)
    view = C.NDArrayView.from_dense(array)
    assert np.array_equal(view.slice_view((1, 1, 1), (2, 2)).asarray(), array[1, 1:3, 1:3])
    assert np.array_equal(view.slice_view((1, 0, 0), (1, 3, 4)).asarray(), array[1:])
    with pytest.raises(ValueError, match=r"shape \(2, 3, 4\) has no block"):
        view.slice_view((1, 2, 0), (2, 4))


def test_an_array_too_large_for_memory_is_an_error():
    with pytest.raises(MemoryError):
        C.NDArrayView((2**28, 2**28), np.float32)
    with pytest.raises(ValueError, match="too many elements"):
        C.input_variable((2**32, 2**32))


def test_axes_compare_hash_and_pickle():
    axes = [C.Axis(-1), C.Axis("steps"), C.Axis.all_axes(), C.Axis.default_batch_axis(), C.Axis.new_leading_axis()]
    assert pickle.loads(pickle.dumps(axes)) == axes
    assert len(set(axes)) == 5
    assert C.Axis.new_unique_dynamic_axis("a") != C.Axis.new_unique_dynamic_axis("a")
    with pytest.raises(ValueError, match="batch axis has no index"):
        C.Axis.default_batch_axis().static_axis_index()


def test_a_missing_gpu_is_named():
    with pytest.raises(ValueError, match="no GPU 99"):
        C.gpu(99)
