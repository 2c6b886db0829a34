//! `CNTK::Native::Source`, the reader behind a `MinibatchSource`.

use std::sync::Arc;

use cinetik_core::Dictionary;
use cinetik_distributed::launched_workers;
use cinetik_io::{MinibatchData, MinibatchSource, Source, StreamInformation, Worker, means_and_inverse_deviations};
use parking_lot::Mutex;

use crate::define::{Modules, class, methods, wrap};
use crate::error::Result;
use crate::lock::compute;

/// It is locked only without Ruby's global lock, so that neither waits for the other.
pub type Shared = Arc<Mutex<MinibatchSource>>;

wrap!(Holder(Shared) as "CNTK::Native::Source");

pub fn define(modules: Modules) -> Result<()> {
    let source = class(modules.native, "Source")?;
    methods! { self in source;
        open(configuration: Dictionary) => {
            Arc::new(Mutex::new(compute(|| MinibatchSource::from_config(&configuration))?))
        },
    }
    methods! { source;
        streams(this: Shared) => {
            let describe = |stream: StreamInformation| (stream.name, stream.shape, stream.data_type, stream.is_sparse);
            compute(|| Ok(this.lock().streams().to_vec()))?.into_iter().map(describe).collect::<Vec<_>>()
        },
        read(this: Shared, samples: usize, partition_index: usize, num_data_partitions: usize) => {
            let worker = Worker::partition(partition_index, num_data_partitions, launched_workers())?;
            let minibatch = compute(|| this.lock().next_share(samples, worker))?;
            let describe =
                |(name, it): (String, MinibatchData)| (name, it.value, it.sequences, it.samples, it.ends_sweep);
            minibatch.into_iter().flatten().map(describe).collect::<Vec<_>>()
        },
        checkpoint(this: Shared) => compute(|| this.lock().checkpoint())?,
        restore(this: Shared, checkpoint: Dictionary) => compute(|| this.lock().restore(&checkpoint))?,
        moments(this: Shared, streams: Vec<String>) => {
            let names: Vec<_> = streams.iter().map(String::as_str).collect();
            let moments = compute(|| means_and_inverse_deviations(&mut *this.lock(), &names))?;
            moments.into_iter().map(|moments| (moments.mean, moments.inverse_deviation)).collect::<Vec<_>>()
        },
    }
    Ok(())
}
