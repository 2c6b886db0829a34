"""Devices. The tests that need a GPU skip themselves without one."""

import numpy as np
import pytest

import cntk as C

GPUS = [device for device in C.all_devices() if device != C.cpu()]
needs_gpu = pytest.mark.skipif(not GPUS, reason="needs a GPU")


def test_the_cpu_is_the_default_and_comes_last():
    assert C.use_default_device() == C.cpu()
    assert C.all_devices()[-1] == C.cpu()


def test_a_missing_gpu_is_an_error_that_says_why():
    with pytest.raises(ValueError, match="there is no GPU 99: .+"):
        C.gpu(99)
    with pytest.raises(ValueError, match="not a GPU"):
        C.get_gpu_properties(C.cpu())


def test_dlpack_on_the_cpu():
    numbers = np.arange(6, dtype=np.float32).reshape(2, 3)
    view = C.NDArrayView.from_dlpack(numbers)
    assert view.device == C.cpu()
    np.testing.assert_array_equal(np.from_dlpack(view), numbers)


@needs_gpu
def test_properties():
    properties = C.get_gpu_properties(C.gpu(0))
    assert properties.name and properties.device_id == 0 and properties.version_major >= 7
    assert properties.cuda_cores > 100 and properties.total_memory > 1000


@needs_gpu
def test_values_live_where_they_are_put():
    x, data = C.input_variable(3), np.arange(6, dtype=np.float32).reshape(2, 3)
    for held in C.all_devices():
        value = C.Value.create(x, data, device=held)
        assert value.device == held
        for device in C.all_devices():
            np.testing.assert_array_equal((x * 2).eval({x: value}, device=device), data * 2)


@needs_gpu
def test_dlpack_with_pytorch():
    torch = pytest.importorskip("torch")
    tensor = torch.arange(6.0, device="cuda").reshape(2, 3)
    view = C.NDArrayView.from_dlpack(tensor)
    back = torch.from_dlpack(view)
    assert view.device == C.gpu(0) and back.is_cuda and torch.equal(back, tensor)
    back.zero_(), tensor.zero_()
    np.testing.assert_array_equal(view.asarray(), np.arange(6).reshape(2, 3))
    with pytest.raises(ValueError, match="not contiguous"):
        C.NDArrayView.from_dlpack(tensor.T)


@needs_gpu
def test_running_out_of_memory_is_an_error_and_the_next_call_works():
    x = C.input_variable((1 << 14, 1))
    square = C.times(x, C.swapaxes(x))
    with pytest.raises(MemoryError, match=r"GPU\[0\]"):
        square.eval({x: np.ones((2048, 1 << 14, 1), np.float32)}, device=C.gpu(0))
    assert C.reduce_max(square).eval({x: np.ones((1, 1 << 14, 1), np.float32)}, device=C.gpu(0)) == 1


@needs_gpu
def test_a_model_trained_on_a_gpu_evaluates_the_same_on_the_cpu(tmp_path):
    x, y = C.sequence.input_variable((2, 6, 6)), C.input_variable(3)
    layers = C.layers
    model = layers.Sequential(
        [
            layers.Convolution2D((3, 3), 8, activation=C.relu),
            layers.BatchNormalization(map_rank=1),
            layers.MaxPooling((2, 2), 2),
            layers.Dense(20),
            layers.Recurrence(layers.LSTM(150)),
            C.sequence.last,
            layers.Dense(3),
        ]
    )(x)
    random = np.random.default_rng(0)
    classes = random.integers(3, size=24)
    data = [random.normal(label, 1, (random.integers(1, 9), 2, 6, 6)).astype(np.float32) for label in classes]
    trainer = C.Trainer(model, (C.cross_entropy_with_softmax(model, y), None), [C.adam(model.parameters, 0.01, 0.9)])
    losses = []
    for _ in range(100):
        trainer.train_minibatch({x: data, y: np.eye(3, dtype=np.float32)[classes]}, device=C.gpu(0))
        losses.append(trainer.previous_minibatch_loss_average)
    assert losses[-1] < losses[0] / 4
    on_gpu = model.eval({x: data}, device=C.gpu(0))
    model.save(str(tmp_path / "model"))
    loaded = C.load_model(str(tmp_path / "model"), device=C.cpu())
    np.testing.assert_allclose(loaded.eval({loaded.arguments[0]: data}, device=C.cpu()), on_gpu, rtol=1e-4, atol=1e-4)
