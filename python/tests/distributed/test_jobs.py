"""Jobs of several ranks, against one process and against CNTK 2.7."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cntk as C

HERE = Path(__file__).parent
EXACT = [
    "lazy_momentum",
    "warm_start",
    "fewer_sequences_than_ranks",
    "several_learners",
    "arrays_in_double_precision",
    "truncated",
]
OTHERS = [
    "quantized",
    "mixed_schemes",
    "truncated_after_warm_start",
    "resumed",
    "block_settings",
    "uneven_blocks",
    "collectives",
    "refusals",
]


@pytest.fixture(scope="module")
def alone(no_mpi, tmp_path_factory):
    return no_mpi.results(1, tmp_path_factory.mktemp("alone"), *EXACT, "with_checkpoints")


@pytest.fixture(scope="module")
def jobs(mpi, tmp_path_factory):
    return {ranks: mpi.results(ranks, tmp_path_factory.mktemp("job"), *EXACT, *OTHERS) for ranks in (2, 4)}


def common(results):
    """What all ranks must have to the bit."""
    for other in results[1:]:
        assert_array_equal(other["weights"], results[0]["weights"])
        assert (other["errors"], other["seen"]) == (results[0]["errors"], results[0]["seen"])
    return results[0]


@pytest.mark.parametrize("program", EXACT)
def test_ranks_give_the_weights_of_one_process(jobs, alone, program):
    for job in jobs.values():
        together, (expected,) = common(job[program]), alone[program]
        assert_allclose(together["weights"], expected["weights"], rtol=0, atol=2e-6)
        assert_allclose(together["errors"], expected["errors"], rtol=1e-6)
        assert together["seen"] == expected["seen"]


def test_quantised_gradients_learn_as_well_in_far_fewer_bytes(jobs):
    for job in jobs.values():
        exact, one_bit, four_bits = map(common, zip(*job["quantized"]))
        assert exact["sent"] > 25 * one_bit["sent"] and exact["sent"] > 7 * four_bits["sent"]
        assert max(one_bit["errors"][-1][1], four_bits["errors"][-1][1]) < exact["errors"][-1][1] + 0.05
        assert exact["errors"][-1][1] < exact["errors"][0][1] - 0.1


@pytest.mark.parametrize("program", ["mixed_schemes", "truncated_after_warm_start"])
def test_ranks_agree_and_see_all_data(jobs, alone, program):
    for job in jobs.values():
        assert common(job[program])["seen"] == alone["lazy_momentum"][0]["seen"]


def test_a_resumed_job_ends_with_the_same_bits(jobs):
    for stopped, resumed, whole in (runs for job in jobs.values() for rank in job["resumed"] for runs in rank):
        assert stopped["seen"] < resumed["seen"] == whole["seen"]
        assert_array_equal(resumed["weights"], whole["weights"])


def test_block_momentum_gives_the_weights_of_cntk(jobs):
    recorded = [[2.1609018, -1.0893561], [1.8519336, -0.7750587], [2.2301013, -1.18077]]
    assert_allclose(jobs[2]["block_settings"], [recorded] * 2, rtol=1e-6)


def test_ranks_with_fewer_blocks_wait_in_the_checkpoint(jobs):
    for rank, (weights, seen, external) in enumerate(jobs[4]["uneven_blocks"]):
        assert_array_equal(weights, jobs[4]["uneven_blocks"][0][0])
        assert (seen, external) == (4 * (2 + 5 + 8 + 11), {"rank": rank})


def test_collectives(jobs):
    everyone = jobs[4]["collectives"]
    for rank, own in enumerate(everyone):
        workers, current, is_main = own["workers"]
        assert workers[rank] == current and len(set(workers)) == 4 and current.host_id
        assert is_main == current.is_main() == (rank == 0)
        assert [it.tolist() for it in own["sums"]] == [[0, 6, 12], [[4, 4], [4, 4]], []]
        assert own["joined"].tolist() == [[it, it] for it in (1, 2, 2, 3, 3, 3)]
        assert own["pair"] == [2, 4][rank % 2]
        assert own["gathered"] == ([{"rank": it} for it in range(4) if rank == 0], {"rank": 0})
        assert_allclose(own["lossy"], 0, atol=1e-4)
        assert own["by hand"].tolist() == [-2, -1]
        assert own["metric"] == pytest.approx(14 / 6)
        assert own["threads"] == max(1, C.get_max_num_cpu_threads() // 4)
    assert len({own["dropped"].tobytes() for own in everyone}) == 4


def test_differences_are_errors_on_every_rank(jobs):
    for models, learners, arrays, checkpoint in jobs[4]["refusals"]:
        assert re.search(r"worker 0 has parameter 0 of float32 \(2, 1\), but worker 1 has .*\(3, 1\)", models)
        assert "worker 0 has exact gradients" in learners
        assert "different arrays" in arrays
        assert "sentences0.ctf" in checkpoint


def test_residuals_pass_to_another_number_of_ranks(mpi, tmp_path):
    owed = 0
    for ranks in 3, 2:
        weights, inputs = zip(*mpi.results(ranks, tmp_path, "owed_gradients")["owed_gradients"])
        owed += sum(inputs)
        saved = C.cntk_py.Dictionary.load(str(tmp_path / "owed.ckp"))["Workers"]
        residuals = [worker["Learners"][0]["residuals"][0] for worker in saved]
        assert len(residuals) == ranks and abs(weights[0] + owed).max() > 1
        assert_allclose(sum(residuals) - weights[0], owed, atol=1e-5)


def test_a_killed_rank_ends_the_job_and_other_ranks_resume(mpi, alone, tmp_path):
    status, output = mpi.start(2, HERE / "programs.py", tmp_path, "killed")
    assert status != 0 and "signal 9" in output and (tmp_path / "model.ckp").exists()
    resumed = common(mpi.results(3, tmp_path, "with_checkpoints")["with_checkpoints"])
    assert_allclose(resumed["weights"], alone["with_checkpoints"][0]["weights"], rtol=0, atol=2e-6)


@pytest.mark.parametrize(
    "program, message",
    [
        ("raises", "ZeroDivisionError"),
        ("exits", "worker 1 has ended while worker 0 waits for it"),
        ("saves_alone", "worker 0 is in a step of training, but worker 1 is saving a checkpoint"),
    ],
)
def test_a_fault_of_one_rank_ends_the_job(mpi, tmp_path, program, message):
    status, output = mpi.start(2, HERE / "programs.py", tmp_path, program)
    assert status != 0 and message in output


def test_a_rank_that_raises_before_it_joins_ends_the_job(mpi):
    rank = "os.environ.get('PMI_RANK') or os.environ['OMPI_COMM_WORLD_RANK']"
    status, output = mpi.start(2, "-c", f"import os, cntk; 1 / int({rank}); cntk.mpi_communicator().barrier()")
    assert status != 0 and "ZeroDivisionError" in output


def test_the_example_learns(mpi):
    status, output = mpi.start(2, HERE.parents[2] / "examples/python/distributed.py", "--scheme=1-bit", "--sweeps=30")
    assert status == 0 and float(re.findall(r"([\d.]+)% \* 370", output)[-1]) < 20, output


def test_a_missing_library_says_what_to_install():
    launched = os.environ | {"OMPI_COMM_WORLD_SIZE": "4", "CINETIK_MPI_LIBRARY": "libabsent.so"}
    command = [sys.executable, "-c", "import cntk; cntk.Communicator.rank()"]
    assert "apt install openmpi-bin" in subprocess.run(command, env=launched, capture_output=True, text=True).stderr


def test_bad_settings():
    first, second = (C.sgd([C.parameter(1)], 0.1) for _ in range(2))
    loss, shared = first.parameters[0] + second.parameters[0], C.data_parallel_distributed_learner(first)
    for action, message in [
        (lambda: C.data_parallel_distributed_learner(first, num_quantization_bits=3), "1, 2, 4, 8 or 16 bits, not 3"),
        (lambda: C.data_parallel_distributed_learner(first, -1), "distributed_after must not be negative"),
        (lambda: C.data_parallel_distributed_learner(shared), "already distributed"),
        (lambda: C.block_momentum_distributed_learner(first, 0), "a block of 0 samples"),
        (lambda: C.block_momentum_distributed_learner(first, 8, np.nan), "time constant"),
        (lambda: C.Trainer(None, loss, [shared, second]), "all be distributed"),
        (lambda: C.Trainer(None, loss, [shared, C.data_parallel_distributed_learner(second, 5)]), "distributed_after"),
        (lambda: C.mpi_communicator().sub_group([]), "not in"),
    ]:
        with pytest.raises(ValueError, match=message):
            action()
