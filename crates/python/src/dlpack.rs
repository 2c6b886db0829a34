//! Arrays to and from other libraries on a GPU, by DLPack. Each is copied within the GPU, never through the host, so
//! that neither side can change what the other holds.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};

use cinetik_core::{Array, DataType, Shape, ensure, invalid};
use cinetik_cuda::Cuda;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::error::Result;

pub const CPU: i32 = 1;
pub const CUDA: i32 = 2;
const FLOAT: u8 = 2;
const UNUSED: &CStr = c"dltensor";

/// DLPack's `DLManagedTensor`, with its `DLTensor` written out.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
    owner: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut Tensor)>,
}

/// A tensor, and after it all that it points to.
#[repr(C)]
struct Exported(Tensor, Vec<i64>, Array, Cuda);

unsafe extern "C" fn release(tensor: *mut Tensor) {
    // SAFETY: `export` made the box, and DLPack has its deleter called once.
    let exported = unsafe { Box::from_raw(tensor.cast::<Exported>()) };
    // The other library's kernels may still be reading it.
    _ = exported.3.synchronize();
}

unsafe extern "C" fn release_if_unused(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule that still has its first name was taken by no one, and holds the pointer from `export`.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            release(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

/// A capsule with a copy of an array that GPU `index` holds.
pub fn export<'py>(py: Python<'py>, array: &Array, index: usize) -> Result<Bound<'py, PyAny>> {
    let gpu = Cuda::new(index)?;
    let (copy, address) = gpu.copy_out(array)?;
    let mut shape: Vec<i64> = array.shape().iter().map(|&length| length as i64).collect();
    let tensor = Tensor {
        data: address as *mut c_void,
        device: [CUDA, index as i32],
        rank: shape.len() as i32,
        code: FLOAT,
        bits: 8 * array.data_type().computed_as().size() as u8,
        lanes: 1,
        shape: shape.as_mut_ptr(),
        strides: std::ptr::null_mut(),
        byte_offset: 0,
        owner: std::ptr::null_mut(),
        release: Some(release),
    };
    let exported = Box::into_raw(Box::new(Exported(tensor, shape, copy, gpu)));
    // SAFETY: the GIL is held, and the name is static.
    Ok(unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(exported.cast(), UNUSED.as_ptr(), Some(release_if_unused)))
    }?)
}

/// A copy of another library's array on GPU `index`. The capsule is left unused, so dropping it releases the original.
pub fn import(source: &Bound<'_, PyAny>, index: usize) -> Result<Array> {
    let (py, gpu) = (source.py(), Cuda::new(index)?);
    let capsule = source.call_method("__dlpack__", (), Some(&[("stream", 1)].into_py_dict(py)?))?;
    // SAFETY: by DLPack, a capsule of this name holds a tensor that lives as long as it does.
    let tensor = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), UNUSED.as_ptr()).cast::<Tensor>().as_ref() };
    let tensor = tensor.ok_or_else(|| PyErr::fetch(py))?;
    let axes = |at: *mut i64| match at.is_null() {
        true => &[][..],
        // SAFETY: by DLPack, the shape has `rank` entries, and so have the strides unless they are null.
        false => unsafe { std::slice::from_raw_parts(at, tensor.rank as usize) },
    };
    let shape: Shape = axes(tensor.shape).iter().map(|&length| length as usize).collect();
    let is_dense = |(axis, &stride): (usize, &i64)| {
        shape[axis] <= 1 || stride as usize == shape[axis + 1..].iter().product::<usize>()
    };
    ensure!(
        axes(tensor.strides).iter().enumerate().all(is_dense),
        "from_dlpack: the array is not contiguous in row-major order"
    );
    let data_type = match (tensor.code, tensor.bits, tensor.lanes) {
        (FLOAT, 32, 1) => DataType::Float32,
        (FLOAT, 64, 1) => DataType::Float64,
        _ => return Err(invalid!("from_dlpack: an array on a GPU must be of float32 or float64").into()),
    };
    Ok(gpu.copy_in(tensor.data as u64 + tensor.byte_offset, shape, data_type)?)
}
