//! Arrays from and to NumPy, SciPy and nested lists.

use cinetik_core::{
    Array, Csr, DataType, Device, Element, Numbers, Shape, ensure, failed, invalid, try_reserve, with_element,
};
use numpy::ndarray::ArrayViewD;
use numpy::{
    PyArray1, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods, ToPyArray,
};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::{exact_data_type, is_list};
use crate::error::{Result, wrong_type};
use crate::value::PyValue;
use crate::view::PyView;

/// An array from a NumPy array, a SciPy sparse matrix, an `NDArrayView`, a `Value`, a number or nested lists.
///
/// Without a `data_type`, an array keeps its own if Cinetik has it, and all else becomes `float32`.
pub fn array(object: &Bound<'_, PyAny>, data_type: Option<DataType>) -> Result<Array> {
    let array = if let Ok(view) = object.cast::<PyView>() {
        view.get().array.clone()
    } else if let Ok(value) = object.cast::<PyValue>() {
        value.get().value()?.padded()?
    } else if is_sparse(object) {
        sparse(object, data_type.unwrap_or_else(|| own_type(object)))?
    } else {
        let data_type = data_type.unwrap_or_else(|| own_type(object));
        with_element!(data_type, T => {
            let mut values = Vec::<T>::new();
            Array::new(append(&mut values, object)?, values)?.cast(data_type)?
        })
    };
    Ok(array.cast(data_type.unwrap_or(array.data_type()))?)
}

fn own_type(object: &Bound<'_, PyAny>) -> DataType {
    let descriptor = object.getattr(intern!(object.py(), "dtype")).ok().and_then(|dtype| dtype.cast_into().ok());
    descriptor.and_then(|descriptor| exact_data_type(&descriptor)).unwrap_or_default()
}

/// Whether `object` is one of SciPy's sparse matrices. Asking SciPy would import it.
pub(super) fn is_sparse(object: &Bound<'_, PyAny>) -> bool {
    let tocsr = intern!(object.py(), "tocsr");
    !object.is_instance_of::<PyUntypedArray>() && !is_list(object) && object.get_type().hasattr(tocsr).unwrap_or(false)
}

fn sparse(object: &Bound<'_, PyAny>, data_type: DataType) -> Result<Array> {
    let py = object.py();
    let matrix = object.call_method0(intern!(py, "tocsr"))?;
    let shape = super::shape(&matrix.getattr(intern!(py, "shape"))?)?;
    let offsets = indices(&matrix.getattr(intern!(py, "indptr"))?)?;
    let columns = indices(&matrix.getattr(intern!(py, "indices"))?)?;
    let width = shape.last().copied().unwrap_or(1);
    with_element!(data_type, T => {
        let mut values = Vec::<T>::new();
        append(&mut values, &matrix.getattr(intern!(py, "data"))?)?;
        Ok(Array::sparse(shape, Csr::new(width, offsets, columns, values)?)?)
    })
}

fn indices<I: TryFrom<i64>>(array: &Bound<'_, PyAny>) -> Result<Vec<I>> {
    let narrow = |index: i64| I::try_from(index).map_err(|_| invalid!("sparse index {index} is out of range").into());
    match array.cast::<PyArray1<i32>>() {
        Ok(array) => array.readonly().as_array().iter().map(|&index| narrow(index.into())).collect(),
        Err(_) => array.cast::<PyArray1<i64>>()?.readonly().as_array().iter().map(|&index| narrow(index)).collect(),
    }
}

