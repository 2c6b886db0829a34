//! Counts the edits that outdate compiled plans. They are so rare that one count serves all graphs.

use std::sync::atomic::{AtomicU64, Ordering};

static COUNT: AtomicU64 = AtomicU64::new(0);

pub(crate) fn count() -> u64 {
    COUNT.load(Ordering::Acquire)
}

pub(super) fn note() {
    COUNT.fetch_add(1, Ordering::AcqRel);
}
