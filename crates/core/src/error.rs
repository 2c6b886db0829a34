use std::path::PathBuf;

/// The result of anything in Cinetik that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message names the cause and the place.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument does not fit: a shape, an axis, a type, an option. Python raises `ValueError`.
    #[error("{0}")]
    Invalid(String),
    /// A well-formed request cannot be carried out. Python raises `RuntimeError`.
    #[error("{0}")]
    Failed(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    /// A file's contents are damaged or of another format. `place` is the file, and the line if it has lines.
    #[error("{place}: {cause}")]
    Format { place: String, cause: String },
    /// An allocation could not be met.
    #[error("out of memory on {device}: {bytes} bytes were needed")]
    OutOfMemory { device: crate::Device, bytes: u128 },
    /// The error of a user's callback, passed through untouched.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// For `map_err`: ties an I/O error to its file.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }

    /// Puts `place`, such as an op's name, before the message.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Invalid(message) => Self::Invalid(format!("{place}: {message}")),
            Self::Failed(message) => Self::Failed(format!("{place}: {message}")),
            other => other,
        }
    }
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

/// Does `work`, and turns its panic into an error, for callers in languages that cannot be unwound through.
pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Failed(format!("a bug in Cinetik: {}", message.unwrap_or("a panic without a message"))))
    })
}

/// Makes an [`Error::Invalid`] from a format string.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::Invalid(format!($($message)+)) };
}

/// Makes an [`Error::Failed`] from a format string.
#[macro_export]
macro_rules! failed {
    ($($message:tt)+) => { $crate::Error::Failed(format!($($message)+)) };
}

/// Returns an [`Error::Invalid`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::invalid!($($message)+).into());
        }
    };
}
