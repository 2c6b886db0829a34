"""Each example learns, in a form small enough for a debug build."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"


def last_percentage(script, *arguments):
    command = [sys.executable, EXAMPLES / script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return float(re.findall(r"([\d.]+)%", result.stdout)[-1])


def test_slot_tagger_looks_both_ways(tmp_path):
    random = np.random.default_rng(0)
    for name, sentences in [("train", 800), ("test", 50)]:
        lines = []
        for sentence in range(sentences):
            words = random.integers(4, size=random.integers(3, 8))
            beside = np.pad(words == 0, 1)
            slots = beside[:-2] + 2 * beside[2:]
            lines += [f"{sentence} |S0 {word}:1 |S2 {slot}:1\n" for word, slot in zip(words, slots)]
        (tmp_path / name).write_text("".join(lines))
    assert last_percentage("slot_tagger.py", tmp_path / "train", tmp_path / "test", "--words", 4, "--slots", 4) < 3


def test_image_classifier_finds_a_bright_band(tmp_path):
    random = np.random.default_rng(0)
    for part, count in [("train", 512), ("t10k", 100)]:
        labels = random.integers(10, size=count, dtype=np.uint8)
        images = random.integers(100, size=(count, 28, 28), dtype=np.uint8)
        images[np.arange(count), 4 + 2 * labels] = 255
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + images.tobytes()))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels.tobytes()))
    assert last_percentage("fashion_mnist.py", "--folder", tmp_path, "--sweeps", 3) > 90


def test_seq2seq_sorts_short_strings():
    assert last_percentage("seq2seq.py", "--steps", 100, "--longest", 3) > 90
