//! Puts an instance of a Python subclass of `UserFunction` into a graph.

use std::sync::Arc;

use cinetik_core::{Dictionary, Value};
use cinetik_graph::{Function, Operation, UserFunction, UserOutput, UserState, Variable, WeakFunction};
use pyo3::intern;
use pyo3::prelude::*;

use crate::classes::{function_to_py, variables_to_py};
use crate::convert;
use crate::error::{Result, callback};
use crate::value::PyValue;

type Object<'py> = Bound<'py, PyAny>;

/// Calls the private methods of `UserFunction`, which adapt the forms of `forward` and `backward` that CNTK allows.
struct PythonFunction {
    object: Py<PyAny>,
    // The graph asks for these while it holds locks, when it must not wait for the GIL.
    op_name: String,
    attributes: Dictionary,
}

impl PythonFunction {
    fn of(object: &Object<'_>) -> Result<Arc<dyn UserFunction>> {
        let (op_name, attributes) = (object.getattr("op_name")?.extract()?, object.getattr("_own_attributes")?);
        Ok(Arc::new(Self { object: object.clone().unbind(), op_name, attributes: convert::dictionary(&attributes)? }))
    }
}

/// Makes a user function again from what [`UserFunction::serialize`] gave.
pub fn deserialize(
    inputs: &[Variable],
    name: &str,
    record: &Dictionary,
) -> cinetik_core::Result<Arc<dyn UserFunction>> {
    callback(|py| {
        let arguments = (variables_to_py(py, inputs.to_vec())?, name, convert::dictionary_to_py(py, record)?);
        PythonFunction::of(&py.import("cntk.ops._user")?.call_method1("_deserialize", arguments)?)
    })
}

fn values_to_py(values: &[Value]) -> Vec<PyValue> {
    values.iter().cloned().map(PyValue::from).collect()
}

fn value(object: &Object<'_>) -> Result<Value> {
    object.cast::<PyValue>()?.get().value().cloned()
}

impl UserFunction for PythonFunction {
    fn op_name(&self) -> String {
        self.op_name.clone()
    }

    fn infer(&self, inputs: &[Variable]) -> cinetik_core::Result<Vec<UserOutput>> {
        callback(|py| {
            let outputs = self.object.bind(py).call_method1("_infer", (variables_to_py(py, inputs.to_vec())?,))?;
            let declared = |output: Variable| UserOutput { name: output.name().into(), ty: output.ty() };
            Ok(convert::variables(&outputs)?.into_iter().map(declared).collect())
        })
    }

    fn forward(&self, inputs: &[Value], training: bool) -> cinetik_core::Result<(Vec<Value>, UserState)> {
        callback(|py| {
            let results =
                self.object.bind(py).call_method1(intern!(py, "_forward"), (values_to_py(inputs), training))?;
            let (state, outputs): (Object<'_>, Object<'_>) = results.extract()?;
            Ok((convert::one_or_many(&outputs, value)?, Box::new(state.unbind()) as UserState))
        })
    }

    fn backward(
        &self,
        state: &UserState,
        gradients: &[Value],
        wanted: &[bool],
    ) -> cinetik_core::Result<Vec<Option<Value>>> {
        callback(|py| {
            let arguments = (state.downcast_ref::<Py<PyAny>>(), values_to_py(gradients), wanted);
            let gradients = self.object.bind(py).call_method1(intern!(py, "_backward"), arguments)?;
            convert::one_or_many(&gradients, |gradient| (!gradient.is_none()).then(|| value(gradient)).transpose())
        })
    }

    fn clone_for(&self, inputs: &[Variable]) -> cinetik_core::Result<Option<Arc<dyn UserFunction>>> {
        callback(|py| {
            let copy = self.object.bind(py).call_method1("_clone_for", (variables_to_py(py, inputs.to_vec())?,))?;
            Self::of(&copy).map(Some)
        })
    }

    fn attach(&self, function: WeakFunction) {
        Python::attach(|py| {
            if let Err(error) = self.object.call_method1(py, "_attach", (Place(function),)) {
                error.write_unraisable(py, Some(self.object.bind(py)));
            }
        });
    }

    fn attributes(&self) -> Dictionary {
        self.attributes.clone()
    }

    fn serialize(&self) -> cinetik_core::Result<Dictionary> {
        callback(|py| convert::dictionary(&self.object.bind(py).call_method0("_record")?))
    }
}

/// A user function's node, which it must not keep alive, as the node holds the user function.
#[pyclass(module = "cntk._cinetik", frozen)]
struct Place(WeakFunction);

#[pymethods]
impl Place {
    fn __call__<'py>(&self, py: Python<'py>) -> Result<Option<Object<'py>>> {
        self.0.upgrade().map(|function| function_to_py(py, function)).transpose()
    }
}

/// The node that applies `user` to `inputs`.
#[pyfunction]
fn user_node<'py>(user: &Object<'py>, inputs: &Object<'py>, name: &str) -> Result<Object<'py>> {
    let function = Function::new(Operation::User(PythonFunction::of(user)?), convert::variables(inputs)?, name, None)?;
    function_to_py(user.py(), function.root_function())
}

/// The `Value` of `data` for `variable`.
#[pyfunction]
fn fed_value(variable: &Object<'_>, data: &Object<'_>) -> Result<PyValue> {
    Ok(convert::fed_value(&convert::variable(variable)?, data, None)?.into())
}

/// A `Value` as `eval` would give it.
#[pyfunction]
fn as_result<'py>(result: &Object<'py>) -> Result<Object<'py>> {
    convert::value_to_py(result.py(), value(result)?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(user_node, module)?)?;
    module.add_function(wrap_pyfunction!(fed_value, module)?)?;
    module.add_function(wrap_pyfunction!(as_result, module)?)
}
