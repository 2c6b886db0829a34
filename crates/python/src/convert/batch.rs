//! Minibatches from and to the forms that CNTK's scripts use.

use std::ops::Range;

use cinetik_core::{Array, DataType, Sequences, Shape, Value, ensure, invalid, with_element};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PySlice};

use super::array::{append, can_hand_over, hand_over, is_sparse, numbers_to_py};
use super::{array, array_to_py, csr_to_py, is_list};
use crate::error::Result;
use crate::value::PyValue;
use crate::view::PyView;

/// What a variable or stream takes: the shape and type of a sample, and how many dynamic axes it has.
pub struct Slot {
    pub shape: Shape,
    pub data_type: DataType,
    pub dynamic_axes: usize,
}

/// The minibatch that `data` stands for, as `Value.create` makes it: an array keeps its shape, and each item of a
/// list is a sequence.
pub fn value(data: &Bound<'_, PyAny>, slot: &Slot, begins: Option<&[bool]>) -> Result<Value> {
    let value = if let Some(value) = ready(data) {
        ensure!(begins.is_none(), "a Value has its own sequence-start flags, so no others can come with it");
        value.get().value()?.clone()
    } else if let Some(items) = sequences(data, slot, begins.is_some())? {
        list(&items, slot)?
    } else {
        warn_if_scattered(data)?;
        array(data, Some(slot.data_type))?.into()
    };
    Ok(match begins {
        Some(begins) if value.layout().is_some() => value.with_begins(begins)?,
        Some(begins) => Value::from_arrays(&[value.data().clone()])?.with_begins(begins)?,
        None => value,
    })
}

/// The `Value` that `data` is, or holds as a `MinibatchData` does.
fn ready<'py>(data: &Bound<'py, PyAny>) -> Option<Bound<'py, PyValue>> {
    match data.cast::<PyValue>() {
        Ok(value) => Some(value.clone()),
        Err(_) if data.is_instance_of::<PyUntypedArray>() || is_list(data) => None,
        Err(_) => data.getattr(pyo3::intern!(data.py(), "data")).ok()?.cast_into().ok(),
    }
}

/// The items of `data`, if it is a list of sequences or samples rather than one array written as a list.
fn sequences<'py>(data: &Bound<'py, PyAny>, slot: &Slot, has_flags: bool) -> Result<Option<Vec<Bound<'py, PyAny>>>> {
    // With start flags, or as objects, the outermost items of a NumPy array are sequences too.
    let is_split = |array: &Bound<'_, PyUntypedArray>| array.ndim() > 0 && (has_flags || array.dtype().has_object());
    if !is_list(data) && !data.cast().is_ok_and(is_split) {
        return Ok(None);
    }
    let items: Vec<_> = data.try_iter()?.collect::<PyResult<_>>()?;
    let first = items.first().ok_or_else(|| invalid!("the batch is empty"))?;
    if slot.dynamic_axes == 0 {
        ensure!(!is_sparse(first), "a variable without dynamic axes takes one sparse matrix, not a list of them");
        return Ok(None);
    }
    Ok((!first.is_instance_of::<PyFloat>() && !first.is_instance_of::<PyInt>()).then_some(items))
}

fn list(items: &[Bound<'_, PyAny>], slot: &Slot) -> Result<Value> {
    let (mut lengths, mut common) = (Vec::with_capacity(items.len()), None);
    let mut note = |item: &Shape, is_sparse: bool| -> Result<Shape> {
        let place = lengths.len();
        let split = slot.shape.split_steps(item, is_sparse);
        let (steps, sample) = split.map_err(|error| error.within(format_args!("item {place} of the batch")))?;
        let first = common.get_or_insert_with(|| sample.clone());
        ensure!(*first == sample, "item {place} of the batch has samples of shape {sample}, but item 0 has {first}");
        lengths.push(steps);
        Ok(Shape::from(steps).append(&sample))
    };
    let steps = if is_sparse(&items[0]) || items[0].is_instance_of::<PyView>() {
        let sequence = |item| {
            let item = array(item, Some(slot.data_type))?;
            Ok(item.reshape(note(item.shape(), item.is_sparse())?)?)
        };
        Value::from_arrays(&items.iter().map(sequence).collect::<Result<Vec<_>>>()?)?.data().clone()
    } else {
        let known = items.iter().filter_map(|item| item.cast::<PyUntypedArray>().ok()).map(|array| array.len());
        with_element!(slot.data_type, T => {
            let (mut values, mut shape) = (Vec::<T>::new(), Shape::scalar());
            // Only a hint: `append` reports a size that memory cannot hold.
            values.try_reserve_exact(known.fold(0, usize::saturating_add)).ok();
            for item in items {
                warn_if_scattered(item)?;
                shape = note(&append(&mut values, item)?, false)?;
            }
            Array::new(shape.with_dim(0, lengths.iter().sum()), values)?.cast(slot.data_type)?
        })
    };
    Ok(Value::packed(steps, Sequences::new(lengths))?)
}

fn warn_if_scattered(data: &Bound<'_, PyAny>) -> PyResult<()> {
    if data.cast::<PyUntypedArray>().is_ok_and(|array| !array.is_c_contiguous()) {
        let message = c"the data is not C-contiguous, so feeding it takes one more copy";
        return PyErr::warn(data.py(), &data.py().get_type::<PyRuntimeWarning>(), message, 1);
    }
    Ok(())
}

/// A result as `eval` gives it: a list with an array for each sequence, or else one array.
pub fn value_to_py(py: Python<'_>, value: Value) -> Result<Bound<'_, PyAny>> {
    if !can_hand_over(value.data()) {
        let is_list = value.layout().is_some();
        return if is_list { Ok(sequences_to_py(py, &value)?.into_any()) } else { array_to_py(py, value.data()) };
    }
    let (data, sequences) = (value.data().clone(), value.layout().cloned());
    drop(value);
    let all = hand_over(py, data)?;
    let Some(sequences) = sequences else { return Ok(all) };
    let part = |steps: Range<usize>| all.get_item(PySlice::new(py, steps.start as isize, steps.end as isize, 1));
    Ok(PyList::new(py, sequences.ranges().map(part).collect::<PyResult<Vec<_>>>()?)?.into_any())
}

/// One NumPy array or CSR matrix for each sequence, or for each item of the outermost axis.
pub fn sequences_to_py<'py>(py: Python<'py>, value: &Value) -> Result<Bound<'py, PyList>> {
    let (data, list) = (value.data(), PyList::empty(py));
    match value.layout() {
        None if data.is_sparse() && data.shape().rank() <= 2 => list.append(csr_to_py(py, data)?)?,
        Some(sequences) if !data.is_sparse() => with_element!(data.data_type(), T => {
            let (values, width) = (data.values::<T>()?, data.shape()[1..].iter().product::<usize>());
            for steps in sequences.ranges() {
                let (shape, part) = (data.shape().with_dim(0, steps.len()), steps.start * width..steps.end * width);
                list.append(numbers_to_py(py, &shape, &values[part], data.data_type())?)?;
            }
        }),
        _ => {
            for item in value.to_arrays()? {
                list.append(array_to_py(py, &item)?)?;
            }
        }
    }
    Ok(list)
}
