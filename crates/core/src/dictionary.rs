use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use crate::{Array, Axis, Error, Result, Shape, invalid};

/// Named values of mixed types: the attributes of an op, a reader's configuration, a checkpoint.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dictionary(BTreeMap<String, DictionaryValue>);

/// A value in a [`Dictionary`]. The variants are those that CNTK's files tell apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum DictionaryValue {
    #[default]
    None,
    Bool(bool),
    Int(i32),
    Size(usize),
    Float(f32),
    Double(f64),
    String(String),
    Shape(Shape),
    Axis(Axis),
    Vector(Vec<DictionaryValue>),
    Dictionary(Dictionary),
    Array(Array),
}

impl Dictionary {
    pub fn new() -> Self {
        Self::default()
    }

    /// This dictionary with one more entry.
    pub fn with(mut self, key: impl Into<String>, value: impl Into<DictionaryValue>) -> Self {
        self.set(key, value);
        self
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<DictionaryValue>) {
        self.0.insert(key.into(), value.into());
    }

    /// The entry `key` as a `T`, if there is one.
    pub fn optional<'a, T: TryFrom<&'a DictionaryValue, Error = Error>>(&'a self, key: &str) -> Result<Option<T>> {
        self.get(key).map(T::try_from).transpose().map_err(|error| error.within(format_args!("entry '{key}'")))
    }

    /// The entry `key` as a `T`.
    pub fn required<'a, T: TryFrom<&'a DictionaryValue, Error = Error>>(&'a self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| invalid!("entry '{key}' is missing"))
    }
}

impl Deref for Dictionary {
    type Target = BTreeMap<String, DictionaryValue>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Dictionary {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<K: Into<String>, V: Into<DictionaryValue>> FromIterator<(K, V)> for Dictionary {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl DictionaryValue {
    /// What kind of value this is, for messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Vector(_) => "a list".into(),
            Self::Dictionary(_) => "a dictionary".into(),
            Self::Array(array) => format!("an array of shape {}", array.shape()),
            other => format!("{other:?}"),
        }
    }

    fn integer(&self) -> Option<i128> {
        match *self {
            Self::Int(n) => Some(n.into()),
            Self::Size(n) => Some(n as i128),
            _ => None,
        }
    }

    fn number(&self) -> Option<f64> {
        match *self {
            Self::Float(x) => Some(x.into()),
            Self::Double(x) => Some(x),
            _ => self.integer().map(|n| n as f64),
        }
    }
}

macro_rules! into_value {
    ($($variant:ident: $type:ty),+) => {$(
        impl From<$type> for DictionaryValue {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

into_value!(Bool: bool, Int: i32, Size: usize, Float: f32, Double: f64, String: String, String: &str);
into_value!(Shape: Shape, Axis: Axis, Dictionary: Dictionary, Array: Array);

impl<T: Into<DictionaryValue>> From<Vec<T>> for DictionaryValue {
    fn from(items: Vec<T>) -> Self {
        Self::Vector(items.into_iter().map(Into::into).collect())
    }
}

macro_rules! from_value {
    ($type:ty, $wanted:literal, $pattern:pat => $found:expr) => {
        impl<'a> TryFrom<&'a DictionaryValue> for $type {
            type Error = Error;

            fn try_from(value: &'a DictionaryValue) -> Result<Self> {
                #[allow(unreachable_patterns)]
                match value {
                    $pattern => $found,
                    _ => None,
                }
                .ok_or_else(|| invalid!("expected {}, found {}", $wanted, value.describe()))
            }
        }
    };
}

from_value!(bool, "true or false", DictionaryValue::Bool(flag) => Some(*flag));
from_value!(i32, "an integer", any => any.integer().and_then(|n| n.try_into().ok()));
from_value!(usize, "a size", any => any.integer().and_then(|n| n.try_into().ok()));
from_value!(f64, "a number", any => any.number());
from_value!(&'a str, "a string", DictionaryValue::String(text) => Some(text.as_str()));
from_value!(String, "a string", DictionaryValue::String(text) => Some(text.clone()));
from_value!(Shape, "a shape", DictionaryValue::Shape(shape) => Some(shape.clone()));
from_value!(Axis, "an axis", DictionaryValue::Axis(axis) => Some(axis.clone()));
from_value!(Array, "an array", DictionaryValue::Array(array) => Some(array.clone()));
from_value!(&'a Dictionary, "a dictionary", DictionaryValue::Dictionary(entries) => Some(entries));
from_value!(&'a [DictionaryValue], "a list", DictionaryValue::Vector(items) => Some(items.as_slice()));

impl<'a, T: TryFrom<&'a DictionaryValue, Error = Error>> TryFrom<&'a DictionaryValue> for Vec<T> {
    type Error = Error;

    fn try_from(value: &'a DictionaryValue) -> Result<Self> {
        <&[DictionaryValue]>::try_from(value)?.iter().map(T::try_from).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_convert_or_say_why_not() {
        let entries = Dictionary::new().with("rate", 2).with("sizes", vec![3usize, 4]);
        assert_eq!(entries.required::<f64>("rate").unwrap(), 2.0);
        assert_eq!(entries.required::<Vec<usize>>("sizes").unwrap(), [3, 4]);
        assert_eq!(entries.optional::<bool>("absent").unwrap(), None);
        let error = entries.required::<bool>("sizes").unwrap_err();
        assert_eq!(error.to_string(), "entry 'sizes': expected true or false, found a list");
    }
}
