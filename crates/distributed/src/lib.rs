//! Communication among the processes that `mpiexec` starts.
//!
//! MPI is loaded at run time, and only under a launcher. A program that runs alone is its own only worker.
//!
//! ```
//! use cinetik_core::Array;
//!
//! let workers = cinetik_distributed::mpi_communicator()?;
//! let sums = workers.aggregate(&[Array::from(1.0f32)])?;
//! assert_eq!(sums[0].item()?, workers.workers().len() as f64);
//! # Ok::<(), cinetik_core::Error>(())
//! ```

mod communicator;
mod exit;
mod job;
mod launcher;
mod link;
mod mpi;
mod quantization;
mod sum;

pub use communicator::{Communicator, WorkerDescriptor, mpi_communicator, quantized_mpi_communicator};
pub use exit::guard_job;
pub use job::{Pending, abort};
pub use launcher::launched_workers;
pub use quantization::Quantization;
pub use sum::{Summand, Summed, TableRows};
