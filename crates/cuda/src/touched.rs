//! The touched spaces that the device can work out for itself. On the host that takes longer than a whole step of a
//! small model with a large embedding.

use std::sync::Arc;

use cinetik_core::{Result, ensure};
use cinetik_ir::plan::{Kernel, Plan, Task, View};
use cinetik_ir::{Call, MapId, Op, RowMap, Rows, Space};

use crate::driver::Properties;

/// The threads of the block that sorts, and the shared bytes that it takes: for its counters, and for each entry.
pub const SORTERS: usize = 1024;
pub const COUNTER_BYTES: usize = 32 << 10;
pub const ENTRY_BYTES: usize = 10;

/// A touched space that comes from one map, and that kernels reach through two others alone.
#[derive(Clone, Copy)]
pub struct Sorted {
    pub space: usize,
    pub source: MapId,
    /// Takes the space's rows out of a table.
    pub picked: MapId,
    /// Sums the gradients of each row's uses.
    pub sums: MapId,
}

pub struct Sorting {
    pub spaces: Vec<Sorted>,
    /// The maps that the host leaves out.
    pub made: Vec<MapId>,
    /// The plan without the maps that the device makes, and without the kernels that use them: for binding only.
    rest: Plan,
    others: Vec<Kernel>,
    most_entries: usize,
}

fn map_of(kernel: &Kernel) -> Option<MapId> {
    match kernel.task {
        Task::Primitive(Op::Rows { map, .. } | Op::Dense(map) | Op::Assign { rows: Some(map), .. }) => Some(map),
        _ => None,
    }
}

impl Sorted {
    /// Also gives the map that lies between the source and `sums`.
    fn find(plan: &Plan, space: usize) -> Option<(Self, MapId)> {
        let (signature, rows) = (&plan.signature, Space::Touched(space));
        let &[source] = &signature.touched[space][..] else { return None };
        let id = |wanted: RowMap| plan.maps.iter().copied().find(|map| signature.maps[map.0] == wanted);
        let compact = id(RowMap::Compact { map: source, touched: space })?;
        let (picked, sums) = (id(RowMap::Touched(space))?, id(RowMap::Transposed(compact))?);
        let follows = |map: &MapId| {
            signature.maps[map.0].parts(&signature.touched).iter().any(|it| [compact, picked, sums].contains(it))
        };
        let in_space = |view: &View| plan.buffers[view.buffer].space == rows;
        let is_plain = |kernel: &Kernel| match kernel.task {
            Task::Primitive(Op::Rows { map, width }) if map == picked || map == sums => {
                in_space(&kernel.writes[0]) && !in_space(&kernel.reads[0]) && kernel.writes[0].width() == width
            }
            Task::Primitive(Op::Assign { rows: Some(map), .. }) if map == picked => in_space(&kernel.reads[0]),
            Task::Primitive(Op::Rows { .. } | Op::Dense(_) | Op::Assign { .. } | Op::Host(_)) => {
                !kernel.reads.iter().chain(&kernel.writes).any(in_space)
                    && map_of(kernel).is_none_or(|map| ![compact, picked, sums].contains(&map))
            }
            _ => true,
        };
        let is_hidden =
            !plan.outputs.iter().chain(signature.inputs.iter().map(|input| &input.ty)).any(|ty| ty.space == rows);
        let is_sole = plan.maps.iter().all(|map| *map == sums || !follows(map));
        let has_weights = !crate::generate::is_picking(signature, source);
        (is_hidden && is_sole && has_weights && plan.kernels().all(is_plain))
            .then_some((Self { space, source, picked, sums }, compact))
    }
}

impl Sorting {
    pub fn new(plan: &Plan, gpu: &Properties) -> Option<Arc<Self>> {
        let found: Vec<_> = (0..plan.signature.touched.len()).filter_map(|space| Sorted::find(plan, space)).collect();
        let made: Vec<MapId> =
            found.iter().flat_map(|(sorted, compact)| [sorted.picked, sorted.sums, *compact]).collect();
        let is_made = |map: MapId| made.contains(&map);
        let mut rest = (!found.is_empty()).then(|| plan.clone())?;
        rest.maps.retain(|&map| !is_made(map));
        let stages = rest.stages.iter_mut();
        let others = stages
            .flat_map(|stage| stage.kernels.extract_if(.., |kernel| map_of(kernel).is_some_and(is_made)))
            .collect();
        let most_entries = ((gpu.shared_memory - COUNTER_BYTES - 1024) / ENTRY_BYTES / SORTERS).min(16) * SORTERS;
        Some(Arc::new(Self { spaces: found.iter().map(|found| found.0).collect(), made, rest, others, most_entries }))
    }

    /// Like [`Plan::bind`], but for what the device makes. It says whether the call has few enough entries for that.
    pub fn bind(&self, rows: &mut Rows, call: &Call) -> Result<bool> {
        self.rest.bind(rows, call)?;
        let size = |view: &View| rows.count(self.rest.buffers[view.buffer].space) * view.width();
        for sorted in &self.spaces {
            let matrix = rows.matrix(sorted.source);
            for kernel in &self.others {
                let (count, whole, part) = match (map_of(kernel), &kernel.reads[0], &kernel.task) {
                    (Some(map), read, _) if map == sorted.sums => (matrix.rows(), size(read), kernel.writes[0].width()),
                    (Some(map), read, Task::Primitive(Op::Rows { width, .. })) if map == sorted.picked => {
                        (matrix.columns(), size(read), *width)
                    }
                    (Some(map), read, _) if map == sorted.picked => {
                        (matrix.columns(), size(&kernel.writes[0]), read.width())
                    }
                    _ => continue,
                };
                ensure!(count * part == whole, "{count} rows of {part} do not make {whole} elements");
            }
        }
        Ok(self.spaces.iter().all(|sorted| rows.matrix(sorted.source).sources().len() <= self.most_entries))
    }

    /// The entries that the kernel for a space has room for, given the rows that the space has room for.
    pub fn entries(&self, rows: usize) -> usize {
        rows.next_multiple_of(SORTERS).min(self.most_entries)
    }
}