/// Copies the numbers of a dense array or nested lists to the end of `values`, and gives their shape.
pub(super) fn append<T: Element + numpy::Element>(values: &mut Vec<T>, object: &Bound<'_, PyAny>) -> Result<Shape> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let as_array = AS_ARRAY.import(object.py(), "numpy", "asarray")?;
    let array = match object.cast::<PyUntypedArray>() {
        Ok(array) => array.clone(),
        Err(_) => as_array.call1((object,))?.cast_into()?,
    };
    if !b"fiub".contains(&array.dtype().kind()) {
        return Err(wrong_type("numbers", object));
    }
    let shape = Shape::from(array.shape());
    ensure!(shape.rank() <= 32, "an array of rank {} is over the limit of 32", shape.rank());
    try_reserve(values, shape.total_size()?)?;
    let plain = array.is_c_contiguous() && array.is_aligned();
    if plain && let Ok(same) = array.cast::<PyArrayDyn<T>>() {
        values.extend_from_slice(same.readonly().as_slice().map_err(PyErr::from)?);
    } else if plain && let Ok(wide) = array.cast::<PyArrayDyn<f64>>() {
        values.extend(wide.readonly().as_slice().map_err(PyErr::from)?.iter().map(|&x| T::from_f64(x)));
    } else {
        append(values, &array.call_method1(intern!(object.py(), "astype"), (T::DATA_TYPE.name(), "C"))?)?;
    }
    Ok(shape)
}

/// A NumPy array, or a SciPy CSR matrix for a sparse array of at most two axes.
pub fn array_to_py<'py>(py: Python<'py>, array: &Array) -> Result<Bound<'py, PyAny>> {
    if array.is_sparse() && array.shape().rank() <= 2 { csr_to_py(py, array) } else { dense_to_py(py, array) }
}

/// A NumPy array, however `array` is stored.
pub fn dense_to_py<'py>(py: Python<'py>, array: &Array) -> Result<Bound<'py, PyAny>> {
    with_element!(array.data_type(), T => numbers_to_py(py, array.shape(), &array.values::<T>()?, array.data_type()))
}

/// Whether NumPy can take over the memory of `array`, and that is quicker than a copy.
pub(super) fn can_hand_over(array: &Array) -> bool {
    let is_plain =
        array.device() == Device::Cpu && !array.is_sparse() && array.data_type() == array.data_type().computed_as();
    is_plain && !array.is_shared() && array.size() >= 1024 && array.shape().rank() <= 32
}

pub(super) fn hand_over(py: Python<'_>, array: Array) -> Result<Bound<'_, PyAny>> {
    let shape = array.shape().clone();
    Ok(match array.into_numbers() {
        Some(Numbers::F32(values)) => PyArray1::from_vec(py, values).reshape(&shape[..])?.into_any(),
        Some(Numbers::F64(values)) => PyArray1::from_vec(py, values).reshape(&shape[..])?.into_any(),
        None => Err(failed!("an array that is shared cannot be handed to NumPy"))?,
    })
}

pub(super) fn numbers_to_py<'py, T: numpy::Element + Copy>(
    py: Python<'py>,
    shape: &[usize],
    values: &[T],
    data_type: DataType,
) -> Result<Bound<'py, PyAny>> {
    ensure!(shape.len() <= 32, "an array of rank {} is over NumPy's limit of 32", shape.len());
    let array = if size_of_val(values) < 1 << 20 {
        ArrayViewD::from_shape(shape, values).map_err(|error| invalid!("{error}"))?.to_pyarray(py).into_any()
    } else {
        // That quicker way panics if NumPy has no memory.
        let array = py.import("numpy")?.call_method1("empty", (shape, T::get_dtype(py)))?;
        array.cast::<PyArrayDyn<T>>()?.readwrite().as_slice_mut().map_err(PyErr::from)?.copy_from_slice(values);
        array
    };
    Ok(if data_type == data_type.computed_as() { array } else { array.call_method1("astype", (data_type.name(),))? })
}

/// A SciPy CSR matrix whose rows are those of the innermost axis.
pub fn csr_to_py<'py>(py: Python<'py>, array: &Array) -> Result<Bound<'py, PyAny>> {
    static CSR_MATRIX: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let matrix = array.to_csr(array.shape().last().copied().unwrap_or(1))?;
    let values = with_element!(array.data_type(), T => matrix.values().to::<T>().to_pyarray(py).into_any());
    let indices = PyArray1::from_iter(py, matrix.indices().iter().map(|&index| i64::from(index)));
    let offsets = PyArray1::from_iter(py, matrix.offsets().iter().map(|&offset| offset as i64));
    let arguments = ((values, indices, offsets), (matrix.rows(), matrix.columns()));
    Ok(CSR_MATRIX.import(py, "scipy.sparse", "csr_matrix")?.call1(arguments)?)
}
