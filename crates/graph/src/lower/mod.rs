//! Turns a graph into a program: [`flat`] inlines blocks, [`specialise`] makes shapes concrete, and [`Draft`] has each
//! primitive add itself through a [`Lowering`].

mod batches;
mod context;
mod draft;
pub(crate) mod flat;
pub(crate) mod selection;
pub(crate) mod specialise;
mod user;
pub(crate) mod wiring;

pub use context::Lowering;
pub use draft::Draft;
pub(crate) use draft::{Form, Manner};
