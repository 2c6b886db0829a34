//! Learners that several workers share.
//!
//! `start` and `team` keep the workers in step. `gradients` adds up their gradients while the backward pass runs, and `blocks`
//! merges their models now and then instead. `checkpoint` keeps what only one worker knows.

mod blocks;
pub(crate) mod checkpoint;
pub(crate) mod gradients;
pub(crate) mod roll_call;
mod start;
mod team;

use std::sync::Arc;

use cinetik_core::{Result, ensure};
use cinetik_distributed::{Communicator, Quantization};
use parking_lot::Mutex;

pub use blocks::BlockMomentum;
pub(crate) use team::Team;

use crate::Learner;

/// How a learner is shared.
pub(crate) struct Distribution {
    communicator: Communicator,
    after: usize,
    scheme: Scheme,
    stage: Mutex<Stage>,
}

enum Scheme {
    Gradients(gradients::Exchange),
    Blocks(blocks::Blocks),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Made, or restored.
    New,
    /// It has learned alone, so its averages may differ from the other workers'.
    Warm,
    Sharing,
}

impl Learner {
    /// This learner, fed the sum of all workers' gradients. They then train as one process would on all their data.
    ///
    /// Until `distributed_after` samples have been seen, each worker trains alone. The gradients are quantised if the
    /// communicator says so.
    pub fn data_parallel(&self, communicator: &Communicator, distributed_after: usize) -> Result<Self> {
        let exchange = gradients::Exchange::new(self.parameters().len());
        self.distributed(communicator, distributed_after, Scheme::Gradients(exchange))
    }

    /// The same with gradients of so many `bits`; one makes it 1-bit SGD. What is lost is added to the next gradient.
    pub fn quantized_data_parallel(
        &self,
        communicator: &Communicator,
        bits: usize,
        distributed_after: usize,
    ) -> Result<Self> {
        let quantization =
            communicator.quantization().map_or(Quantization::bits(bits), |it| Quantization { bits, ..it });
        self.data_parallel(&communicator.quantized(quantization)?, distributed_after)
    }

    /// This learner, working on each worker's own copy of the model. The copies are merged after each block.
    pub fn block_momentum(
        &self,
        communicator: &Communicator,
        settings: BlockMomentum,
        distributed_after: usize,
    ) -> Result<Self> {
        let blocks = blocks::Blocks::new(settings, communicator.size())?;
        self.distributed(communicator, distributed_after, Scheme::Blocks(blocks))
    }

    fn distributed(&self, communicator: &Communicator, after: usize, scheme: Scheme) -> Result<Self> {
        ensure!(self.distribution().is_none(), "the learner is already distributed");
        let distribution = Distribution { communicator: communicator.clone(), after, scheme, stage: Stage::New.into() };
        Ok(self.with_distribution(Arc::new(distribution)))
    }

    /// The workers who share this learner, if it is distributed.
    pub fn communicator(&self) -> Option<&Communicator> {
        self.distribution().map(|it| &it.communicator)
    }

    /// The samples of its warm start, if it is distributed.
    pub fn distributed_after(&self) -> Option<usize> {
        self.distribution().map(|it| it.after)
    }

    /// By how much a session multiplies the minibatch size: with block momentum, that is the size for each worker.
    pub fn minibatch_scale(&self) -> usize {
        self.blocks().and(self.communicator()).map_or(1, Communicator::size)
    }

    /// Where the gradients are added up, if there are other workers' to add.
    pub(crate) fn exchange(&self) -> Option<&gradients::Exchange> {
        match self.distribution().filter(|it| it.communicator.size() > 1).map(|it| &it.scheme) {
            Some(Scheme::Gradients(exchange)) => Some(exchange),
            _ => None,
        }
    }

    fn blocks(&self) -> Option<&blocks::Blocks> {
        if let Scheme::Blocks(blocks) = &self.distribution()?.scheme { Some(blocks) } else { None }
    }
}
