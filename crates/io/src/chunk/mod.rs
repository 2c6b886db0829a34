//! What a file format must provide: chunks of sequences.

mod cache;
mod rows;
mod samples;
mod table;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cinetik_core::Result;

pub(crate) use cache::ChunkCache;
pub(crate) use rows::{Rows, Values};
pub use samples::Samples;
pub use table::Table;
pub(crate) use table::{Column, Tables};

use crate::{StreamInformation, Tolerance};

/// A data set cut into chunks: the units that are loaded, held in a shuffling window and dealt to workers.
pub trait Deserializer: Send + Sync + 'static {
    fn streams(&self) -> &[StreamInformation];

    fn chunk_count(&self) -> usize;

    /// Loads a chunk. It must hold the same sequences every time.
    fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>>;

    /// The key of each sequence of a chunk. Worth overriding where they are known without loading it.
    fn keys(&self, index: usize) -> Result<Vec<Option<Key>>> {
        let chunk = self.chunk(index)?;
        Ok((0..chunk.sequence_count()).map(|sequence| chunk.key(sequence)).collect())
    }

    /// Whether [`Deserializer::chunk`] may be called ahead of need, from another thread.
    fn allows_prefetch(&self) -> bool {
        true
    }

    /// Whether [`Chunk::read`] decodes, and so is worth spreading over threads and running ahead.
    fn decodes_on_read(&self) -> bool {
        false
    }

    /// Whether, when joined, each sequence's one sample is repeated to the length of the first deserializer's.
    fn broadcasts(&self) -> bool {
        false
    }

    /// Offers an allowance for malformed sequences.
    fn tolerate(&mut self, _tolerance: &Tolerance) {}
}

/// Sequences, each with one or more samples in every stream. Streams are numbered as their deserializer lists them.
pub trait Chunk: Send + Sync {
    fn sequence_count(&self) -> usize;

    /// The number of samples that a sequence has in a stream.
    fn length(&self, sequence: usize, stream: usize) -> usize;

    /// What matches a sequence with those of other deserializers. Without a key, its place in the data does.
    fn key(&self, _sequence: usize) -> Option<Key> {
        None
    }

    /// Appends the selected samples to `out`.
    fn read(&self, selection: Selection, out: &mut Samples) -> Result<()>;
}

/// Some steps of one stream of one sequence.
#[derive(Clone, Debug)]
pub struct Selection {
    pub sequence: usize,
    pub stream: usize,
    pub steps: Range<usize>,
    /// For random transforms: the same for all streams of a sequence, and new in each sweep.
    pub seed: u64,
}

/// The identifier of a sequence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Number(u64),
    Name(Arc<str>),
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Name(text.into()), Self::Number)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}
