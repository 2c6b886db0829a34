import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import cntk as C


@pytest.mark.parametrize(
    "data",
    [
        [[1, 2], [3, 4]],
        ((1, 2), (3, 4)),
        np.array([[1, 2], [3, 4]]),
        np.array([[[1.0, 2]], [[3, 4]]]),
        [np.array([1.0, 2]), np.array([3.0, 4])],
        scipy.sparse.csr_matrix([[1.0, 2], [3, 4]]),
        C.Value(np.array([[1, 2], [3, 4]], np.float32)),
        C.NDArrayView.from_dense(np.array([[1, 2], [3, 4]], np.float32)),
    ],
)
def test_every_form_of_a_batch_gives_the_same_result(data):
    x = C.input_variable(2, name="x")
    for arguments in (data, {x: data}, {"x": data}):
        assert (x * 2).eval(arguments).tolist() == [[2, 4], [6, 8]]


def test_a_function_or_its_output_finds_its_result():
    x = C.input_variable(1)
    twice, next_one = x * 2, x + 1
    results = C.combine(twice, next_one).eval([[3]])
    assert (results[twice], results[twice.output], results[next_one]) == (6, 6, 4)


def test_start_flags_carry_state_over():
    x = C.sequence.input_variable(1)
    previous = C.sequence.past_value(x)
    assert previous.eval(({x: [[[1], [2]]]}, [True]))[0].tolist() == [[0], [1]]
    assert previous.eval({x: ([[[3], [4]]], [False])})[0].tolist() == [[2], [3]]


def test_backward_takes_the_callers_gradients():
    x, weight = C.input_variable(2, needs_gradient=True), C.parameter(init=np.float32([2, 3]))
    product = x * weight
    state, results = product.forward({x: [[1, 1], [2, 2]]}, keep_for_backward=product.outputs)
    gradients = product.backward(state, {product.output: np.float32([[1, 0], [10, 1]])}, {x, weight})
    assert results[product.output].tolist() == [[2, 3], [4, 6]]
    assert (gradients[x].tolist(), gradients[weight].tolist()) == ([[2, 0], [20, 3]], [21, 2])


def test_a_value_expires_with_the_next_call_on_its_own_thread():
    function = C.input_variable(1) + 1
    first = function.eval([[1]], as_numpy=False)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(function.eval, [[5]], as_numpy=False).result()
    assert function.eval(first) == 3
    with pytest.raises(RuntimeError, match="no longer valid"):
        first.asarray()


def test_threads_share_a_model():
    model = C.layers.Fold(C.layers.LSTM(8))(C.sequence.input_variable(4))
    batches = [[np.random.default_rng(seed).random((seed % 7 + 1, 4), np.float32)] for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.eval, batches))
    np.testing.assert_allclose(results, [model.eval(batch) for batch in batches], rtol=1e-5, atol=1e-7)


def test_ctrl_c_stops_a_loop_of_calls():
    # A process started in the background inherits an ignored SIGINT, and Python then sets no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    function = C.input_variable(1) + 1
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    deadline = time.monotonic() + 20
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        while time.monotonic() < deadline:
            function.eval([[1]])


def test_the_thread_count_can_be_set():
    before = C.get_max_num_cpu_threads()
    C.set_max_num_cpu_threads(1)
    try:
        assert C.get_max_num_cpu_threads() == 1
    finally:
        C.set_max_num_cpu_threads(before)


def test_a_large_array_is_read_in_place_but_not_kept():
    x = C.input_variable(5000, needs_gradient=True)
    f, data = x * x, np.ones((2, 5000), np.float32)
    same, (state, _) = C.alias(x).eval(data), f.forward({x: data}, keep_for_backward=f.outputs)
    data[:] = 3
    assert (same == 1).all() and same.flags.writeable
    assert (f.backward(state, {f.output: np.ones_like(data)}, [x])[x] == 2).all()
    assert (f.eval(data) == 9).all()


def test_every_longest_length_gives_the_same_results_when_it_comes_again():
    x = C.sequence.input_variable(1500)
    f = C.reduce_sum(C.times(C.sequence.unpack(x, 0, True), C.parameter((1500, 1500), 1 / 1500)))
    for length in [1, 2, 3, 4, 1, 2, 3, 4]:
        assert np.allclose(f.eval([np.ones((length, 1500), np.float32)]), 1500 * length, rtol=1e-4)
