//! Plain values from and to Ruby's objects.

use std::path::PathBuf;

use cinetik_core::{Axis, DataType, Device, Shape, invalid};
use magnus::value::ReprValue;
use magnus::{Integer, Module, RArray, RClass, RModule, RString, Symbol, TryConvert, Value};

use crate::error::{Result, wrong_type};
use crate::lock::ruby;

/// What is made from a Ruby object. Only `Value` itself refers to one, so that must stay on the stack.
pub trait FromRuby: Sized {
    fn from_ruby(object: Value) -> Result<Self>;
}

pub trait ToRuby {
    fn to_ruby(self) -> Result<Value>;
}

/// A constant of the module `CNTK`.
pub fn constant<T: TryConvert>(name: &str) -> Result<T> {
    Ok(ruby().class_object().const_get::<_, RModule>("CNTK")?.const_get(name)?)
}

/// Implements both traits, given the bodies of their methods.
macro_rules! converts {
    ($($type:ty: |$object:ident| $from:expr, |$own:ident| $to:expr;)+) => {$(
        impl $crate::convert::FromRuby for $type {
            fn from_ruby($object: magnus::Value) -> $crate::error::Result<Self> {
                Ok($from)
            }
        }

        impl $crate::convert::ToRuby for $type {
            fn to_ruby(self) -> $crate::error::Result<magnus::Value> {
                let $own = self;
                Ok($crate::lock::ruby().into_value($to))
            }
        }
    )+};
}

pub(crate) use converts;

/// The bytes of a String.
pub struct Bytes(pub Vec<u8>);

/// Lends `read` the bytes of a String. It must not call Ruby.
#[allow(unsafe_code)]
pub fn with_bytes<T>(string: RString, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: while Ruby does not run, it neither moves nor changes the bytes.
    read(unsafe { string.as_slice() })
}

fn integer<T: TryConvert>(object: Value) -> Result<T> {
    Integer::from_value(object).ok_or_else(|| wrong_type("an Integer", object))?;
    Ok(T::try_convert(object).map_err(|_| invalid!("{object} is out of range"))?)
}

fn string(object: Value) -> Result<RString> {
    RString::from_value(object).ok_or_else(|| wrong_type("a String", object))
}

/// The numbers of CNTK's `DataType`.
const DATA_TYPES: [(usize, DataType); 5] =
    [(1, DataType::Float32), (2, DataType::Float64), (4, DataType::Float16), (5, DataType::Int8), (6, DataType::Int16)];

fn data_type(number: usize) -> Result<DataType> {
    let known = DATA_TYPES.into_iter().find(|known| known.0 == number);
    Ok(known.ok_or_else(|| invalid!("{number} is not a data type"))?.1)
}

/// The axes that `CNTK::Axis` calls by a Symbol. Static ones go by their index, and dynamic ones by their name.
const SPECIAL_AXES: [(&str, Axis); 3] =
    [("end_static", Axis::NewLeading), ("all_static", Axis::AllStatic), ("all", Axis::All)];

fn axis(object: Value) -> Result<Axis> {
    let key = match Integer::from_value(object) {
        Some(_) => object,
        None if object.is_kind_of(constant::<RClass>("Axis")?) => object.funcall("key", ())?,
        None => return Err(wrong_type("an Axis or an Integer", object)),
    };
    if Integer::from_value(key).is_some() {
        return integer(key).map(Axis::Static);
    }
    let name = String::from_ruby(key)?;
    let special = SPECIAL_AXES.into_iter().find(|(known, _)| Symbol::from_value(key).is_some() && *known == name);
    Ok(special.map_or_else(|| Axis::named(&name), |(_, axis)| axis))
}

fn axis_key(axis: Axis) -> Value {
    let ruby = ruby();
    match (SPECIAL_AXES.iter().find(|(_, special)| *special == axis), &axis) {
        (Some((name, _)), _) => ruby.to_symbol(name).as_value(),
        (_, Axis::Static(index)) => ruby.into_value(*index),
        _ => ruby.into_value(axis.name()),
    }
}

