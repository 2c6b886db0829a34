//! The Python subclasses, with their operators and other sugar, in which variables and functions are handed out.

use cinetik_graph::{Function, Item, Variable, VariableKind};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};

use crate::error::Result;
use crate::passes::Runnable;
use crate::variable::PyVariable;

/// An instance of `class` with the Rust state of `base`. The class's own `__new__` would build something new.
fn instance<'py>(class: &Bound<'py, PyType>, base: Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    Ok(base.get_type().call_method1(intern!(base.py(), "__new__"), (class, base))?)
}

/// A `Variable`, `Parameter` or `Constant`.
pub fn variable_to_py(py: Python<'_>, variable: impl Into<Variable>) -> Result<Bound<'_, PyAny>> {
    static CLASSES: [PyOnceLock<Py<PyType>>; 3] = [const { PyOnceLock::new() }; 3];
    let variable = variable.into();
    let class = match variable.kind() {
        VariableKind::Parameter => CLASSES[0].import(py, "cntk.variables", "Parameter")?,
        VariableKind::Constant => CLASSES[1].import(py, "cntk.variables", "Constant")?,
        _ => CLASSES[2].import(py, "cntk.variables", "Variable")?,
    };
    instance(class, Bound::new(py, PyVariable(variable))?.into_any())
}

pub fn variables_to_py<V: Into<Variable>>(py: Python<'_>, variables: Vec<V>) -> Result<Bound<'_, PyTuple>> {
    let items = variables.into_iter().map(|variable| variable_to_py(py, variable)).collect::<Result<Vec<_>>>()?;
    Ok(PyTuple::new(py, items)?)
}

/// A `Function`.
pub fn function_to_py(py: Python<'_>, function: Function) -> Result<Bound<'_, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let class = CLASS.import(py, "cntk.ops.functions", "Function")?;
    instance(class, Bound::new(py, Runnable::of(Some(function)))?.into_any())
}

pub fn item_to_py(py: Python<'_>, item: Item) -> Result<Bound<'_, PyAny>> {
    match item {
        Item::Function(function) => function_to_py(py, function),
        Item::Variable(variable) => variable_to_py(py, variable),
    }
}
