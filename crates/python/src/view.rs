//! `cntk.NDArrayView`.

use cinetik_core::{Array, Device, Shape, ensure};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::device::{PyDevice, placed};
use crate::error::Result;
use crate::{convert, dlpack};

/// A dense or sparse array that Cinetik holds. `NDArrayView(shape, data_type)` is all zeros.
///
/// The numbers are always copied in, whatever `borrow` says. A sparse array stays on the CPU.
#[pyclass(name = "NDArrayView", module = "cntk.core", frozen, subclass)]
pub struct PyView {
    pub array: Array,
    /// Whether it was made read-only.
    #[pyo3(get)]
    is_read_only: bool,
}

impl From<Array> for PyView {
    fn from(array: Array) -> Self {
        Self { array, is_read_only: false }
    }
}

#[pymethods]
#[allow(unused_variables, reason = "Python callers name the arguments")]
impl PyView {
    #[new]
    #[pyo3(signature = (shape, data_type, device=None))]
    fn new(shape: &Bound<'_, PyAny>, data_type: &Bound<'_, PyAny>, device: Option<PyDevice>) -> Result<Self> {
        Ok(placed(&Array::filled(convert::shape(shape)?, convert::data_type(data_type)?, 0.0)?, device)?.into())
    }

    /// The array of a NumPy array or a SciPy sparse matrix.
    #[staticmethod]
    #[pyo3(signature = (data, device=None, read_only=false, borrow=false))]
    fn from_data(data: &Bound<'_, PyAny>, device: Option<PyDevice>, read_only: bool, borrow: bool) -> Result<Self> {
        Ok(Self { array: placed(&convert::array(data, None)?, device)?, is_read_only: read_only })
    }

    /// The dense array of a NumPy array.
    #[staticmethod]
    #[pyo3(signature = (np_array, device=None, read_only=false, borrow=false))]
    fn from_dense(
        np_array: &Bound<'_, PyAny>,
        device: Option<PyDevice>,
        read_only: bool,
        borrow: bool,
    ) -> Result<Self> {
        Ok(Self { array: placed(&convert::array(np_array, None)?.to_dense()?, device)?, is_read_only: read_only })
    }

    /// The sparse array of a SciPy matrix. A `shape` splits the rows into several axes.
    #[staticmethod]
    #[pyo3(signature = (csr_array, device=None, read_only=false, borrow=false, shape=None))]
    fn from_csr(
        csr_array: &Bound<'_, PyAny>,
        device: Option<PyDevice>,
        read_only: bool,
        borrow: bool,
        shape: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let array = convert::array(csr_array, None)?;
        if !array.is_sparse() {
            return Err(crate::error::wrong_type("a SciPy sparse matrix", csr_array));
        }
        let shape = shape.map_or_else(|| Ok(array.shape().clone()), convert::shape)?;
        ensure!(shape.last() == array.shape().last(), "a sparse {} matrix has no rows for {shape}", array.shape());
        Ok(Self { array: array.reshape(shape)?, is_read_only: read_only })
    }

    /// A copy of another library's array, on the device that holds it.
    #[staticmethod]
    fn from_dlpack(source: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(match source.call_method0("__dlpack_device__")?.extract()? {
            (dlpack::CUDA, index) => dlpack::import(source, index)?.into(),
            _ => convert::array(&source.py().import("numpy")?.call_method1("from_dlpack", (source,))?, None)?.into(),
        })
    }

    fn __dlpack_device__(&self) -> (i32, usize) {
        if let Device::Gpu(index) = self.array.device() { (dlpack::CUDA, index) } else { (dlpack::CPU, 0) }
    }

    #[pyo3(signature = (**options))]
    fn __dlpack__<'py>(&self, py: Python<'py>, options: Option<&Bound<'py, PyDict>>) -> Result<Bound<'py, PyAny>> {
        match self.array.device() {
            Device::Gpu(index) => dlpack::export(py, &self.array, index),
            Device::Cpu => Ok(self.to_ndarray(py)?.call_method("__dlpack__", (), options)?),
        }
    }

    /// The block of shape `extent` that begins at `start_offset`. Outer axes that `extent` omits are dropped.
    #[pyo3(signature = (start_offset, extent, read_only=true))]
    fn slice_view(&self, start_offset: Vec<usize>, extent: Vec<usize>, read_only: bool) -> Result<Self> {
        let (shape, extent) = (self.array.shape(), Shape::from(extent));
        let misfit = format!("shape {shape} has no block of shape {extent} at {start_offset:?}");
        ensure!(start_offset.len() == shape.rank() && extent.rank() <= shape.rank(), "{misfit}");
        let sizes = Shape::from(vec![1; shape.rank() - extent.rank()]).append(&extent);
        let mut parts = vec![self.array.clone()];
        for (axis, (&start, &size)) in start_offset.iter().zip(sizes.iter()).enumerate() {
            ensure!(size > 0 && start.checked_add(size).is_some_and(|end| end <= shape[axis]), "{misfit}");
        }
        // Whole inner axes stay in one piece.
        let last_cut = (0..shape.rank()).rfind(|&axis| sizes[axis] != shape[axis]).unwrap_or(0);
        for axis in 0..last_cut {
            let (items, inner) = (start_offset[axis]..start_offset[axis] + sizes[axis], shape.sub_shape(axis + 1..)?);
            let each = parts.iter().flat_map(|part| items.clone().map(|i| part.items(i..i + 1)?.reshape(&inner)));
            parts = each.collect::<cinetik_core::Result<_>>()?;
        }
        let Some(&start) = start_offset.get(last_cut) else { return Ok(self.array.clone().into()) };
        let ranges: Vec<_> = parts.iter().map(|part| (part, start..start + sizes[last_cut])).collect();
        Ok(Self { array: Array::stack(&ranges)?.reshape(extent)?, is_read_only: read_only })
    }

    /// The same elements under another shape.
    fn as_shape(&self, shape: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(Self { array: self.array.reshape(convert::shape(shape)?)?, is_read_only: self.is_read_only })
    }

    /// A copy as a NumPy array, or as a CSR matrix if the array is sparse and has at most two axes.
    fn asarray<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        convert::array_to_py(py, &self.array)
    }

    /// A copy as a NumPy array.
    fn to_ndarray<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        convert::dense_to_py(py, &self.array)
    }

    /// The dimensions, outermost first.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        convert::shape_to_py(py, self.array.shape())
    }

    /// The type of the elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        convert::data_type_to_py(py, self.array.data_type())
    }

    /// Where the elements are.
    #[getter]
    fn device(&self) -> PyDevice {
        PyDevice(self.array.device())
    }

    /// Whether only the elements that are not zero are stored.
    #[getter]
    fn is_sparse(&self) -> bool {
        self.array.is_sparse()
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Py<PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        self.to_ndarray(py)
    }

    fn __repr__(&self) -> String {
        format!("NDArrayView({}, {})", convert::bracketed(self.array.shape()), self.array.device())
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyView>()
}
