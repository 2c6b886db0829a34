import pickle
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from cases import CASES, batch, feed, weights

import cntk as C
from cntk.ops.functions import UserFunction


def same_results(model, copy):
    data = feed(model, 2)
    named = {x.name: array for x, array in data.items()}
    np.testing.assert_array_equal(copy.eval({x: named[x.name] for x in copy.arguments}), model.eval(data))


@pytest.mark.parametrize("name", CASES)
def test_a_pickled_model_gives_the_same_bits(name):
    model = CASES[name]()
    same_results(model, pickle.loads(pickle.dumps(model)))


def test_the_v1_format_holds_a_feed_forward_network(tmp_path):
    model = C.clip(C.softmax(C.times(C.relu(batch(3)), weights(3, 4)) - weights(4)), 0.2, 0.3)
    C.debugging.save_as_legacy_model(model, tmp_path / "old.dnn")
    same_results(model, C.load_model(tmp_path / "old.dnn"))
    whole = (tmp_path / "old.dnn").read_bytes()
    for length in range(len(whole)):
        with pytest.raises(RuntimeError, match="the buffer"):
            C.load_model(whole[:length])


@pytest.mark.parametrize(
    ("file", "format"), [("m", C.ModelFormat.CNTKv2), ("m.safetensors", C.ModelFormat.SAFETENSORS)]
)
def test_restore_takes_weights_and_statistics_or_nothing(file, format, tmp_path):
    saved, model = CASES["batch normalization"](), CASES["batch normalization"]()
    saved.save(tmp_path / file, format)
    model.restore(tmp_path / file)
    same_results(saved, model)
    CASES["dense"]().save(tmp_path / file, format)
    with pytest.raises(ValueError, match=file):
        model.restore(tmp_path / file)
    same_results(saved, model)


class Scaled(UserFunction):
    def __init__(self, x, factor):
        super().__init__([x])
        self.factor = factor

    def infer_outputs(self):
        x = self.inputs[0]
        return [C.output_variable(x.shape, x.dtype, x.dynamic_axes)]

    def forward(self, argument, device=None, outputs_to_retain=None):
        return None, argument * self.factor

    def serialize(self):
        return {"factor": self.factor}

    @staticmethod
    def deserialize(inputs, name, state):
        return Scaled(inputs[0], state["factor"])


def test_a_file_finds_a_user_function_but_imports_nothing(tmp_path, monkeypatch):
    model, path = C.user_function(Scaled(batch(2), 3.0)) * weights(2), tmp_path / "model"
    model.save(path)
    model.restore(path)
    same_results(model, C.load_model(path))
    with monkeypatch.context() as patch:
        patch.setattr(Scaled, "__module__", "this")
        model.save(path)
    with pytest.raises(RuntimeError, match="this.Scaled"):
        C.load_model(path)
    assert "this" not in sys.modules


def test_a_model_survives_an_edit_as_a_dictionary(tmp_path):
    model, path = CASES["convolution"](), tmp_path / "model"
    model.save(path)
    stored = C.cntk_py.Dictionary.load(path)
    stored["name"] = stored["type"].lower()
    stored.save(path)
    assert C.load_model(path).name == "compositefunction"
    same_results(model, C.load_model(path))


def test_names_stay_text_in_a_drawing(tmp_path):
    name = '</text><script>"&\\'
    C.logging.plot(C.relu(batch(2), name=name), tmp_path / "model.svg")
    assert name in [element.text for element in ElementTree.parse(tmp_path / "model.svg").iter()]
