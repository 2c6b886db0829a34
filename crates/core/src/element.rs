use std::borrow::Cow;
use std::fmt;

use crate::{Result, try_collect};

/// The type of an array's elements. Those narrower than `Float32` are held and computed as `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DataType {
    Int8,
    Int16,
    Float16,
    #[default]
    Float32,
    Float64,
}

impl DataType {
    /// The name that NumPy gives the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Float16 => "float16",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
        }
    }

    /// The bytes that one element takes in a file.
    pub fn size(self) -> usize {
        match self {
            Self::Int8 => 1,
            Self::Int16 | Self::Float16 => 2,
            Self::Float32 => 4,
            Self::Float64 => 8,
        }
    }

    /// The type in which this one is held and computed.
    pub fn computed_as(self) -> Self {
        self.max(Self::Float32)
    }

    /// The value of this type that stands for `x`.
    pub fn round(self, x: f64) -> f64 {
        match self {
            Self::Int8 => (x as i8).into(),
            Self::Int16 => (x as i16).into(),
            Self::Float16 => half::f16::from_f64(x).into(),
            Self::Float32 => (x as f32).into(),
            Self::Float64 => x,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A vector of `f32` or `f64`.
#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Numbers {
    pub fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::F32(_) => DataType::Float32,
            Self::F64(_) => DataType::Float64,
        }
    }

    /// The numbers as `T`, borrowed if that is their type.
    pub fn to<T: Element>(&self) -> Cow<'_, [T]> {
        match (T::slice(self), self) {
            (Some(same), _) => same.into(),
            (None, Self::F32(values)) => values.iter().map(|&x| T::from_f64(x.into())).collect(),
            (None, Self::F64(values)) => values.iter().map(|&x| T::from_f64(x)).collect(),
        }
    }

    /// The numbers rounded to `data_type`.
    pub fn cast(&self, data_type: DataType) -> Result<Self> {
        Ok(match data_type {
            DataType::Float64 => Self::F64(self.map(|x| x)?),
            DataType::Float32 => Self::F32(self.map(|x| x as f32)?),
            narrow => Self::F32(self.map(|x| narrow.round(x) as f32)?),
        })
    }

    /// A new vector with `convert` of each number, if memory can hold it.
    pub(crate) fn map<T>(&self, convert: impl Fn(f64) -> T) -> Result<Vec<T>> {
        match self {
            Self::F32(values) => try_collect(values.iter().map(|&x| convert(x.into()))),
            Self::F64(values) => try_collect(values.iter().map(|&x| convert(x))),
        }
    }
}

impl<T: Element> From<Vec<T>> for Numbers {
    fn from(values: Vec<T>) -> Self {
        T::wrap(values)
    }
}

/// `f32` or `f64`.
pub trait Element: Copy + Default + PartialOrd + Into<f64> + fmt::Debug + Send + Sync + 'static {
    const DATA_TYPE: DataType;

    fn from_f64(x: f64) -> Self;
    #[doc(hidden)]
    fn wrap(values: Vec<Self>) -> Numbers;
    /// The numbers, if they have this type.
    fn slice(numbers: &Numbers) -> Option<&[Self]>;
    /// The numbers, if they have this type.
    fn vec_mut(numbers: &mut Numbers) -> Option<&mut Vec<Self>>;
}

macro_rules! element {
    ($type:ty, $variant:ident, $data_type:ident) => {
        impl Element for $type {
            const DATA_TYPE: DataType = DataType::$data_type;

            #[inline(always)]
            fn from_f64(x: f64) -> Self {
                x as $type
            }

            fn wrap(values: Vec<Self>) -> Numbers {
                Numbers::$variant(values)
            }

            fn slice(numbers: &Numbers) -> Option<&[Self]> {
                if let Numbers::$variant(values) = numbers { Some(values) } else { None }
            }

            fn vec_mut(numbers: &mut Numbers) -> Option<&mut Vec<Self>> {
                if let Numbers::$variant(values) = numbers { Some(values) } else { None }
            }
        }
    };
}

element!(f32, F32, Float32);
element!(f64, F64, Float64);

/// Evaluates `$body` with `$T` naming the [`Element`] type in which a [`DataType`] is held.
#[macro_export]
macro_rules! with_element {
    ($data_type:expr, $T:ident => $body:expr) => {
        if $data_type == $crate::DataType::Float64 {
            type $T = f64;
            $body
        } else {
            type $T = f32;
            $body
        }
    };
}
