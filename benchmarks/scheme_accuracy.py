#!/usr/bin/env python3
"""Test error and traffic of the three distributed schemes, on Fashion-MNIST and on ATIS.

    mpiexec -n 4 python benchmarks/scheme_accuracy.py fashion /usr/share/datasets/fashion-mnist
    mpiexec -n 4 python benchmarks/scheme_accuracy.py atis FOLDER_WITH_atis.train.ctf

Exact gradients give the weights of plain training in one process. All schemes have the same learner and settings.
"""

import argparse
import gzip
import statistics
from pathlib import Path

import numpy as np

import cntk as C
from cntk.layers import LSTM, Dense, Embedding, Recurrence, Sequential


def fashion(folder):
    def read(part, kind, offset):
        return np.frombuffer(
            gzip.decompress((folder / f"{part}-{kind}-ubyte.gz").read_bytes()), np.uint8, offset=offset
        )

    def source(part, sweeps):
        images = read(part, "images-idx3", 16).reshape(-1, 784).astype(np.float32) / 255 - 0.3
        labels = np.eye(10, dtype=np.float32)[read(part, "labels-idx1", 8)]
        return C.io.MinibatchSourceFromData(dict(x=images, y=labels), max_samples=sweeps * len(images))

    x, y = C.input_variable(784), C.input_variable(10)
    scores = Sequential([Dense(256, activation=C.relu), Dense(128, activation=C.relu), Dense(10)])(x)
    rate = C.learning_parameter_schedule([(6, 0.3), (2, 0.1), (2, 0.02)], epoch_size=60000)
    learner = C.momentum_sgd(scores.parameters, rate, 0.9)
    return x, y, scores, learner, source("train", 10), source("t10k", 1)


def atis(folder):
    def source(part, sweeps):
        streams = C.io.StreamDefs(x=C.io.StreamDef("S0", 943, True), y=C.io.StreamDef("S2", 129, True))
        return C.io.MinibatchSource(C.io.CTFDeserializer(folder / f"atis.{part}.ctf", streams), max_sweeps=sweeps)

    x, y = C.sequence.input_variable(943, is_sparse=True), C.sequence.input_variable(129, is_sparse=True)
    both_ways = (Recurrence(LSTM(150)), Recurrence(LSTM(150), go_backwards=True))
    scores = Sequential([Embedding(150), both_ways, C.splice, Dense(129)])(x)
    rate = C.learning_parameter_schedule([(6, 0.004), (2, 0.001)], epoch_size=66547)
    learner = C.adam(scores.parameters, rate, 0.9, variance_momentum=0.999, minibatch_size=C.IGNORE)
    return x, y, scores, learner, source("train", 8), source("test", 1)


TASKS = dict(fashion=fashion, atis=atis)
MINIBATCH, BLOCK = 256, 4096
SCHEMES = {
    "exact": C.data_parallel_distributed_learner,
    "1-bit": lambda learner: C.data_parallel_distributed_learner(learner, num_quantization_bits=1),
    "blocks": lambda learner: C.block_momentum_distributed_learner(learner, BLOCK),
}


def run(task, folder, scheme, seed):
    """The test error in percent, and the bytes that a worker sent on average."""
    C.cntk_py.reset_random_seed(1000 * seed + 1)
    x, y, scores, learner, training, held_out = TASKS[task](folder)
    learner, workers = SCHEMES[scheme](learner), C.mpi_communicator()
    criterion = C.cross_entropy_with_softmax(scores, y), C.classification_error(scores, y)
    trainer, before = C.Trainer(scores, criterion, learner), workers.bytes_sent()
    size = MINIBATCH // learner.minibatch_size_scale_factor()
    C.training_session(trainer, training, size, {x: training.streams["x"], y: training.streams["y"]}).train()
    sent = workers.concatenate(np.float64(workers.bytes_sent() - before)).mean()
    inputs = {x: held_out.streams["x"], y: held_out.streams["y"]}
    return 100 * criterion[1].test(held_out, 4096, model_inputs_to_streams=inputs).metric, sent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=list(SCHEMES))
    options = parser.parse_args()
    for scheme in options.schemes:
        errors, sent = zip(*(run(options.task, options.folder, scheme, seed) for seed in options.seeds))
        if C.Communicator.rank() == 0:
            each = ", ".join(f"{error:.2f}" for error in errors)
            print(
                f"{scheme:7} error {statistics.mean(errors):.2f}% ({each}), {sent[0] / 1e6:.1f} MB a worker", flush=True
            )


if __name__ == "__main__":
    main()
