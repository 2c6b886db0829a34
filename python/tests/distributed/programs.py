"""What the ranks run: `programs.py FOLDER NAME...` calls those functions, and leaves their results in the folder."""

import os
import pickle
import signal
import sys
from pathlib import Path

import numpy as np

import cntk as C
from cntk.layers import LSTM, Dense, Embedding, Recurrence, Sequential

FOLDER = Path(sys.argv[1])
RANK, RANKS = C.Communicator.rank(), C.Communicator.num_workers()
WORKERS = C.mpi_communicator()
WORDS, TAGS = 40, 5


def sentences(sweeps, truncation=0):
    """One small file, shuffled, whose sequences differ in length."""
    random, path = np.random.default_rng(0), FOLDER / f"sentences{RANK}.ctf"
    words = [random.integers(WORDS, size=random.integers(1, 9)) for _ in range(41)]
    path.write_text("".join(f"{i} |x {word}:1 |y {word % TAGS}:1\n" for i, it in enumerate(words) for word in it))
    streams = C.io.StreamDefs(x=C.io.StreamDef("x", WORDS, True), y=C.io.StreamDef("y", TAGS, True))
    return C.io.MinibatchSource(C.io.CTFDeserializer(path, streams), max_sweeps=sweeps, truncation_length=truncation)


def tagger(learners, sweeps=2, size=24, truncation=0, **configs):
    """Trains in a session, from weights that differ on each rank. The LSTM's matrix is a bucket of its own."""
    C.cntk_py.reset_random_seed(1 + 100 * RANK)
    x, y = C.sequence.input_variable(WORDS, is_sparse=True), C.sequence.input_variable(TAGS, is_sparse=True)
    z = Sequential([Embedding(36), Recurrence(LSTM(128)), Dense(TAGS)])(x)
    trainer = C.Trainer(z, (C.cross_entropy_with_softmax(z, y), C.classification_error(z, y)), learners(z.parameters))
    source, errors, before = sentences(sweeps, truncation), [], WORKERS.bytes_sent()
    configs.setdefault("cv_config", C.CrossValidationConfig(sentences(1), 150, 50, lambda *it: not errors.append(it)))
    C.training_session(trainer, source, size, {x: source.streams.x, y: source.streams.y}, **configs).train()
    weights = np.concatenate([parameter.value.ravel() for parameter in z.parameters])
    seen, sent = trainer.total_number_of_samples_seen, WORKERS.bytes_sent() - before
    return {"weights": weights, "errors": errors, "seen": seen, "sent": sent}


def momentum(parameters):
    return C.momentum_sgd(parameters, C.learning_parameter_schedule([0.5, 0.2]), 0.9)


def exact(parameters, **settings):
    return C.data_parallel_distributed_learner(momentum(parameters), **settings)


def one_bit(parameters):
    return exact(parameters, num_quantization_bits=1)


def blocks(parameters):
    return C.block_momentum_distributed_learner(momentum(parameters), 96, reset_sgd_momentum_after_aggregation=False)


def lazy_momentum():
    return tagger(exact)


def warm_start():
    return tagger(lambda parameters: exact(parameters, distributed_after=100))


def fewer_sequences_than_ranks():
    return tagger(exact, size=7, max_samples=90)


def truncated():
    return tagger(exact, truncation=4)


def truncated_after_warm_start():
    return tagger(lambda parameters: exact(parameters, distributed_after=50), truncation=2)


class Descent(C.UserLearner):
    def update(self, gradients, samples, sweep_end):
        for parameter, gradient in gradients.items():
            parameter.value = parameter.value - 0.3 * gradient / samples
        return True


def several_learners():
    def learners(parameters):
        adam = C.adam(parameters[:2], 0.01, 0.9, epsilon=1e-3, gradient_clipping_threshold_per_sample=0.05)
        rest = Descent(parameters[2:], C.learning_parameter_schedule(1))
        return map(C.data_parallel_distributed_learner, [adam, rest])

    return tagger(learners)


def arrays_in_double_precision():
    x, y = C.input_variable(3, np.float64), C.input_variable(1, np.float64)
    loss = C.squared_error(C.times(x, weights := C.parameter((3, 1), RANK, np.float64)), y)
    inputs = np.random.default_rng(0).normal(size=(33, 3))
    learner = C.data_parallel_distributed_learner(C.nesterov([weights], 0.05, 0.5))
    progress = loss.train((inputs, inputs[:, :1] * 2), 8, parameter_learners=[learner], max_epochs=2)
    errors = [(summary.loss, summary.samples) for summary in progress.epoch_summaries]
    return {"weights": weights.value, "errors": errors, "seen": learner.total_number_of_samples_seen}


def quantized():
    def learners(bits):
        return lambda it: C.data_parallel_distributed_learner(C.adam(it, 0.02, 0.5, minibatch_size=C.IGNORE), 0, bits)

    return [tagger(learners(bits), 8, 64) for bits in (32, 1, 4)]


def mixed_schemes():
    return tagger(lambda parameters: [blocks(parameters[:2]), one_bit(parameters[2:])])


def resumed():
    """For each scheme, a session that stops at its second checkpoint and starts again, and one that does not."""

    def run(learners, name, last):
        checkpoints = C.CheckpointConfig(FOLDER / f"{learners.__name__}-{name}", 100)
        validation = C.CrossValidationConfig(None, 100, callback=lambda index, *_: index != last)
        return tagger(learners, checkpoint_config=checkpoints, cv_config=validation)

    return [[run(it, "broken", 1), run(it, "broken", None), run(it, "whole", None)] for it in (one_bit, blocks)]


def with_checkpoints(callback=lambda *_: True):
    validation = C.CrossValidationConfig(None, 100, callback=callback)
    return tagger(exact, checkpoint_config=C.CheckpointConfig(FOLDER / "model", 100), cv_config=validation)


