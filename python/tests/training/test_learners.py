import json

import numpy as np
import pytest
from learner_cases import CASES, RECORD, build, title

import cntk as C

EXPECTED = json.loads(RECORD.read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: title(*case))
def test_ten_steps_agree_with_cntk(case):
    np.testing.assert_allclose(build(*case)[1](range(10)), EXPECTED[title(*case)], atol=1e-5)


@pytest.mark.parametrize(
    "rule, option",
    [("adam", "plain"), ("fsadagrad", "plain"), ("rmsprop", "plain"), ("nesterov", "plain"), ("momentum_sgd", "l2")],
)
def test_sparse_data_that_cntk_refuses_trains_as_if_dense(rule, option):
    np.testing.assert_allclose(build(rule, option, True)[1](range(10)), EXPECTED[title(rule, option, False)], atol=1e-5)


def test_update_by_hand_and_a_rate_of_zero():
    w = C.parameter(2, init=0)
    learner = C.sgd([w], [0.1, 0.0], minibatch_size=8, epoch_size=4)
    assert learner.update({w: np.full(2, 4, np.float32)}, 4)
    assert not learner.update({w: np.full(2, 4, np.float32)}, 4)
    np.testing.assert_allclose(w.value, -0.05)
    assert learner.total_number_of_samples_seen() == 4


def test_noise_has_its_deviation():
    w = C.parameter(10_000, init=0)
    C.sgd([w], 0.1, gaussian_noise_injection_std_dev=0.5).update({w: np.zeros(10_000, np.float32)}, 1)
    assert abs(w.value.mean()) < 0.02 and abs(w.value.std() - 0.5) < 0.02


def test_built_in_user_and_universal_learners_share_a_step():
    class Halving(C.UserLearner):
        def update(self, gradients, samples, sweep_end):
            for parameter, gradient in gradients.items():
                parameter.value -= self.learning_rate() * gradient / samples
            return True

    x, (a, b, c) = C.input_variable(1), (C.parameter(1, init=1) for _ in range(3))
    learners = [
        Halving([a], C.learning_parameter_schedule([0.5, 0.25], epoch_size=2)),
        C.sgd([b], 0.5),
        C.universal(lambda ps, gs: C.assign(ps[0], ps[0] - 0.25 * gs[0]), [c]),
    ]
    C.Trainer(None, x * a * b * c, learners).train_minibatch(np.ones((2, 1), np.float32))
    assert [parameter.value[0] for parameter in (a, b, c)] == [0.5] * 3
    assert learners[0].learning_rate() == 0.25


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda w: C.sgd([w, w], 0.1), "twice"),
        (lambda w: C.sgd([w], []), "at least one value"),
        (lambda w: C.sgd([w], float("nan")), "finite"),
        (lambda w: C.adam([w], 0.1, 900), "between 0 and 1"),
        (lambda w: C.sgd([w], 0.1).update({w: np.zeros(3, np.float32)}, 1), r"shape \(3\)"),
        (lambda w: C.sgd([w], 0.1).update({}, 1), "no gradient"),
        (lambda w: C.Trainer(None, C.input_variable(2) * 2, C.sgd([w], 0.1)), "do not use"),
        (lambda w: C.Trainer(None, C.input_variable(2) * w, [C.sgd([w], 0.1), C.sgd([w], 0.1)]), "two learners"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make(C.parameter(2, init=0))


@pytest.mark.parametrize("lookup", ["gather", "one_hot"])
@pytest.mark.parametrize("sequences", [False, True])
def test_sgd_on_rows_that_are_read_by_index(lookup, sequences):
    start = np.arange(24, dtype=np.float32).reshape(6, 4)
    table, words = C.parameter(init=start), (C.sequence if sequences else C).input_variable(2)
    rows = C.gather(table, words) if lookup == "gather" else C.times(C.one_hot(words, 6, True), table)
    trainer = C.Trainer(
        rows, C.reduce_sum(rows * rows), [C.sgd([table], C.learning_parameter_schedule_per_sample(0.1))]
    )
    assert "Scatter" not in trainer.plan({words: np.zeros((1, 2), np.float32)})
    data = np.float32([[1, 4], [4, 5], [4, 0]])
    trainer.train_minibatch({words: [data[:1], data[1:]] if sequences else data})
    assert np.allclose(table.value, start * (1 - 0.2 * np.float32([[1], [1], [0], [0], [3], [1]])))
