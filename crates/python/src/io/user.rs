//! Python's deserializers and sources, for Rust.

use std::sync::Arc;

use cinetik_core::{Dictionary, Value, invalid};
use cinetik_io::{Chunk, Deserializer, Minibatch, Source, StreamInformation, Table, Worker};
use pyo3::prelude::*;

use super::{PyMinibatchData, PyStream, stream_name};
use crate::convert::{self, Slot};
use crate::error::{Result, callback, within, wrong_type};

fn streams_of(object: &Bound<'_, PyAny>) -> Result<Vec<StreamInformation>> {
    let streams = object.call_method0("stream_infos")?;
    streams.try_iter()?.map(|stream| Ok(stream?.cast::<PyStream>()?.get().stream.clone())).collect()
}

pub struct UserDeserializer {
    object: Py<PyAny>,
    streams: Vec<StreamInformation>,
    chunk_count: usize,
}

impl UserDeserializer {
    pub fn new(object: &Bound<'_, PyAny>) -> Result<Self> {
        if !object.hasattr("get_chunk")? {
            return Err(wrong_type("a deserializer", object));
        }
        let chunk_count = object.call_method0("num_chunks")?.extract()?;
        Ok(Self { object: object.clone().unbind(), streams: streams_of(object)?, chunk_count })
    }
}

/// A list holds sequences, and an array or sparse matrix holds samples.
fn stream_value(chunk: &Bound<'_, PyAny>, stream: &StreamInformation) -> Result<Value> {
    if !chunk.contains(&stream.name)? {
        return Err(invalid!("get_chunk gave no data for it").into());
    }
    let data = chunk.get_item(&stream.name)?;
    let slot = Slot { shape: stream.shape.clone(), data_type: stream.data_type, dynamic_axes: 2 };
    match convert::is_list(&data) && !data.is_empty()? {
        true => convert::value(&data, &slot, None),
        false => Ok(convert::array(&data, Some(stream.data_type))?.into()),
    }
}

impl Deserializer for UserDeserializer {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn chunk_count(&self) -> usize {
        self.chunk_count
    }

    fn chunk(&self, index: usize) -> cinetik_core::Result<Arc<dyn Chunk>> {
        let values: Vec<_> = callback(|py| {
            let chunk = self.object.bind(py).call_method1("get_chunk", (index,))?;
            let place = |stream: &StreamInformation| format!("chunk {index}, stream '{}'", stream.name);
            let value = |stream| stream_value(&chunk, stream).map_err(|error| within(py, place(stream), error));
            self.streams.iter().map(value).collect()
        })?;
        Ok(Arc::new(Table::new(&self.streams, &values).map_err(|error| error.within(format_args!("chunk {index}")))?))
    }

    /// User code often holds what only its own thread may use, such as a database connection.
    fn allows_prefetch(&self) -> bool {
        false
    }
}

pub struct UserSource {
    object: Py<PyAny>,
    streams: Vec<StreamInformation>,
    is_infinite: bool,
}

impl UserSource {
    pub fn new(object: &Bound<'_, PyAny>) -> Result<Self> {
        let is_infinite = object.call_method0("is_infinite")?.is_truthy()?;
        Ok(Self { object: object.clone().unbind(), streams: streams_of(object)?, is_infinite })
    }
}

impl Source for UserSource {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn next_share(&mut self, samples: usize, worker: Worker) -> cinetik_core::Result<Option<Minibatch>> {
        callback(|py| {
            let device = py.import("cntk.device")?.call_method0("use_default_device")?;
            let given = self
                .object
                .bind(py)
                .call_method1("next_minibatch", (samples, worker.count(), worker.rank(), device))?;
            if !given.is_truthy()? {
                return Ok(None);
            }
            let entry = |item: PyResult<Bound<'_, PyAny>>| {
                let (stream, data): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item?.extract()?;
                Ok((stream_name(&stream)?, data.cast::<PyMinibatchData>()?.get().0.clone()))
            };
            given.call_method0("items")?.try_iter()?.map(entry).collect::<Result<_>>().map(Some)
        })
    }

    fn checkpoint(&self) -> cinetik_core::Result<Dictionary> {
        callback(|py| convert::dictionary(&self.object.bind(py).call_method0("get_checkpoint_state")?))
    }

    fn restore(&mut self, checkpoint: &Dictionary) -> cinetik_core::Result<()> {
        callback(|py| {
            self.object
                .bind(py)
                .call_method1("restore_from_checkpoint", (convert::dictionary_to_py(py, checkpoint)?,))?;
            Ok(())
        })
    }

    fn is_infinite(&self) -> bool {
        self.is_infinite
    }
}
