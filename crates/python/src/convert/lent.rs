//! NumPy arrays that a call reads where they lie.

#![allow(unsafe_code)]

use cinetik_core::{Array, DataType};
use numpy::{PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

/// A smaller array is copied in less time than it takes to hold on to it.
const LEAST_ELEMENTS: usize = 4096;

struct Lent<T> {
    _owner: Py<PyAny>,
    values: *const [T],
}

// SAFETY: the numbers are only read, and NumPy's memory belongs to no thread.
unsafe impl<T: Sync> Send for Lent<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Lent<T> {}

impl<T> AsRef<[T]> for Lent<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: NumPy neither frees nor resizes an array to which there is a reference. As with NumPy's own functions
        // that release the GIL, the caller does not write to it during the call.
        unsafe { &*self.values }
    }
}

/// `data` without a copy, if it is a large, contiguous NumPy array of `data_type`. It must not outlast the call.
pub(super) fn lent(data: &Bound<'_, PyAny>, data_type: DataType) -> Option<Array> {
    match data_type {
        DataType::Float32 => lent_as::<f32>(data),
        DataType::Float64 => lent_as::<f64>(data),
        _ => None,
    }
}

fn lent_as<T: cinetik_core::Element + numpy::Element>(data: &Bound<'_, PyAny>) -> Option<Array> {
    let array = data.cast::<PyArrayDyn<T>>().ok()?;
    let suits = array.len() >= LEAST_ELEMENTS && array.is_c_contiguous() && array.is_aligned();
    let values = suits.then(|| std::ptr::slice_from_raw_parts(array.data(), array.len()))?;
    Array::lent(array.shape(), Lent { _owner: data.clone().unbind(), values }).ok()
}
