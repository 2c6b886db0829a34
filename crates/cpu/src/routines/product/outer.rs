//! Sums of outer products over all rows: the gradients of weights.

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Kernel, Plan, SMALL_SUM, View};
use cinetik_ir::{Reduction, Space};
use cinetik_kernels::{Matrix, PRODUCT_WORKSPACE, Product, Real, TILE_ROWS};

use super::{Lines, cost};
use crate::context::Context;
use crate::routines::{Cost, Routine};

pub struct Outer {
    left: Lines,
    right: Lines,
    pub result: View,
    /// A small result is summed by each thread over its own rows; a large one is cut into blocks.
    pub by_rows: bool,
    /// The space of steps, and the first of them in which the left side is zero.
    zero_steps: Option<(Space, usize)>,
}

impl Outer {
    pub fn new(plan: &Plan, kernel: Kernel) -> Self {
        let steps = plan.buffers[kernel.reads[0].buffer].zero_steps;
        let [left, right] = [0, 1].map(|i| Lines::new(&kernel.reads[i], kernel.space));
        let result = kernel.writes[0].clone();
        Self {
            left,
            right,
            by_rows: result.width() <= SMALL_SUM,
            result,
            zero_steps: (steps > 0).then_some((kernel.space, steps)),
        }
    }

    pub fn dims(&self) -> Dims<2> {
        Dims([self.left.width(), self.right.width()])
    }

    /// The two sides of the product, without the lines that are known to add nothing.
    pub fn operands<'a, T: Real>(&self, context: &Context<'a, T>) -> (Matrix<'a, T>, Matrix<'a, T>) {
        let zeros = self.zero_steps.map_or(0, |(space, steps)| context.frame.rows.layout(space).rows_before(steps));
        let first = zeros.saturating_sub(context.rows.start).min(context.rows.len());
        let lines = first * self.left.per_row..context.rows.len() * self.left.per_row;
        (self.left.matrix(context).rows(lines.clone()).transposed(), self.right.matrix(context).rows(lines))
    }
}

impl<T: Real> Routine<T> for Outer {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (kernels, dims) = (context.kernels(), self.dims());
        let (left, right) = self.operands(context);
        if self.by_rows {
            let (lines, total) = (context.part.share(right.dims()[0], 1), context.total.dense(dims[0], dims[1]));
            let product = Product::new(total, left.columns(lines.clone()), context.workspace).onto();
            kernels.multiply_once(&Product { ahead: &context.ahead(), ..product }, &right.rows(lines));
        } else {
            let [rows, columns] = context.part.block(dims, Dims([TILE_ROWS, kernels.panel()]));
            let product = Product::new(context.at(&self.result).dense(dims[0], dims[1]), left, context.workspace);
            kernels.multiply_once(&product.rows(rows).columns(columns.clone()), &right.columns(columns));
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        cost(self.left.per_row, self.result.width(), lanes)
    }

    fn workspace(&self) -> usize {
        PRODUCT_WORKSPACE
    }

    fn least_rows(&self) -> usize {
        96usize.div_ceil(self.left.per_row.max(1))
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        self.by_rows.then_some((Reduction::Sum, &self.result))
    }
}
