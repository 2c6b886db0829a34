//! `tests/interface.c` tests the rest, as a C program sees it.

use std::ffi::CStr;

use crate::status::{Status, cinetik_last_error, guarded};

#[test]
fn a_panic_becomes_a_status() {
    assert_eq!(guarded(|| panic!("a bug")), Status::CinetikFailed);
    // SAFETY: the message is a C string until this thread's next failure.
    let message = unsafe { CStr::from_ptr(cinetik_last_error()) }.to_str().unwrap();
    assert!(message.ends_with("a bug"), "{message}");
}

#[test]
fn only_a_device_that_exists_is_taken() {
    assert_ne!(crate::cinetik_set_device(1000), Status::CinetikOk);
    assert_eq!(crate::cinetik_set_device(-1), Status::CinetikOk);
}
