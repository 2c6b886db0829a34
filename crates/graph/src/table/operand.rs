//! What may stand where an op wants a variable, and the arithmetic operators.

use std::ops::{Add, Div, Mul, Neg, Sub};

use cinetik_core::{Array, Result, Shape};

use crate::{Constant, Function, Parameter, Variable, ops};

/// A variable, a function with one output, a number or an array; or a `Result` of one, so a formula needs one `?`.
pub trait Operand {
    fn into_variable(self) -> Result<Variable>;
}

/// A list or tuple of operands, in which a function stands for all its outputs.
pub trait Operands {
    fn into_variables(self) -> Result<Vec<Variable>>;
}

macro_rules! operand {
    ($($type:ty),+: $self:ident => $variable:expr, $all:expr) => {$(
        impl Operand for $type {
            fn into_variable($self) -> Result<Variable> {
                $variable
            }
        }

        impl Operands for $type {
            fn into_variables($self) -> Result<Vec<Variable>> {
                $all
            }
        }
    )+};
    ($($type:ty),+: $self:ident => $variable:expr) => {
        operand!($($type),+: $self => $variable, Ok(vec![$self.into_variable()?]));
    };
}

operand!(Variable: self => Ok(self));
operand!(Parameter, Constant: self => Ok(self.into()));
operand!(Function: self => self.output(), Ok(self.outputs()));
operand!(Array: self => Ok(Constant::from_array("", self).into()));
// A number takes the element type of the operands beside it.
operand!(f64: self => Constant::new("", Shape::scalar(), self).map(Into::into));
operand!(f32, i32: self => f64::from(self).into_variable());

impl<T: Operand + Clone> Operand for &T {
    fn into_variable(self) -> Result<Variable> {
        self.clone().into_variable()
    }
}

impl<T: Operand> Operand for Result<T> {
    fn into_variable(self) -> Result<Variable> {
        self?.into_variable()
    }
}

impl<T: Operands + Clone> Operands for &T {
    fn into_variables(self) -> Result<Vec<Variable>> {
        self.clone().into_variables()
    }
}

impl<T: Operands> Operands for Result<T> {
    fn into_variables(self) -> Result<Vec<Variable>> {
        self?.into_variables()
    }
}

impl<T: Operands> Operands for Vec<T> {
    fn into_variables(self) -> Result<Vec<Variable>> {
        Ok(self.into_iter().map(T::into_variables).collect::<Result<Vec<_>>>()?.concat())
    }
}

impl<T: Operands + Clone> Operands for &[T] {
    fn into_variables(self) -> Result<Vec<Variable>> {
        self.to_vec().into_variables()
    }
}

impl<T: Operands, const N: usize> Operands for [T; N] {
    fn into_variables(self) -> Result<Vec<Variable>> {
        Vec::from(self).into_variables()
    }
}

macro_rules! tuple {
    ($($item:ident: $index:tt),+) => {
        impl<$($item: Operands),+> Operands for ($($item,)+) {
            fn into_variables(self) -> Result<Vec<Variable>> {
                Ok([$(self.$index.into_variables()?),+].concat())
            }
        }
    };
}

tuple!(A: 0, B: 1);
tuple!(A: 0, B: 1, C: 2);
tuple!(A: 0, B: 1, C: 2, D: 3);

macro_rules! operator {
    ($trait:ident, $method:ident, $op:path, $type:ty) => {
        impl<R: Operand> $trait<R> for $type {
            type Output = Result<Function>;

            fn $method(self, right: R) -> Result<Function> {
                $op(self, right)
            }
        }

        operator!($trait, $method, $op, $type, after f64);
        operator!($trait, $method, $op, $type, after Result<Function>);
    };
    ($trait:ident, $method:ident, $op:path, $type:ty, after $left:ty) => {
        impl $trait<$type> for $left {
            type Output = Result<Function>;

            fn $method(self, right: $type) -> Result<Function> {
                $op(self, right)
            }
        }
    };
}

macro_rules! operators {
    ($($type:ty),+) => {$(
        operator!(Add, add, ops::plus, $type);
        operator!(Sub, sub, ops::minus, $type);
        operator!(Mul, mul, ops::element_times, $type);
        operator!(Div, div, ops::element_divide, $type);

        impl Neg for $type {
            type Output = Result<Function>;

            fn neg(self) -> Result<Function> {
                ops::negate(self)
            }
        }
    )+};
}

operators!(Variable, &Variable, Function, &Function, Parameter, &Parameter, Constant, &Constant);
