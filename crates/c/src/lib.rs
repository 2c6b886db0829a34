//! The C interface. `include/cinetik.h` is generated from this crate, so its doc comments speak C.
//!
//! Every function trusts that a pointer which is not null points to what the header says, and checks all else.

#![allow(unsafe_code)]
#![allow(clippy::missing_safety_doc, reason = "the crate's one rule is above")]

mod model;
mod pointers;
mod status;
mod stream;
#[cfg(test)]
mod tests;
mod value;

use std::ffi::c_char;

use cinetik_core::{Device, failed};
use cinetik_graph::execute::{gpu_properties, try_set_default_device};

use status::{Status, guarded};

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Sets the most threads that one evaluation uses. Zero restores the default: the cores that the process may run on.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_set_threads(count: usize) {
    cinetik_cpu::set_threads(count);
}

/// Makes later evaluations run on the GPU with this index, or on the CPU, as at first, if it is negative.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_set_device(gpu: i32) -> Status {
    guarded(|| {
        let device =
            usize::try_from(gpu).map_or(Ok(Device::Cpu), |index| gpu_properties(index).map(|_| Device::Gpu(index)))?;
        try_set_default_device(device).then_some(()).ok_or_else(|| failed!("{device} cannot be used"))
    })
}
