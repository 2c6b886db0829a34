//! Reductions over rows, and over axes other than the innermost.

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Kernel, View};
use cinetik_ir::{Reduction, reduced_run};
use cinetik_kernels::Real;

use super::{Cost, Routine};
use crate::context::Context;

pub struct Reduce {
    kernel: Kernel,
    kind: Reduction,
    over_rows: bool,
    /// (outer, reduced, inner) of one row.
    run: Dims<3>,
}

impl Reduce {
    pub fn new(kernel: Kernel, kind: Reduction, over_rows: bool) -> Self {
        Self { run: reduced_run(&kernel.reads[0].shape, &kernel.writes[0].shape), kernel, kind, over_rows }
    }
}

impl<T: Real> Routine<T> for Reduce {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (kernels, x, rows) = (context.kernels(), context.at(&self.kernel.reads[0]), context.rows.len());
        let Dims([outer, reduced, inner]) = self.run;
        if !self.over_rows {
            let out = context.at(&self.kernel.writes[0]);
            let [items, columns] = context.part.block(Dims([rows * outer, inner]), Dims([1, 64]));
            for item in items {
                let x = x.skip(item * self.run.product(1..3)).dense(reduced, inner).columns(columns.clone());
                kernels.reduce_columns(
                    self.kind,
                    &out.skip(item * inner).dense(1, inner).columns(columns.clone()),
                    &x,
                    false,
                );
            }
            return Ok(());
        }
        let (lines, total) = (context.part.share(rows * reduced, 1), context.total.dense(1, inner));
        kernels.reduce_columns(self.kind, &total, &x.skip(lines.start * inner).dense(lines.len(), inner), true);
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(2.0, self.run.size(), lanes)
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        self.over_rows.then_some((self.kind, &self.kernel.writes[0]))
    }
}
