//! Finds which units must wait for which.

use cinetik_ir::plan::{Buffer, Home};
use rustc_hash::FxHashMap;

use super::storage::Region;
use crate::generate::Unit;

/// The units that have touched a region.
#[derive(Default)]
struct History {
    buffer: usize,
    /// Those that touched the buffer that was there before.
    earlier: Vec<usize>,
    /// These write different elements, so none waits for another.
    writers: Vec<usize>,
    readers: Vec<usize>,
}

/// For each unit, the earlier ones that it must wait for.
pub fn needs(units: &[&Unit], buffers: &[Buffer], regions: &[Region]) -> Vec<Vec<usize>> {
    let (mut histories, mut fallible) = (FxHashMap::<Region, History>::default(), Vec::new());
    let needs = |(at, unit): (usize, &&Unit)| {
        let mut needs = Vec::new();
        for &buffer in &unit.writes {
            let history = histories.entry(regions[buffer]).or_default();
            if history.buffer != buffer {
                let earlier = [&history.writers[..], &history.readers].concat();
                *history = History { buffer, earlier, ..History::default() };
            }
            needs.extend(history.earlier.iter().chain(&history.readers));
            history.writers.push(at);
            if let Home::Input(_) = buffers[buffer].home {
                needs.extend(&fallible);
            }
        }
        for &buffer in &unit.reads {
            let history = histories.entry(regions[buffer]).or_insert_with(|| History { buffer, ..History::default() });
            needs.extend(&history.writers);
            history.readers.push(at);
        }
        fallible.extend(unit.can_fail.then_some(at));
        needs.retain(|&need| need != at);
        needs
    };
    units.iter().enumerate().map(needs).collect()
}

/// Drops the needs that follow from others, as every edge of a graph costs time.
pub fn reduce(needs: &mut [Vec<usize>]) {
    let mut reached: Vec<Vec<u64>> = Vec::with_capacity(needs.len());
    for (at, needs) in needs.iter_mut().enumerate() {
        let mut all = vec![0u64; at / 64 + 1];
        needs.sort_unstable_by(|a, b| b.cmp(a));
        needs.retain(|&need| {
            let is_new = all[need / 64] >> (need % 64) & 1 == 0;
            if is_new {
                all.iter_mut().zip(&reached[need]).for_each(|(all, more)| *all |= more);
            }
            is_new
        });
        all[at / 64] |= 1 << (at % 64);
        reached.push(all);
    }
}
