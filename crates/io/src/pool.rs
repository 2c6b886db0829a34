use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The readers' own threads, so that a kernel never queues behind a chunk that is being parsed.
pub(crate) static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new().thread_name(|i| format!("cinetik-io-{i}")).build().expect("the system starts threads")
});
