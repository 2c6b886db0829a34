//! The CNTK binary format. All numbers are little-endian, and counts are `u32`.
//!
//! ```text
//! file    magic, version, chunks, header, u64 offset of the header
//! header  magic, chunk count, stream count,
//!         for each stream: u8 is sparse, name length, name, u8 is f64, values a sample
//!         for each chunk:  u64 offset, sequence count, sample count
//! chunk   the sample count of each sequence, then for each stream each sequence
//! dense   sample count, values
//! sparse  sample count, value count, values, their indices, the value count of each sample
//! ```

mod reader;
mod writer;

pub use reader::CbfDeserializer;
pub use writer::CbfWriter;

const MAGIC: &[u8; 8] = b"nib_ktnc";
const VERSION: usize = 1;
