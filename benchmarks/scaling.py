#!/usr/bin/env python3
"""Throughput of two one-thread ranks over that of one, beside PyTorch's DistributedDataParallel over Gloo.

Every rank has a core of its own, and runs the race's batches. All entrants stay loaded and take laps in turn. "Apart"
is two ranks that exchange nothing, which is all that the machine allows.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from race import PEER_TUNING, peers_python
from workloads import BATCHES, WORKLOADS, batches


def cinetik_rank(w):
    import with_cntk

    import cntk as C

    C.set_max_num_cpu_threads(1)
    alone, _ = with_cntk.build(w, batches(w), "")
    together, _ = with_cntk.build(w, batches(w), "", C.data_parallel_distributed_learner)
    return C.Communicator.rank(), C.mpi_communicator().barrier, alone, together


def torch_rank(w):
    import torch
    import with_torch

    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", os.environ["STORE"], rank=int(os.environ["RANK"]), world_size=2)

    def distribute(net):
        return torch.nn.parallel.DistributedDataParallel(net, forward_sync_buffers=False, gradient_as_bucket_view=True)

    variant = "packed" if w["model"] == "tagger" else "eager"
    alone, _ = with_torch.build(w, batches(w), variant)
    together, _ = with_torch.build(w, batches(w), variant, distribute)
    return torch.distributed.get_rank(), torch.distributed.barrier, alone, together


def run_rank(entrant, name, laps):
    rank, barrier, alone, together = {"cinetik": cinetik_rank, "torch": torch_rank}[entrant](WORKLOADS[name])

    def lap(step):
        started = time.perf_counter()
        for i in range(BATCHES):
            step(i)
        return (time.perf_counter() - started) / BATCHES

    def timed(step, ranks):
        """Of two ranks, the slower counts."""
        barrier()
        started = time.perf_counter()
        if len(ranks) == 2:
            lap(step)
            barrier()
            return (time.perf_counter() - started) / BATCHES
        return lap(step) if rank in ranks else time.sleep(BATCHES * usual)

    usual = min(lap(step) for step in (together, alone, alone))
    rounds = [(timed(alone, [0]), timed(alone, [0, 1]), timed(together, [0, 1])) for _ in range(laps)]
    if rank == 0:
        one, _, two = (1e3 * statistics.median(times) for times in zip(*rounds))
        apart, speedup = (statistics.median(2 * times[0] / times[i] for times in rounds) for i in (1, 2))
        print(f"{name:10} {entrant:8} one {one:7.2f} ms, two {two:7.2f} ms: {speedup:.2f}x (apart {apart:.2f}x)")


def launch(entrant, name, options):
    arguments = [__file__, name, "--laps", str(options.laps), "--as-rank-of", entrant]
    if entrant == "cinetik":
        subprocess.run([options.mpiexec, "-n", "2", "--bind-to", "core", sys.executable, *arguments], check=True)
        return
    with tempfile.TemporaryDirectory() as folder:
        shared = os.environ | PEER_TUNING | dict(STORE=Path(folder, "store").as_uri(), GLOO_SOCKET_IFNAME="lo")
        ranks = [
            subprocess.Popen(
                ["taskset", "-c", str(core), peers_python(), *arguments], env=shared | dict(RANK=str(rank))
            )
            for rank, core in enumerate(sorted(os.sched_getaffinity(0))[:2])
        ]
        assert [rank.wait() for rank in ranks] == [0, 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet20", "tagger"])
    parser.add_argument("--entrants", nargs="+", choices=["cinetik", "torch"], default=["cinetik", "torch"])
    parser.add_argument("--laps", type=int, default=9)
    parser.add_argument("--mpiexec", default="mpiexec")
    parser.add_argument("--as-rank-of", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank_of:
        return run_rank(options.as_rank_of, options.names[0], options.laps)
    for name in options.names:
        for entrant in options.entrants:
            launch(entrant, name, options)


if __name__ == "__main__":
    main()
