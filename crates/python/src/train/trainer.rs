//! Trainers and evaluators.

use std::path::PathBuf;
use std::sync::Arc;

use cinetik_core::failed;
use cinetik_graph::combine;
use cinetik_train::progress::{Phase, Totals};
use cinetik_train::{Evaluator, Trainer};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::learner::PyLearner;
use super::progress::PyWriter;
use crate::convert::{self, borrowed};
use crate::device::{PyDevice, compute_on};
use crate::error::{Result, compute};
use crate::io::PyMinibatchData;

/// Whether any of the arguments came from a reader at the end of a sweep.
fn has_sweep_end(arguments: &Bound<'_, PyAny>) -> bool {
    let is_end = |data: &Bound<'_, PyAny>| data.cast::<PyMinibatchData>().is_ok_and(|data| data.get().0.ends_sweep);
    arguments.cast::<PyDict>().map_or_else(|_| is_end(arguments), |dict| dict.iter().any(|(_, data)| is_end(&data)))
}

#[pyclass(name = "NativeEvaluator", module = "cntk._cinetik", frozen)]
pub struct PyEvaluator(pub Arc<Evaluator>);

#[pymethods]
impl PyEvaluator {
    #[new]
    fn new(metric: &Bound<'_, PyAny>, writers: Vec<PyWriter>) -> Result<Self> {
        let evaluator = Evaluator::new(convert::variable(metric)?)?;
        Ok(Self(Arc::new(writers.into_iter().map(|writer| writer.0).fold(evaluator, Evaluator::with_progress))))
    }

    fn test_minibatch(&self, arguments: &Bound<'_, PyAny>, device: Option<PyDevice>, together: bool) -> Result<f64> {
        let expected = || combine([self.0.metric()], "").map(|metric| metric.arguments()).unwrap_or_default();
        let fed = convert::feed(Some(arguments), expected)?;
        let test = || match together {
            true => self.0.test_minibatch_together(&borrowed(&fed), &cinetik_distributed::mpi_communicator()?),
            false => self.0.test_minibatch(&borrowed(&fed)),
        };
        Ok(compute_on(arguments.py(), device, test)?.mean_metric())
    }

    fn node_times(&self, py: Python<'_>) -> Result<Vec<String>> {
        Ok(compute(py, || self.0.node_times())?.iter().map(ToString::to_string).collect())
    }

    fn summarize(&self, py: Python<'_>) -> Result<()> {
        compute(py, || self.0.summarize())
    }
}

#[pyclass(name = "NativeTrainer", module = "cntk._cinetik", frozen)]
pub struct PyTrainer(pub Trainer);

#[pymethods]
impl PyTrainer {
    #[new]
    fn new(
        model: Option<&Bound<'_, PyAny>>,
        loss: &Bound<'_, PyAny>,
        metric: Option<&Bound<'_, PyAny>>,
        learners: Vec<PyLearner>,
        writers: Vec<PyWriter>,
    ) -> Result<Self> {
        let mut builder = Trainer::builder(convert::variable(loss)?);
        if let Some(model) = model {
            builder = builder.model(&convert::function(model)?);
        }
        if let Some(metric) = metric {
            builder = builder.metric(convert::variable(metric)?);
        }
        builder = learners.into_iter().fold(builder, |builder, learner| builder.learner(learner.0));
        builder = writers.into_iter().fold(builder, |builder, writer| builder.progress(writer.0));
        compute(loss.py(), || builder.build()).map(Self)
    }

    /// Whether learning goes on, and the value of each of `outputs`.
    fn train_minibatch<'py>(
        &self,
        arguments: &Bound<'py, PyAny>,
        outputs: Vec<Bound<'py, PyAny>>,
        device: Option<PyDevice>,
        ends_sweep: Option<bool>,
    ) -> Result<(bool, Vec<Bound<'py, PyAny>>)> {
        let (py, fed) = (arguments.py(), convert::feed(Some(arguments), || self.0.function().arguments())?);
        let outputs = outputs.iter().map(convert::variable).collect::<Result<Vec<_>>>()?;
        let ends_sweep = ends_sweep.unwrap_or_else(|| has_sweep_end(arguments));
        let step = compute_on(py, device, || self.0.step(&borrowed(&fed), ends_sweep, &outputs))?;
        Ok((
            step.updated,
            step.outputs.into_iter().map(|value| convert::value_to_py(py, value)).collect::<Result<_>>()?,
        ))
    }

    fn evaluator(&self) -> Result<PyEvaluator> {
        Ok(PyEvaluator(self.0.evaluator()?.clone()))
    }

    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        compute(py, || self.0.synchronize())
    }

    fn previous_samples(&self) -> usize {
        self.0.previous_minibatch().samples
    }

    fn previous_loss(&self) -> Result<f64> {
        Ok(self.previous()?.mean_loss())
    }

    fn previous_metric(&self) -> Result<f64> {
        self.0.evaluator()?;
        Ok(self.previous()?.mean_metric())
    }

    /// Samples, minibatches and sweeps.
    fn seen(&self) -> [usize; 3] {
        let seen = self.0.seen();
        [seen.samples, seen.minibatches, seen.sweeps]
    }

    fn summarize(&self, py: Python<'_>, is_test: bool) -> Result<()> {
        compute(py, || self.0.summarize(if is_test { Phase::Test } else { Phase::Training }))
    }

    fn save_checkpoint(&self, path: PathBuf, external: &Bound<'_, PyAny>) -> Result<()> {
        let (py, external) = (external.py(), convert::dictionary(external)?);
        compute(py, || self.0.save_checkpoint(path, external))
    }

    fn restore_checkpoint<'py>(&self, py: Python<'py>, path: PathBuf) -> Result<Bound<'py, PyDict>> {
        convert::dictionary_to_py(py, &compute(py, || self.0.restore_checkpoint(path))?)
    }

    fn node_times(&self, py: Python<'_>) -> Result<Vec<String>> {
        Ok(compute(py, || self.0.node_times())?.iter().map(ToString::to_string).collect())
    }

    fn plan(&self, arguments: &Bound<'_, PyAny>, device: Option<PyDevice>) -> Result<String> {
        let fed = convert::feed(Some(arguments), || self.0.function().arguments())?;
        compute_on(arguments.py(), device, || self.0.plan(&borrowed(&fed)))
    }
}

impl PyTrainer {
    fn previous(&self) -> Result<Totals> {
        let sums = Some(self.0.previous_minibatch()).filter(|sums| sums.samples > 0);
        Ok(sums.ok_or_else(|| failed!("no minibatch has been trained on, or the last one was empty"))?.totals()?)
    }
}

#[pyfunction]
fn set_node_timing(enabled: bool) {
    cinetik_train::set_node_timing(enabled);
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(set_node_timing, module)?)?;
    module.add_class::<PyEvaluator>()?;
    module.add_class::<PyTrainer>()
}
