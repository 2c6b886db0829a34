import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from cases import CASES, batch, feed, steps, weights

import cntk as C


def time_major(variable, array):
    return np.swapaxes(array, 0, 1).copy() if len(variable.dynamic_axes) == 2 else np.asarray(array)


def export(model, folder, **settings):
    path = str(folder / "model.onnx")
    model.save(path, C.ModelFormat.ONNX, **settings)
    onnx.checker.check_model(path, full_check=True)
    return path


def by_name(model, data):
    return model.eval({x: data[x.name] for x in model.arguments})


def close(got, want):
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_onnx_runtime_and_the_import_agree_with_the_model(name, tmp_path):
    model = CASES[name]()
    path = export(model, tmp_path)
    session, imported = onnxruntime.InferenceSession(path), C.load_model(path)
    again = onnxruntime.InferenceSession(export(imported, tmp_path))
    for count in (1, 3):
        data = feed(model, count)
        want = time_major(model.output, model.eval(data))
        data = {x.name: time_major(x, array) for x, array in data.items()}
        close(session.run(None, data)[0], want)
        close(by_name(imported, data), want)
        close(again.run(None, data)[0], want)


@pytest.mark.parametrize(("name", "op"), [("lstm", "LSTM"), ("gru", "GRU"), ("rnn", "RNN"), ("own cell", "Scan")])
def test_a_loop_becomes_one_node(name, op, tmp_path):
    ops = [node.op_type for node in onnx.load(export(CASES[name](), tmp_path)).graph.node]
    assert [each for each in ops if each in ("LSTM", "GRU", "RNN", "Scan")] == [op]


def test_a_gather_by_data_is_exported(tmp_path):
    model = C.sequence.gather(x := steps(2), C.greater(x[0], 0))
    data = feed(model, 1, length=9)[x]
    (got,) = onnxruntime.InferenceSession(export(model, tmp_path)).run(None, {"x": data.swapaxes(0, 1)})
    close(got[:, 0], data[0, data[0, :, 0] > 0])


def test_external_weights_replace_those_of_the_last_save(tmp_path):
    for _ in range(2):
        model = C.times(batch(40), weights(40, 30))
        path = export(model, tmp_path, use_external_files_to_store_parameters=True)
    assert len(list(tmp_path.iterdir())) == 2
    close(C.load_model(path).parameters[0].value, model.parameters[0].value)


def test_weights_outside_the_folder_are_not_read(tmp_path):
    path = export(C.times(batch(40), weights(40, 30)), tmp_path, use_external_files_to_store_parameters=True)
    stored = onnx.load(path, load_external_data=False)
    stored.graph.initializer[0].external_data[0].value = "../secret"
    (tmp_path / "model.onnx").write_bytes(stored.SerializeToString())
    with pytest.raises(RuntimeError, match="outside the model's folder"):
        C.load_model(path)


def parsed(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text).SerializeToString()


def test_shapes_that_a_transformer_computes_stay_free():
    model = parsed("""heads (float[batch, length, 4] x) => (float[batch, length, 4] y) {
        sizes = Shape <end = 2> (x)
        split = Constant <value_ints = [2, 2]> ()
        shape = Concat <axis = 0> (sizes, split)
        parts = Reshape (x, shape)
        queries = Transpose <perm = [0, 2, 1, 3]> (parts)
        keys = Transpose <perm = [0, 2, 3, 1]> (parts)
        scores = MatMul (queries, keys)
        earlier = Trilu <upper = 0> (scores)
        shares = Softmax (earlier)
        mixed = MatMul (shares, queries)
        joined = Transpose <perm = [0, 2, 1, 3]> (mixed)
        lines = Constant <value_ints = [-1, 4]> ()
        flat = Reshape (joined, lines)
        active = Gelu (flat)
        whole = Shape (x)
        y = Reshape (active, whole)
    }""")
    imported = C.load_model(model)
    for shape in [(1, 3, 4), (2, 5, 4)]:
        data = {"x": np.random.default_rng(1).normal(size=shape).astype("f")}
        close(by_name(imported, data), onnxruntime.InferenceSession(model).run(None, data)[0])
    assert C.load_model(model, dimensions={"length": 7}).shape == (C.FreeDimension, 7, 4)


def test_an_import_has_the_gradients_of_the_model(tmp_path):
    model = CASES["convolution"]()
    imported, x = C.load_model(export(model, tmp_path)), model.arguments[0]
    batched, data = C.to_batch(imported(C.unpack_batch(x))), feed(model, 3)
    close(batched.grad(data, wrt=batched.parameters), model.grad(data, wrt=model.parameters))


@pytest.mark.parametrize(
    ("line", "cause"),
    [("y = Det (x)", "Det node 'y': this op is not supported"), ("y = Relu <leak = 1> (x)", "attribute 'leak'")],
)
def test_what_cannot_be_imported_is_named(line, cause):
    with pytest.raises(RuntimeError, match=cause):
        C.load_model(parsed("g (float[2, 2] x) => (float y) {" + line + "}"))


def test_what_cannot_be_exported_is_named(tmp_path):
    with pytest.raises(RuntimeError, match="Assign"):
        export(C.assign(weights(2), weights(2)), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_small_file_cannot_ask_for_endless_work():
    squares = "".join(f"s{i + 1} = Mul (s{i}, s{i})\n" for i in range(64))
    model = C.load_model(parsed("g (float[n] x) => (float y) { s0 = Size (x)\n" + squares + "y = Relu (x) }"))
    assert model.eval(np.float32([-1, 2])).tolist() == [0, 2]
    axes = f"axes = Constant <value_ints = {list(range(100_000))}> ()"
    with pytest.raises(RuntimeError, match="rank 100001 is over the limit of 32"):
        C.load_model(parsed("g (float[n] x) => (float y) {" + axes + " y = Unsqueeze (x, axes) }"))
