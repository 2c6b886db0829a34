"""What each release saves for all later ones to open. `python tagger.py VERSION` writes that release's folder."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np

import cntk as C

FOLDER = Path(__file__).parent
MODEL_FILES = {
    "tagger.model": C.ModelFormat.CNTKv2,
    "tagger.onnx": C.ModelFormat.ONNX,
    "tagger.safetensors": C.ModelFormat.SAFETENSORS,
}
SENTENCE = np.eye(6, dtype=np.float32)[[3, 0, 5, 1]]


def tagger():
    layers = [
        C.layers.Embedding(3, name="embedding"),
        C.layers.BatchNormalization(name="normalization"),
        C.layers.Recurrence(C.layers.LSTM(2), name="lstm"),
        C.layers.Dense(2, name="dense"),
    ]
    return C.layers.Sequential(layers)(C.sequence.input_variable(6, is_sparse=True, name="words"))


def data(path):
    if path.suffix == ".cbf":
        return C.io.CBFDeserializer(path)
    streams = C.io.StreamDefs(words=C.io.StreamDef(shape=6, is_sparse=True), tags=C.io.StreamDef(shape=2))
    return C.io.CTFDeserializer(path, streams)


def train(folder, samples):
    """A tagger that has seen `samples`. It goes on from the checkpoint in `folder`, if there is one."""
    model, tags = tagger(), C.sequence.input_variable(2, name="tags")
    learner = C.adam(model.parameters, 0.05, 0.9, minibatch_size=C.IGNORE)
    source = C.io.MinibatchSource(data(folder / "data.ctf"))
    C.training_session(
        C.Trainer(model, C.cross_entropy_with_softmax(model, tags), learner),
        source,
        8,
        {model.arguments[0]: source["words"], tags: source["tags"]},
        max_samples=samples,
        checkpoint_config=C.CheckpointConfig(folder / "checkpoint", samples),
    ).train()
    return model


def write(folder):
    folder.mkdir()
    steps = [(sentence, (5 * sentence + step**2) % 6) for sentence in range(7) for step in range(2 + sentence % 3)]
    (folder / "data.ctf").write_text("".join(f"{i} |words {w}:1 |tags {w % 2} {1 - w % 2}\n" for i, w in steps))
    C.io.write_cbf(folder / "data.cbf", C.io.MinibatchSource(data(folder / "data.ctf"), max_sweeps=1, randomize=False))
    model = train(folder, 50)
    for name, format in MODEL_FILES.items():
        model.save(folder / name, format)
    (folder / "tagger.pickle").write_bytes(pickle.dumps(model, protocol=4))
    resumed = train(Path(shutil.copytree(folder, folder / "copy")), 100)
    shutil.rmtree(folder / "copy")
    scores = {"saved": model.eval([SENTENCE])[0].tolist(), "resumed": resumed.eval([SENTENCE])[0].tolist()}
    (folder / "scores.json").write_text(json.dumps(scores) + "\n")


if __name__ == "__main__":
    write(FOLDER / sys.argv[1])
