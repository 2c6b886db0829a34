//! ONNX files, written and read.
//!
//! ONNX has no dynamic axes, so they lead each shape: `[batch, ..]`, or `[sequence, batch, ..]`. The sequences of one
//! batch have one length.

mod export;
mod import;
mod proto;
mod tensor;

pub use export::{Weights, save, to_bytes};
pub(crate) use import::{is_onnx, read};

const PRODUCER: &str = "Cinetik";
