"""Tags each word of a sentence with its slot, using a bidirectional LSTM.

    python examples/python/slot_tagger.py atis.train.ctf atis.test.ctf

The files are in CNTK's text format, with one-hot words in stream S0 and one-hot slots in S2. The default sizes are
those of the ATIS set. This script also runs on CNTK 2.7.
"""

import argparse
import time

import cntk as C
from cntk.layers import LSTM, Dense, Embedding, Recurrence, Sequential

MINIBATCH_WORDS = 256


def reader(path: str, words: int, slots: int, sweeps: int, randomize: bool) -> C.io.MinibatchSource:
    streams = C.io.StreamDefs(
        words=C.io.StreamDef(field="S0", shape=words, is_sparse=True),
        slots=C.io.StreamDef(field="S2", shape=slots, is_sparse=True),
    )
    return C.io.MinibatchSource(C.io.CTFDeserializer(path, streams), randomize=randomize, max_sweeps=sweeps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--words", type=int, default=943, help="size of the vocabulary")
    parser.add_argument("--slots", type=int, default=129, help="number of tags")
    parser.add_argument("--sweeps", type=int, default=4, help="passes over the training file")
    options = parser.parse_args()

    words = C.sequence.input_variable(options.words, is_sparse=True)
    slots = C.sequence.input_variable(options.slots, is_sparse=True)
    both_ways = (Recurrence(LSTM(150)), Recurrence(LSTM(150), go_backwards=True))
    scores = Sequential([Embedding(150), both_ways, C.splice, Dense(options.slots)])(words)

    criterion = (C.cross_entropy_with_softmax(scores, slots), C.classification_error(scores, slots))
    rate = C.learning_parameter_schedule(0.05, C.learners.IGNORE)
    learner = C.adagrad(scores.parameters, rate, need_ave_multiplier=False, minibatch_size=C.learners.IGNORE)
    trainer = C.Trainer(scores, criterion, [learner])

    source = reader(options.train, options.words, options.slots, options.sweeps, randomize=True)
    inputs = {words: source.streams.words, slots: source.streams.slots}
    start = time.perf_counter()
    for minibatch in iter(lambda: source.next_minibatch(MINIBATCH_WORDS, inputs), {}):
        trainer.train_minibatch(minibatch)
    seconds = time.perf_counter() - start

    source = reader(options.test, options.words, options.slots, sweeps=1, randomize=False)
    inputs = {words: source.streams.words, slots: source.streams.slots}
    wrong = tokens = 0
    for minibatch in iter(lambda: source.next_minibatch(4096, inputs), {}):
        wrong += trainer.test_minibatch(minibatch) * minibatch[slots].num_samples
        tokens += minibatch[slots].num_samples

    print(f"trained on {trainer.total_number_of_samples_seen} tokens in {seconds:.1f} s")
    print(f"token error: {100 * wrong / tokens:.2f}% of {tokens}")


if __name__ == "__main__":
    main()
