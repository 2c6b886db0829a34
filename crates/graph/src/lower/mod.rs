//! Turns a graph into a program.

mod context;

pub use context::Lowering;
