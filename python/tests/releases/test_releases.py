"""Files that a release has written open for ever. Never write a folder here again."""

import json
import pickle
import shutil

import numpy as np
import pytest
from tagger import FOLDER, SENTENCE, data, tagger, train

import cntk as C


@pytest.fixture(params=["0.1.0"])
def release(request):
    return FOLDER / request.param


def assert_scores(scores, release, which):
    expected = json.loads((release / "scores.json").read_text())[which]
    np.testing.assert_allclose(np.squeeze(scores), expected, atol=1e-4)


def test_the_model_opens(release):
    assert_scores(C.load_model(release / "tagger.model").eval([SENTENCE]), release, "saved")
    assert_scores(pickle.loads((release / "tagger.pickle").read_bytes()).eval([SENTENCE]), release, "saved")
    assert_scores(C.load_model(release / "tagger.onnx").eval(SENTENCE[:, None]), release, "saved")


@pytest.mark.parametrize("file", ["tagger.model", "tagger.safetensors"])
def test_the_weights_fit_the_same_layers(release, file):
    model = tagger()
    model.restore(release / file)
    assert_scores(model.eval([SENTENCE]), release, "saved")


def test_the_session_resumes(release, tmp_path):
    assert_scores(train(shutil.copytree(release, tmp_path / "copy"), 100).eval([SENTENCE]), release, "resumed")


def test_the_binary_data_is_the_text(release):
    text, binary = (C.io.MinibatchSource(data(release / name), randomize=False) for name in ("data.ctf", "data.cbf"))
    expected, found = (source.next_minibatch(20)[source["tags"]].asarray() for source in (text, binary))
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate(expected))
