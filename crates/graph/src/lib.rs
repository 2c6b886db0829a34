//! Cinetik's symbolic graph: variables and functions, the ops that make them, and their way to a running program.

pub mod execute;
mod graph;
mod initializer;
pub mod layers;
mod lower;
pub mod ops;
pub mod primitives;
mod seed;
pub mod table;

pub use graph::{
    Block, CloneMethod, Constant, Contents, DynamicAxes, Function, Item, Operation, Parameter, Type, UserFunction,
    UserOutput, UserState, Variable, VariableKind, WeakFunction, allow_renaming_functions, as_block, as_composite,
    combine,
};
pub use initializer::{Distribution, Initializer, Random};
pub use seed::{next_random_seed, reset_random_seed, set_fixed_random_seed};
pub use table::{Operand, Operands};
