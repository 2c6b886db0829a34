"""Ten steps of each learner. Run with CNTK 2.7, this file records what they must give in `cntk-2.7.json`."""

import json
from pathlib import Path

import numpy as np
import scipy.sparse

import cntk as C

RECORD = Path(__file__).with_name("cntk-2.7.json")

RULES = {
    "sgd": {},
    "momentum_sgd": {"momentum": 0.8},
    "nesterov": {"momentum": 0.8},
    "adagrad": {},
    "adadelta": {"rho": 0.9, "epsilon": 1e-4},
    "fsadagrad": {"momentum": 0.8, "variance_momentum": 0.9},
    "adam": {"momentum": 0.8, "variance_momentum": 0.9},
    "rmsprop": {"gamma": 0.9, "inc": 1.2, "dec": 0.7, "max": 10, "min": 1e-3},
}
OPTIONS = {
    "plain": {},
    "mean": {"minibatch_size": 0},
    "per 2": {"minibatch_size": 2},
    "staged": {"lr": [(2, 0.05), (1, 0.01)], "epoch_size": 8},
    "l1": {"l1_regularization_weight": 0.1},
    "l2": {"l2_regularization_weight": 0.1},
    "cut": {"gradient_clipping_threshold_per_sample": 0.2},
    "norm": {"gradient_clipping_threshold_per_sample": 0.3, "gradient_clipping_with_truncation": False},
    "mean l1 l2 cut": {
        "minibatch_size": 0,
        "l1_regularization_weight": 0.1,
        "l2_regularization_weight": 0.1,
        "gradient_clipping_threshold_per_sample": 0.2,
    },
}
OWN_OPTIONS = {
    "momentum_sgd": {"classic": {"unit_gain": False}},
    "nesterov": {"classic": {"unit_gain": False}},
    "adagrad": {"unscaled": {"need_ave_multiplier": False}},
    "fsadagrad": {"classic": {"unit_gain": False}},
    "adam": {"classic": {"unit_gain": False}, "adamax": {"adamax": True}, "epsilon": {"epsilon": 0.1}},
    "rmsprop": {"unscaled": {"need_ave_multiplier": False}},
}
LAZY = "sgd", "momentum_sgd", "adagrad", "adadelta"

CASES = [(rule, option, False) for rule in RULES for option in [*OPTIONS, *OWN_OPTIONS.get(rule, ())]]
CASES += [(rule, option, True) for rule in LAZY for option in ("plain", "mean", "staged", "l1", "cut", "norm")]


def build(rule, option, is_sparse):
    """A trainer, and a function that runs some of the ten steps and returns the parameters."""
    x, y = C.input_variable(4, is_sparse=is_sparse), C.input_variable(2)
    weights = C.parameter(init=np.linspace(-1, 1, 8, dtype=np.float32).reshape(4, 2), name="W")
    bias = C.parameter(2, init=0.25, name="b")
    z = C.times(x, weights) + bias
    settings = {"lr": 0.05, **RULES[rule], **{**OPTIONS, **OWN_OPTIONS.get(rule, {})}[option]}
    trainer = C.Trainer(z, C.square(z - y), getattr(C, rule)([weights, bias], **settings))

    def run(steps):
        for step in steps:
            random = np.random.RandomState(step)
            # Minibatches differ in size, and each leaves some rows of the weights alone.
            size = 2 + step % 3
            inputs = np.eye(4, dtype=np.float32)[random.randint(4, size=size)] * np.float32(random.uniform(0.5, 2))
            targets = random.randn(size, 2).astype(np.float32)
            trainer.train_minibatch({x: scipy.sparse.csr_matrix(inputs) if is_sparse else inputs, y: targets})
        return np.concatenate([weights.value.ravel(), bias.value])

    return trainer, run


def title(rule, option, is_sparse):
    return " ".join([rule, option] + ["sparse"] * is_sparse)


if __name__ == "__main__":
    results = {title(*case): [round(float(x), 6) for x in build(*case)[1](range(10))] for case in CASES}
    RECORD.write_text("{\n" + ",\n".join(json.dumps({key: it})[1:-1] for key, it in results.items()) + "\n}\n")
    halfway, train = build("adam", "staged", False)
    train(range(5))
    halfway.save_checkpoint(str(RECORD.with_name("adam.model")), {"step": 5})
