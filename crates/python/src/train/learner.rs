//! Learners: the built-in rules, and those written in Python.

use cinetik_core::{Array, Dictionary, invalid};
use cinetik_graph::Parameter;
use cinetik_train::{BlockMomentum, Learner, Rate, Settings, UserLearner};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::distributed::PyCommunicator;
use super::schedule::PyRate;
use crate::classes::{variable_to_py, variables_to_py};
use crate::convert;
use crate::error::{Raised, Result, callback, compute};
use crate::view::PyView;

fn parameters(object: &Bound<'_, PyAny>) -> Result<Vec<Parameter>> {
    Ok(convert::variables(object)?.into_iter().map(Parameter::try_from).collect::<cinetik_core::Result<_>>()?)
}

/// The arguments of one of the functions of `cntk.learners`.
struct Arguments<'a, 'py>(&'a Bound<'py, PyAny>);

impl Settings for Arguments<'_, '_> {
    type Error = Raised;

    fn number(&self, key: &str) -> Result<f64> {
        Ok(self.0.get_item(key)?.extract()?)
    }

    fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.0.get_item(key)?.is_truthy()?)
    }

    fn rate(&self, key: &str) -> Result<Rate> {
        Ok(self.0.get_item(key)?.extract::<PyRate>().map_err(PyErr::from)?.rate)
    }
}

/// A `UserLearner`, through a weak proxy, as the object holds its own learner.
struct PythonRule(Py<PyAny>);

impl UserLearner for PythonRule {
    fn update(
        &self,
        learner: &Learner,
        gradients: &[Array],
        samples: usize,
        ends_sweep: bool,
    ) -> cinetik_core::Result<bool> {
        callback(|py| {
            let given = PyDict::new(py);
            for (parameter, gradient) in learner.parameters().iter().zip(gradients) {
                given.set_item(variable_to_py(py, parameter.clone())?, PyView::from(gradient.clone()))?;
            }
            Ok(self.0.bind(py).call_method1("_update", (given, samples, ends_sweep))?.is_truthy()?)
        })
    }

    fn checkpoint(&self) -> cinetik_core::Result<Dictionary> {
        callback(|py| convert::dictionary(&self.0.bind(py).call_method0("create_checkpoint")?))
    }

    fn restore(&self, checkpoint: &Dictionary) -> cinetik_core::Result<()> {
        callback(|py| {
            self.0.bind(py).call_method1("restore_from_checkpoint", (convert::dictionary_to_py(py, checkpoint)?,))?;
            Ok(())
        })
    }
}

#[pyclass(name = "NativeLearner", module = "cntk._cinetik", frozen, from_py_object)]
#[derive(Clone)]
pub struct PyLearner(pub Learner);

#[pymethods]
impl PyLearner {
    #[new]
    fn new(name: &str, settings: &Bound<'_, PyAny>, mean_gradient: bool) -> Result<Self> {
        Arguments(settings).learner(name, parameters(&settings.get_item("parameters")?)?, mean_gradient).map(Self)
    }

    #[staticmethod]
    fn user(object: Py<PyAny>, learned: &Bound<'_, PyAny>, rate: PyRate) -> Result<Self> {
        Ok(Self(Learner::user(PythonRule(object), parameters(learned)?, rate.rate)?))
    }

    #[staticmethod]
    fn universal(build: &Bound<'_, PyAny>, learned: &Bound<'_, PyAny>) -> Result<Self> {
        let learner = Learner::universal(parameters(learned)?, |parameters, gradients| {
            callback(|py| {
                let lists = (
                    variables_to_py(py, parameters.to_vec())?.to_list(),
                    variables_to_py(py, gradients.to_vec())?.to_list(),
                );
                convert::function(&build.call1(lists)?)
            })
        });
        Ok(Self(learner?))
    }

    fn data_parallel(&self, workers: &PyCommunicator, bits: Option<usize>, after: usize) -> Result<Self> {
        let quantized = |bits| self.0.quantized_data_parallel(&workers.0, bits, after);
        Ok(Self(bits.map_or_else(|| self.0.data_parallel(&workers.0, after), quantized)?))
    }

    fn block_momentum(
        &self,
        workers: &PyCommunicator,
        settings: (usize, Option<f64>, bool, bool, f64),
        after: usize,
    ) -> Result<Self> {
        let (block_size, time_constant, nesterov, reset_momentum, learning_rate) = settings;
        let settings = BlockMomentum { block_size, time_constant, nesterov, reset_momentum, learning_rate };
        Ok(Self(self.0.block_momentum(&workers.0, settings, after)?))
    }

    fn distributed_after(&self) -> usize {
        self.0.distributed_after().unwrap_or(0)
    }

    fn minibatch_scale(&self) -> usize {
        self.0.minibatch_scale()
    }

    fn parameters<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        variables_to_py(py, self.0.parameters().to_vec())
    }

    /// Samples, minibatches and sweeps.
    fn seen(&self) -> [usize; 3] {
        let seen = self.0.seen();
        [seen.samples, seen.minibatches, seen.sweeps]
    }

    fn rate(&self) -> PyRate {
        self.0.rate().into()
    }

    fn learning_rate(&self) -> f64 {
        self.0.learning_rate()
    }

    fn reset_rate(&self, rate: PyRate) -> Result<()> {
        Ok(self.0.reset_rate(rate.rate)?)
    }

    fn set_mean_gradient(&self, mean_gradient: bool) {
        self.0.set_mean_gradient(mean_gradient);
    }

    fn reset_state(&self, py: Python<'_>) {
        py.detach(|| self.0.reset_state());
    }

    fn update(&self, gradients: &Bound<'_, PyDict>, samples: usize, ends_sweep: bool) -> Result<bool> {
        let py = gradients.py();
        let gradient = |parameter: &Parameter| {
            let given = gradients.get_item(variable_to_py(py, parameter.clone())?)?;
            convert::array(
                &given.ok_or_else(|| invalid!("no gradient was given for {parameter}"))?,
                parameter.data_type(),
            )
        };
        let gradients = self.0.parameters().iter().filter(|_| samples > 0).map(gradient).collect::<Result<Vec<_>>>()?;
        compute(py, || self.0.update(&gradients, samples, ends_sweep))
    }

    fn checkpoint<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        convert::dictionary_to_py(py, &compute(py, || self.0.checkpoint())?)
    }

    fn restore(&self, checkpoint: &Bound<'_, PyAny>) -> Result<()> {
        let (py, checkpoint) = (checkpoint.py(), convert::dictionary(checkpoint)?);
        compute(py, || self.0.restore(&checkpoint))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyLearner>()
}
