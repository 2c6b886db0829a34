//! What the environment tells of the `mpiexec` that started this process.

use std::env;

/// Names the MPI library to load, where the usual names find none or the wrong one.
pub(crate) const LIBRARY_VARIABLE: &str = "CINETIK_MPI_LIBRARY";

pub(crate) struct Launcher {
    pub name: &'static str,
    /// Debian's, which has the library too.
    pub package: &'static str,
    libraries: &'static [&'static str],
    /// Holds the number of processes.
    size_variable: &'static str,
}

const OPEN_MPI: Launcher = Launcher {
    name: "Open MPI",
    package: "openmpi-bin",
    libraries: &["libmpi.so.40", "libmpi.40.dylib", "libmpi.so"],
    size_variable: "OMPI_COMM_WORLD_SIZE",
};

const MPICH: Launcher = Launcher {
    name: "MPICH",
    package: "mpich",
    libraries: &["libmpich.so.12", "libmpi.so.12", "libmpi.12.dylib"],
    size_variable: "PMI_SIZE",
};

impl Launcher {
    /// The launcher of this process and the number of processes that it started, if there is one.
    pub fn find() -> Option<(Self, usize)> {
        let size = |variable| env::var(variable).ok()?.parse().ok();
        let sized = |launcher: Self| size(launcher.size_variable).map(|size| (launcher, size));
        // `srun --mpi=pmix` starts Open MPI programs without Open MPI's own variables.
        let slurm = || env::var_os("PMIX_RANK").and(size("SLURM_STEP_NUM_TASKS")).map(|size| (OPEN_MPI, size));
        sized(OPEN_MPI).or_else(|| sized(MPICH)).or_else(slurm)
    }

    /// The files to try, in order.
    pub fn libraries(&self) -> Vec<String> {
        env::var(LIBRARY_VARIABLE).map_or_else(|_| self.libraries.iter().map(|&it| it.into()).collect(), |it| vec![it])
    }
}

/// How many processes `mpiexec` started with this one; 1 without a launcher. Asking does not start MPI.
pub fn launched_workers() -> usize {
    Launcher::find().map_or(1, |(_, size)| size)
}
