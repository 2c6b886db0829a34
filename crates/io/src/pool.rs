use cinetik_core::{Result, failed};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The readers' own threads, so that a kernel never queues behind a chunk that is being parsed.
pub(crate) fn pool() -> Result<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let (mut pool, process) = (POOL.lock(), std::process::id());
    // A forked process inherits the pool without its threads.
    if let Some((_, threads)) = pool.filter(|&(owner, _)| owner == process) {
        return Ok(threads);
    }
    // Without a handler, a panic in a decoder would abort the process instead of failing its minibatch.
    let builder = ThreadPoolBuilder::new().thread_name(|i| format!("cinetik-io-{i}")).panic_handler(drop);
    let threads = builder.build().map_err(|error| failed!("the readers' threads cannot start: {error}"))?;
    Ok(pool.insert((process, Box::leak(Box::new(threads)))).1)
}
