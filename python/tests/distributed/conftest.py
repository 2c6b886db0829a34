"""Starts jobs under each MPI that is installed."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# Any number of ranks in any container, which talk through shared memory and loopback alone.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "UCX_TLS": "self,sm",
    "OPENBLAS_NUM_THREADS": "1",
}


class Launcher:
    def __init__(self, command):
        self.command = command

    def start(self, ranks, *arguments):
        """Runs Python on so many ranks; one needs no launcher. A job that hangs fails the test."""
        launch = [self.command, "-n", str(ranks)] if ranks > 1 else []
        command = [*launch, sys.executable, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=os.environ | ENVIRONMENT, text=True, **pipes) as job:
            try:
                output = job.communicate(timeout=300)[0]
            except subprocess.TimeoutExpired:
                job.terminate()
                raise
        return job.returncode, output

    def results(self, ranks, folder, *programs):
        """For each of these functions of `programs.py`, what each rank returned."""
        status, output = self.start(ranks, HERE / "programs.py", folder, *programs)
        assert status == 0, output
        each = [pickle.loads((folder / f"rank{rank}").read_bytes()) for rank in range(ranks)]
        return {program: [results[program] for results in each] for program in programs}


@pytest.fixture(scope="session", params=["mpiexec.openmpi", "mpiexec.mpich"])
def mpi(request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return Launcher(request.param)


@pytest.fixture(scope="session")
def no_mpi():
    return Launcher(None)
