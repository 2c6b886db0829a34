//! Errors as Python exceptions, and exceptions as errors on their way through Rust.

use cinetik_core::Error;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{CastError, CastIntoError};

/// The result of a bound function. `?` accepts Cinetik's errors and Python's.
pub type Result<T> = std::result::Result<T, Raised>;

/// An exception. In a callback, `?` turns it into an [`Error`] that is raised again unchanged.
#[derive(Debug)]
pub struct Raised(pub PyErr);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
            Error::External(cause) => match cause.downcast::<PyErr>() {
                Ok(exception) => *exception,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
            // CNTK raises RuntimeError for a missing file too.
            _ => PyRuntimeError::new_err(error.to_string()),
        })
    }
}

impl From<PyErr> for Raised {
    fn from(exception: PyErr) -> Self {
        Self(exception)
    }
}

impl From<CastError<'_, '_>> for Raised {
    fn from(error: CastError<'_, '_>) -> Self {
        Self(error.into())
    }
}

impl From<CastIntoError<'_>> for Raised {
    fn from(error: CastIntoError<'_>) -> Self {
        Self(error.into())
    }
}

impl From<std::convert::Infallible> for Raised {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

impl From<Raised> for Error {
    fn from(raised: Raised) -> Self {
        Self::External(Box::new(raised.0))
    }
}

/// A `TypeError` that says what was `wanted` and the type of what was `found`.
pub fn wrong_type(wanted: &str, found: &Bound<'_, PyAny>) -> Raised {
    let name = found.get_type().name().map_or_else(|_| "another type".into(), |name| name.to_string());
    Raised(PyTypeError::new_err(format!("expected {wanted}, found {name}")))
}

/// Puts `place` before the message of a `TypeError`, `ValueError` or `OverflowError` from a conversion.
pub fn within(py: Python<'_>, place: impl std::fmt::Display, Raised(exception): Raised) -> Raised {
    let message = format!("{place}: {}", exception.value(py));
    Raised(match exception {
        _ if exception.is_instance_of::<PyTypeError>(py) => PyTypeError::new_err(message),
        _ if exception.is_instance_of::<PyValueError>(py) => PyValueError::new_err(message),
        _ if exception.is_instance_of::<pyo3::exceptions::PyOverflowError>(py) => PyValueError::new_err(message),
        other => other,
    })
}

/// Runs Python code from Rust, on any thread. An exception comes out of the outermost bound function as it was.
pub fn callback<T>(body: impl for<'py> FnOnce(Python<'py>) -> Result<T>) -> cinetik_core::Result<T> {
    Python::attach(body).map_err(Error::from)
}

/// Runs `work` with the GIL released, then raises `KeyboardInterrupt` if Ctrl-C came meanwhile.
pub fn compute<T: Send>(py: Python<'_>, work: impl FnOnce() -> cinetik_core::Result<T> + Send) -> Result<T> {
    let result = py.detach(work);
    py.check_signals()?;
    Ok(result?)
}

/// For long loops that run without the GIL: fails if Ctrl-C has come.
pub fn check_interrupt() -> cinetik_core::Result<()> {
    callback(|py| Ok(py.check_signals()?))
}
