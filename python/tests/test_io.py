import base64
import io
import pickle
import struct
import threading

import numpy as np
import pytest
import scipy.sparse
from PIL import Image

import cntk as C
from cntk.io import MinibatchSource, StreamDef, StreamDefs, transforms

STREAMS = StreamDefs(words=StreamDef("w", 4, is_sparse=True), label=StreamDef("y", 2))


def write(path, contents):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def read_all(deserializers):
    source = MinibatchSource(deserializers, randomize=False, max_sweeps=1)
    return {stream.name: data.asarray() for stream, data in source.next_minibatch(1000).items()}


@pytest.fixture
def text(tmp_path):
    return C.io.CTFDeserializer(write(tmp_path / "é.ctf", "0 |w 1:1 |y 0 1\n0 |w 3:1\n1 |w 2:1 |y 1 0\n"), STREAMS)


def test_a_minibatch_is_keyed_by_stream_or_input(text):
    source = MinibatchSource(text, randomize=False, max_sweeps=2)
    words = source.next_minibatch(3)[source.streams.words]
    assert (words.shape, words.num_samples, len(words), words.end_of_sweep) == ((2, 2, 4), 3, 2, True)
    assert words.mask.tolist() == [[2, 1], [2, 0]]
    assert [steps.indices.tolist() for steps in words.as_sequences()] == [[1, 3], [2]]
    assert source.next_minibatch(3, {"key": source["label"]})["key"].asarray().tolist() == [[[0, 1]], [[1, 0]]]
    assert source.next_minibatch(3, {"key": source["label"]}) == {}


def test_data_of_one_chunk_is_shuffled_as_by_cntk(tmp_path):
    path = write(tmp_path / "ten.ctf", "".join(f"|x {i}\n" for i in range(10)))
    source = MinibatchSource(C.io.CTFDeserializer(path, StreamDefs(x=StreamDef(shape=1))))
    assert source.next_minibatch(10)[source["x"]].asarray().ravel().tolist() == [4, 7, 3, 9, 1, 2, 8, 6, 5, 0]


def test_short_and_unused_rows_are_each_reported_once(tmp_path, capfd):
    path = write(tmp_path / "a.ctf", "0 |w 1:1 |y 1\n0 |w3:1\n1 |w 2:1 |y 1\n1 |other 5\n")
    MinibatchSource(C.io.CTFDeserializer(path, STREAMS)).next_minibatch(9)
    short, unused = capfd.readouterr().err.splitlines()
    assert "line 1: stream 'label' (|y): the sample has 1 of 2 values" in short
    assert "line 2: '0 |w3:1' has no field" in unused


def test_a_position_survives_pickling(text):
    first, second = MinibatchSource(text), MinibatchSource(text)
    first.next_minibatch(7)
    second.current_position = pickle.loads(pickle.dumps(first.current_position))
    labels = [source.next_minibatch(20)[source["label"]].asarray() for source in (first, second)]
    np.testing.assert_array_equal(*labels)


