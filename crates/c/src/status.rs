//! Errors and panics as status codes.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use cinetik_core::{Error, Result, catching_panics};

/// How a call went.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "C has one namespace")]
pub enum Status {
    CinetikOk = 0,
    /// A null pointer, a wrong size, or data that does not fit the model.
    CinetikInvalidArgument = 1,
    /// A well-formed request could not be carried out.
    CinetikFailed = 2,
    /// A file could not be read.
    CinetikIoError = 3,
    /// The bytes are damaged, or not those of a model.
    CinetikFormatError = 4,
    CinetikOutOfMemory = 5,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of this thread's last failure, in UTF-8, or "". It is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Does `work`, and keeps the message of its error or panic.
pub fn guarded(work: impl FnOnce() -> Result<()>) -> Status {
    let Err(error) = catching_panics(work) else { return Status::CinetikOk };
    let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    // A thread that is ending may have no place for it any more.
    LAST_ERROR.try_with(|last| last.replace(message)).ok();
    match error {
        Error::Invalid(_) => Status::CinetikInvalidArgument,
        Error::Io { .. } => Status::CinetikIoError,
        Error::Format { .. } => Status::CinetikFormatError,
        Error::OutOfMemory { .. } => Status::CinetikOutOfMemory,
        _ => Status::CinetikFailed,
    }
}
