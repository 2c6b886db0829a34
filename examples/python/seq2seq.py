"""Learns to sort strings of digits with an encoder, attention and a decoder, and then decodes greedily.

    python examples/python/seq2seq.py

This script also runs on CNTK 2.7.
"""

import argparse
import time

import numpy as np

import cntk as C
from cntk.layers import GRU, AttentionModel, Dense, Embedding, Recurrence, Sequential, UnfoldFrom

END = 10
SYMBOLS = 11
MINIBATCH = 32
Source, Target = C.layers.SequenceOver[C.Axis("source")], C.layers.SequenceOver[C.Axis("target")]
Symbol = C.layers.Tensor[SYMBOLS]


def problems(random: np.random.RandomState, count: int, longest: int) -> "tuple[list, list]":
    """Strings of digits, and the same sorted and followed by `END`."""
    strings = [random.randint(10, size=random.randint(2, longest + 1)).tolist() for _ in range(count)]
    return strings, [sorted(string) + [END] for string in strings]


def one_hot(strings: list) -> list:
    return [np.eye(SYMBOLS, dtype=np.float32)[string] for string in strings]


def translator() -> C.Function:
    """`(history, source) ->` at each step of `history`, scores for the symbol that follows."""
    encode = Sequential([Embedding(16), (Recurrence(GRU(32)), Recurrence(GRU(32), go_backwards=True)), C.splice])
    embed, cell, score = Embedding(16), GRU(64), Dense(SYMBOLS)
    attend = AttentionModel(32, enable_self_stabilization=False)

    @C.Function
    def translate(history, source):
        encoded = encode(source)

        @C.Function
        def step(state, x):
            return cell(state, C.splice(x, attend(encoded, state)))

        return score(Recurrence(step)(embed(history)))

    return translate


def greedy(translate: C.Function) -> C.Function:
    """`source ->` the likeliest symbol at each step, given those chosen before, up to `END`."""

    @C.Function
    def decode(source: Source[Symbol]):
        unfold = UnfoldFrom(lambda history: C.hardmax(translate(history, source)), lambda symbol: symbol[END], 2)
        return unfold(C.constant(0, SYMBOLS), source)

    return decode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=1000, help="minibatches to train on")
    parser.add_argument("--longest", type=int, default=8, help="the most digits in a string")
    options = parser.parse_args()

    source, target = C.input_variable(**Source[Symbol]), C.input_variable(**Target[Symbol])
    translate = translator()
    # In training the history is the right answer, one step late. It starts with zeros.
    scores = translate(C.sequence.past_value(target), source)
    rates = C.learning_parameter_schedule(0.01, C.learners.IGNORE)
    learner = C.adam(scores.parameters, rates, momentum=0.9, variance_momentum=0.99, minibatch_size=C.learners.IGNORE)
    trainer = C.Trainer(scores, (C.cross_entropy_with_softmax(scores, target), None), [learner])

    random = np.random.RandomState(0)
    start = time.perf_counter()
    for step in range(options.steps):
        if step == options.steps * 3 // 4:
            learner.reset_learning_rate(C.learning_parameter_schedule(0.002, C.learners.IGNORE))
        strings, answers = problems(random, MINIBATCH, options.longest)
        trainer.train_minibatch({source: one_hot(strings), target: one_hot(answers)})
    print(f"loss {trainer.previous_minibatch_loss_average:.4f} after {time.perf_counter() - start:.1f} s")

    strings, answers = problems(random, 500, options.longest)
    decoded = [symbols.argmax(axis=1).tolist() for symbols in greedy(translate)(one_hot(strings))]
    for string, symbols in zip(strings[:3], decoded):
        print(*string, "->", *(symbol for symbol in symbols if symbol != END))
    print(
        f"sorted without a mistake: {100 * np.mean([a == b for a, b in zip(decoded, answers)]):.1f}% of {len(answers)}"
    )


if __name__ == "__main__":
    main()
