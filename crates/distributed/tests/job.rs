//! Runs this very program as a job, under each MPI that is installed. Most cases are in `python/tests/distributed`.

use std::process::{Command, Stdio};

use cinetik_core::Array;
use cinetik_distributed::mpi_communicator;

/// For each launcher that is there, whether three ranks of `test` succeed, and what they print.
fn jobs(test: &str) -> impl Iterator<Item = (bool, String)> {
    let launchers = [("mpiexec.openmpi", &["--allow-run-as-root", "--oversubscribe"][..]), ("mpiexec.mpich", &[])];
    launchers.into_iter().filter_map(move |(launcher, options)| {
        let mut job = Command::new(launcher);
        job.envs([("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self,vader"), ("UCX_TLS", "self,sm")]);
        job.env("OMPI_MCA_oob_tcp_if_include", "lo").stdin(Stdio::null());
        job.args(options).args(["-n", "3"]).arg(std::env::current_exe().unwrap());
        let output = job.args(["--ignored", "--nocapture", "--exact", test]).output().ok()?;
        Some((output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()))
    })
}

#[test]
#[ignore = "runs under mpiexec"]
fn adding() {
    let workers = mpi_communicator().unwrap();
    let own: Vec<_> = (0..100_001).map(|i| (i * workers.rank()) as f32).collect();
    let sums = workers.aggregate(&[Array::from(own)]).unwrap();
    assert!(sums[0].to_vec::<f32>().unwrap().into_iter().eq((0..100_001).map(|i| 3.0 * i as f32)));
}

#[test]
#[ignore = "runs under mpiexec"]
fn panicking() {
    let workers = mpi_communicator().unwrap();
    assert!(workers.rank() != 1, "the second rank gives up");
    workers.barrier().unwrap();
}

#[test]
fn ranks_add_up_and_need_not_finalize() {
    jobs("adding").for_each(|(has_succeeded, output)| assert!(has_succeeded, "{output}"));
}

#[test]
fn a_panic_ends_the_job() {
    for (has_succeeded, output) in jobs("panicking") {
        assert!(!has_succeeded && output.contains("gives up") && output.contains("worker 1 failed"), "{output}");
    }
}
