//! Cinetik's intermediate representation.
//!
//! A [`Program`] is a flat graph of a few primitives, made with a [`Builder`]. Each value is a number of rows, set by
//! its [`Space`] when the program is called, times a static shape. The compiler turns a program into a
//! [`plan::Plan`], which a [`Backend`] runs.

mod backend;
mod build;
mod host;
#[cfg(feature = "naive")]
pub mod naive;
pub mod plan;
mod print;
mod program;
pub mod random;
mod rows;
mod scalar;
mod verify;
mod window;

pub use backend::{Backend, Call, Executable};
pub use build::{Builder, Operand, RowSparse};
pub use host::{HostContext, HostOp, HostSite, Memo};
pub use program::{Id, Input, Node, Op, Program, Reduction, Role, Signature, Type, reduced_run};
pub use rows::{Extent, Layout, MapId, RowMap, RowMatrix, Rows, Space};
pub use scalar::Scalar;
pub use window::{ConvPass, Pooling, Window};
