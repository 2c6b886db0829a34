//! Errors as Ruby's exceptions.

use std::fmt::Display;

use cinetik_core::Error;
use magnus::error::{ErrorType, IntoError};
use magnus::value::ReprValue;
use magnus::{ExceptionClass, Ruby, Value};

use crate::convert::constant;
use crate::lock::ruby;

/// The result of a bound method. `?` accepts Cinetik's errors and Ruby's.
pub type Result<T> = std::result::Result<T, Raised>;

pub struct Raised(pub magnus::Error);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        let class = match error {
            Error::Invalid(_) => Ok(ruby().exception_arg_error()),
            _ => constant::<ExceptionClass>("Error"),
        };
        class.map_or_else(|raised| raised, |class| Self(magnus::Error::new(class, error.to_string())))
    }
}

impl From<magnus::Error> for Raised {
    fn from(error: magnus::Error) -> Self {
        Self(error)
    }
}

impl IntoError for Raised {
    fn into_error(self, _: &Ruby) -> magnus::Error {
        self.0
    }
}

impl Raised {
    /// Puts `place` before the message of an error from a conversion.
    pub fn within(self, place: impl Display) -> Self {
        match self.0.error_type() {
            ErrorType::Error(class, message) => Self(magnus::Error::new(*class, format!("{place}: {message}"))),
            _ => self,
        }
    }
}

/// A `TypeError` that says what was `wanted` and the class of what was `found`.
pub fn wrong_type(wanted: &str, found: Value) -> Raised {
    let message = format!("expected {wanted}, found {}", found.class().inspect());
    Raised(magnus::Error::new(ruby().exception_type_error(), message))
}
