use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cinetik_core::{Result, failed};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Zero for all cores.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Has readers use no more threads than this process's share of its cores, on which so many `processes` run.
pub fn share_cores(processes: usize) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    THREADS.store(if processes > 1 { (cores / processes).max(1) } else { 0 }, Relaxed);
}

/// The readers' own threads, so that a kernel never queues behind a chunk that is being parsed.
pub(crate) fn pool() -> Result<&'static ThreadPool> {
    static POOL: Mutex<Option<((u32, usize), &ThreadPool)>> = Mutex::new(None);
    let (mut pool, wanted) = (POOL.lock(), (std::process::id(), THREADS.load(Relaxed)));
    // A forked process inherits the pool without its threads.
    if let Some((_, threads)) = pool.filter(|&(made_for, _)| made_for == wanted) {
        return Ok(threads);
    }
    // Without a handler, a panic in a decoder would abort the process instead of failing its minibatch.
    let builder = ThreadPoolBuilder::new().thread_name(|i| format!("cinetik-io-{i}")).panic_handler(drop);
    let threads =
        builder.num_threads(wanted.1).build().map_err(|error| failed!("the readers' threads cannot start: {error}"))?;
    Ok(pool.insert((wanted, Box::leak(Box::new(threads)))).1)
}
