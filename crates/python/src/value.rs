//! `cntk.Value`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cinetik_core::{Array, Csr, Sequences, Shape, Value, ensure, failed, invalid, with_element};
use numpy::{PyArray2, PyUntypedArray, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::convert::{self, Slot};
use crate::device::{PyDevice, placed};
use crate::error::Result;
use crate::view::PyView;

/// The data of one variable for one minibatch: an array, or sequences of any lengths.
///
/// Making a `Value` once with `Value.create` spares each call the conversion.
#[pyclass(name = "Value", module = "cntk.core", frozen, subclass)]
pub struct PyValue {
    value: Value,
    /// Whether it was made read-only.
    #[pyo3(get)]
    is_read_only: bool,
    /// Set by the next call of the function that gave this value.
    expired: Option<Arc<AtomicBool>>,
}

impl From<Value> for PyValue {
    fn from(value: Value) -> Self {
        Self { value, is_read_only: false, expired: None }
    }
}

impl PyValue {
    fn on(value: Value, device: Option<PyDevice>) -> Result<Self> {
        let data = placed(value.data(), device)?;
        Ok(match value.layout() {
            Some(sequences) => Value::packed(data, sequences.clone())?.into(),
            None => Value::from(data).into(),
        })
    }

    /// A value that is valid until `expired` is set.
    pub fn until(value: Value, expired: Arc<AtomicBool>) -> Self {
        Self { expired: Some(expired), ..value.into() }
    }

    pub fn value(&self) -> Result<&Value> {
        let message = "this Value is no longer valid, as the function that gave it has run again; copy it before that";
        if self.is_valid() { Ok(&self.value) } else { Err(failed!("{message}").into()) }
    }
}

/// The indices in a list or array, with `None` for each that is skipped.
fn indices(items: &Bound<'_, PyAny>) -> Result<Vec<Option<usize>>> {
    let items = if items.is_instance_of::<PyUntypedArray>() { items.call_method0("tolist")? } else { items.clone() };
    let index = |item: PyResult<Bound<'_, PyAny>>| {
        let item = item?;
        let index: usize = item.extract().map_err(|_| invalid!("one-hot index {item} is not a natural number"))?;
        Ok((index != PyValue::ONE_HOT_SKIP).then_some(index))
    };
    items.try_iter()?.map(index).collect()
}

#[pymethods]
#[allow(unused_variables, reason = "Python callers name the arguments")]
impl PyValue {
    /// The index that `one_hot` turns into a row of zeros.
    #[classattr]
    const ONE_HOT_SKIP: usize = u32::MAX as usize;

    #[new]
    #[pyo3(signature = (batch, seq_starts=None, device=None))]
    fn new(batch: &Bound<'_, PyAny>, seq_starts: Option<Vec<bool>>, device: Option<PyDevice>) -> Result<Self> {
        let value = match batch.cast::<Self>() {
            Ok(other) => other.get().value()?.clone(),
            Err(_) => convert::array(batch, None)?.into(),
        };
        let Some(begins) = seq_starts else { return Self::on(value, device) };
        Self::on(Value::from_arrays(&value.to_arrays()?)?.with_begins(&begins)?, device)
    }

    /// The value of `data` for the variable `var`.
    ///
    /// `data` is an array or sparse matrix with the dynamic axes first, or a list with one for each sequence.
    /// A false flag in `seq_starts` says that its sequence goes on from the last minibatch.
    #[staticmethod]
    #[pyo3(signature = (var, data, seq_starts=None, device=None, read_only=false))]
    fn create(
        var: &Bound<'_, PyAny>,
        data: &Bound<'_, PyAny>,
        seq_starts: Option<Vec<bool>>,
        device: Option<PyDevice>,
        read_only: bool,
    ) -> Result<Self> {
        let slot = Slot::of(&convert::variable(var)?)?;
        Ok(Self { is_read_only: read_only, ..Self::on(convert::value(data, &slot, seq_starts.as_deref())?, device)? })
    }

