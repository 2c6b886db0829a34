"""What a long-lived process relies on: threads, forks, flat memory, rest, and errors where memory runs out."""

import gc
import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image

import cntk as C

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork and memory limits")


@pytest.fixture
def two_threads():
    before = C.get_max_num_cpu_threads()
    C.set_max_num_cpu_threads(2)
    yield
    C.set_max_num_cpu_threads(before)


def recurrent(size=8):
    layers = [C.layers.Recurrence(C.layers.LSTM(size)), C.layers.Fold(C.layers.GRU(size)), C.layers.Dense(2)]
    return C.layers.Sequential(layers)(C.sequence.input_variable(4, name="x"))


def sequences(seed, count=3):
    random = np.random.default_rng(seed)
    return [random.random((length, 4), np.float32) for length in random.integers(1, 9, count)]


def test_eight_threads_share_a_model_from_its_first_call():
    model, start = recurrent(), threading.Barrier(8)

    def work(seed, wait=start.wait):
        wait()
        data = {model.arguments[0]: sequences(seed, 1 + seed % 5)}
        gradients = model.grad(data, model.parameters)
        copy = model.clone("share") if seed % 8 == 0 else model
        return [copy.eval(sequences(seed)), *(gradients[parameter] for parameter in model.parameters)]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(64)))
    for seed, result in enumerate(results):
        for found, expected in zip(result, work(seed, int)):
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_eight_calls_of_one_model_are_under_way_at_once():
    everyone = threading.Barrier(8, timeout=60)

    class Meeting(C.ops.functions.UserFunction):
        def infer_outputs(self):
            return [C.output_variable(self.inputs[0].shape, np.float32, self.inputs[0].dynamic_axes)]

        def forward(self, argument, device=None, outputs_to_retain=None):
            everyone.wait()
            return None, argument

    model = C.user_function(Meeting([C.input_variable(1) + 1])) * 2
    with ThreadPoolExecutor(8) as pool:
        assert [y.item() for y in pool.map(model.eval, [[[i]] for i in range(8)])] == list(range(2, 18, 2))


def in_fork(work):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(60), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


@linux_only
def test_a_fork_computes_what_its_parent_does(two_threads):
    x, y = C.sequence.input_variable(4), C.sequence.input_variable(4)
    wide, edits = C.layers.Dense(512)(C.layers.Dense(512)(x)), C.edit_distance_error(x, y)

    def work():
        return wide.eval(sequences(0, 20))[-1].tolist(), edits.eval(
            {x: sequences(1), y: [1 - steps for steps in sequences(1)]}
        ).tolist()

    assert work() == in_fork(work) == work()


def text_source(folder):
    (folder / "data.ctf").write_text("".join(f"|x {i} 0.5 0.25\n" for i in range(40_000)))
    text = C.io.CTFDeserializer(folder / "data.ctf", C.io.StreamDefs(x=C.io.StreamDef(shape=3)))
    return C.io.MinibatchSource(text | {"chunkSizeInBytes": 1 << 17}, randomization_window_in_chunks=1), 8000


def image_source(folder):
    for i in range(5):
        Image.fromarray(np.full((300, 300, 3), i, np.uint8)).save(folder / f"{i}.png")
    (folder / "map.txt").write_text("".join(f".../{i}.png\t0\n" for i in range(5)))
    streams = C.io.StreamDefs(x=C.io.StreamDef("image", transforms=[C.io.transforms.scale(2, 2, 3)]))
    return C.io.MinibatchSource(C.io.ImageDeserializer(folder / "map.txt", streams)), 2


@linux_only
@pytest.mark.parametrize("make", [text_source, image_source])
def test_a_fork_goes_on_with_a_source_that_was_reading_ahead(make, tmp_path):
    source, size = make(tmp_path)

    def read():
        return [source.next_minibatch(size)[source["x"]].asarray().sum().item() for _ in range(2)]

    read()
    for _ in range(3):
        assert in_fork(read) == read()


