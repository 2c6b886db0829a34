//! The symbolic graph: variables, the functions that connect them, and the inference of their types.

mod block;
mod capture;
mod clone;
pub(crate) mod edits;
mod function;
pub(crate) mod infer;
pub(crate) mod leaf;
pub(crate) mod node;
pub(crate) mod order;
mod replace;
mod ring;
mod types;
mod uid;
mod user;
pub(crate) mod variable;
mod walk;

pub use block::{Block, as_block};
pub use clone::CloneMethod;
pub use function::{Function, WeakFunction, allow_renaming_functions, as_composite, combine};
pub use leaf::{Constant, Contents, Parameter};
pub use node::Operation;
pub use types::{DynamicAxes, Type};
pub use user::{UserFunction, UserOutput, UserState};
pub use variable::{Variable, VariableKind};
pub use walk::Item;
