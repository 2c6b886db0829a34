//! Model files.

pub mod atomic;
pub mod dictionary;
mod source;

const _: () = assert!(cfg!(target_endian = "little"), "weights are read and written as they lie in memory");
