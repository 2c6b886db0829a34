//! Training sessions, and passes over test data.

use std::ops::ControlFlow;
use std::path::PathBuf;

use cinetik_core::{Dictionary, invalid};
use cinetik_graph::Variable;
use cinetik_io::{Minibatch, Source, StreamInformation, Worker};
use cinetik_train::progress::Totals;
use cinetik_train::{Checkpoints, Data, Every, Schedule, Session, Validation};
use pyo3::prelude::*;

use super::schedule::{PySizes, count};
use super::trainer::{PyEvaluator, PyTrainer};
use crate::device::{PyDevice, compute_on};
use crate::error::{Result, callback, check_interrupt, compute};
use crate::{convert, io};

/// Lets Ctrl-C end a session between two minibatches.
struct Interruptible(Box<dyn Source>);

impl Source for Interruptible {
    fn streams(&self) -> &[StreamInformation] {
        self.0.streams()
    }

    fn next_share(&mut self, samples: usize, worker: Worker) -> cinetik_core::Result<Option<Minibatch>> {
        check_interrupt()?;
        self.0.next_share(samples, worker)
    }

    fn checkpoint(&self) -> cinetik_core::Result<Dictionary> {
        self.0.checkpoint()
    }

    fn restore(&mut self, checkpoint: &Dictionary) -> cinetik_core::Result<()> {
        self.0.restore(checkpoint)
    }

    fn is_infinite(&self) -> bool {
        self.0.is_infinite()
    }
}

/// What a [`Data`] borrows from.
struct Feed {
    source: Interruptible,
    inputs: Vec<(Variable, String)>,
    sizes: Schedule<usize>,
    max_samples: usize,
    max_sweeps: usize,
}

impl Feed {
    /// From a `cntk.train._feed.Feed`.
    fn new(feed: &Bound<'_, PyAny>) -> Result<Self> {
        let input = |item: PyResult<Bound<'_, PyAny>>| {
            let [variable, stream]: [Bound<'_, PyAny>; 2] = item?.extract()?;
            Ok((convert::variable(&variable)?, io::stream_name(&stream)?))
        };
        let limit = |name: &str| match feed.getattr(name)? {
            limit if limit.is_none() => Ok(usize::MAX),
            limit => count(&limit, name),
        };
        Ok(Self {
            source: Interruptible(io::source(&feed.getattr("source")?)?),
            inputs: feed.getattr("inputs")?.call_method0("items")?.try_iter()?.map(input).collect::<Result<_>>()?,
            sizes: feed.getattr("sizes")?.cast::<PySizes>()?.get().0.clone(),
            max_samples: limit("max_samples")?,
            max_sweeps: limit("max_sweeps")?,
        })
    }

    fn data(&mut self) -> Data<'_> {
        let data =
            Data::new(&mut self.source, self.inputs.iter().map(|(variable, stream)| (variable, stream.as_str())));
        data.minibatch_size(self.sizes.clone()).max_samples(self.max_samples).max_sweeps(self.max_sweeps)
    }
}

/// A period and its `DataUnit`. Zero means never.
type Frequency = (usize, usize);

fn every((period, unit): Frequency) -> Result<Option<Every>> {
    let units = [Every::Sweeps, Every::Samples, Every::Minibatches];
    let unit = units.get(unit).ok_or_else(|| invalid!("there is no DataUnit {unit}"))?;
    Ok((period > 0).then(|| unit(period)))
}

/// The mean metric, and the numbers of samples and minibatches.
fn result(totals: Totals) -> (f64, usize, usize) {
    (totals.mean_metric(), totals.samples, totals.minibatches)
}

#[pyfunction]
fn run_session(
    trainer: &PyTrainer,
    training: &Bound<'_, PyAny>,
    summaries: Frequency,
    checkpoints: Option<(PathBuf, Frequency, bool, bool)>,
    validation: (Option<Bound<'_, PyAny>>, Frequency, Py<PyAny>),
    test: Option<&Bound<'_, PyAny>>,
    device: Option<PyDevice>,
) -> Result<Option<(f64, usize, usize)>> {
    let (py, (held_out, validations, on_validation)) = (training.py(), validation);
    let (summaries, validations) = (every(summaries)?, every(validations)?);
    let checkpoints = checkpoints.map(|(path, frequency, resume, keep_all)| {
        Result::Ok(Checkpoints::new(path, every(frequency)?).resume(resume).keep_all(keep_all))
    });
    let (checkpoints, mut training) = (checkpoints.transpose()?, Feed::new(training)?);
    let (mut held_out, mut test) = (held_out.as_ref().map(Feed::new).transpose()?, test.map(Feed::new).transpose()?);
    let ask = |number, totals| {
        let (metric, samples, minibatches) = result(totals);
        let goes_on =
            callback(|py| Ok(on_validation.bind(py).call1((number, metric, samples, minibatches))?.is_truthy()?))?;
        Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    };
    let run = || {
        Session::new(&trainer.0, training.data())
            .summaries(summaries)
            .validation(validations.map(|every| Validation::new(held_out.as_mut().map(Feed::data), every).then(ask)))
            .checkpoints(checkpoints)
            .test(test.as_mut().map(Feed::data))
            .run()
    };
    Ok(compute_on(py, device, run)?.map(result))
}

#[pyfunction]
fn run_test(evaluator: &PyEvaluator, feed: &Bound<'_, PyAny>) -> Result<(f64, usize, usize)> {
    let (py, mut feed) = (feed.py(), Feed::new(feed)?);
    compute(py, || evaluator.0.test(&mut feed.data())).map(result)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run_session, module)?)?;
    module.add_function(wrap_pyfunction!(run_test, module)?)
}
