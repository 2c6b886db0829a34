//! From chunks to minibatches.
//!
//! `timeline` lays the sequences of all sweeps in one order, `cursor` walks it and picks the pieces of each
//! minibatch, and `pack` copies or decodes them. `reader` drives the three, ahead of need where that pays.

mod builder;
mod cursor;
mod join;
mod pack;
mod reader;
mod timeline;
mod worker;

use cinetik_core::{Dictionary, Result, invalid};

pub use builder::{Builder, Shuffle};
pub use reader::MinibatchSource;
pub(crate) use worker::Dealer;
pub use worker::{Dealing, Worker};

use crate::{Minibatch, StreamInformation};

/// Anything that delivers minibatches and can go back to an earlier place.
pub trait Source: Send {
    fn streams(&self) -> &[StreamInformation];

    /// `worker`'s share of the next minibatch of about `samples` samples in all, or `None` if it gets nothing.
    fn next_share(&mut self, samples: usize, worker: Worker) -> Result<Option<Minibatch>>;

    /// The present place, for [`Source::restore`].
    fn checkpoint(&self) -> Result<Dictionary>;

    /// Goes on from a checkpoint. After a failure the place is unchanged.
    fn restore(&mut self, checkpoint: &Dictionary) -> Result<()>;

    /// Whether the data repeats for ever.
    fn is_infinite(&self) -> bool;

    /// As many whole sequences as fit in `samples`, and at least one; `None` at the end of the data.
    fn next_minibatch(&mut self, samples: usize) -> Result<Option<Minibatch>> {
        self.next_share(samples, Worker::ALONE)
    }

    /// The stream called `name`.
    fn stream(&self, name: &str) -> Result<&StreamInformation> {
        let names = || self.streams().iter().map(|stream| &stream.name).collect::<Vec<_>>();
        let found = self.streams().iter().find(|stream| stream.name == name);
        found.ok_or_else(|| invalid!("there is no stream '{name}' among {:?}", names()))
    }
}
