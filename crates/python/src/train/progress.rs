//! Progress writers written in Python, and the parts of the built-in ones.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cinetik_train::profiler;
use cinetik_train::progress::{
    Cadence, EventFile, Meters, Phase, ProgressBar, ProgressLines, ProgressWriter, Summary, Totals, Update,
};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;

use crate::convert;
use crate::error::{Result, callback};

fn phase(is_test: bool) -> Phase {
    if is_test { Phase::Test } else { Phase::Training }
}

/// From a period, with 0 for doubling, and a number of first minibatches.
fn cadence((period, first): (usize, usize)) -> Cadence {
    if period == 0 { Cadence::Doubling } else { Cadence::Every { period, first } }
}

#[pyfunction]
fn is_update_due(period_and_first: (usize, usize), minibatches: usize) -> bool {
    cadence(period_and_first).is_due(minibatches)
}

/// A `ProgressWriter`, through a weak proxy, as the object holds its own writer.
struct PythonWriter {
    object: Py<PyAny>,
    meters: Meters,
}

impl PythonWriter {
    fn call(&self, method: &str, arguments: impl for<'py> PyCallArgs<'py>) -> cinetik_core::Result<()> {
        callback(|py| Ok(self.object.bind(py).call_method1(method, arguments).map(drop)?))
    }
}

impl ProgressWriter for PythonWriter {
    fn meters(&self) -> &Meters {
        &self.meters
    }

    fn update(&self, phase: Phase, &Update { before, now }: &Update) -> cinetik_core::Result<()> {
        let (samples, minibatches) = ((before.samples, now.samples), (before.minibatches, now.minibatches));
        let (loss, metric) = ((before.loss, now.loss), (before.metric, now.metric));
        match phase {
            Phase::Training => self.call("on_write_training_update", (samples, minibatches, loss, metric)),
            Phase::Test => self.call("on_write_test_update", (samples, minibatches, metric)),
        }
    }

    fn summary(&self, phase: Phase, summary: &Summary) -> cinetik_core::Result<()> {
        let (Totals { samples, minibatches, loss, metric }, number) = (summary.totals, summary.number);
        let elapsed = summary.elapsed.as_millis() as u64;
        match phase {
            Phase::Training => {
                self.call("on_write_training_summary", (samples, minibatches, number, loss, metric, elapsed))
            }
            Phase::Test => self.call("on_write_test_summary", (samples, minibatches, number, metric, elapsed)),
        }
    }

    fn value(&self, name: &str, value: f64) -> cinetik_core::Result<()> {
        self.call("write", (name, value))
    }

    fn block_merged(&self, samples: usize) -> cinetik_core::Result<()> {
        self.call("_block_merged", (samples,))
    }

    fn minibatch_done(&self) -> cinetik_core::Result<()> {
        self.call("on_training_update_end", ())
    }
}

#[pyclass(name = "NativeWriter", module = "cntk._cinetik", frozen, subclass, from_py_object)]
#[derive(Clone)]
pub struct PyWriter(pub Arc<dyn ProgressWriter>);

#[pymethods]
impl PyWriter {
    #[new]
    fn new(object: Py<PyAny>, training: (usize, usize), test: (usize, usize)) -> Self {
        Self(Arc::new(PythonWriter { object, meters: Meters::new(cadence(training), cadence(test)) }))
    }

    fn minibatches(&self, is_test: bool) -> usize {
        self.0.meters().minibatches(phase(is_test))
    }
}

#[pyclass(name = "NativeBar", module = "cntk._cinetik", frozen, extends = PyWriter)]
struct PyBar(Arc<ProgressBar>);

#[pymethods]
impl PyBar {
    #[new]
    fn new(samples: Option<usize>) -> PyClassInitializer<Self> {
        let bar = Arc::new(ProgressBar::new(samples));
        PyClassInitializer::from(PyWriter(bar.clone())).add_subclass(Self(bar))
    }

