//! Workers and communicators.

use cinetik_core::Array;
use cinetik_distributed::{Communicator, Quantization, WorkerDescriptor};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert;
use crate::error::{Result, compute};
use crate::view::PyView;

/// A rank and a host.
type Worker = (usize, String);

fn worker(worker: &WorkerDescriptor) -> Worker {
    (worker.global_rank, worker.host_id.clone())
}

fn arrays(objects: &[Bound<'_, PyAny>]) -> Result<Vec<Array>> {
    objects.iter().map(|object| convert::array(object, None)).collect()
}

fn views(arrays: Vec<Array>) -> Vec<PyView> {
    arrays.into_iter().map(Into::into).collect()
}

#[pyclass(name = "NativeCommunicator", module = "cntk._cinetik", frozen)]
pub struct PyCommunicator(pub Communicator);

#[pymethods]
impl PyCommunicator {
    #[new]
    fn new(py: Python<'_>) -> Result<Self> {
        compute(py, cinetik_distributed::mpi_communicator).map(Self)
    }

    fn quantized(&self, zero_threshold: bool, own_stripe: bool, bits: usize) -> Result<Self> {
        Ok(Self(self.0.quantized(Quantization { bits, zero_threshold, own_stripe })?))
    }

    fn workers(&self) -> Vec<Worker> {
        self.0.workers().iter().map(worker).collect()
    }

    fn current_worker(&self) -> Worker {
        worker(self.0.current_worker())
    }

    fn sub_group(&self, workers: Vec<Worker>) -> Result<Self> {
        let workers = workers.into_iter().map(|(global_rank, host_id)| WorkerDescriptor { global_rank, host_id });
        Ok(Self(self.0.sub_group(&workers.collect::<Vec<_>>())?))
    }

    fn bytes_sent(&self) -> u64 {
        self.0.bytes_sent()
    }

    fn barrier(&self, py: Python<'_>) -> Result<()> {
        compute(py, || self.0.barrier())
    }

    fn aggregate(&self, py: Python<'_>, values: Vec<Bound<'_, PyAny>>) -> Result<Vec<PyView>> {
        let values = arrays(&values)?;
        compute(py, || self.0.aggregate(&values)).map(views)
    }

    /// The sums, and the new residuals.
    fn quantized_aggregate(
        &self,
        py: Python<'_>,
        values: Vec<Bound<'_, PyAny>>,
        residuals: Vec<Bound<'_, PyAny>>,
    ) -> Result<[Vec<PyView>; 2]> {
        let (values, mut residuals) = (arrays(&values)?, arrays(&residuals)?);
        let sums = compute(py, || self.0.quantized_aggregate(&values, &mut residuals))?;
        Ok([sums, residuals].map(views))
    }

    fn concatenate(&self, value: &Bound<'_, PyAny>) -> Result<PyView> {
        let (py, value) = (value.py(), convert::array(value, None)?);
        compute(py, || self.0.concatenate(&value)).map(Into::into)
    }

    fn gather<'py>(&self, own: &Bound<'py, PyAny>) -> Result<Vec<Bound<'py, PyDict>>> {
        let (py, own) = (own.py(), convert::dictionary(own)?);
        compute(py, || self.0.gather(&own))?.iter().map(|it| convert::dictionary_to_py(py, it)).collect()
    }

    fn broadcast<'py>(&self, own: &Bound<'py, PyAny>) -> Result<Bound<'py, PyDict>> {
        let (py, own) = (own.py(), convert::dictionary(own)?);
        convert::dictionary_to_py(py, &compute(py, || self.0.broadcast(&own))?)
    }

    #[staticmethod]
    fn finalize(py: Python<'_>) -> Result<()> {
        compute(py, Communicator::finalize)
    }

    #[staticmethod]
    fn abort(cause: &str) {
        cinetik_distributed::abort(cause);
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    cinetik_distributed::guard_job();
    module.add_class::<PyCommunicator>()
}
