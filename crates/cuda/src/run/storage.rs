//! Gives buffers their memory.
//!
//! The plan's own places are not used: two buffers that share memory tie their kernels into one order, which leaves a
//! GPU idle. Here memory is shared only once a plan has taken much of it.

use std::collections::BTreeMap;

use cinetik_ir::plan::Home;

use crate::capacity::Capacity;
use crate::generate::Work;

/// The bytes that buffers may take before they start to share.
const UNSHARED_BYTES: usize = 1 << 28;
const ALIGNMENT: usize = 256;

/// What a buffer lies in. Kernels that touch the same region keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// From this byte of the workspace on.
    Workspace(usize),
    /// An input, a large output, a literal or the scalars: the index of its buffer.
    Given(usize),
}

pub struct Storage {
    pub regions: Vec<Region>,
    /// Where the outputs that come back with the report lie, at the start of the workspace.
    pub reported: Vec<Option<usize>>,
    pub reported_bytes: usize,
    pub bytes: usize,
}

impl Storage {
    pub fn new(work: &Work, capacity: &Capacity, element_size: usize) -> Self {
        let size =
            |buffer: usize| capacity.bound(work.buffers[buffer].space).rows * work.buffers[buffer].width * element_size;
        let mut regions: Vec<Region> = (0..work.buffers.len()).map(Region::Given).collect();
        let (mut reported, mut bytes) = (vec![None; work.reported.len()], 0);
        for (index, buffer) in work.buffers.iter().enumerate() {
            if let Home::Output(output) = buffer.home
                && work.reported[output]
            {
                (regions[index], reported[output]) = (Region::Workspace(bytes), Some(bytes));
                bytes += size(index).next_multiple_of(16);
            }
        }
        let reported_bytes = bytes;

        let mut last_use = vec![0; work.buffers.len()];
        for (at, unit) in work.units.iter().enumerate() {
            unit.reads.iter().chain(&unit.writes).for_each(|&buffer| last_use[buffer] = at);
        }
        // The free regions by size, and the size of each buffer's.
        let (mut free, mut sizes) = (BTreeMap::<usize, Vec<Region>>::new(), vec![None; work.buffers.len()]);
        for (at, unit) in work.units.iter().enumerate() {
            for &buffer in unit.writes.iter().chain(&unit.reads) {
                let home = work.buffers[buffer].home;
                let is_passing = matches!(home, Home::Scratch { .. } | Home::Local { .. });
                if regions[buffer] != Region::Given(buffer) || !(is_passing || matches!(home, Home::Kept { .. })) {
                    continue;
                }
                let needed = size(buffer).max(1).next_multiple_of(ALIGNMENT);
                let may_share = is_passing && bytes + needed > UNSHARED_BYTES;
                let found = free
                    .range_mut(needed..2 * needed)
                    .filter(|_| may_share)
                    .find_map(|(&size, it)| Some((size, it.pop()?)));
                let (size, region) = found.unwrap_or_else(|| {
                    bytes = bytes.next_multiple_of(ALIGNMENT) + needed;
                    (needed, Region::Workspace(bytes - needed))
                });
                (regions[buffer], sizes[buffer]) = (region, Some(size).filter(|_| is_passing));
            }
            for &buffer in unit.reads.iter().chain(&unit.writes).filter(|&&buffer| last_use[buffer] == at) {
                sizes[buffer].take().into_iter().for_each(|size| free.entry(size).or_default().push(regions[buffer]));
            }
        }
        Self { regions, reported, reported_bytes, bytes }
    }
}
