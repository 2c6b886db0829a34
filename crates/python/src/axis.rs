//! `cntk.Axis`.

use cinetik_core::{Axis, invalid};
use pyo3::prelude::*;

use crate::convert;
use crate::error::Result;

/// An axis of a variable: `Axis(0)` is the first of its shape, and `Axis("name")` a sequence axis.
#[pyclass(name = "Axis", module = "cntk.axis", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct PyAxis(pub Axis);

#[pymethods]
impl PyAxis {
    #[new]
    #[pyo3(signature = (axis, is_ordered=true))]
    fn new(axis: &Bound<'_, PyAny>, is_ordered: bool) -> Result<Self> {
        Ok(Self(match axis.extract::<&str>() {
            Ok("AllAxes") => Axis::All,
            Ok("AllStaticAxes") => Axis::AllStatic,
            Ok(name) if is_ordered => Axis::named(name),
            Ok(_) => Axis::Batch,
            Err(_) => convert::axis(axis)?,
        }))
    }

    /// Every static and dynamic axis, for a reduction.
    #[staticmethod]
    fn all_axes() -> Self {
        Self(Axis::All)
    }

    /// Every static axis, for a reduction.
    #[staticmethod]
    fn all_static_axes() -> Self {
        Self(Axis::AllStatic)
    }

    /// The axis along which the samples or sequences of a minibatch lie.
    #[staticmethod]
    fn default_batch_axis() -> Self {
        Self(Axis::Batch)
    }

    /// The sequence axis that inputs have unless they name another.
    #[staticmethod]
    fn default_dynamic_axis() -> Self {
        Self(Axis::default_sequence())
    }

    /// The batch axis and the default sequence axis.
    #[staticmethod]
    fn default_input_variable_dynamic_axes() -> (Self, Self) {
        (Self::default_batch_axis(), Self::default_dynamic_axis())
    }

    /// The dynamic axes of a placeholder that takes whichever it is given.
    #[staticmethod]
    fn unknown_dynamic_axes() -> (Self,) {
        (Self(Axis::Unknown),)
    }

    /// A static axis yet to be added before all others.
    #[staticmethod]
    fn new_leading_axis() -> Self {
        Self(Axis::NewLeading)
    }

    /// A sequence axis unlike any other, whose name begins with `name`.
    #[staticmethod]
    fn new_unique_dynamic_axis(name: &str) -> Self {
        Self(Axis::unique_sequence(name))
    }

    /// What the axis is called.
    #[getter]
    fn name(&self) -> String {
        match &self.0 {
            Axis::Static(index) => format!("staticAxisIdx={index}"),
            Axis::NewLeading => "NewLeadingAxis".into(),
            Axis::AllStatic => "AllStaticAxes".into(),
            Axis::All => "AllAxes".into(),
            dynamic => dynamic.name().unwrap_or_default().into(),
        }
    }

    /// Whether the order of the items along this axis matters.
    #[getter]
    fn is_ordered(&self) -> bool {
        self.is_static_axis() || self.is_sequence_axis()
    }

    /// Whether it is an axis of a sample, known by its index.
    #[getter]
    fn is_static_axis(&self) -> bool {
        matches!(self.0, Axis::Static(_) | Axis::NewLeading)
    }

    /// Whether it counts the items of a minibatch.
    #[getter]
    fn is_batch_axis(&self) -> bool {
        self.0 == Axis::Batch
    }

    /// Whether it counts the steps of sequences.
    #[getter]
    fn is_sequence_axis(&self) -> bool {
        self.0.is_sequence()
    }

    /// The index of a static axis. Any other axis is an error if `checked`, and else gives a very large index.
    #[pyo3(signature = (checked=true))]
    fn static_axis_index(&self, checked: bool) -> Result<isize> {
        match self.0 {
            Axis::Static(index) => Ok(index),
            _ if checked && !self.is_static_axis() => Err(invalid!("{} has no index", self.0).into()),
            _ => Ok(i32::MAX as isize),
        }
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Result<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let (class, py) = (this.get_type().into_any(), this.py());
        Ok(match this.get().0 {
            Axis::Static(index) => (class, (index,).into_pyobject(py)?.into_any()),
            Axis::NewLeading => (class.getattr("new_leading_axis")?, ().into_pyobject(py)?.into_any()),
            _ => (class, (this.get().name(),).into_pyobject(py)?.into_any()),
        })
    }

    fn __repr__(&self) -> String {
        format!("Axis('{}')", self.name())
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyAxis>()
}
