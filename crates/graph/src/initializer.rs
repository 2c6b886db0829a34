//! Recipes for the first value of a parameter.

use cinetik_core::{Array, DataType, Result, Shape};

/// How a parameter gets its first value, once its shape is settled.
#[derive(Clone, Debug, PartialEq)]
pub enum Initializer {
    /// This number everywhere.
    Constant(f64),
}

impl Initializer {
    /// Fixes any seed that was left open. Called as a parameter is made, so its value does not depend on when it is read.
    pub fn seeded(self) -> Self {
        self
    }

    /// The value for a settled `shape`.
    pub fn sample(&self, shape: &Shape, data_type: DataType) -> Result<Array> {
        match *self {
            Self::Constant(value) => Array::filled(shape, data_type, value),
        }
    }
}

impl From<f64> for Initializer {
    fn from(value: f64) -> Self {
        Self::Constant(value)
    }
}