def test_a_configuration_makes_a_source(text):
    config = {"deserializers": [text], "randomize": "false", "epochSize": C.io.FULL_DATA_SWEEP, "precision": "double"}
    source = C.io.create_composite_minibatch_source(config)
    labels = source.next_minibatch(100)[source["label"]].asarray()
    assert (labels.dtype, labels.tolist(), source.is_infinite()) == (np.float64, [[[0, 1]], [[1, 0]]], False)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda text: MinibatchSource(text, max_samples=1, max_sweeps=1), "exclude each other"),
        (lambda text: MinibatchSource([text, text]), "two streams are named 'label'"),
        (lambda text: MinibatchSource([]), "at least one deserializer"),
        (lambda text: MinibatchSource(text).next_minibatch(-1), "must be positive"),
        (lambda text: MinibatchSource(text).next_minibatch(1, {"x": "words"}), "none of the source's streams"),
        (lambda text: MinibatchSource(text).next_minibatch(1, None, None, 2, 2), "no worker 2 among 2"),
        (lambda text: MinibatchSource(text)["nothing"], "no stream 'nothing'"),
        (lambda text: C.io.write_cbf(text["file"] + ".cbf", MinibatchSource(text)), "repeats for ever"),
    ],
)
def test_misuse_is_named(text, misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(text)


def test_written_text_and_its_binary_form_read_back(tmp_path):
    steps = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
    lines = "\n".join(C.io.sequence_to_cntk_text_format(i, {"x": sequence}) for i, sequence in enumerate(steps))
    text = C.io.CTFDeserializer(write(tmp_path / "a.ctf", lines), StreamDefs(x=StreamDef(shape=4)))
    assert C.io.write_cbf(tmp_path / "a.cbf", MinibatchSource(text, randomize=False, max_sweeps=1)) == 2
    binary = C.io.CBFDeserializer(tmp_path / "a.cbf", StreamDefs(renamed=StreamDef("x", 4)))
    np.testing.assert_array_equal(read_all(binary)["renamed"], steps)


@pytest.mark.parametrize(("form", "tolerance"), [("png", 0), ("bmp", 0), ("jpeg", 3)])
def test_images_agree_with_pillow(tmp_path, form, tolerance):
    file, (y, x) = io.BytesIO(), np.mgrid[:16, :24]
    Image.fromarray(np.dstack([4 * x, 5 * y, 200 - x - y]).astype(np.uint8)).save(file, form)
    write(tmp_path / "picture", file.getvalue())
    crop = [transforms.crop(side_ratio=0.5)]
    streams = StreamDefs(x=StreamDef("image", transforms=crop), y=StreamDef("label", 3))
    listed = C.io.ImageDeserializer(write(tmp_path / "map", ".../picture\t2"), streams)
    inline = C.io.Base64ImageDeserializer(write(tmp_path / "64", b"2\t" + base64.b64encode(file.getvalue())), streams)
    expected = np.array(Image.open(file))[4:12, 8:16, ::-1].transpose(2, 0, 1)
    for data in map(read_all, (listed, inline)):
        np.testing.assert_allclose(data["x"][0, 0], expected, atol=tolerance, rtol=0)
        assert data["y"].tolist() == [[[0, 0, 1]]]


def test_speech_features_join_their_labels(tmp_path):
    write(tmp_path / "u.mfc", struct.pack(">iihh2f", 2, 100_000, 4, 9, 5, 6))
    script, labels = write(tmp_path / "scp", "u=.../u.mfc[0,1]"), write(tmp_path / "mlf", '"u.lab"\n0 2 b\n.')
    features = C.io.HTKFeatureDeserializer(StreamDefs(x=StreamDef(shape=1, context=(1, 1), scp=script)))
    states = C.io.HTKMLFDeserializer(write(tmp_path / "states", "a\nb"), StreamDefs(y=StreamDef(shape=2, mlf=labels)))
    data = read_all([features, states])
    assert (data["x"].tolist(), data["y"].tolist()) == ([[[5, 5, 6], [5, 6, 6]]], [[[0, 1], [0, 1]]])


class Chunks(C.io.UserDeserializer):
    def __init__(self, *chunks):
        self.chunks, self.threads = chunks, set()

    def stream_infos(self):
        return [C.io.StreamInformation("x", 0, "dense", np.float32, (2,))]

    def num_chunks(self):
        return len(self.chunks)

    def get_chunk(self, chunk_id):
        self.threads.add(threading.get_ident())
        return {"x": self.chunks[chunk_id]}


def test_user_chunks_hold_samples_or_sequences_and_load_on_the_calling_thread():
    chunks = Chunks(np.ones((1, 2)), np.ones((0, 2)), [np.full((2, 2), 2)], scipy.sparse.csr_matrix([[0, 3]]))
    assert read_all(chunks)["x"].tolist() == [[[1, 1], [0, 0]], [[2, 2], [2, 2]], [[0, 3], [0, 0]]]
    assert chunks.threads == {threading.get_ident()}
    with pytest.raises(ValueError, match=r"chunk 1: stream 'x'.*\(1, 3\)"):
        read_all(Chunks(np.ones((1, 2)), np.ones((1, 3))))


def test_data_in_memory_repeats_and_is_measured():
    x = np.arange(10, dtype=np.float32).reshape(5, 2)
    source = C.io.MinibatchSourceFromData({"x": x, "y": scipy.sparse.identity(5, np.float32, "csr")})
    mean, inverse = C.io.compute_input_per_dim_means_and_inv_std_devs(source)[source["x"]]
    np.testing.assert_allclose([mean, inverse], [x.mean(0), 1 / x.std(0)], rtol=1e-6)
    minibatches = [source.next_minibatch(3) for _ in range(3)]
    assert [m[source["x"]].asarray()[:, 0].tolist() for m in minibatches] == [[0, 2, 4], [6, 8], [0, 2, 4]]
    assert minibatches[1][source.streams.y].asarray().indices.tolist() == [3, 4]


def test_sequences_in_memory_come_with_their_type():
    kind = C.sequence.input_variable(())
    source = C.io.MinibatchSourceFromData({"x": ([[1, 3, 2], [4, 1]], kind)}, max_samples=C.io.FULL_DATA_SWEEP)
    assert [steps.tolist() for steps in source.next_minibatch(9)[source["x"]].as_sequences()] == [[1, 3, 2], [4, 1]]
    assert source.next_minibatch(9) == {}
