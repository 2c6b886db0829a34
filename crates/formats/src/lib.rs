//! Model files. CNTK's v2 format is the native one; [`load`] tells the others by their first bytes.
//!
//! ```
//! use cinetik_graph::ops::times;
//! use cinetik_graph::{Parameter, Type, Variable};
//!
//! let model = times(Variable::input("x", Type::batch(4))?, Parameter::new("W", [4, 2], 0.5)?)?;
//! let loaded = cinetik_formats::from_bytes(&cinetik_formats::to_bytes(&model)?)?;
//! assert_eq!(loaded.parameters()[0].value()?, model.parameters()[0].value()?);
//! # Ok::<(), cinetik_core::Error>(())
//! ```

pub mod atomic;
pub mod dictionary;
mod inline;
mod model;
mod names;
pub mod onnx;
mod order;
pub mod plot;
pub mod raw;
mod source;
pub mod v1;
pub mod v2;
pub mod weights;

pub use model::{Format, Loader, UserFactory, from_bytes, load, restore, save, to_bytes};

const _: () = assert!(cfg!(target_endian = "little"), "weights are read and written as they lie in memory");
