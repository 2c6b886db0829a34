//! Arguments of any type, as other languages pass them.

use cinetik_core::{Array, Axis, DataType, Error, Result, Shape, invalid};

use super::Operand;
use crate::{Function, Initializer, Variable};

/// An argument of an op.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    None,
    Bool(bool),
    Int(i64),
    Number(f64),
    Text(String),
    Axis(Axis),
    DataType(DataType),
    Variable(Variable),
    Array(Array),
    Function(Function),
    Initializer(Initializer),
    List(Vec<Argument>),
}

/// What a parameter of an op takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A variable. A number or an array becomes a constant.
    Operand,
    Bool,
    Int,
    Number,
    Text,
    /// A list of CNTK's signed dimensions, or one of them.
    Shape,
    /// An axis, or the index of a static one.
    Axis,
    DataType,
    Array,
    /// A function to apply, such as a layer's activation.
    Function,
    /// An initializer, a number or an array.
    Initializer,
    /// A list, or one item of it.
    List(&'static Kind),
    Optional(&'static Kind),
}

/// A type that a parameter of an op may have.
pub trait Param: Sized {
    const KIND: Kind;

    fn from_argument(argument: Argument) -> Result<Self>;
    fn into_argument(self) -> Argument;
}

fn expected(wanted: &str, found: &Argument) -> Error {
    invalid!("expected {wanted}, found {found:?}")
}

macro_rules! param {
    ($type:ty, $kind:ident, $wanted:literal, $into:expr, { $($pattern:pat $(if $guard:expr)? => $value:expr),+ $(,)? }) => {
        impl Param for $type {
            const KIND: Kind = Kind::$kind;

            fn from_argument(argument: Argument) -> Result<Self> {
                match argument {
                    $($pattern $(if $guard)? => Ok($value),)+
                    other => Err(expected($wanted, &other)),
                }
            }

            fn into_argument(self) -> Argument {
                $into(self)
            }
        }
    };
}

param!(bool, Bool, "true or false", Argument::Bool, { Argument::Bool(flag) => flag, Argument::Int(n @ (0 | 1)) => n == 1 });
param!(isize, Int, "an integer", |n| Argument::Int(n as i64), { Argument::Int(n) => n as isize });
param!(usize, Int, "an integer of 0 or more", |n| Argument::Int(n as i64), { Argument::Int(n) if n >= 0 => n as usize });
param!(f64, Number, "a number", Argument::Number, { Argument::Number(x) => x, Argument::Int(n) => n as f64 });
param!(String, Text, "a string", Argument::Text, { Argument::Text(text) => text });
param!(DataType, DataType, "an element type", Argument::DataType, { Argument::DataType(data_type) => data_type });
param!(Array, Array, "an array", Argument::Array, { Argument::Array(array) => array });
param!(Function, Function, "a function", Argument::Function, { Argument::Function(function) => function });
param!(Initializer, Initializer, "an initializer, an array or a number", Argument::Initializer, {
    Argument::Initializer(initializer) => initializer,
    Argument::Array(array) => array.into(),
    Argument::Number(x) => x.into(),
    Argument::Int(n) => (n as f64).into(),
});
param!(Axis, Axis, "an axis", |axis| match axis {
    Axis::Static(index) => Argument::Int(index as i64),
    other => Argument::Axis(other),
}, {
    Argument::Axis(axis) => axis,
    Argument::Int(index) => Axis::Static(index as isize),
});
param!(Variable, Operand, "a variable, an array or a number", Argument::Variable, {
    Argument::Variable(variable) => variable,
    Argument::Array(array) => array.into_variable()?,
    Argument::Number(x) => x.into_variable()?,
    Argument::Int(n) => (n as f64).into_variable()?,
    Argument::Bool(flag) => f64::from(flag).into_variable()?,
});

impl Param for Shape {
    const KIND: Kind = Kind::Shape;

    fn from_argument(argument: Argument) -> Result<Self> {
        Self::from_signed(&Vec::<isize>::from_argument(argument)?.into_iter().map(|dim| dim as i64).collect::<Vec<_>>())
    }

    fn into_argument(self) -> Argument {
        Argument::List(self.to_signed().into_iter().map(Argument::Int).collect())
    }
}

impl<T: Param> Param for Vec<T> {
    const KIND: Kind = Kind::List(&T::KIND);

    fn from_argument(argument: Argument) -> Result<Self> {
        match argument {
            Argument::List(items) => items.into_iter().map(T::from_argument).collect(),
            one => Ok(vec![T::from_argument(one)?]),
        }
    }

    fn into_argument(self) -> Argument {
        Argument::List(self.into_iter().map(T::into_argument).collect())
    }
}

impl<T: Param> Param for Option<T> {
    const KIND: Kind = Kind::Optional(&T::KIND);

    fn from_argument(argument: Argument) -> Result<Self> {
        if matches!(argument, Argument::None) { Ok(None) } else { T::from_argument(argument).map(Some) }
    }

    fn into_argument(self) -> Argument {
        self.map_or(Argument::None, T::into_argument)
    }
}
