//! The base of `cntk.Function`, and the functions that build one from others.

use cinetik_core::{failed, invalid};
use cinetik_graph::{CloneMethod, Function, Operation, Variable};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::classes::{function_to_py, item_to_py, variable_to_py, variables_to_py};
use crate::convert::{self, function};
use crate::error::Result;
use crate::variable::{PyVariable, describe, hash};

/// The part of `Function` that lives in Rust.
#[pyclass(name = "FunctionBase", module = "cntk._cinetik", frozen, subclass, weakref)]
pub struct PyFunction {
    /// `None` for a `UserFunction`, which the graph holds rather than the other way round.
    function: Option<Function>,
}

impl PyFunction {
    pub fn of(function: Option<Function>) -> Self {
        Self { function }
    }

    pub fn function(&self) -> Option<&Function> {
        self.function.as_ref()
    }
}

type Object<'py> = Bound<'py, PyAny>;

#[pymethods]
impl PyFunction {
    /// The inputs and placeholders, which a caller supplies.
    #[getter]
    fn arguments<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        variables_to_py(this.py(), function(this)?.arguments())
    }

    /// The operands of a primitive or block. For a whole graph, every variable that it does not compute.
    #[getter]
    fn inputs<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        variables_to_py(this.py(), function(this)?.inputs())
    }

    /// The variables that training changes, in blocks too.
    #[getter]
    fn parameters<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        variables_to_py(this.py(), function(this)?.parameters())
    }

    /// The variables whose values training leaves alone, in blocks too.
    #[getter]
    fn constants<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        variables_to_py(this.py(), function(this)?.constants())
    }

    /// The variables that are still to be replaced.
    #[getter]
    fn placeholders<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        variables_to_py(this.py(), function(this)?.placeholders())
    }

    /// The variables that it computes.
    #[getter]
    fn outputs<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        variables_to_py(this.py(), function(this)?.outputs())
    }

    /// The only output.
    #[getter]
    fn output<'py>(this: &Bound<'py, Self>) -> Result<Object<'py>> {
        variable_to_py(this.py(), function(this)?.output().map_err(|error| failed!("{error}"))?)
    }

    /// The primitive, block or user function that computes the outputs.
    #[getter]
    fn root_function<'py>(this: &Bound<'py, Self>) -> Result<Object<'py>> {
        function_to_py(this.py(), function(this)?.root_function())
    }

    /// The function's name. It can be set once.
    #[getter]
    fn name(this: &Bound<'_, Self>) -> Result<String> {
        Ok(function(this)?.name())
    }

    #[setter]
    fn set_name(this: &Bound<'_, Self>, name: &str) -> Result<()> {
        Ok(function(this)?.set_name(name)?)
    }

    /// The name of the operation, such as `Plus`.
    #[getter]
    fn op_name(this: &Bound<'_, Self>) -> Result<String> {
        Ok(function(this)?.op_name())
    }

    /// A name that no other function of the graph has.
    #[getter]
    fn uid(this: &Bound<'_, Self>) -> Result<String> {
        Ok(function(this)?.uid().into())
    }

    /// Whether this is a whole graph, as ops return it.
    #[getter]
    fn is_composite(this: &Bound<'_, Self>) -> Result<bool> {
        Ok(function(this)?.is_composite())
    }

    /// Whether this is one node of a graph.
    #[getter]
    fn is_primitive(this: &Bound<'_, Self>) -> Result<bool> {
        Ok(function(this)?.is_primitive())
    }

    /// Whether this is one node with a graph inside.
    #[getter]
    fn is_block(this: &Bound<'_, Self>) -> Result<bool> {
        function(this).map(|function| function.is_primitive() && function.is_block())
    }

    /// The root function of the graph inside a block.
    #[getter]
    fn block_root<'py>(this: &Bound<'py, Self>) -> Result<Object<'py>> {
        let function = function(this)?;
        let block = function.block().ok_or_else(|| invalid!("{function:?} is not a block"))?;
        function_to_py(this.py(), block.body().root_function())
    }

    /// Each placeholder inside a block, paired with the variable outside that it stands for.
    #[getter]
    fn block_arguments_mapping<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyTuple>> {
        let function = function(this)?;
        let pairs = function.block_arguments().ok_or_else(|| invalid!("{function:?} is not a block"))?;
        let pairs = pairs.into_iter().map(|(inner, outer)| variables_to_py(this.py(), vec![inner, outer]));
        Ok(PyTuple::new(this.py(), pairs.collect::<Result<Vec<_>>>()?)?)
    }

    fn _attributes<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyDict>> {
        convert::dictionary_to_py(this.py(), &function(this)?.attributes())
    }

    /// Changes the root function's `dropoutRate` or `rngSeed`.
    fn set_attribute(this: &Bound<'_, Self>, name: &str, value: &Object<'_>) -> Result<()> {
        Ok(function(this)?.set_attribute(name, convert::dictionary_value(value)?)?)
    }

    fn _custom_attributes<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyDict>> {
        convert::dictionary_to_py(this.py(), &function(this)?.custom_attributes())
    }

    fn _set_custom_attributes(this: &Bound<'_, Self>, attributes: &Object<'_>) -> Result<()> {
        function(this)?.set_custom_attributes(convert::dictionary(attributes)?);
        Ok(())
    }

    /// For a user function in a graph: what a model file holds of it.
    fn serialize<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyDict>> {
        let function = function(this)?;
        let Operation::User(user) = function.operation() else {
            return Err(invalid!("{function:?} is not a user function: `save` writes a whole model").into());
        };
        convert::dictionary_to_py(this.py(), &user.serialize()?)
    }

    /// The same graph, which Rust applies without replacing the variables of `outer`.
    fn _capturing<'py>(slf: &Bound<'py, Self>, outer: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        function_to_py(slf.py(), convert::function(slf)?.capturing(convert::variables(outer)?))
    }

    fn _clone<'py>(this: &Bound<'py, Self>, method: &str, substitutions: &Object<'py>) -> Result<Object<'py>> {
        let method = match method {
            "share" => CloneMethod::Share,
            "clone" => CloneMethod::Clone,
            "freeze" => CloneMethod::Freeze,
            _ => return Err(invalid!("'{method}' is none of 'share', 'clone' and 'freeze'").into()),
        };
        function_to_py(this.py(), function(this)?.clone_graph(method, &convert::variable_pairs(substitutions)?)?)
    }

    /// Makes the graph read each value of the dict wherever it read the key, a placeholder. Returns this function.
    ///
    /// A value may be an output of the same graph, if the loop so closed passes through a delay.
    fn replace_placeholders<'py>(this: Bound<'py, Self>, substitutions: &Object<'py>) -> Result<Bound<'py, Self>> {
        function(&this)?.replace_placeholders(&convert::variable_pairs(substitutions)?)?;
        Ok(this)
    }

    /// Replaces the only placeholder. Returns this function.
    fn replace_placeholder<'py>(this: Bound<'py, Self>, substitution: &Object<'py>) -> Result<Bound<'py, Self>> {
        function(&this)?.replace_placeholder(convert::variable(substitution)?)?;
        Ok(this)
    }

    /// The functions and variables of the graph, depth first; only those called `name`, if one is given.
    #[pyo3(signature = (depth, name=None))]
    fn _search<'py>(this: &Bound<'py, Self>, depth: isize, name: Option<&str>) -> Result<Vec<Object<'py>>> {
        let found = function(this)?.search(depth.try_into().unwrap_or(usize::MAX));
        let named = found.into_iter().filter(|item| name.is_none_or(|name| item.name() == name));
        named.map(|item| item_to_py(this.py(), item)).collect()
    }

    /// A function equals its only output too, so either finds an entry of a dict of results.
    fn __eq__(this: &Bound<'_, Self>, other: &Object<'_>) -> bool {
        let Some(own) = this.get().function() else { return this.is(other) };
        match other.cast::<PyVariable>() {
            Ok(variable) => own.output().is_ok_and(|output| output == variable.get().0),
            Err(_) => other.cast::<Self>().is_ok_and(|other| other.get().function() == Some(own)),
        }
    }

    fn __hash__(this: &Bound<'_, Self>) -> usize {
        hash(match this.get().function() {
            // The outputs of `combine` change when a placeholder is replaced.
            Some(own) if matches!(own.operation(), Operation::Combine) => own.id(),
            Some(own) => own.output().map_or(own.id(), |output| output.id()),
            None => this.as_ptr().addr(),
        })
    }

    fn __repr__(this: &Bound<'_, Self>) -> Result<String> {
        let function = function(this)?;
        let listed = |variables: Vec<Variable>| variables.iter().map(describe).collect::<Vec<_>>().join(", ");
        let op_name = function.operation().op_name();
        let label = if function.is_composite() { format!("Composite({op_name})") } else { op_name };
        Ok(format!("{label}: {} -> {}", listed(function.arguments()), listed(function.outputs())))
    }
}

