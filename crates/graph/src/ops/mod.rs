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

mod elementwise;
mod products;
mod reductions;
pub mod sequence;
mod shapes;

pub use elementwise::*;
pub use products::*;
pub use reductions::*;
pub use shapes::*;

#[rustfmt::skip]
pub(crate) const TABLES: &[&[crate::table::Op]] = &[
    elementwise::TABLE,
    products::TABLE,
    reductions::TABLE,
    sequence::TABLE,
    shapes::TABLE,
];
