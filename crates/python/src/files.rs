//! Model and dictionary files.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use cinetik_core::Dictionary;
use cinetik_formats::{Format, Loader, dictionary, plot};
use cinetik_graph::{Function, Operation, Variable};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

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
fn load_model<'py>(source: &Object<'py>, dimensions: Vec<(String, usize)>) -> Result<Object<'py>> {
    let (py, loader) = (source.py(), Loader { user_functions: &user_function, dimensions });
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
    let bytes = compute(model.py(), || cinetik_formats::to_bytes(&root))?;
    // Unlike `new`, this raises `MemoryError`.
    Ok(PyBytes::new_with_writer(model.py(), bytes.len(), |out| Ok(out.write_all(&bytes)?))?)
}

#[pyfunction]
fn restore_model(model: &Object<'_>, path: PathBuf) -> Result<()> {
    let root = function(model)?;
    compute(model.py(), || cinetik_formats::restore(&root, path))
}

/// What a model or checkpoint file holds. An entry that is not set anew keeps its exact type when it is saved.
#[pyclass(name = "Dictionary", module = "cntk.cntk_py", mapping)]
#[derive(Default)]
struct PyDictionary(Dictionary);

#[pymethods]
impl PyDictionary {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Reads a model, checkpoint or dictionary file.
    #[staticmethod]
    fn load(py: Python<'_>, filename: PathBuf) -> Result<Self> {
        compute(py, || dictionary::load(filename)).map(Self)
    }

    /// Replaces the file atomically.
    fn save(&self, py: Python<'_>, filename: PathBuf) -> Result<()> {
        compute(py, || dictionary::save(&self.0, filename))
    }

    /// The names of the entries, sorted.
    fn keys(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __contains__(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn __getitem__<'py>(&self, py: Python<'py>, key: String) -> Result<Object<'py>> {
        convert::dictionary_value_to_py(py, self.0.get(&key).ok_or_else(|| PyKeyError::new_err(key))?)
    }

    fn __setitem__(&mut self, key: String, value: &Object<'_>) -> Result<()> {
        convert::dictionary_value(value).map(|value| self.0.set(key, value))
    }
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

/// The `cinetik` command.
#[pyfunction]
fn main(py: Python<'_>) -> PyResult<u8> {
    let (arguments, signal): (Vec<OsString>, _) = (py.import("sys")?.getattr("argv")?.extract()?, py.import("signal")?);
    // Python would hold Ctrl-C back until the command ends.
    signal.call_method1("signal", (signal.getattr("SIGINT")?, signal.getattr("SIG_DFL")?))?;
    Ok(py.detach(|| cinetik_cli::run(arguments)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(load_model, module)?)?;
    module.add_function(wrap_pyfunction!(save_model, module)?)?;
    module.add_function(wrap_pyfunction!(model_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(restore_model, module)?)?;
    module.add_class::<PyDictionary>()?;
    module.add_function(wrap_pyfunction!(drawing, module)?)
}
