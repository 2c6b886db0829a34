"""Tells nine speakers apart by their vowels, on as many processes as mpiexec starts.

    mpiexec -n 4 python examples/python/distributed.py --scheme 1-bit --checkpoint speakers.model

With a checkpoint, a job that was stopped goes on where it was, on any number of processes. examples/data/README.md
describes and credits the data.
"""

import argparse
from pathlib import Path

import cntk as C
from cntk.layers import LSTM, Dense, Recurrence, Sequential

DATA = Path(__file__).resolve().parents[1] / "data"
UTTERANCES, MINIBATCH_FRAMES = 270, 256


def reader(part: str, sweeps: int) -> C.io.MinibatchSource:
    streams = C.io.StreamDefs(frame=C.io.StreamDef("frame", 12), speaker=C.io.StreamDef("speaker", 9, is_sparse=True))
    return C.io.MinibatchSource(C.io.CTFDeserializer(str(DATA / f"vowels-{part}.ctf"), streams), max_sweeps=sweeps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scheme", choices=["exact", "1-bit", "blocks"], default="exact")
    parser.add_argument("--sweeps", type=int, default=60, help="passes over the training file")
    parser.add_argument("--checkpoint", help="where to save the state, and to resume from")
    options = parser.parse_args()

    frames, speaker = C.sequence.input_variable(12), C.input_variable(9, is_sparse=True)
    scores = Sequential([Recurrence(LSTM(64)), C.sequence.reduce_max, Dense(9)])(frames)
    criterion = C.cross_entropy_with_softmax(scores, speaker), C.classification_error(scores, speaker)

    rate = C.learning_parameter_schedule([(max(options.sweeps * 3 // 4, 1), 0.01), (1, 0.001)])
    learner = C.adam(scores.parameters, rate, momentum=0.9, variance_momentum=0.999, minibatch_size=C.IGNORE)
    if options.scheme == "blocks":
        learner = C.block_momentum_distributed_learner(learner, UTTERANCES, reset_sgd_momentum_after_aggregation=False)
    else:
        learner = C.data_parallel_distributed_learner(
            learner, num_quantization_bits=1 if options.scheme == "1-bit" else 32
        )

    # Every worker has the totals of all, so one printer is enough.
    printers = [C.logging.ProgressPrinter()] if C.Communicator.rank() == 0 else []
    training = reader("train", options.sweeps)
    C.training_session(
        C.Trainer(scores, criterion, learner, printers),
        training,
        MINIBATCH_FRAMES,
        {frames: training.streams.frame, speaker: training.streams.speaker},
        progress_frequency=10 * UTTERANCES,
        checkpoint_config=C.CheckpointConfig(options.checkpoint, 10 * UTTERANCES) if options.checkpoint else None,
        test_config=C.TestConfig(reader("test", 1), 1024),
    ).train()
    C.Communicator.finalize()


if __name__ == "__main__":
    main()