    fn finish(&self) {
        self.0.finish();
    }
}

/// The arguments of `on_write_training_update`: samples, minibatches, loss and metric, each before and now.
type UpdateArguments = ([usize; 2], [usize; 2], [f64; 2], [f64; 2]);
/// The arguments of `on_write_training_summary`.
type SummaryArguments = (usize, usize, usize, f64, f64, f64);

fn update((samples, minibatches, loss, metric): UpdateArguments) -> Update {
    let at = |i: usize| Totals { samples: samples[i], minibatches: minibatches[i], loss: loss[i], metric: metric[i] };
    Update { before: at(0), now: at(1) }
}

fn summary((samples, minibatches, number, loss, metric, milliseconds): SummaryArguments) -> Summary {
    let elapsed = Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or_default();
    Summary { number, totals: Totals { samples, minibatches, loss, metric }, elapsed }
}

#[pyclass(name = "ProgressLines", module = "cntk._cinetik", frozen)]
struct PyLines(ProgressLines);

#[pymethods]
impl PyLines {
    #[classattr]
    const TABLE_HEAD: &str = ProgressLines::TABLE_HEAD;

    #[new]
    fn new(tag: String, epochs: Option<usize>, metric_is_percentage: bool) -> Self {
        Self(ProgressLines { tag, epochs, metric_is_percentage })
    }

    fn update(&self, arguments: UpdateArguments, is_test: bool, with_metric: bool, in_table: bool) -> String {
        let line = if in_table { ProgressLines::table_row } else { ProgressLines::update };
        line(&self.0, phase(is_test), &update(arguments), with_metric)
    }

    fn summary(&self, arguments: SummaryArguments, is_test: bool, with_metric: bool) -> String {
        self.0.summary(phase(is_test), &summary(arguments), with_metric)
    }
}

#[pyclass(name = "EventFile", module = "cntk._cinetik")]
struct PyEventFile(EventFile);

#[pymethods]
impl PyEventFile {
    #[new]
    fn new(folder: PathBuf) -> Result<Self> {
        Ok(Self(EventFile::create(folder)?))
    }

    fn write_value(&mut self, name: &str, value: f64, step: usize) -> Result<()> {
        Ok(self.0.write_value(name, value, step)?)
    }

    fn write_images(&mut self, name: &str, images: &Bound<'_, PyAny>, step: usize) -> Result<()> {
        Ok(self.0.write_images(name, &convert::array(images, None)?, step)?)
    }

    fn write_graph(&mut self, model: &Bound<'_, PyAny>) -> Result<()> {
        Ok(self.0.write_graph(&convert::function(model)?)?)
    }

    fn write_update(&mut self, arguments: UpdateArguments, minibatches: usize) -> Result<()> {
        Ok(self.0.write_update(&update(arguments), minibatches)?)
    }

    fn write_summary(&mut self, arguments: SummaryArguments, is_test: bool, minibatches: usize) -> Result<()> {
        Ok(self.0.write_summary(phase(is_test), &summary(arguments), minibatches)?)
    }
}

#[pyfunction]
fn start_profiler(folder: PathBuf, memory: usize) -> Result<()> {
    Ok(profiler::start(folder, memory)?)
}

#[pyfunction]
fn set_profiler_enabled(enabled: bool) {
    profiler::set_enabled(enabled);
}

#[pyfunction]
fn stop_profiler() -> Result<()> {
    Ok(profiler::stop()?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyWriter>()?;
    module.add_class::<PyBar>()?;
    module.add_class::<PyLines>()?;
    module.add_class::<PyEventFile>()?;
    module.add_function(wrap_pyfunction!(is_update_due, module)?)?;
    module.add_function(wrap_pyfunction!(start_profiler, module)?)?;
    module.add_function(wrap_pyfunction!(set_profiler_enabled, module)?)?;
    module.add_function(wrap_pyfunction!(stop_profiler, module)?)
}
