//! Routines whose addresses depend on the data.

use std::ops::Range;

use cinetik_core::{Result, ensure, try_reserve};
use cinetik_ir::plan::{Kernel, View};
use cinetik_kernels::{FEW, Real, Span};

use super::{Cost, Routine};
use crate::context::Context;

/// Calls `each` for pieces of `range`, with the entries at which those of `indices` point.
///
/// Both are counted over all rows, less `first` for the entries. A row of `table` is (g, n, w), and has g × n entries.
fn with_entries<T: Real>(
    (table, first): (&View, usize),
    (indices, per_group): (Span<T>, usize),
    range: Range<usize>,
    each: impl Fn(Range<usize>, &[usize]),
) -> Result<()> {
    const PIECE: usize = 128;
    let (size, mut entries) = (table.shape[1], [0; PIECE]);
    // A single table serves every row.
    let groups = if table.row_stride == 0 { table.shape[0].max(1) } else { usize::MAX };
    let (mut group, mut place) = (range.start / per_group.max(1) % groups, range.start % per_group.max(1));
    for start in range.clone().step_by(PIECE) {
        let piece = start..range.end.min(start + PIECE);
        for (at, entry) in piece.clone().zip(&mut entries) {
            let index: f64 = indices.get(at).into();
            ensure!(index >= 0.0 && index < size as f64, "index {index} is out of range for size {size}");
            *entry = (group * size + index as i64 as usize).wrapping_sub(first);
            place += 1;
            if place == per_group {
                (group, place) = (if group + 1 == groups { 0 } else { group + 1 }, 0);
            }
        }
        each(piece.clone(), &entries[..piece.len()]);
    }
    Ok(())
}

fn entry_count(table: &View, rows: usize) -> usize {
    table.shape[0] * table.shape[1] * if table.row_stride == 0 { 1 } else { rows }
}

pub struct Gather(pub Kernel);

impl<T: Real> Routine<T> for Gather {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (table, indices, rows) = (&self.0.reads[0], &self.0.reads[1], context.rows.len());
        let (count, width) = (rows * indices.width(), table.shape[2]);
        let from = context.at(table).dense(entry_count(table, rows), width);
        let out = context.at(&self.0.writes[0]).dense(count, width);
        with_entries(
            (table, 0),
            (context.at(indices), indices.shape[1]),
            context.part.share(count, 1),
            |own, entries| {
                context.kernels().take_rows(&out.rows(own), &from, entries);
            },
        )
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(3.0, self.0.writes[0].width() + 8 * lanes * self.0.reads[1].width(), lanes)
    }
}

pub struct Scatter {
    pub kernel: Kernel,
    /// Whether all rows add into one table.
    pub sums: bool,
}

impl<T: Real> Routine<T> for Scatter {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (table, indices) = (&self.kernel.writes[0], &self.kernel.reads[1]);
        let (kernels, count, width) = (context.kernels(), context.rows.len() * indices.width(), table.shape[2]);
        let values = context.at(&self.kernel.reads[0]).dense(count, width);
        // Each thread owns a run of the table's entries, and passes over what goes elsewhere.
        let own = context.part.share(entry_count(table, context.rows.len()), 1);
        let out = context.at(table).skip(own.start * width).dense(own.len(), width);
        kernels.fill(&out, T::default());
        with_entries((table, own.start), (context.at(indices), indices.shape[1]), 0..count, |piece, entries| {
            kernels.add_rows(&values.rows(piece), &out, entries);
        })
    }

    fn cost(&self, lanes: usize) -> Cost {
        let clearing = Cost::of_passes(2.0, self.kernel.writes[0].width(), lanes).per_row;
        let Cost { fixed, per_row } = Cost::of_passes(4.0, self.kernel.reads[0].width(), lanes);
        if self.sums { Cost { fixed: fixed + clearing, per_row } } else { Cost { fixed, per_row: per_row + clearing } }
    }
}

pub struct TopK(pub Kernel);

impl<T: Real> Routine<T> for TopK {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (x, out) = (&self.0.reads[0], &self.0.writes[0]);
        let (length, k) = (x.line().0, out.line().0);
        let lines = context.part.share(context.rows.len() * out.width() / k, 1);
        if k <= FEW {
            let own = |view, width| context.at(view).dense(lines.end, width).rows(lines.clone());
            context.kernels().top(&own(out, k), &own(x, length));
            return Ok(());
        }
        let mut order: Vec<(f64, usize)> = Vec::new();
        try_reserve(&mut order, length)?;
        let before = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        for line in lines {
            let (x, out) = (context.at(x).skip(line * length), context.at(out).skip(line * k));
            order.clear();
            // Adding zero makes the two zeros equal, and a not-a-number of either sign comes first.
            let key = |value: f64| if value.is_nan() { f64::NAN.abs() } else { value + 0.0 };
            order.extend((0..length).map(|i| (key(x.get(i).into()), i)));
            order.select_nth_unstable_by(k - 1, before);
            order[..k].sort_unstable_by(before);
            order[..k].iter().enumerate().for_each(|(i, &(_, at))| out.set(i, T::from_f64(at as f64)));
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        let (x, out) = (&self.0.reads[0], &self.0.writes[0]);
        let scanned = Cost::of_passes(2.0, x.width() + 64 * lanes * out.width(), lanes);
        if out.line().0 <= FEW { scanned } else { Cost::of_passes(15.0, x.width(), 1) }
    }
}
