//! Schedules of rates and of minibatch sizes.

use cinetik_core::{ensure, invalid};
use cinetik_train::{Rate, Schedule};
use pyo3::prelude::*;

use crate::convert;
use crate::error::{Result, wrong_type};

/// A count, which may come as a whole float.
pub fn count(object: &Bound<'_, PyAny>, what: &str) -> Result<usize> {
    let Ok(count) = object.extract() else {
        let signed = convert::integer(object)?;
        return Ok(signed.try_into().map_err(|_| invalid!("{what} must not be negative, but is {signed}"))?);
    };
    Ok(count)
}

/// One value, or a list of values and of (epochs, value) pairs. Without an epoch size, an epoch is a sweep.
fn schedule<T: Copy>(
    values: &Bound<'_, PyAny>,
    epoch_size: Option<&Bound<'_, PyAny>>,
    value: impl Fn(&Bound<'_, PyAny>) -> Result<T>,
) -> Result<Schedule<T>> {
    let Ok(items) = values.try_iter() else { return Ok(value(values)?.into()) };
    let stage = |item: PyResult<Bound<'_, PyAny>>| {
        let item = item?;
        match item.extract::<[Bound<'_, PyAny>; 2]>() {
            Ok([epochs, item]) => Ok((count(&epochs, "a number of epochs")?, value(&item)?)),
            Err(_) => Ok((1, value(&item)?)),
        }
    };
    let stages = items.map(stage).collect::<Result<Vec<_>>>()?;
    Ok(match epoch_size.map_or(Ok(0), |size| count(size, "epoch_size"))? {
        0 => Schedule::by_sweeps(stages)?,
        size => Schedule::by_epochs(size, stages)?,
    })
}

/// A learning rate or momentum for each point of training. `schedule[n]` is the value after `n` samples or sweeps.
#[pyclass(name = "Schedule", module = "cntk.learners", from_py_object)]
#[derive(Clone)]
pub struct PyRate {
    pub rate: Rate,
    /// Whether the minibatch size was given, so that a learner's own does not replace it.
    #[pyo3(get)]
    is_minibatch_size_explicitly_specified: bool,
}

impl From<Rate> for PyRate {
    fn from(rate: Rate) -> Self {
        Self { rate, is_minibatch_size_explicitly_specified: true }
    }
}

#[pymethods]
impl PyRate {
    #[new]
    #[pyo3(signature = (values, minibatch_size=None, epoch_size=None))]
    fn new(
        values: &Bound<'_, PyAny>,
        minibatch_size: Option<&Bound<'_, PyAny>>,
        epoch_size: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let number = |item: &Bound<'_, PyAny>| item.extract().map_err(|_| wrong_type("a number in a schedule", item));
        let rate = Rate::per_minibatch(schedule(values, epoch_size, number)?);
        let mut new = Self { rate, is_minibatch_size_explicitly_specified: false };
        minibatch_size.map_or(Ok(()), |size| new.set_minibatch_size(size))?;
        Ok(new)
    }

    /// The number of samples that a value is meant for, or `IGNORE` for a minibatch of any size.
    #[getter]
    fn minibatch_size(&self) -> usize {
        self.rate.samples().unwrap_or(0)
    }

    #[setter]
    fn set_minibatch_size(&mut self, size: &Bound<'_, PyAny>) -> Result<()> {
        *self = self.per(size)?;
        Ok(())
    }

    /// The same values, meant for this many samples.
    fn per(&self, size: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(Rate::per_samples(count(size, "minibatch_size")?, self.rate.schedule.clone()).into())
    }

    /// The momenta whose time constants these values are.
    fn as_time_constants(&self) -> Self {
        Rate::time_constant(self.rate.schedule.clone()).into()
    }

    /// Whether it advances with each sweep rather than with samples.
    fn is_sweep_based(&self) -> bool {
        self.rate.schedule.is_sweep_based()
    }

    fn __getitem__(&self, count: usize) -> f64 {
        self.rate.schedule.at(count)
    }

    fn __repr__(&self) -> String {
        let values: Vec<_> = self.rate.schedule.values().collect();
        format!("Schedule({values:?}, minibatch_size={})", self.minibatch_size())
    }
}

/// A minibatch size for each point of training. `schedule[n]` is the size after `n` samples.
#[pyclass(name = "MinibatchSizeSchedule", module = "cntk.train", frozen, from_py_object)]
#[derive(Clone)]
pub struct PySizes(pub Schedule<usize>);

#[pymethods]
impl PySizes {
    #[new]
    fn new(sizes: &Bound<'_, PyAny>, epoch_size: &Bound<'_, PyAny>) -> Result<Self> {
        let sizes = schedule(sizes, Some(epoch_size), |size| count(size, "a minibatch size"))?;
        ensure!(sizes.values().all(|size| size > 0), "a minibatch size must be positive");
        Ok(Self(sizes))
    }

    fn __getitem__(&self, count: usize) -> usize {
        self.0.at(count)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyRate>()?;
    module.add_class::<PySizes>()
}
