//! How workers share a minibatch.

use cinetik_core::{Result, ensure};

/// Who gets which sequences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dealing {
    /// The workers share the minibatch that one process would get, as evenly as its sequences allow. So all keep the
    /// same place in the data. If it has fewer sequences than there are workers, some get nothing this time.
    Exact,
    /// The same, but a minibatch grows until every worker has a sequence, unless the data or a sweep in memory ends.
    Plenty,
    /// As in CNTK: workers take turns with sequences, or with whole chunks if those are shuffled. Each fills its part
    /// of the size on its own, and one without a chunk gets nothing.
    Turns,
}

/// One of several processes that share each minibatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Worker {
    rank: usize,
    count: usize,
    dealing: Dealing,
}

impl Worker {
    /// The only worker.
    pub const ALONE: Self = Self { rank: 0, count: 1, dealing: Dealing::Plenty };

    /// With [`Dealing::Plenty`].
    pub fn new(rank: usize, count: usize) -> Result<Self> {
        ensure!(rank < count, "there is no worker {rank} among {count}, which are counted from 0");
        Ok(Self { rank, count, ..Self::ALONE })
    }

    /// For one of so many `processes` that asks for a partition of the data. Several keep in step, and a lone one gets
    /// CNTK's partitions.
    pub fn partition(rank: usize, count: usize, processes: usize) -> Result<Self> {
        Ok(Self::new(rank, count)?.dealt(if processes == 1 && count > 1 { Dealing::Turns } else { Dealing::Plenty }))
    }

    pub fn dealt(self, dealing: Dealing) -> Self {
        Self { dealing, ..self }
    }

    pub fn dealing(self) -> Dealing {
        self.dealing
    }

    pub fn rank(self) -> usize {
        self.rank
    }

    pub fn count(self) -> usize {
        self.count
    }

    /// Whether item `index` falls to this worker when items are dealt in turn.
    pub(crate) fn owns(self, index: usize) -> bool {
        index % self.count == self.rank
    }

    /// How many of `total` items fall to this worker.
    pub(crate) fn share_of(self, total: usize) -> usize {
        total / self.count + usize::from(self.rank < total % self.count)
    }
}

/// Deals the sequences of one minibatch, each to the worker who has the fewest samples so far.
pub(crate) struct Dealer {
    worker: Worker,
    /// Ties go to the workers in turn from this one.
    first: usize,
    /// The samples of those who have any, in that order.
    loads: Vec<usize>,
}

impl Dealer {
    /// For a minibatch that follows so many `sequences`. Sequences of one length go round as they do in CNTK.
    pub fn new(worker: Worker, sequences: usize) -> Self {
        Self { worker, first: sequences % worker.count, loads: Vec::new() }
    }

    /// Whether the minibatch must take another sequence, however full it is.
    pub fn wants_more(&self) -> bool {
        self.loads.len() < if self.worker.dealing == Dealing::Exact { 1 } else { self.worker.count }
    }

    /// Tells whether the next sequence, which has so many `samples`, falls to this worker.
    pub fn deal(&mut self, samples: usize) -> bool {
        let Worker { rank, count, .. } = self.worker;
        if self.loads.len() < count {
            self.loads.push(0);
        }
        let (turn, load) = self.loads.iter_mut().enumerate().min_by_key(|(_, load)| **load).expect("there is a worker");
        *load += samples.max(1);
        turn == if rank >= self.first { rank - self.first } else { count - self.first + rank }
    }
}
