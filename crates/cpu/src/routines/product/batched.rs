//! Products whose two sides both differ from row to row.

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Kernel, View};
use cinetik_kernels::{PRODUCT_WORKSPACE, Product, Real, TILE_ROWS};

use crate::context::Context;
use crate::routines::{Cost, Routine};

pub struct BatchMatMul(pub Kernel);

impl<T: Real> Routine<T> for BatchMatMul {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (kernels, result) = (context.kernels(), &self.0.writes[0]);
        let (per_row, height) = (result.shape[0], result.shape[1]);
        let matrix = |view: &View, item: usize| {
            let start = context.at(view).skip(item / per_row * view.row_stride + item % per_row * view.strides[0]);
            start.matrix(Dims([view.shape[1], view.shape[2]]), [view.strides[1], view.strides[2]])
        };
        // Threads take whole products where there are enough, and else rows of them.
        let [items, rows] = context.part.block(Dims([context.rows.len() * per_row, height]), Dims([1, 8 * TILE_ROWS]));
        for item in items {
            let [left, right] = [0, 1].map(|i| matrix(&self.0.reads[i], item));
            kernels
                .multiply_once(&Product::new(matrix(result, item), left, context.workspace).rows(rows.clone()), &right);
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        let (left, right) = (&self.0.reads[0], &self.0.reads[1]);
        Cost::of_passes(left.shape[1] as f64 / 2.0 + 3.0, right.width(), lanes)
    }

    fn workspace(&self) -> usize {
        PRODUCT_WORKSPACE
    }
}
