//! Rust's sources, for Python.

use std::sync::Arc;

use cinetik_core::{Dictionary, ensure};
use cinetik_distributed::launched_workers;
use cinetik_io::{
    Builder, FULL_DATA_SWEEP, INFINITELY_REPEAT, MemorySource, Minibatch, MinibatchSource, Source, StreamInformation,
    Worker, deserializers_from_config,
};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::user::UserDeserializer;
use super::{PyMinibatchData, PyStream};
use crate::convert;
use crate::error::{Result, compute};
use crate::value::PyValue;

/// A source that Python and a training session both read. Lock it only without the GIL, which its holder may need.
#[derive(Clone)]
pub struct Shared {
    source: Arc<Mutex<dyn Source>>,
    streams: Arc<[StreamInformation]>,
    is_infinite: bool,
}

impl Shared {
    fn new(source: impl Source + 'static) -> Self {
        Self {
            streams: source.streams().into(),
            is_infinite: source.is_infinite(),
            source: Arc::new(Mutex::new(source)),
        }
    }
}

impl Source for Shared {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn next_share(&mut self, samples: usize, worker: Worker) -> cinetik_core::Result<Option<Minibatch>> {
        self.source.lock().next_share(samples, worker)
    }

    fn checkpoint(&self) -> cinetik_core::Result<Dictionary> {
        self.source.lock().checkpoint()
    }

    fn restore(&mut self, checkpoint: &Dictionary) -> cinetik_core::Result<()> {
        self.source.lock().restore(checkpoint)
    }

    fn is_infinite(&self) -> bool {
        self.is_infinite
    }
}

#[pyclass(name = "Reader", module = "cntk._cinetik", frozen)]
pub struct PySource(pub Shared);

#[pymethods]
impl PySource {
    /// From deserializers, each a configuration or a `UserDeserializer`, and the source's own settings.
    #[new]
    fn new(deserializers: Vec<Bound<'_, PyAny>>, settings: &Bound<'_, PyAny>) -> Result<Self> {
        let (py, settings, mut opened) = (settings.py(), convert::dictionary(settings)?, Vec::new());
        for deserializer in &deserializers {
            if deserializer.is_instance_of::<PyDict>() {
                let config = convert::dictionary(deserializer)?;
                opened.extend(compute(py, || deserializers_from_config(&config))?);
            } else {
                opened.push(Box::new(UserDeserializer::new(deserializer)?));
            }
        }
        Ok(Self(Shared::new(compute(py, || Builder::new(opened).configure(&settings)?.build())?)))
    }

    #[staticmethod]
    fn from_config(config: &Bound<'_, PyAny>) -> Result<Self> {
        let (py, config) = (config.py(), convert::dictionary(config)?);
        Ok(Self(Shared::new(compute(py, || MinibatchSource::from_config(&config))?)))
    }

    #[staticmethod]
    fn from_values(values: Vec<(String, Bound<'_, PyValue>)>, max_samples: usize) -> Result<Self> {
        let values = values.into_iter().map(|(name, value)| Ok((name, value.get().value()?.clone())));
        let source = MemorySource::new(values.collect::<Result<Vec<_>>>()?)?;
        Ok(Self(Shared::new(match max_samples {
            INFINITELY_REPEAT => source,
            FULL_DATA_SWEEP => source.max_sweeps(1),
            samples => source.max_samples(samples),
        })))
    }

    fn streams(&self) -> Vec<PyStream> {
        PyStream::numbered(self.0.streams())
    }

    /// The data of each stream in turn, or an empty list.
    fn next_share(&self, samples: &Bound<'_, PyAny>, workers: usize, rank: usize) -> Result<Vec<PyMinibatchData>> {
        let size = samples.extract().or_else(|_| convert::integer(samples).map(i128::from))?;
        ensure!(size > 0, "the minibatch size must be positive, not {size}");
        let (size, worker) =
            (usize::try_from(size).unwrap_or(usize::MAX), Worker::partition(rank, workers, launched_workers())?);
        let minibatch = compute(samples.py(), || self.0.clone().next_share(size, worker))?;
        Ok(minibatch.into_iter().flatten().map(|(_, data)| PyMinibatchData(data)).collect())
    }

    fn checkpoint<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        convert::dictionary_to_py(py, &compute(py, || self.0.checkpoint())?)
    }

    fn restore(&self, checkpoint: &Bound<'_, PyAny>) -> Result<()> {
        let (py, checkpoint) = (checkpoint.py(), convert::dictionary(checkpoint)?);
        compute(py, || self.0.clone().restore(&checkpoint))
    }

    fn is_infinite(&self) -> bool {
        self.0.is_infinite()
    }
}
