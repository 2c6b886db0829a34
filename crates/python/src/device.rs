//! `cntk.DeviceDescriptor` and the process's default device.

use cinetik_core::{Array, Device, ensure};
use cinetik_graph::execute;
use pyo3::prelude::*;

use crate::error::{Result, compute};

/// Like [`compute`], with plans run on the device that a `device=` argument names.
pub fn compute_on<T: Send>(
    py: Python<'_>,
    device: Option<PyDevice>,
    work: impl FnOnce() -> cinetik_core::Result<T> + Send,
) -> Result<T> {
    compute(py, || match device {
        Some(device) => execute::with_device(device.0, work),
        None => work(),
    })
}

/// The array on the device that a `device=` argument names.
pub fn placed(array: &Array, device: Option<PyDevice>) -> Result<Array> {
    Ok(execute::to_device(array, device.map_or_else(execute::default_device, |device| device.0))?)
}

/// A CPU or GPU, as `cpu()` and `gpu(index)` give it.
#[pyclass(name = "DeviceDescriptor", module = "cntk.device", frozen, eq, hash, from_py_object)]
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct PyDevice(pub Device);

#[pymethods]
impl PyDevice {
    /// The index among the devices of its kind.
    fn id(&self) -> usize {
        if let Device::Gpu(index) = self.0 { index } else { 0 }
    }

    /// `DeviceKind.CPU` or `DeviceKind.GPU`.
    fn r#type(&self) -> u8 {
        u8::from(self.0 != Device::Cpu)
    }

    /// Whether another process has claimed the device. Cinetik takes no such locks.
    fn is_locked(&self) -> bool {
        false
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// Every device of this machine that can run a model, GPUs first.
#[pyfunction]
fn all_devices() -> Vec<PyDevice> {
    execute::all_devices().into_iter().map(PyDevice).collect()
}

/// The CPU.
#[pyfunction]
fn cpu() -> PyDevice {
    PyDevice(Device::Cpu)
}

/// The GPU with the index `device_id`.
#[pyfunction]
fn gpu(device_id: usize) -> Result<PyDevice> {
    Ok(PyDevice(Device::Gpu(execute::gpu_properties(device_id)?.index)))
}

/// What `get_gpu_properties` gives. The memory is in MiB.
#[pyclass(name = "GPUProperties", module = "cntk.device", frozen, get_all)]
struct PyProperties {
    device_id: usize,
    name: String,
    version_major: usize,
    version_minor: usize,
    cuda_cores: usize,
    total_memory: usize,
}

/// The name, memory and compute capability of a GPU.
#[pyfunction]
fn get_gpu_properties(device: PyDevice) -> Result<PyProperties> {
    ensure!(device.0 != Device::Cpu, "get_gpu_properties: the CPU is not a GPU");
    let gpu = execute::gpu_properties(device.id())?;
    let ((version_major, version_minor), name) = (gpu.version, gpu.name.clone());
    let (cuda_cores, total_memory) = (gpu.cores(), gpu.memory >> 20);
    Ok(PyProperties { device_id: gpu.index, name, version_major, version_minor, cuda_cores, total_memory })
}

/// Lets GPUs round the operands of large float32 products to TF32, which is faster and keeps three decimal digits.
#[pyfunction]
#[pyo3(signature = (allow=true))]
fn allow_tf32(allow: bool) {
    execute::allow_tf32(allow);
}

#[pyfunction]
fn add_cuda_directory(directory: std::path::PathBuf) {
    execute::add_cuda_directory(directory);
}

/// The device on which models run unless a call names another.
#[pyfunction]
fn use_default_device() -> PyDevice {
    PyDevice(execute::default_device())
}

#[pyfunction]
fn set_default_device(device: PyDevice) -> bool {
    execute::try_set_default_device(device.0)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyDevice>()?;
    module.add_function(wrap_pyfunction!(all_devices, module)?)?;
    module.add_class::<PyProperties>()?;
    module.add_function(wrap_pyfunction!(add_cuda_directory, module)?)?;
    module.add_function(wrap_pyfunction!(allow_tf32, module)?)?;
    module.add_function(wrap_pyfunction!(cpu, module)?)?;
    module.add_function(wrap_pyfunction!(get_gpu_properties, module)?)?;
    module.add_function(wrap_pyfunction!(gpu, module)?)?;
    module.add_function(wrap_pyfunction!(use_default_device, module)?)?;
    module.add_function(wrap_pyfunction!(set_default_device, module)?)
}
