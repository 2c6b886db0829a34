//! The base of `cntk.Variable`, `Parameter` and `Constant`.

use cinetik_core::{DataType, Shape, failed, invalid};
use cinetik_graph::{Contents, DynamicAxes, Type, Variable, VariableKind};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::classes::{function_to_py, variable_to_py};
use crate::convert;
use crate::error::Result;
use crate::initializer::PyInitializer;

/// What every kind of variable has.
#[pyclass(name = "VariableMixin", module = "cntk.variables", frozen, subclass)]
pub struct PyVariable(pub Variable);

#[pymethods]
impl PyVariable {
    #[new]
    fn new(same: &Bound<'_, Self>) -> Self {
        Self(same.get().0.clone())
    }

    /// The shape of one sample.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        convert::shape_to_py(py, &self.0.shape())
    }

    /// The NumPy type of the elements, or `None` while it is not known.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyAny>>> {
        self.0.data_type().map(|data_type| convert::data_type_to_py(py, data_type)).transpose()
    }

    /// The axes whose lengths each minibatch sets, the batch axis first.
    #[getter]
    fn dynamic_axes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        convert::axes_to_py(py, &self.0.dynamic_axes().to_vec())
    }

    /// The name that it was given, which need not be unique.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// A name that no other variable of the graph has.
    #[getter]
    fn uid(&self) -> String {
        self.0.uid()
    }

    /// The function that computes an output.
    #[getter]
    fn owner<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        function_to_py(py, self.0.owner().ok_or_else(|| failed!("{} has no owner, as it is not an output", self.0))?)
    }

    /// Whether it holds a value that training leaves alone.
    #[getter]
    fn is_constant(&self) -> bool {
        self.0.is_constant()
    }

    /// Whether each minibatch gives its value.
    #[getter]
    fn is_input(&self) -> bool {
        self.0.is_input()
    }

    /// Whether a function computes it.
    #[getter]
    fn is_output(&self) -> bool {
        self.0.is_output()
    }

    /// Whether it holds a value that training changes.
    #[getter]
    fn is_parameter(&self) -> bool {
        self.0.is_parameter()
    }

    /// Whether it stands for a variable that is supplied later.
    #[getter]
    fn is_placeholder(&self) -> bool {
        self.0.is_placeholder()
    }

    /// Whether only the elements that are not zero are stored.
    #[getter]
    fn is_sparse(&self) -> bool {
        self.0.is_sparse()
    }

    /// Whether a backward pass can reach it.
    #[getter]
    fn needs_gradient(&self) -> bool {
        self.0.needs_gradient()
    }

    fn _value<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let is_settled = self.0.shape().is_concrete();
        cinetik_core::ensure!(is_settled, "{} has no value yet, as its shape is still to be inferred", self.0);
        convert::array_to_py(py, &self.0.value()?)
    }

    fn _set_value(&self, value: &Bound<'_, PyAny>) -> Result<()> {
        Ok(self.0.set_value(convert::array(value, self.0.data_type())?)?)
    }

    fn __eq__(&self, other: &Bound<'_, Self>) -> bool {
        self.0 == other.get().0
    }

    fn __hash__(&self) -> usize {
        hash(self.0.id())
    }

    fn __repr__(&self) -> String {
        describe(&self.0)
    }
}

/// The hash of an address, whose low bits are all zero.
pub fn hash(id: usize) -> usize {
    id >> 3
}

/// A variable as CNTK prints it.
pub fn describe(variable: &Variable) -> String {
    let label = if variable.name().is_empty() { variable.uid() } else { variable.name().into() };
    let (axes, shape) = (variable.dynamic_axes(), convert::bracketed(&variable.shape()));
    format!("{:?}('{label}', {axes}, {shape})", variable.kind())
}

/// An input, or a placeholder. The parts of a placeholder's type that are `None` are unknown.
#[pyfunction]
fn make_argument<'py>(
    is_input: bool,
    name: &str,
    shape: &Bound<'py, PyAny>,
    dtype: Option<&Bound<'py, PyAny>>,
    dynamic_axes: Option<&Bound<'py, PyAny>>,
    is_sparse: bool,
    needs_gradient: bool,
) -> Result<Bound<'py, PyAny>> {
    let ty = Type {
        shape: if shape.is_none() && !is_input { Shape::unknown() } else { convert::shape(shape)? },
        data_type: dtype.map(convert::data_type).transpose()?,
        axes: match dynamic_axes {
            Some(axes) => DynamicAxes::from_axes(&convert::axes(axes)?)?,
            None => DynamicAxes::Unknown,
        },
        is_sparse,
        needs_gradient,
    };
    let kind = if is_input { VariableKind::Input } else { VariableKind::Placeholder };
    variable_to_py(shape.py(), Variable::leaf(kind, None, name, ty, Contents::None)?)
}

/// A parameter or constant from a number, an initializer or an array. An array brings its own shape.
#[pyfunction]
fn make_holder(
    is_parameter: bool,
    name: &str,
    shape: Option<&Bound<'_, PyAny>>,
    dtype: &Bound<'_, PyAny>,
    init: &Bound<'_, PyAny>,
) -> Result<PyVariable> {
    let (shape, data_type) = (shape.map(convert::shape).transpose()?, convert::data_type(dtype)?);
    let (shape, contents) = match contents(init, data_type)? {
        Contents::Array(array) => (array.shape().clone(), Contents::Array(array)),
        recipe => (shape.unwrap_or_default(), recipe),
    };
    let ty = Type { needs_gradient: is_parameter, ..Type::tensor(shape).with_data_type(data_type) };
    let kind = if is_parameter { VariableKind::Parameter } else { VariableKind::Constant };
    Ok(PyVariable(Variable::leaf(kind, None, name, ty, contents)?))
}

/// What an `init` argument stands for.
pub fn contents(init: &Bound<'_, PyAny>, data_type: DataType) -> Result<Contents> {
    if let Ok(initializer) = init.cast::<PyInitializer>() {
        return Ok(Contents::Initializer(initializer.get().0.clone()));
    }
    if convert::is_symbolic(init) {
        return Err(invalid!("a first value must be a number, an array or an initializer, not {init}").into());
    }
    Ok(match convert::number(init) {
        Some(number) => Contents::Initializer(number.into()),
        None => Contents::Array(convert::array(init, Some(data_type))?),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyVariable>()?;
    module.add_function(wrap_pyfunction!(make_argument, module)?)?;
    module.add_function(wrap_pyfunction!(make_holder, module)?)
}
