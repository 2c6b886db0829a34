use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The readers' own threads, so that a kernel never queues behind a chunk that is being parsed.
pub(crate) fn pool() -> &'static ThreadPool {
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let (mut pool, process) = (POOL.lock(), std::process::id());
    // A forked process inherits the pool without its threads.
    pool.take_if(|(owner, _)| *owner != process);
    let start = || {
        // Without a handler, a panic in a decoder would abort the process instead of failing its minibatch.
        let builder = ThreadPoolBuilder::new().thread_name(|i| format!("cinetik-io-{i}")).panic_handler(drop);
        (process, &*Box::leak(Box::new(builder.build().expect("the system starts threads"))))
    };
    pool.get_or_insert_with(start).1
}
