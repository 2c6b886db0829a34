//! Routines whose addresses depend on the data.

use cinetik_core::{Result, ensure, try_reserve};
use cinetik_ir::Reduction;
use cinetik_ir::plan::{Kernel, View};
use cinetik_kernels::{Real, Span};

use super::{Cost, Routine};
use crate::context::Context;

/// Where entry `at` of `indices`, counted over all rows, points in a table of (g, n, w) per row.
fn entry<T: Real>(table: &View, per_group: usize, indices: Span<T>, at: usize) -> Result<usize> {
    let (index, size): (f64, _) = (indices.get(at).into(), table.shape[1]);
    ensure!(index >= 0.0 && index < size as f64, "index {index} is out of range for size {size}");
    let (group, groups) = (at / per_group, table.shape[0]);
    Ok(group / groups * table.row_stride + (group % groups * size + index as usize) * table.shape[2])
}

pub struct Gather(pub Kernel);

impl<T: Real> Routine<T> for Gather {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (table, indices) = (&self.0.reads[0], &self.0.reads[1]);
        let (from, wanted, out) = (context.at(table), context.at(indices), context.at(&self.0.writes[0]));
        let width = table.shape[2];
        for at in context.part.share(context.rows.len() * indices.width(), 1) {
            let source = from.skip(entry(table, indices.shape[1], wanted, at)?);
            out.skip(at * width).copy_from_span(source.take(width));
        }
        Ok(())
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
        let (values, wanted, out) = (context.at(&self.kernel.reads[0]), context.at(indices), context.at(table));
        let (kernels, per_group, width) = (context.kernels(), indices.shape[1], table.shape[2]);
        // Each thread owns a run of the table's entries, and passes over what goes elsewhere.
        let entries = if self.sums { 1 } else { context.rows.len() } * table.shape[0] * table.shape[1];
        let own = context.part.share(entries, 1);
        kernels.fill(&out.skip(own.start * width).dense(own.len(), width), T::default());
        for at in 0..context.rows.len() * indices.width() {
            let start = entry(table, per_group, wanted, at)?;
            if !(own.start * width..own.end * width).contains(&start) {
                continue;
            }
            if width == 1 {
                out.set(start, out.get(start) + values.get(at));
            } else {
                let sum = out.skip(start).dense(1, width);
                kernels.reduce_columns(Reduction::Sum, &sum, &values.skip(at * width).dense(1, width), true);
            }
        }
        Ok(())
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
        let mut order: Vec<(f64, usize)> = Vec::new();
        try_reserve(&mut order, length)?;
        let before = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        for line in context.part.share(context.rows.len() * out.width() / k, 1) {
            let (x, out) = (context.at(x).skip(line * length), context.at(out).skip(line * k));
            order.clear();
            // Adding zero makes the two zeros equal.
            order.extend((0..length).map(|i| (x.get(i).into() + 0.0, i)));
            order.select_nth_unstable_by(k - 1, before);
            order[..k].sort_unstable_by(before);
            order[..k].iter().enumerate().for_each(|(i, &(_, at))| out.set(i, T::from_f64(at as f64)));
        }
        Ok(())
    }

    fn cost(&self, _: usize) -> Cost {
        Cost::of_passes(15.0, self.0.reads[0].width(), 1)
    }
}
