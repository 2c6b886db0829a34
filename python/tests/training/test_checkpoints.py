import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from learner_cases import RECORD, RULES, build
from scipy.sparse import csr_matrix

import cntk as C


@pytest.mark.parametrize("rule", RULES)
def test_a_restored_trainer_goes_on_bit_for_bit(rule, tmp_path):
    trainer, run = build(rule, "staged", False)
    run(range(5))
    trainer.save_checkpoint(tmp_path / "model", {"step": 5})
    other, run_other = build(rule, "plain", False)
    assert other.restore_from_checkpoint(tmp_path / "model") == {"step": 5}
    np.testing.assert_array_equal(run_other(range(5, 10)), run(range(5, 10)))


def test_sequences_go_on_across_a_checkpoint_and_a_change_of_outputs(tmp_path):
    def make():
        x = C.sequence.input_variable(2, is_sparse=True)
        steps = C.times(C.sequence.past_value(x, time_step=3), np.float32([[1, 2], [3, -4]]))
        model = C.layers.Recurrence(C.layers.LSTM(2, init=0.3))(steps)
        trainer = C.Trainer(model, C.reduce_sum(model), C.sgd(model.parameters, 0.1))

        def step(number, with_outputs=False):
            data = [csr_matrix(np.eye(2, dtype="f")[words]) for words in ([number % 2, 1], [0, number // 2 % 2])]
            trainer.train_minibatch({x: (data, [number == 0] * 2)}, [model.output] if with_outputs else None)
            return trainer.previous_minibatch_loss_average

        return trainer, step

    (first, step), (second, other_step) = make(), make()
    step(0), step(1)
    first.save_checkpoint(tmp_path / "model")
    second.restore_from_checkpoint(tmp_path / "model")
    assert [other_step(number, number == 3) for number in (2, 3, 4)] == pytest.approx([step(2), step(3), step(4)])


def test_a_checkpoint_of_cntk_resumes():
    trainer, run = build("adam", "plain", False)
    assert trainer.restore_from_checkpoint(RECORD.with_name("adam.model")) == {"step": 5}
    np.testing.assert_allclose(run(range(5, 10)), json.loads(RECORD.read_text())["adam staged"], atol=1e-5)


@pytest.mark.parametrize("fault", ["another learner", "cut short", "missing"])
def test_a_failed_restore_changes_nothing(fault, tmp_path):
    saved, run = build("momentum_sgd" if fault == "another learner" else "adam", "plain", False)
    run(range(5))
    saved.save_checkpoint(tmp_path / "model")
    state = tmp_path / "model.ckp"
    if fault == "cut short":
        state.write_bytes(state.read_bytes()[:-9])
    if fault == "missing":
        state.unlink()
    trainer, run = build("adam", "plain", False)
    run(range(2))
    with pytest.raises((ValueError, RuntimeError), match="model.ckp"):
        trainer.restore_from_checkpoint(tmp_path / "model")
    np.testing.assert_array_equal(run(range(2, 4)), build("adam", "plain", False)[1](range(4)))


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_session_ends_as_an_unbroken_one(tmp_path):
    random = np.random.default_rng(0)
    rows = (f"|x {' '.join(map(str, random.normal(size=3)))} |y {random.integers(2)}:1\n" for _ in range(100))
    (tmp_path / "data.ctf").write_text("".join(rows))

    def start(name):
        command = [sys.executable, Path(__file__).with_name("noisy_session.py"), tmp_path / "data.ctf", tmp_path / name]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    unbroken = start("unbroken").communicate()[0].splitlines()
    for _ in range(4):
        with start("broken") as process:
            for _ in range(3):
                assert process.stdout.readline().startswith(b"validated")
            time.sleep(random.uniform(0, 0.005))
            process.kill()
    resumed = start("broken").communicate()[0].splitlines()
    assert len(resumed) < len(unbroken)
    assert resumed[-1].startswith(b"weights") and resumed[-1] == unbroken[-1]
