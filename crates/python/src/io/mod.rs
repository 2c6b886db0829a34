//! What `cntk.io` is made of. [`source`] gives Rust any Python minibatch source.

mod data;
mod native;
mod user;

use std::path::PathBuf;

use cinetik_io::{CbfWriter, Source, means_and_inverse_deviations};
use pyo3::prelude::*;

pub use data::{PyMinibatchData, PyStream, stream_name};

use self::native::PySource;
use self::user::UserSource;
use crate::convert;
use crate::error::{Result, compute, wrong_type};

/// A `MinibatchSource` or `UserMinibatchSource`, which moves on with the Python object. Use it without the GIL.
pub fn source(object: &Bound<'_, PyAny>) -> Result<Box<dyn Source>> {
    if let Some(native) = object.getattr_opt("_reader")?.and_then(|reader| reader.cast_into::<PySource>().ok()) {
        return Ok(Box::new(native.get().0.clone()));
    }
    if !object.hasattr("next_minibatch")? {
        return Err(wrong_type("a minibatch source", object));
    }
    Ok(Box::new(UserSource::new(object)?))
}

/// For each stream, the mean and the inverse standard deviation of each dimension.
#[pyfunction]
fn stream_moments<'py>(reader: &Bound<'py, PyAny>, streams: Vec<String>) -> Result<Vec<[Bound<'py, PyAny>; 2]>> {
    let (py, mut reader, names) =
        (reader.py(), source(reader)?, streams.iter().map(String::as_str).collect::<Vec<_>>());
    let moments = compute(py, || means_and_inverse_deviations(&mut *reader, &names))?;
    let to_py = |array| convert::dense_to_py(py, array);
    moments.iter().map(|stream| Ok([to_py(&stream.mean)?, to_py(&stream.inverse_deviation)?])).collect()
}

/// Writes the rest of a source in the CNTK binary format, and tells how many sequences that was.
#[pyfunction]
fn write_cbf(path: PathBuf, reader: &Bound<'_, PyAny>, chunk_bytes: usize) -> Result<usize> {
    let (py, mut reader) = (reader.py(), source(reader)?);
    compute(py, || {
        let mut writer = CbfWriter::create(path, reader.streams().to_vec())?.chunk_bytes(chunk_bytes);
        let sequences = writer.write_all(&mut *reader)?;
        writer.finish().map(|()| sequences)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyStream>()?;
    module.add_class::<PyMinibatchData>()?;
    module.add_class::<PySource>()?;
    module.add("INFINITELY_REPEAT", cinetik_io::INFINITELY_REPEAT)?;
    module.add("FULL_DATA_SWEEP", cinetik_io::FULL_DATA_SWEEP)?;
    module.add_function(wrap_pyfunction!(stream_moments, module)?)?;
    module.add_function(wrap_pyfunction!(write_cbf, module)?)
}