def test_an_idle_process_rests(two_threads, tmp_path):
    source, size = image_source(tmp_path)
    source.next_minibatch(size)
    C.layers.Dense(512)(C.input_variable(512)).eval(np.ones((64, 512), np.float32))

    def rests():
        before = time.process_time()
        time.sleep(0.25)
        return time.process_time() - before < 0.002

    assert any(rests() for _ in range(40))


def test_recurrent_models_come_and_go_in_flat_memory(tmp_path):
    def cycle():
        model = recurrent(4)
        # So large that the system takes it back at once, and that one leaked model shows.
        model = model + C.reduce_sum(C.constant(0, 10_000_000))
        model.save(tmp_path / "model")
        x = C.sequence.input_variable(4)
        loaded = C.load_model(tmp_path / "model")
        copy = loaded.clone("clone", {loaded.arguments[0]: x})
        C.Trainer(copy, C.reduce_sum(copy), C.sgd(copy.parameters, 0.1)).train_minibatch({x: sequences(0)})

    def resident_after(cycles):
        for _ in range(cycles):
            cycle()
        gc.collect()
        return psutil.Process().memory_info().rss

    before = resident_after(1)
    assert resident_after(4) - before < 35e6


SHORT_OF_MEMORY = """
import pickle, resource, psutil, numpy as np, cntk as C
n = 1 << 24
data, x, w = np.ones((1, n), np.float32), C.input_variable(n), C.parameter(n, 1)
value, model, total = C.Value(data), x * w, C.reduce_sum(x * w)
trainer = C.Trainer(total, total, C.adam([w], 0.1, 0.9))
ragged = C.Value.create(C.sequence.input_variable(1), [np.ones((n >> 8 if i else 1, 1), "f") for i in [1] + [0] * 255])
w.value, (C.input_variable(1) + 1).eval([[1]])
limit = psutil.Process().memory_info().vms + 2 * n
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for attempt in [
    lambda: model.eval({x: data}),
    lambda: model.eval({x: value}),
    lambda: total.grad({x: value}, [w]),
    lambda: trainer.train_minibatch({x: value}),
    lambda: w.value,
    lambda: value.asarray(),
    lambda: ragged.data.asarray(),
    lambda: C.parameter(n, C.glorot_uniform()).value,
    lambda: C.constant(data),
    lambda: C.reduce_sum(C.cast(w, np.float64)).eval(),
    lambda: C.reduce_sum(C.top_k(w, 1).outputs[0]).eval(),
    lambda: C.sequence.where(C.sequence.input_variable(1)).eval([np.float32([[2e8]])]),
    lambda: pickle.dumps(model),
]:
    try:
        attempt()
    except MemoryError:
        print("refused")
print((C.input_variable(1) + 1).eval([[1]]).item())
"""


@linux_only
def test_memory_that_runs_out_is_an_error_and_the_process_goes_on():
    result = subprocess.run([sys.executable, "-c", SHORT_OF_MEMORY], capture_output=True, text=True)
    assert result.stderr == "" and result.stdout.endswith("\n2.0\n")
    # An op may learn to do with less, but most of these need an array that cannot fit.
    assert result.stdout.count("refused") >= 8


@linux_only
@pytest.mark.parametrize("file", ["m.model", "m.onnx", "m.safetensors", "checkpoint"])
def test_a_full_disk_leaves_the_old_files(file, tmp_path):
    model = recurrent()
    trainer = C.Trainer(model, C.reduce_sum(model), C.adam(model.parameters, 0.1, 0.9))
    format = {"m.onnx": C.ModelFormat.ONNX, "m.safetensors": C.ModelFormat.SAFETENSORS}.get(file, C.ModelFormat.CNTKv2)

    def save():
        trainer.save_checkpoint(tmp_path / file) if file == "checkpoint" else model.save(tmp_path / file, format)
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def save_on_a_full_disk():
        import resource

        trainer.train_minibatch({model.arguments[0]: sequences(0)})
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(RuntimeError, match=f"{file}.*too large"):
            save()
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    assert save() == in_fork(save_on_a_full_disk)
