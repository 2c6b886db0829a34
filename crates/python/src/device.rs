//! `cntk.DeviceDescriptor` and the process's default device.

use cinetik_core::{Device, ensure};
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
    let (wanted, all) = (PyDevice(Device::Gpu(device_id)), all_devices());
    ensure!(all.contains(&wanted), "there is no GPU {device_id}: this machine has {} usable GPUs", all.len() - 1);
    Ok(wanted)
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
    module.add_function(wrap_pyfunction!(cpu, module)?)?;
    module.add_function(wrap_pyfunction!(gpu, module)?)?;
    module.add_function(wrap_pyfunction!(use_default_device, module)?)?;
    module.add_function(wrap_pyfunction!(set_default_device, module)?)
}
