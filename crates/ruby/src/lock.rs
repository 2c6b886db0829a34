//! Ruby's global lock, which long calls release.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use cinetik_core::{Device, catching_panics, failed};
use cinetik_graph::execute::with_device;
use magnus::Ruby;

use crate::error::{Raised, Result};

type Entry = extern "C" fn(*mut c_void) -> *mut c_void;

unsafe extern "C" {
    /// Unlike `rb_thread_call_without_gvl`, it never raises. With an interrupt pending it does not call `work`.
    fn rb_thread_call_without_gvl2(work: Entry, data: *mut c_void, unblock: *mut c_void, _: *mut c_void)
    -> *mut c_void;
    fn rb_thread_call_with_gvl(work: Entry, data: *mut c_void) -> *mut c_void;
}

/// Ruby's API, for code that holds the lock: all but the work of [`compute`].
pub fn ruby() -> Ruby {
    Ruby::get().expect("this is one of Ruby's threads")
}

extern "C" fn enter(job: *mut c_void) -> *mut c_void {
    // SAFETY: both callers pass a `&mut dyn FnMut()` that outlives the call.
    unsafe { (*job.cast::<&mut dyn FnMut()>())() };
    null_mut()
}

/// Does `work`, which must not touch Ruby, while Ruby's other threads run.
pub fn compute<T>(work: impl FnOnce() -> cinetik_core::Result<T>) -> Result<T> {
    let (mut work, mut result) = (Some(work), None);
    loop {
        let mut job: &mut dyn FnMut() = &mut || result = work.take().map(catching_panics);
        // SAFETY: this thread holds the lock, and `job` neither calls Ruby nor unwinds.
        unsafe { rb_thread_call_without_gvl2(enter, (&raw mut job).cast(), null_mut(), null_mut()) };
        match result.take() {
            Some(result) => return Ok(result?),
            None => ruby().thread_check_ints()?,
        }
    }
}

/// The same, on `device` or else the default one.
pub fn compute_on<T>(device: Option<Device>, work: impl FnOnce() -> cinetik_core::Result<T>) -> Result<T> {
    compute(|| if let Some(device) = device { with_device(device, work) } else { work() })
}

/// Lets the work of [`compute`] call Ruby. It must live on the stack outside that call, where Ruby's collector sees
/// the exception that it keeps.
///
/// Ruby would raise a pending interrupt right through Rust as it hands the lock back, so the caller masks them.
#[derive(Default)]
pub struct Callbacks(Cell<Option<Raised>>);

impl Callbacks {
    pub fn call<T>(&self, callback: impl FnOnce() -> Result<T>) -> cinetik_core::Result<T> {
        let keep = |raised| {
            self.0.set(Some(raised));
            failed!("a callback raised an exception")
        };
        let (mut callback, mut result) = (Some(|| callback().map_err(keep)), None);
        let mut job: &mut dyn FnMut() = &mut || result = callback.take().map(catching_panics);
        // SAFETY: `Self` is not `Sync`, so this is the thread that released the lock. `job` does not unwind.
        unsafe { rb_thread_call_with_gvl(enter, (&raw mut job).cast()) };
        result.unwrap_or_else(|| Err(failed!("Ruby did not run a callback")))
    }

    /// The exception of a callback, if there was one, or else `result`.
    pub fn finish<T>(self, result: Result<T>) -> Result<T> {
        self.0.into_inner().map_or(result, Err)
    }
}