    /// Sparse one-hot samples from a list of indices, or sequences of them from a list of such lists.
    ///
    /// If `num_classes` is a shape, its last axis is the one-hot one, and a sample takes an index for each of its rows.
    #[staticmethod]
    #[pyo3(signature = (batch, num_classes, dtype=None, device=None))]
    fn one_hot(
        batch: &Bound<'_, PyAny>,
        num_classes: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
        device: Option<PyDevice>,
    ) -> Result<Self> {
        let (sample, data_type) = (convert::shape(num_classes)?, dtype.map(convert::data_type).transpose()?);
        ensure!(sample.total_size()? > 0 && !sample.is_scalar(), "one_hot: there are no classes in shape {sample}");
        ensure!(batch.len()? > 0, "one_hot: the batch is empty");
        let classes = sample[sample.rank() - 1];
        let per_sample = sample.total_size()? / classes;
        let is_nested = batch.get_item(0)?.len().is_ok();
        let lists = match is_nested {
            true => batch.try_iter()?.map(|sequence| indices(&sequence?)).collect::<Result<_>>()?,
            false => vec![indices(batch)?],
        };
        let odd = lists.iter().map(Vec::len).find(|count| !count.is_multiple_of(per_sample));
        ensure!(odd.is_none(), "one_hot: {} indices do not make samples of shape {sample}", odd.unwrap_or(0));
        let sequences = Sequences::new(lists.iter().map(|list| list.len() / per_sample).collect::<Vec<_>>());
        let data_type = data_type.unwrap_or_default();
        let matrix = with_element!(data_type, T => Csr::one_hot::<T>(classes, lists.into_iter().flatten())?);
        let steps = Array::sparse(Shape::from(sequences.steps()).append(&sample), matrix)?.cast(data_type)?;
        Ok(if is_nested { Value::packed(steps, sequences)? } else { steps.into() }.into())
    }

    /// A list with a NumPy array or CSR matrix for each sequence, without padding.
    #[pyo3(signature = (variable=None))]
    fn as_sequences<'py>(&self, py: Python<'py>, variable: Option<&Bound<'py, PyAny>>) -> Result<Bound<'py, PyList>> {
        convert::sequences_to_py(py, self.value()?)
    }

    /// A copy as one NumPy array or CSR matrix, with zeros after the end of each sequence.
    fn asarray<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        convert::array_to_py(py, &self.value()?.padded()?)
    }

    /// The padded array.
    #[getter]
    fn data(&self) -> Result<PyView> {
        Ok(self.value()?.padded()?.into())
    }

    /// For each sequence and step: 2 where a sequence begins, 1 where it goes on, 0 after its end.
    #[getter]
    fn mask<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyArray2<u8>>>> {
        Ok(self.value()?.mask().map(|mask| mask.mapv(|kind| kind as u8).to_pyarray(py)))
    }

    /// The shape of the padded array.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        convert::shape_to_py(py, &self.value()?.shape())
    }

    /// The type of the elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        convert::data_type_to_py(py, self.value.data_type())
    }

    /// Where the elements are.
    #[getter]
    fn device(&self) -> PyDevice {
        PyDevice(self.value.data().device())
    }

    /// Whether only the elements that are not zero are stored.
    #[getter]
    fn is_sparse(&self) -> bool {
        self.value.data().is_sparse()
    }

    /// False for a result of `eval`, `forward` or `grad` once that function has run again on the same thread.
    #[getter]
    fn is_valid(&self) -> bool {
        self.expired.as_ref().is_none_or(|expired| !expired.load(Ordering::Relaxed))
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Py<PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        convert::dense_to_py(py, &self.value()?.padded()?)
    }

    fn __len__(&self) -> Result<usize> {
        Ok(self.value()?.shape().first().copied().unwrap_or(1))
    }

    fn __repr__(&self) -> String {
        format!("Value({}, {})", convert::bracketed(&self.value.shape()), self.value.data().device())
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyValue>()
}
