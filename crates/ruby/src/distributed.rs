//! `CNTK::Native::Communicator`. A worker is a pair of its rank and its host.

use cinetik_core::{Array, Dictionary};
use cinetik_distributed::{Communicator, Quantization, WorkerDescriptor, mpi_communicator};

use crate::convert::converts;
use crate::define::{Modules, class, methods, wrap};
use crate::error::Result;
use crate::lock::compute;

wrap!(Holder(Communicator) as "CNTK::Native::Communicator");

converts! {
    WorkerDescriptor: |object| {
        let (global_rank, host_id) = <(usize, String)>::from_ruby(object)?;
        Self { global_rank, host_id }
    }, |worker| (worker.global_rank, worker.host_id);
}

pub fn define(modules: Modules) -> Result<()> {
    let communicator = class(modules.native, "Communicator")?;
    methods! { self in communicator;
        world() => compute(mpi_communicator)?,
        finalize() => compute(Communicator::finalize)?,
        abort(cause: String) => cinetik_distributed::abort(&cause),
    }
    methods! { communicator;
        quantized(this: Communicator, zero_threshold: bool, own_stripe: bool, bits: usize) => {
            this.quantized(Quantization { bits, zero_threshold, own_stripe })?
        },
        workers(this: Communicator) => this.workers().to_vec(),
        rank(this: Communicator) => this.rank(),
        sub_group(this: Communicator, workers: Vec<WorkerDescriptor>) => this.sub_group(&workers)?,
        barrier(this: Communicator) => compute(|| this.barrier())?,
        aggregate(this: Communicator, values: Vec<Array>) => compute(|| this.aggregate(&values))?,
        quantized_aggregate(this: Communicator, values: Vec<Array>, residues: Vec<Array>) => {
            let mut residues = residues;
            (compute(|| this.quantized_aggregate(&values, &mut residues))?, residues)
        },
        concatenate(this: Communicator, value: Array) => compute(|| this.concatenate(&value))?,
        gather(this: Communicator, own: Dictionary) => compute(|| this.gather(&own))?,
        broadcast(this: Communicator, own: Dictionary) => compute(|| this.broadcast(&own))?,
    }
    Ok(())
}
