//! Identifiers that tell variables and functions apart in files and messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

static NEXT: AtomicU64 = AtomicU64::new(0);

/// The `given` uid, or else a new one that starts with `prefix`.
pub(super) fn make(prefix: &str, given: Option<&str>) -> Arc<str> {
    let Some(given) = given else { return format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed)).into() };
    // New uids stay clear of those that a file brought.
    let stem = given.trim_end_matches(|c: char| c.is_ascii_digit());
    if let Ok(number) = given[stem.len()..].parse::<u32>() {
        NEXT.fetch_max(u64::from(number) + 1, Ordering::Relaxed);
    }
    given.into()
}
