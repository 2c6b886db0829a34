//! Readers: minibatches from data that may be larger than memory.
//!
//! A [`Deserializer`] turns one file format into [`Chunk`]s of sequences. A [`MinibatchSource`] joins deserializers,
//! shuffles their sequences and packs them into [`Minibatch`]es. Training takes any [`Source`].
//!
//! ```
//! use cinetik_io::{CtfDeserializer, MinibatchSource, Source, StreamInformation};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("train.ctf");
//! # std::fs::write(&path, "|x 1 2 |y 0:1\n|x 3 4 |y 2:1\n").unwrap();
//! let streams = [StreamInformation::dense("features", 2).field("x"), StreamInformation::sparse("labels", 3).field("y")];
//! let mut source = MinibatchSource::builder(CtfDeserializer::open(path, streams)?).max_sweeps(1).build()?;
//! while let Some(minibatch) = source.next_minibatch(64)? {
//!     assert_eq!(minibatch["features"].value.shape()[..], [2, 1, 2]);
//! }
//! # Ok::<(), cinetik_core::Error>(())
//! ```

mod bytes;
mod cbf;
mod chunk;
mod config;
mod ctf;
mod fault;
mod file;
mod fork;
pub mod image;
mod memory;
mod minibatch;
mod pool;
mod source;
mod speech;
mod statistics;
mod stream;

pub use self::image::ImageDeserializer;
pub use cbf::{CbfDeserializer, CbfWriter};
pub use chunk::{Chunk, Deserializer, Key, Samples, Selection, Table};
pub use config::{FULL_DATA_SWEEP, INFINITELY_REPEAT, deserializers_from_config};
pub use ctf::CtfDeserializer;
pub use fault::Tolerance;
pub use memory::MemorySource;
pub use minibatch::{Minibatch, MinibatchData};
pub use pool::share_cores;
pub use source::{Builder, Dealing, MinibatchSource, Shuffle, Source, Worker};
pub use speech::{HtkDeserializer, MlfDeserializer};
pub use statistics::{Moments, means_and_inverse_deviations};
pub use stream::StreamInformation;
