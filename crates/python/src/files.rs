//! Model and dictionary files.

use std::path::PathBuf;

use cinetik_core::Dictionary;
use cinetik_formats::{Format, Loader, dictionary, plot};
use cinetik_graph::{Function, Operation, Variable};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::classes::function_to_py;
use crate::convert::{self, function};
use crate::error::{Result, compute};
use crate::user;

type Object<'py> = Bound<'py, PyAny>;

fn user_function(record: &Dictionary, inputs: Vec<Variable>, name: &str) -> cinetik_core::Result<Function> {
    Function::new(Operation::User(user::deserialize(&inputs, name, record)?), inputs, name, None)
}

/// The model in a file, given by its path or as its bytes.
#[pyfunction]
fn load_model<'py>(source: &Object<'py>) -> Result<Object<'py>> {
    let (py, loader) = (source.py(), Loader { user_functions: &user_function });
    let model = match source.cast::<PyBytes>().map(|bytes| bytes.as_bytes()) {
        Ok(bytes) => compute(py, || loader.load_bytes(bytes)),
        Err(_) => {
            let path: PathBuf = source.extract()?;
            compute(py, || loader.load(path))
        }
    };
    function_to_py(py, model?)
}

#[pyfunction]
fn save_model(model: &Object<'_>, path: PathBuf, format: &str) -> Result<()> {
    let (root, format) = (function(model)?, format.parse::<Format>()?);
    compute(model.py(), || format.save(&root, path))
}

#[pyfunction]
fn model_bytes<'py>(model: &Object<'py>) -> Result<Bound<'py, PyBytes>> {
    let root = function(model)?;
    Ok(PyBytes::new(model.py(), &compute(model.py(), || cinetik_formats::to_bytes(&root))?))
}

#[pyfunction]
fn restore_model(model: &Object<'_>, path: PathBuf) -> Result<()> {
    let root = function(model)?;
    compute(model.py(), || cinetik_formats::restore(&root, path))
}

#[pyfunction]
fn load_dictionary(py: Python<'_>, path: PathBuf) -> Result<Bound<'_, PyDict>> {
    convert::dictionary_to_py(py, &compute(py, || dictionary::load(path))?)
}

#[pyfunction]
fn save_dictionary(entries: &Object<'_>, path: PathBuf) -> Result<()> {
    let converted = convert::dictionary(entries)?;
    compute(entries.py(), || dictionary::save(&converted, path))
}

/// The graph as "dot", "svg" or else plain text.
#[pyfunction]
fn drawing(model: &Object<'_>, kind: &str) -> Result<String> {
    let draw = match kind {
        "dot" => plot::dot,
        "svg" => plot::svg,
        _ => plot::text,
    };
    Ok(draw(&function(model)?))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(load_model, module)?)?;
    module.add_function(wrap_pyfunction!(save_model, module)?)?;
    module.add_function(wrap_pyfunction!(model_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(restore_model, module)?)?;
    module.add_function(wrap_pyfunction!(load_dictionary, module)?)?;
    module.add_function(wrap_pyfunction!(save_dictionary, module)?)?;
    module.add_function(wrap_pyfunction!(drawing, module)?)
}
