"""Classifies the clothes of Fashion-MNIST with a small convolutional net.

    apt-get install dataset-fashion-mnist
    python examples/python/fashion_mnist.py

Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research, under the MIT licence.
"""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np

import cntk as C
from cntk.layers import BatchNormalization, Convolution2D, Dense, MaxPooling, Sequential

MINIBATCH = 128
PEAK_RATE = 0.01


def load(folder: Path, part: str) -> "tuple[np.ndarray, np.ndarray]":
    """Images between 0 and 1, and one-hot labels."""
    pixels = np.frombuffer(gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = np.frombuffer(gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return pixels.reshape(-1, 1, 28, 28).astype(np.float32) / 255, np.eye(10, dtype=np.float32)[labels]


def network() -> C.Function:
    def features(filters: int) -> C.Function:
        return Convolution2D(3, filters, pad=True, bias=False)

    # Pooling comes first, so that the normalisation and the activation see a quarter of the pixels.
    halve = MaxPooling((2, 2), strides=2)
    return Sequential(
        [
            [features(16), halve, BatchNormalization(map_rank=1), C.relu],
            [features(32), halve, BatchNormalization(map_rank=1), C.relu],
            [features(64), BatchNormalization(map_rank=1), C.relu],
            [Dense(128, bias=False), BatchNormalization(), C.relu],
            Dense(10),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--sweeps", type=int, default=4, help="passes over the training images")
    parser.add_argument("--images", type=int, default=60000, help="use at most this many to train, and to test")
    options = parser.parse_args()
    images, labels = (array[: options.images] for array in load(options.folder, "train"))
    test_images, test_labels = (array[: options.images] for array in load(options.folder, "t10k"))

    image, label = C.input_variable((1, 28, 28)), C.input_variable(10)
    scores = network()(image)
    criterion = (C.cross_entropy_with_softmax(scores, label), C.classification_error(scores, label))

    # The rate climbs for a fifth of the run, and then falls to 0.
    steps = len(images) // MINIBATCH
    done = (np.arange(options.sweeps * steps) + 0.5) / (options.sweeps * steps)
    rates = PEAK_RATE * np.minimum(done / 0.2, (1 - done) / 0.8)
    schedule = C.learning_parameter_schedule(rates.tolist(), C.learners.IGNORE, epoch_size=MINIBATCH)
    learner = C.adam(
        scores.parameters, schedule, momentum=0.9, variance_momentum=0.99, minibatch_size=C.learners.IGNORE
    )
    trainer = C.Trainer(scores, criterion, [learner])

    random = np.random.RandomState(0)
    start = time.perf_counter()
    for sweep in range(options.sweeps):
        loss = 0
        for chosen in random.permutation(len(images))[: steps * MINIBATCH].reshape(steps, MINIBATCH):
            trainer.train_minibatch({image: images[chosen], label: labels[chosen]})
            loss += trainer.previous_minibatch_loss_average / steps
        print(f"sweep {sweep + 1}: loss {loss:.3f} after {time.perf_counter() - start:.1f} s")

    parts = np.array_split(test_images, range(500, len(test_images), 500))
    guesses = np.concatenate([scores.eval(part).argmax(axis=1) for part in parts])
    print(f"test accuracy: {100 * np.mean(guesses == test_labels.argmax(axis=1)):.2f}% of {len(guesses)}")


if __name__ == "__main__":
    main()
