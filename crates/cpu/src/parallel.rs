//! Ordinary code on the kernels' threads, which heed [`threads`] and survive a fork.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::pool::{Team, threads};

/// What `work` gives for each number below `count`, in order.
pub fn map_in_parallel<R: Send>(count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    Team::default().run(threads().min(count), &|_| {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&item| item < count);
        let mut own: Vec<_> = claimed.map(|item| (item, work(item))).collect();
        done.lock().append(&mut own);
    });
    let mut done = done.into_inner();
    done.sort_by_key(|&(item, _)| item);
    done.into_iter().map(|(_, result)| result).collect()
}