converts! {
    Value: |object| object, |object| object;
    (): |_object| (), |nothing| nothing;
    bool: |object| match object.is_kind_of(ruby().class_true_class()) || !object.to_bool() {
        true => object.to_bool(),
        false => return Err(wrong_type("true or false", object)),
    }, |flag| flag;
    i32: |object| integer(object)?, |number| number;
    i64: |object| integer(object)?, |number| number;
    isize: |object| integer(object)?, |number| number;
    u64: |object| integer(object)?, |number| number;
    usize: |object| integer(object)?, |number| number;
    f64: |object| match object.is_kind_of(ruby().class_numeric()) {
        true => f64::try_convert(object)?,
        false => return Err(wrong_type("a number", object)),
    }, |number| number;
    String: |object| match Symbol::from_value(object) {
        Some(symbol) => symbol.name()?.into_owned(),
        None => string(object)?.to_string()?,
    }, |text| text;
    Bytes: |object| Bytes(with_bytes(string(object)?, <[u8]>::to_vec)), |bytes| ruby().str_from_slice(&bytes.0);
    PathBuf: |object| PathBuf::try_convert(object)?, |path| path;
    DataType: |object| data_type(integer(object)?)?,
        |own| DATA_TYPES.iter().find(|known| known.1 == own).map(|known| known.0);
    Shape: |object| Shape::from_signed(&one_or_many::<i64>(object)?)?, |shape| shape.to_signed();
    Axis: |object| axis(object)?,
        |axis| constant::<Value>("Axis")?.funcall::<_, _, Value>("from_key", (axis_key(axis),))?;
    Device: |object| match object.is_kind_of(constant::<RClass>("DeviceDescriptor")?) {
        true => Option::from_ruby(object.funcall("gpu", ())?)?.map_or(Device::Cpu, Device::Gpu),
        false => return Err(wrong_type("a CNTK::DeviceDescriptor", object)),
    }, |device| {
        let gpu = if let Device::Gpu(index) = device { Some(index) } else { None };
        constant::<Value>("DeviceDescriptor")?.funcall::<_, _, Value>("new", (gpu,))?
    };
}

/// The Array that `object` is or stands for, as an `NDShape` does.
pub fn as_array(object: Value) -> Option<RArray> {
    RArray::try_convert(object).ok()
}

/// Converts each item of `array`, which Ruby code may change meanwhile.
pub fn each<T>(array: RArray, convert: impl Fn(Value) -> Result<T>) -> Result<Vec<T>> {
    (0..array.len()).map(|index| convert(array.entry(index as isize)?)).collect()
}

fn one_or_many<T: FromRuby>(object: Value) -> Result<Vec<T>> {
    as_array(object).map_or_else(|| Ok(vec![T::from_ruby(object)?]), |array| each(array, T::from_ruby))
}

impl<T: FromRuby> FromRuby for Vec<T> {
    fn from_ruby(object: Value) -> Result<Self> {
        each(as_array(object).ok_or_else(|| wrong_type("an Array", object))?, T::from_ruby)
    }
}

impl<T: ToRuby> ToRuby for Vec<T> {
    fn to_ruby(self) -> Result<Value> {
        let array = ruby().ary_new_capa(self.len());
        for item in self {
            array.push(item.to_ruby()?)?;
        }
        Ok(array.as_value())
    }
}

impl<T: FromRuby> FromRuby for Option<T> {
    fn from_ruby(object: Value) -> Result<Self> {
        (!object.is_nil()).then(|| T::from_ruby(object)).transpose()
    }
}

impl<T: ToRuby> ToRuby for Option<T> {
    fn to_ruby(self) -> Result<Value> {
        self.map_or_else(|| ().to_ruby(), T::to_ruby)
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))+) => {$(
        impl<$($type: FromRuby),+> FromRuby for ($($type,)+) {
            fn from_ruby(object: Value) -> Result<Self> {
                let array = as_array(object).ok_or_else(|| wrong_type("an Array", object))?;
                Ok(($($type::from_ruby(array.entry($index)?)?,)+))
            }
        }

        impl<$($type: ToRuby),+> ToRuby for ($($type,)+) {
            fn to_ruby(self) -> Result<Value> {
                let array = ruby().ary_new();
                $(array.push(self.$index.to_ruby()?)?;)+
                Ok(array.as_value())
            }
        }
    )+};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));
