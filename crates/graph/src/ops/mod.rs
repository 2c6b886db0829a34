//! The ops from which graphs are built.
//!
//! Each takes its optional parameters through a builder of the same name:
//!
//! ```
//! use cinetik_graph::ops::{reduce_sum, tanh, times};
//! use cinetik_graph::{Parameter, Type, Variable};
//!
//! let x = Variable::input("x", Type::batch(4))?;
//! let (w, b) = (Parameter::new("w", [4, 2], 0.5)?, Parameter::new("b", 2, 0.0)?);
//! let total = reduce_sum::with().axis(0).name("total").of(tanh(times(&x, &w) + &b))?;
//! assert_eq!(total.output()?.shape(), [1].into());
//! # Ok::<(), cinetik_core::Error>(())
//! ```

mod activations;
mod arithmetic;
mod composite;
mod ctc;
mod dynamic_axes;
mod images;
mod lattices;
mod logic;
mod lookups;
mod losses;
mod many_classes;
mod metrics;
mod normalization;
mod products;
pub mod random;
mod reductions;
mod rnn_stack;
mod sampling;
pub mod sequence;
mod shapes;
mod trigonometry;
mod values;

pub use activations::*;
pub use arithmetic::*;
pub use ctc::*;
pub use dynamic_axes::*;
pub use images::*;
pub use lattices::*;
pub use logic::*;
pub use lookups::*;
pub use losses::*;
pub use many_classes::*;
pub use metrics::*;
pub use normalization::*;
pub use products::*;
pub use reductions::*;
pub use rnn_stack::*;
pub use sampling::*;
pub use shapes::*;
pub use trigonometry::*;
pub use values::*;

#[rustfmt::skip]
pub(crate) const TABLES: &[&[crate::table::Op]] = &[
    activations::TABLE,
    arithmetic::TABLE,
    ctc::TABLE,
    dynamic_axes::TABLE,
    images::TABLE,
    lattices::TABLE,
    logic::TABLE,
    lookups::TABLE,
    losses::TABLE,
    many_classes::TABLE,
    metrics::TABLE,
    normalization::TABLE,
    products::TABLE,
    random::TABLE,
    reductions::TABLE,
    rnn_stack::TABLE,
    sampling::TABLE,
    sequence::TABLE,
    shapes::TABLE,
    trigonometry::TABLE,
    values::TABLE,
];
