#!/usr/bin/env python3
"""The three distributed schemes between two hosts, and a projection to more. Needs root, iproute2 and Open MPI.

The hosts are network namespaces on this machine, each with one core and a name of its own. A veth pair joins them, and
a token bucket limits each direction. They are removed afterwards.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import BATCHES, WORKLOADS, batches

ADDRESSES = "10.213.0.1", "10.213.0.2"
SCHEMES = "exact", "1-bit", "blocks"
STEPS_A_BLOCK = 16
# Stands in for ssh. Its first argument is an address, whose last digit tells the namespace and the core.
AGENT = """#!/bin/sh
host=${{1##*.}}; shift
exec ip netns exec {prefix}$host unshare --uts taskset -c $((host - 1)) sh -c "hostname host$host; $*"
"""


def run_rank(name, laps):
    import with_cntk

    import cntk as C

    w, workers = WORKLOADS[name], C.mpi_communicator()
    assert len({worker.host_id for worker in workers.workers()}) == 2
    data = batches(w)
    samples = sum(sum(map(len, inputs)) if w["model"] == "tagger" else len(inputs) for inputs, _ in data)
    schemes = {
        "alone": lambda learner: learner,
        "exact": C.data_parallel_distributed_learner,
        "1-bit": lambda learner: C.data_parallel_distributed_learner(learner, num_quantization_bits=1),
        "blocks": lambda learner: C.block_momentum_distributed_learner(learner, 2 * samples * STEPS_A_BLOCK // BATCHES),
    }

    def lap(step, steps):
        workers.barrier()
        started, before = time.perf_counter(), workers.bytes_sent()
        for i in range(steps):
            step(i % BATCHES)
        return (time.perf_counter() - started) / steps, (workers.bytes_sent() - before) / steps

    results = {}
    for scheme, distribute in schemes.items():
        step, _ = with_cntk.build(w, data, "", distribute)
        steps = STEPS_A_BLOCK if scheme == "blocks" else BATCHES
        lap(step, steps if scheme == "blocks" else 2)
        results[scheme] = list(map(statistics.median, zip(*(lap(step, steps) for _ in range(laps)))))
    results["round"] = lap(lambda _: workers.barrier(), 200)
    if workers.is_main():
        print(json.dumps(results))


def run(command):
    subprocess.run(command.split(), check=True)


@contextlib.contextmanager
def two_hosts(prefix, megabits):
    with contextlib.ExitStack() as stack:
        for host in 1, 2:
            run(f"ip netns add {prefix}{host}")
            stack.callback(run, f"ip netns delete {prefix}{host}")
        run(f"ip link add wire netns {prefix}1 type veth peer name wire netns {prefix}2")
        for host, address in enumerate(ADDRESSES, 1):
            run(f"ip -n {prefix}{host} address add {address}/24 dev wire")
            for device in "lo", "wire":
                run(f"ip -n {prefix}{host} link set {device} up")
            burst = max(megabits * 25, 16000)
            run(f"tc -n {prefix}{host} qdisc add dev wire root tbf rate {megabits}mbit burst {burst} latency 100ms")
        yield


def measure(name, megabits, laps):
    prefix = f"cinetik{os.getpid()}-"
    with two_hosts(prefix, megabits), tempfile.TemporaryDirectory() as folder:
        agent = Path(folder, "agent")
        agent.write_text(AGENT.format(prefix=prefix))
        agent.chmod(0o755)
        settings = dict(
            plm_rsh_agent=agent, pml="ob1", btl="self,tcp", btl_tcp_if_include="wire", oob_tcp_if_include="wire"
        )
        environment = os.environ | {f"OMPI_MCA_{key}": str(value) for key, value in settings.items()}
        launch = f"mpiexec.openmpi --allow-run-as-root --bind-to none -H {','.join(ADDRESSES)}"
        rank = f"{sys.executable} {Path(__file__).resolve()} {name} --laps {laps} --as-rank"
        return json.loads(subprocess.check_output([agent, ADDRESSES[0], launch, rank], env=environment))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="tagger")
    parser.add_argument("--megabits", type=int, nargs="+", default=[10000, 1000, 100])
    parser.add_argument("--laps", type=int, default=5)
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_rank:
        return run_rank(options.name, options.laps)
    for megabits in options.megabits:
        results = measure(options.name, megabits, options.laps)
        print(
            f"{megabits} Mbit/s: alone {1e3 * results['alone'][0]:.2f} ms, a barrier {1e6 * results['round'][0]:.0f} us"
        )
        for scheme in SCHEMES:
            seconds, sent = results[scheme]
            print(f"  {scheme:7} {1e3 * seconds:7.2f} ms a step, {sent / 1e3:7.1f} kB sent", flush=True)


if __name__ == "__main__":
    main()
