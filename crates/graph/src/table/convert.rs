//! What Rust code may pass for each type of parameter.

use cinetik_core::{Array, Axis, DataType, Result, Shape};

use super::{Operand, Operands};
use crate::Variable;

/// Can be the argument for a parameter of type `T`.
pub trait Converts<T> {
    fn convert(self) -> Result<T>;
}

impl<A: Operand> Converts<Variable> for A {
    fn convert(self) -> Result<Variable> {
        self.into_variable()
    }
}

impl<A: Operands> Converts<Vec<Variable>> for A {
    fn convert(self) -> Result<Vec<Variable>> {
        self.into_variables()
    }
}

impl<T, A: Converts<T>> Converts<Option<T>> for A {
    fn convert(self) -> Result<Option<T>> {
        Converts::<T>::convert(self).map(Some)
    }
}

macro_rules! through_into {
    ($($type:ty),+) => {$(
        impl<A: Into<$type>> Converts<$type> for A {
            fn convert(self) -> Result<$type> {
                Ok(self.into())
            }
        }
    )+};
}

through_into!(String, Shape, Array, DataType);

/// Converts `$given` to `$type`, and one or several of them to a list.
macro_rules! with_lists {
    ($($given:ty => $type:ty),+) => {$(
        impl Converts<$type> for $given {
            fn convert(self) -> Result<$type> {
                Ok(self.into())
            }
        }

        impl Converts<Vec<$type>> for $given {
            fn convert(self) -> Result<Vec<$type>> {
                Ok(vec![self.into()])
            }
        }

        impl Converts<Vec<$type>> for &[$given] {
            fn convert(self) -> Result<Vec<$type>> {
                Ok(self.iter().cloned().map(Into::into).collect())
            }
        }

        impl Converts<Vec<$type>> for Vec<$given> {
            fn convert(self) -> Result<Vec<$type>> {
                Ok(self.into_iter().map(Into::into).collect())
            }
        }

        impl<const N: usize> Converts<Vec<$type>> for [$given; N] {
            fn convert(self) -> Result<Vec<$type>> {
                Ok(self.into_iter().map(Into::into).collect())
            }
        }
    )+};
}

with_lists!(bool => bool, usize => usize, isize => isize, f64 => f64, Axis => Axis, i32 => Axis);
