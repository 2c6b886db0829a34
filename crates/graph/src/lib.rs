//! Cinetik's symbolic graph: variables and functions, the ops that make them, and their way to a running program.

mod graph;
mod initializer;
mod lower;
pub mod ops;
pub mod primitives;
pub mod table;

pub use graph::{
    Block, CloneMethod, Constant, Contents, DynamicAxes, Function, Item, Operation, Parameter, Type, UserFunction,
    UserOutput, UserState, Variable, VariableKind, WeakFunction, allow_renaming_functions, as_block, as_composite,
    combine,
};
pub use initializer::Initializer;
pub use table::{Operand, Operands};