#[pyfunction]
fn combine<'py>(operands: &Object<'py>, name: &str) -> Result<Object<'py>> {
    function_to_py(operands.py(), cinetik_graph::combine(convert::operands(operands, None)?, name)?)
}

/// Wraps the graph `composite` as one op. `block_arguments_map` pairs each of its placeholders with a variable.
#[pyfunction]
#[pyo3(signature = (composite, block_arguments_map, block_op_name, block_instance_name=""))]
fn as_block<'py>(
    composite: &Object<'py>,
    block_arguments_map: &Object<'py>,
    block_op_name: &str,
    block_instance_name: &str,
) -> Result<Object<'py>> {
    let (body, arguments) = (function(composite)?, convert::variable_pairs(block_arguments_map)?);
    function_to_py(composite.py(), cinetik_graph::as_block(&body, &arguments, block_op_name, block_instance_name)?)
}

/// The whole graph that leads to `root_function`.
#[pyfunction]
#[pyo3(signature = (root_function, name=""))]
fn as_composite<'py>(root_function: &Object<'py>, name: &str) -> Result<Object<'py>> {
    function_to_py(root_function.py(), cinetik_graph::as_composite(&function(root_function)?, name))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyFunction>()?;
    module.add_function(wrap_pyfunction!(combine, module)?)?;
    module.add_function(wrap_pyfunction!(as_block, module)?)?;
    module.add_function(wrap_pyfunction!(as_composite, module)?)
}
