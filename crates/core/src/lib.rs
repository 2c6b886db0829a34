//! The vocabulary that every layer of Cinetik shares: shapes, axes, arrays, values, dictionaries, devices and errors.

mod allocate;
mod array;
mod axis;
mod device;
mod dictionary;
mod dims;
mod element;
mod error;
mod shape;
mod sparse;
mod value;

pub use allocate::{try_collect, try_filled, try_owned, try_reserve};
pub use array::Array;
pub use axis::Axis;
pub use device::{Device, DeviceMemory};
pub use dictionary::{Dictionary, DictionaryValue};
pub use dims::Dims;
pub use element::{DataType, Element, Numbers};
pub use error::{Error, Result, catching_panics};
pub use shape::Shape;
pub use sparse::Csr;
pub use value::{Mask, MaskKind, Sequences, Value};
