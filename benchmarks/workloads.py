"""Sizes, starting weights and batches that every entrant shares. Runs on Python 3.6 too."""

import zlib

import numpy as np

BATCHES = 8

# `learner` is (rule, rate applied to the mean gradient); without one a forward pass alone is timed.
WORKLOADS = {
    "mlp": dict(model="mlp", learner=["momentum", 0.02], batch=128, widths=[784, 512, 512, 10]),
    "resnet20": dict(
        model="resnet", learner=["momentum", 0.01], batch=64, side=32, widths=[16, 32, 64], blocks=3, classes=10
    ),
    "tagger": dict(
        model="tagger",
        learner=["adam", 0.002],
        batch=64,
        vocab=943,
        embed=150,
        hidden=300,
        layers=1,
        classes=129,
        lengths=[3, 12, 46],
    ),
    "lm": dict(
        model="tagger",
        learner=["sgd", 1.0],
        batch=20,
        vocab=10000,
        embed=256,
        hidden=256,
        layers=2,
        classes=10000,
        lengths=[35, 35, 35],
    ),
    "cell": dict(
        model="cell", learner=["adam", 0.002], batch=32, features=40, hidden=128, classes=12, lengths=[30, 90, 200]
    ),
    "attention": dict(
        model="attention", learner=["adam", 0.0005], batch=32, steps=64, width=128, heads=4, layers=2, classes=10
    ),
    "bag": dict(model="bag", learner=["sgd", 0.5], batch=256, vocab=200000, words=40, embed=64, classes=20),
    "tagger-serve": dict(
        model="tagger",
        learner=None,
        batch=1,
        vocab=943,
        embed=150,
        hidden=300,
        layers=1,
        classes=129,
        lengths=[12, 12, 12],
    ),
    "resnet20-serve": dict(model="resnet", learner=None, batch=1, side=32, widths=[16, 32, 64], blocks=3, classes=10),
}

MOMENTUM, VARIANCE_MOMENTUM, NORM_EPSILON = 0.9, 0.999, 1e-5


def weight(name, shape, fan_in=None):
    """The starting value of the weight called `name`."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    return (random.standard_normal(shape) / np.sqrt(fan_in or shape[0])).astype(np.float32)


def residual_blocks(w):
    """(name, input channels, output channels, stride) of each block of the residual network."""
    channels = w["widths"][0]
    for stage, width in enumerate(w["widths"]):
        for block in range(w["blocks"]):
            yield "s%db%d" % (stage, block), channels, width, 2 if stage and not block else 1
            channels = width


def batches(w):
    """(inputs, labels) pairs; sequences come as lists of arrays, words and labels as indices."""
    random = np.random.RandomState(7)
    n, model = w["batch"], w["model"]

    def normal(*shape):
        return random.standard_normal(shape).astype(np.float32)

    def lengths():
        shortest, typical, longest = w["lengths"]
        return np.clip(np.round(typical * random.lognormal(0, 0.45, n)), shortest, longest).astype(int)

    def zipf(size, shape):
        return (size ** random.uniform(size=shape)).astype(np.int64) - 1

    def batch():
        if model == "tagger":
            words = [zipf(w["vocab"], length) for length in lengths()]
            return words, [(sentence * 7 + 3) % w["classes"] for sentence in words]
        if model == "mlp":
            return normal(n, w["widths"][0]), zipf(w["widths"][-1], n)
        inputs = {
            "resnet": lambda: normal(n, 3, w["side"], w["side"]),
            "cell": lambda: [normal(length, w["features"]) for length in lengths()],
            "attention": lambda: normal(n, w["steps"], w["width"]),
            "bag": lambda: zipf(w["vocab"], (n, w["words"])),
        }[model]()
        return inputs, zipf(w["classes"], n)

    return [batch() for _ in range(BATCHES)]


def multiply_adds(w, inputs):
    """The multiply-adds that a step's products take, done plainly and without padding."""
    model = w["model"]
    rows = sum(map(len, inputs)) if model in ("tagger", "cell") else len(inputs)
    # `first` is the products with the data itself, which needs no gradient.
    if model == "mlp":
        first, *others = (a * b for a, b in zip(w["widths"], w["widths"][1:]))
        rest = sum(others)
    elif model == "tagger":
        first, rest = w["embed"], (4 * (w["embed"] + (2 * w["layers"] - 1) * w["hidden"]) + w["classes"]) * w["hidden"]
    elif model == "cell":
        first, rest = (
            3 * w["features"] * w["hidden"],
            (3 * w["hidden"] + w["classes"] * len(inputs) / rows) * w["hidden"],
        )
    elif model == "attention":
        tokens = w["steps"] * w["width"]
        first = 3 * w["width"] * tokens
        rest = w["layers"] * (12 * w["width"] + 2 * w["steps"]) * tokens - first
    elif model == "bag":
        first, rest = w["words"] * w["embed"], w["embed"] * w["classes"]
    else:
        side = w["side"]
        first, rest = 27 * w["widths"][0] * side**2, w["widths"][-1] * w["classes"]
        for _, channels, width, stride in residual_blocks(w):
            side = -(-side // stride)
            rest += (9 * (channels + width) + (stride > 1) * channels) * width * side**2
    return float(rows * (2 * first + 3 * rest if w["learner"] else first + rest))


def pad(sequences, multiple=1):
    """Time-major zero-padded array of `sequences`, and its mask."""
    steps = -(-max(map(len, sequences)) // multiple) * multiple
    padded = np.zeros((steps, len(sequences)) + sequences[0].shape[1:], sequences[0].dtype)
    mask = np.zeros((steps, len(sequences)), np.float32)
    for column, sequence in enumerate(sequences):
        padded[: len(sequence), column] = sequence
        mask[: len(sequence), column] = 1
    return padded, mask
