//! Python objects as Rust values (`shape`, `array`, ...) and back (`shape_to_py`, `array_to_py`, ...).

mod array;
mod batch;
mod dictionary;
mod feed;
mod graph;
mod lent;

pub use array::{array, array_to_py, csr_to_py, dense_to_py};
pub use batch::{Slot, sequences_to_py, value, value_to_py};
pub use dictionary::{dictionary, dictionary_to_py, dictionary_value, dictionary_value_to_py};
pub use feed::{borrowed, fed_value, feed, feed_to_keep};
pub use graph::{function, is_symbolic, operand, operands, variable, variable_pairs, variables};

use cinetik_core::{Axis, DataType, Shape, invalid};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::axis::PyAxis;
use crate::error::{Result, wrong_type};

/// Whether `object` is a list or a tuple.
pub fn is_list(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>()
}

/// Converts each item of a list or tuple, or else `object` as the only item.
pub fn one_or_many<'py, T>(
    object: &Bound<'py, PyAny>,
    mut convert: impl FnMut(&Bound<'py, PyAny>) -> Result<T>,
) -> Result<Vec<T>> {
    if is_list(object) { object.try_iter()?.map(|item| convert(&item?)).collect() } else { Ok(vec![convert(object)?]) }
}

/// An integer. A float that is whole counts, as scripts often divide with `/`.
pub fn integer(object: &Bound<'_, PyAny>) -> Result<i64> {
    let whole = || object.extract::<f64>().ok().filter(|x| x.fract() == 0.0).map(|x| x as i64);
    object.extract().ok().or_else(whole).ok_or_else(|| wrong_type("an integer", object))
}

/// The value of a Python or NumPy number. An array is not one, even with one element.
pub fn number(object: &Bound<'_, PyAny>) -> Option<f64> {
    if object.is_instance_of::<numpy::PyUntypedArray>() { None } else { object.extract().ok() }
}

/// A shape from one dimension or several.
pub fn shape(object: &Bound<'_, PyAny>) -> Result<Shape> {
    let dims = match object.try_iter() {
        Ok(dims) => dims.map(|dim| integer(&dim?)).collect::<Result<_>>()?,
        Err(_) => vec![integer(object).map_err(|_| wrong_type("a shape", object))?],
    };
    Ok(Shape::from_signed(&dims)?)
}

pub fn shape_to_py<'py>(py: Python<'py>, shape: &Shape) -> Result<Bound<'py, PyTuple>> {
    Ok(PyTuple::new(py, shape.to_signed())?)
}

/// The element type that holds NumPy's `descriptor`, if there is an exact one.
pub fn exact_data_type(descriptor: &Bound<'_, PyArrayDescr>) -> Option<DataType> {
    match (descriptor.kind(), descriptor.itemsize()) {
        (b'f', 2) => Some(DataType::Float16),
        (b'f', 4) => Some(DataType::Float32),
        (b'f', 8) => Some(DataType::Float64),
        (b'i', 1) => Some(DataType::Int8),
        (b'i', 2) => Some(DataType::Int16),
        _ => None,
    }
}

/// An element type from what NumPy takes as one. As in CNTK, `"float"` and `int` mean `float32`.
pub fn data_type(object: &Bound<'_, PyAny>) -> Result<DataType> {
    match object.extract::<&str>() {
        Ok("float") => return Ok(DataType::Float32),
        _ if object.is_none() || object.is(object.py().get_type::<pyo3::types::PyInt>()) => {
            return Ok(DataType::Float32);
        }
        // CNTK's codes are 1 for float32 and 2 for float64, so scripts get away with `input_variable(3, True)`.
        _ if object.extract::<i64>().is_ok_and(|code| code == 1) => return Ok(DataType::Float32),
        _ if object.extract::<i64>().is_ok_and(|code| code == 2) => return Ok(DataType::Float64),
        _ => {}
    }
    let found = PyArrayDescr::new(object.py(), object).ok().and_then(|descriptor| exact_data_type(&descriptor));
    Ok(found.ok_or_else(|| invalid!("dtype {object} is none of float32, float64, float16, int8 and int16"))?)
}

/// NumPy's scalar type, such as `numpy.float32`.
pub fn data_type_to_py(py: Python<'_>, data_type: DataType) -> Result<Bound<'_, PyAny>> {
    Ok(PyArrayDescr::new(py, data_type.name())?.typeobj().into_any())
}

/// An axis from an `Axis` or the index of a static one.
pub fn axis(object: &Bound<'_, PyAny>) -> Result<Axis> {
    match object.cast::<PyAxis>() {
        Ok(axis) => Ok(axis.get().0.clone()),
        Err(_) => object.extract().map(Axis::Static).map_err(|_| wrong_type("an Axis or an integer", object)),
    }
}

/// One axis or several.
pub fn axes(object: &Bound<'_, PyAny>) -> Result<Vec<Axis>> {
    one_or_many(object, axis)
}

pub fn axes_to_py<'py>(py: Python<'py>, axes: &[Axis]) -> Result<Bound<'py, PyTuple>> {
    Ok(PyTuple::new(py, axes.iter().cloned().map(PyAxis))?)
}

/// A shape as CNTK prints it: `[2 x 3]`.
pub fn bracketed(shape: &Shape) -> String {
    shape.to_string().replace(", ", " x ").replace('(', "[").replace(')', "]")
}
