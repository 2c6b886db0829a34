//! `StreamInformation` and `MinibatchData`.

use std::hash::{Hash, Hasher};

use cinetik_core::ensure;
use cinetik_io::{MinibatchData, StreamInformation};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::convert;
use crate::error::{Result, wrong_type};
use crate::value::PyValue;

/// One named input of a minibatch source. Streams of the same name are equal.
///
/// `storage_format` is `"dense"` or `"sparse"`, and `shape` is that of one sample.
#[pyclass(name = "StreamInformation", module = "cntk.io", frozen, subclass, eq, hash)]
#[derive(Clone)]
pub struct PyStream {
    pub stream: StreamInformation,
    /// The number that the stream was given.
    #[pyo3(get, name = "m_id")]
    id: usize,
}

impl PartialEq for PyStream {
    fn eq(&self, other: &Self) -> bool {
        self.stream.name == other.stream.name
    }
}

impl Hash for PyStream {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.stream.name.hash(state);
    }
}

impl PyStream {
    pub fn numbered(streams: &[StreamInformation]) -> Vec<Self> {
        streams.iter().cloned().enumerate().map(|(id, stream)| Self { stream, id }).collect()
    }
}

/// The name of a `StreamInformation`, or a name itself.
pub fn stream_name(object: &Bound<'_, PyAny>) -> Result<String> {
    match object.cast::<PyStream>() {
        Ok(stream) => Ok(stream.get().stream.name.clone()),
        Err(_) => object.extract().map_err(|_| wrong_type("a stream of a minibatch source", object)),
    }
}

#[pymethods]
impl PyStream {
    #[new]
    #[pyo3(signature = (name, stream_id, storage_format, dtype, shape, defines_mb_size=false))]
    fn new(
        name: String,
        stream_id: usize,
        storage_format: &str,
        dtype: &Bound<'_, PyAny>,
        shape: &Bound<'_, PyAny>,
        defines_mb_size: bool,
    ) -> Result<Self> {
        ensure!(
            matches!(storage_format, "dense" | "sparse"),
            "stream '{name}': '{storage_format}' is neither dense nor sparse"
        );
        let stream = StreamInformation {
            is_sparse: storage_format == "sparse",
            defines_minibatch_size: defines_mb_size,
            ..StreamInformation::dense(name, convert::shape(shape)?).data_type(convert::data_type(dtype)?)
        };
        Ok(Self { stream, id: stream_id })
    }

    /// What the source calls the stream.
    #[getter]
    fn name(&self) -> &str {
        &self.stream.name
    }

    /// The same as `name`.
    #[getter]
    fn m_name(&self) -> &str {
        self.name()
    }

    /// The shape of one sample.
    #[getter]
    fn sample_shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        convert::shape_to_py(py, &self.stream.shape)
    }

    /// The type of the elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        convert::data_type_to_py(py, self.stream.data_type)
    }

    /// Whether it is dense or sparse.
    #[getter]
    fn storage_format(&self) -> &'static str {
        if self.stream.is_sparse { "sparse" } else { "dense" }
    }

    /// Whether minibatch sizes count this stream's samples.
    #[getter]
    fn m_defines_mb_size(&self) -> bool {
        self.stream.defines_minibatch_size
    }

    fn __repr__(&self) -> String {
        self.stream.to_string()
    }
}

/// What one stream holds in one minibatch. It can be fed wherever a `Value` can.
#[pyclass(name = "MinibatchData", module = "cntk.io", frozen, subclass)]
pub struct PyMinibatchData(pub MinibatchData);

#[pymethods]
impl PyMinibatchData {
    #[new]
    fn new(
        value: &Bound<'_, PyValue>,
        num_sequences: usize,
        num_samples: usize,
        sweep_end: &Bound<'_, PyAny>,
    ) -> Result<Self> {
        let (value, ends_sweep) = (value.get().value()?.clone(), sweep_end.is_truthy()?);
        Ok(Self(MinibatchData { value, sequences: num_sequences, samples: num_samples, ends_sweep }))
    }

    /// The samples, as a `Value`.
    #[getter]
    fn data(&self) -> PyValue {
        self.0.value.clone().into()
    }

    /// How many sequences it has.
    #[getter]
    fn num_sequences(&self) -> usize {
        self.0.sequences
    }

    /// The same as `num_sequences`.
    #[getter]
    fn number_of_sequences(&self) -> usize {
        self.0.sequences
    }

    /// How many steps its sequences have in all.
    #[getter]
    fn num_samples(&self) -> usize {
        self.0.samples
    }

    /// The same as `num_samples`.
    #[getter]
    fn number_of_samples(&self) -> usize {
        self.0.samples
    }

    /// Whether a sweep over the data ends within this minibatch.
    #[getter]
    fn end_of_sweep(&self) -> bool {
        self.0.ends_sweep
    }

    /// Whether it reaches the end of a sweep.
    #[getter]
    fn sweep_end(&self) -> bool {
        self.0.ends_sweep
    }

    /// Whether only the elements that are not zero are stored.
    #[getter]
    fn is_sparse(&self) -> bool {
        self.0.value.data().is_sparse()
    }

    /// The shape of the padded array.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        convert::shape_to_py(py, &self.0.value.shape())
    }

    /// For each sequence and step: 2 where a sequence begins, 1 where it goes on, 0 after its end.
    #[getter]
    fn mask<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Bound::new(py, self.data())?.getattr("mask")
    }

    /// A list with a NumPy array or CSR matrix for each sequence, without padding.
    #[pyo3(signature = (variable=None))]
    fn as_sequences<'py>(&self, py: Python<'py>, variable: Option<&Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        Bound::new(py, self.data())?.call_method1("as_sequences", (variable,))
    }

    /// A copy as one NumPy array or CSR matrix, with zeros after the end of each sequence.
    fn asarray<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Bound::new(py, self.data())?.call_method0("asarray")
    }

    fn __len__(&self) -> usize {
        self.0.sequences
    }

    fn __repr__(&self) -> String {
        let MinibatchData { value, sequences, samples, .. } = &self.0;
        let (shape, device) = (convert::bracketed(&value.shape()), value.data().device());
        format!("MinibatchData(data=Value({shape}, {device}), samples={samples}, seqs={sequences})")
    }
}
