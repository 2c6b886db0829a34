//! A forked child has none of its parent's threads, so it would wait for ever for what they were reading ahead, and
//! for the locks that they held. A fork therefore waits until that work is done.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

static JOBS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Held from before a job is handed to another thread until it is done.
pub(crate) struct Unforkable(());

impl Unforkable {
    pub fn new() -> Self {
        #[cfg(unix)]
        handlers::register();
        // Or else a thread that reads without a pause could hold a fork off for ever.
        wait_until_zero(&FORKS);
        JOBS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Unforkable {
    fn drop(&mut self) {
        JOBS.fetch_sub(1, SeqCst);
    }
}

fn wait_until_zero(count: &AtomicUsize) {
    // A job that starts a program, or reads from a source of its own, must not wait for itself.
    let is_job = || std::thread::current().name().is_some_and(|name| name.starts_with("cinetik-"));
    while count.load(SeqCst) > 0 && !is_job() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod handlers {
    use super::*;

    pub fn register() {
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handlers live as long as this library, and the child's only stores to atomics.
        ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) });
    }

    extern "C" fn before() {
        FORKS.fetch_add(1, SeqCst);
        wait_until_zero(&JOBS);
    }

    extern "C" fn in_parent() {
        FORKS.fetch_sub(1, SeqCst);
    }

    extern "C" fn in_child() {
        FORKS.store(0, SeqCst);
        JOBS.store(0, SeqCst);
    }
}
