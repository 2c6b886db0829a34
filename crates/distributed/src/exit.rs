//! Keeps a process that exits from leaving the others waiting for it.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use crate::job::Job;
use crate::launched_workers;

/// Calls `handler` with the exit status, where the C library tells it. Later handlers run first.
fn at_exit(handler: extern "C" fn(c_int, *const c_void)) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn on_exit(handler: extern "C" fn(c_int, *const c_void), argument: *const c_void) -> c_int;
        }
        on_exit(handler, std::ptr::null());
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    {
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> c_int;
        }
        static HANDLER: parking_lot::Mutex<Vec<extern "C" fn(c_int, *const c_void)>> =
            parking_lot::Mutex::new(Vec::new());
        extern "C" fn call_last() {
            HANDLER.lock().pop().into_iter().for_each(|handler| handler(0, std::ptr::null()));
        }
        HANDLER.lock().push(handler);
        atexit(call_last);
    }
}

/// Has the process leave its job in order when it exits, before MPI's own handlers run.
pub(crate) fn leave_at_exit() {
    extern "C" fn handler(status: c_int, _: *const c_void) {
        Job::joined().into_iter().for_each(|job| job.exit(status));
    }
    at_exit(handler);
}

/// Has the job end if this process fails before it has made a communicator. Bindings call this as they load.
///
/// Until a process has joined, MPICH's `mpiexec` overlooks its exit status, though not its death by a signal.
pub fn guard_job() {
    static PROCESS: OnceLock<u32> = OnceLock::new();
    const SIGTERM: c_int = 15;
    unsafe extern "C" {
        safe fn raise(signal: c_int) -> c_int;
    }
    extern "C" fn handler(status: c_int, _: *const c_void) {
        if status != 0 && Job::joined().is_none() && PROCESS.get() == Some(&std::process::id()) {
            raise(SIGTERM);
        }
    }
    // A child of a worker has the launcher's variables, but not its socket.
    let line = std::env::var("PMI_FD").ok().and_then(|fd| std::fs::read_link(format!("/proc/self/fd/{fd}")).ok());
    let is_worker = line.is_some_and(|line| line.to_string_lossy().starts_with("socket:"));
    if is_worker && launched_workers() > 1 && PROCESS.set(std::process::id()).is_ok() {
        at_exit(handler);
    }
}