def killed():
    with_checkpoints(lambda index, *_: (index, RANK) != (2, 1) or os.kill(os.getpid(), signal.SIGKILL))


def linear(distribute, shape=(2, 1)):
    x, y, weights = C.input_variable(shape[0]), C.input_variable(1), C.parameter(shape, init=0.5)
    learner = distribute(C.momentum_sgd([weights], 0.05, 0.5))
    trainer, random = C.Trainer(None, C.squared_error(C.times(x, weights), y), learner), np.random.RandomState(RANK)

    def train(steps):
        for inputs in random.randn(steps, 4, shape[0]).astype(np.float32):
            trainer.train_minibatch({x: inputs, y: inputs[:, :2] @ np.float32([[2], [-1]])})

    return trainer, weights, train


def block_settings():
    def run(**settings):
        trainer, weights, train = linear(lambda it: C.block_momentum_distributed_learner(it, 16, **settings))
        train(9)
        trainer.synchronize()
        return weights.value.ravel()

    return [
        run(),
        run(block_momentum_as_time_constant=30, block_learning_rate=0.7),
        run(use_nestrov_momentum=False, reset_sgd_momentum_after_aggregation=False),
    ]


def uneven_blocks():
    trainer, weights, train = linear(lambda it: C.block_momentum_distributed_learner(it, 16))
    train(2 + 3 * RANK)
    trainer.save_checkpoint(FOLDER / "uneven", {"rank": RANK})
    return weights.value, trainer.total_number_of_samples_seen, trainer.restore_from_checkpoint(FOLDER / "uneven")


def owed_gradients():
    """Quantises gradients that are its inputs, after those of an earlier job if there was one."""
    x, weights = C.input_variable(700), C.parameter(700, init=0)
    rate = C.learning_parameter_schedule_per_sample(1)
    learner = C.data_parallel_distributed_learner(C.sgd([weights], rate), num_quantization_bits=1)
    trainer, path = C.Trainer(None, C.reduce_sum(x * weights), learner), FOLDER / "owed"
    if path.exists():
        trainer.restore_from_checkpoint(path)
    inputs = np.random.default_rng([RANK, RANKS]).normal(size=(3, 1, 700)).astype(np.float32)
    for minibatch in inputs:
        trainer.train_minibatch({x: minibatch})
    trainer.save_checkpoint(path)
    return weights.value, inputs.sum(axis=(0, 1))


def collectives():
    pair = WORKERS.sub_group([worker for worker in WORKERS.workers() if worker.global_rank % 2 == RANK % 2])
    constant, totals = np.linspace(-1, 2, 600, dtype=np.float32), []
    for own_stripe in False, True:
        lossy, residuals = C.quantized_mpi_communicator(not own_stripe, own_stripe, 1), []
        totals.append(sum(lossy.quantized_aggregate([constant], residuals)[0] for _ in range(5)))
        totals[-1] += WORKERS.aggregate(residuals)[0]
    x, weights = C.input_variable(100), C.parameter(2, init=0)
    learner = C.data_parallel_distributed_learner(C.sgd([weights], 1))
    learner.update({weights: np.float32([RANK, 1])} if RANK else {}, 1 if RANK else 0)
    dropped = C.dropout(x * weights[0], 0.5, seed=1)
    trainer = C.Trainer(dropped, C.reduce_sum(dropped), C.data_parallel_distributed_learner(C.sgd([weights], 1e-9)))
    ones = np.ones((RANK, 100), np.float32)
    return {
        "workers": (WORKERS.workers(), WORKERS.current_worker(), WORKERS.is_main()),
        "sums": WORKERS.aggregate([np.arange(3.0) * RANK, np.ones((2, 2)), np.zeros(0)]),
        "joined": WORKERS.concatenate(np.full((RANK, 2), RANK)),
        "pair": pair.aggregate([RANK])[0],
        "gathered": (WORKERS.gather({"rank": RANK}), WORKERS.broadcast({"rank": RANK})),
        "lossy": [total - 5 * RANKS * constant for total in totals],
        "by hand": weights.value,
        "metric": C.Evaluator(x[0] * RANK).test_minibatch({x: ones} if RANK else {}, distributed=True),
        "dropped": trainer.train_minibatch({x: np.ones((1, 100), np.float32)}, [dropped])[1][dropped] == 0,
        "threads": C.get_max_num_cpu_threads(),
    }


def refusals():
    """Errors that all ranks get, and after which the job goes on."""

    def message(action):
        try:
            action()
        except (ValueError, RuntimeError) as error:
            return str(error)

    trainer, _, _ = linear(C.data_parallel_distributed_learner)
    return [
        message(lambda: linear(C.data_parallel_distributed_learner, (2 + (RANK == 1), 1))),
        message(lambda: linear(lambda it: C.data_parallel_distributed_learner(it, 0, 1 if RANK else 32))),
        message(lambda: WORKERS.aggregate([np.zeros(1 + RANK)])),
        message(lambda: trainer.save_checkpoint(FOLDER / "sentences0.ctf" / "model")),
    ]


def one_rank(action):
    trainer, _, train = linear(C.data_parallel_distributed_learner)
    train(2)
    if RANK == 1:
        action(trainer)
    train(2)


def raises():
    try:
        one_rank(lambda _: 1 / 0)
    finally:
        C.Communicator.finalize()


def exits():
    one_rank(lambda _: sys.exit())


def saves_alone():
    one_rank(lambda trainer: trainer.save_checkpoint(FOLDER / "model"))


(FOLDER / f"rank{RANK}").write_bytes(pickle.dumps({name: globals()[name]() for name in sys.argv[2:]}))
