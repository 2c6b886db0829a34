//! Learners: the built-in rules, and those written in Python.

use cinetik_core::{Array, Dictionary, invalid};
use cinetik_graph::Parameter;
use cinetik_train::{BlockMomentum, Clipping, Learner, Momentum, Options, Rule, UserLearner};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::distributed::PyCommunicator;
use super::schedule::PyRate;
use crate::classes::{variable_to_py, variables_to_py};
use crate::convert;
use crate::error::{Result, callback, compute};
use crate::view::PyView;

fn parameters(object: &Bound<'_, PyAny>) -> Result<Vec<Parameter>> {
    Ok(convert::variables(object)?.into_iter().map(Parameter::try_from).collect::<cinetik_core::Result<_>>()?)
}

/// The rule of one of the functions of `cntk.learners`, from that function's own arguments.
fn rule(name: &str, settings: &Bound<'_, PyAny>) -> Result<Rule> {
    let number = |key: &str| settings.get_item(key)?.extract::<f64>();
    let flag = |key: &str| settings.get_item(key)?.is_truthy();
    let rate = |key: &str| PyResult::Ok(settings.get_item(key)?.extract::<PyRate>()?.rate);
    let momentum = || PyResult::Ok(Momentum { decay: rate("momentum")?, unit_gain: flag("unit_gain")? });
    Ok(match name {
        "sgd" => Rule::Sgd,
        "momentum_sgd" => Rule::Momentum(momentum()?),
        "nesterov" => Rule::Nesterov(momentum()?),
        "adagrad" => Rule::AdaGrad { normalize: flag("need_ave_multiplier")? },
        "adadelta" => Rule::AdaDelta { rho: number("rho")?, epsilon: number("epsilon")? },
        "fsadagrad" => Rule::FsAdaGrad { momentum: momentum()?, variance: rate("variance_momentum")? },
        "adam" => Rule::Adam {
            momentum: momentum()?,
            variance: rate("variance_momentum")?,
            epsilon: number("epsilon")?,
            adamax: flag("adamax")?,
        },
        "rmsprop" => Rule::RmsProp {
            gamma: number("gamma")?,
            increase: number("inc")?,
            decrease: number("dec")?,
            max: number("max")?,
            min: number("min")?,
            normalize: flag("need_ave_multiplier")?,
        },
        _ => return Err(invalid!("there is no learner '{name}'").into()),
    })
}

fn options(settings: &Bound<'_, PyAny>, mean_gradient: bool) -> Result<Options> {
    let number = |key: &str| settings.get_item(key)?.extract::<f64>();
    let threshold = Some(number("gradient_clipping_threshold_per_sample")?).filter(|&it| it != f64::INFINITY);
    let truncates = settings.get_item("gradient_clipping_with_truncation")?.is_truthy()?;
    Ok(Options {
        mean_gradient,
        clipping: threshold.map(if truncates { Clipping::Elements } else { Clipping::Norm }),
        l1: number("l1_regularization_weight")?,
        l2: number("l2_regularization_weight")?,
        noise: settings
            .get_item("gaussian_noise_injection_std_dev")?
            .extract::<PyRate>()
            .map_err(PyErr::from)?
            .rate
            .schedule,
    })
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
        let (rule, options) = (rule(name, settings)?, options(settings, mean_gradient)?);
        let rate = settings.get_item("lr")?.extract::<PyRate>().map_err(PyErr::from)?.rate;
        Ok(Self(Learner::with_options(rule, parameters(&settings.get_item("parameters")?)?, rate, options)?))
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
