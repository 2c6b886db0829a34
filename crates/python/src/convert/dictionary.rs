//! Dictionaries from and to `dict`.

use cinetik_core::{Dictionary, DictionaryValue, ensure};
use numpy::PyUntypedArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::{array, dense_to_py, is_list, shape_to_py};
use crate::axis::PyAxis;
use crate::error::{Result, within, wrong_type};
use crate::view::PyView;

/// Deeper than any real dictionary; it stops one that holds itself.
const MAX_DEPTH: usize = 64;

pub fn dictionary(object: &Bound<'_, PyAny>) -> Result<Dictionary> {
    entries(object.cast().map_err(|_| wrong_type("a dict", object))?, 0)
}

/// Integers become sizes unless negative, and tuples become lists.
pub fn dictionary_value(object: &Bound<'_, PyAny>) -> Result<DictionaryValue> {
    nested(object, 0)
}

fn entries(dict: &Bound<'_, PyDict>, depth: usize) -> Result<Dictionary> {
    let entry = |(key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        let key: String = key.extract().map_err(|_| wrong_type("a string as a key", &key))?;
        let value =
            nested(&value, depth + 1).map_err(|error| within(dict.py(), format_args!("entry '{key}'"), error))?;
        Ok((key, value))
    };
    dict.iter().map(entry).collect()
}

fn nested(object: &Bound<'_, PyAny>, depth: usize) -> Result<DictionaryValue> {
    ensure!(depth < MAX_DEPTH, "lists and dicts are nested more than {MAX_DEPTH} deep");
    Ok(if object.is_none() {
        DictionaryValue::None
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(dict) = object.cast::<PyDict>() {
        entries(dict, depth)?.into()
    } else if is_list(object) {
        object.try_iter()?.map(|item| nested(&item?, depth + 1)).collect::<Result<Vec<_>>>()?.into()
    } else if let Ok(axis) = object.cast::<PyAxis>() {
        axis.get().0.clone().into()
    } else if object.is_instance_of::<PyUntypedArray>() || object.is_instance_of::<PyView>() {
        array(object, None)?.into()
    } else if let Ok(flag) = object.extract::<bool>() {
        flag.into()
    } else if let Ok(size) = object.extract::<usize>() {
        size.into()
    } else if let Ok(integer) = object.extract::<i32>() {
        integer.into()
    } else {
        object.extract::<f64>().map_err(|_| wrong_type("a number, string, axis, array, list or dict", object))?.into()
    })
}

pub fn dictionary_to_py<'py>(py: Python<'py>, dictionary: &Dictionary) -> Result<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (key, value) in dictionary.iter() {
        dict.set_item(key, dictionary_value_to_py(py, value)?)?;
    }
    Ok(dict)
}

pub fn dictionary_value_to_py<'py>(py: Python<'py>, value: &DictionaryValue) -> Result<Bound<'py, PyAny>> {
    Ok(match value {
        DictionaryValue::None => py.None().into_bound(py),
        DictionaryValue::Bool(flag) => flag.into_bound_py_any(py)?,
        DictionaryValue::Int(number) => number.into_bound_py_any(py)?,
        DictionaryValue::Size(number) => number.into_bound_py_any(py)?,
        DictionaryValue::Float(number) => number.into_bound_py_any(py)?,
        DictionaryValue::Double(number) => number.into_bound_py_any(py)?,
        DictionaryValue::String(text) => text.into_bound_py_any(py)?,
        DictionaryValue::Shape(shape) => shape_to_py(py, shape)?.into_any(),
        DictionaryValue::Axis(axis) => PyAxis(axis.clone()).into_bound_py_any(py)?,
        DictionaryValue::Vector(items) => {
            let items = items.iter().map(|item| dictionary_value_to_py(py, item)).collect::<Result<Vec<_>>>()?;
            PyList::new(py, items)?.into_any()
        }
        DictionaryValue::Dictionary(entries) => dictionary_to_py(py, entries)?.into_any(),
        DictionaryValue::Array(array) => dense_to_py(py, array)?,
    })
}
