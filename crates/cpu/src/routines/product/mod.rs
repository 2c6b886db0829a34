//! Matrix products.

mod batched;
mod outer;
mod weights;

use cinetik_core::Dims;
use cinetik_ir::Space;
use cinetik_ir::plan::View;
use cinetik_kernels::{Matrix, Real};

pub use self::batched::BatchMatMul;
pub use self::outer::Outer;
pub use self::weights::MatMul;
use super::Cost;
use crate::context::Context;

/// The cost of `lines` lines a row, each times a matrix of `weights` elements.
pub fn cost(lines: usize, weights: usize, lanes: usize) -> Cost {
    // Weights stream from the second-level cache if they fit it, and else at half the speed.
    let vectors = weights as f64 / lanes as f64;
    Cost { fixed: 200.0 + vectors * if weights < 1 << 17 { 0.5 } else { 1.0 }, per_row: lines as f64 * vectors / 2.0 }
}

/// A view whose lines, over all rows, are the rows of a matrix.
struct Lines {
    view: View,
    per_row: usize,
    strides: [usize; 2],
}

impl Lines {
    fn new(view: &View, space: Space) -> Self {
        let stride = view.matrix(space).expect("the compiler makes a product's operands matrices");
        let per_row = view.shape.iter().rev().skip(1).product();
        Self { view: view.clone(), per_row, strides: [stride, view.line().1] }
    }

    fn width(&self) -> usize {
        self.view.line().0
    }

    fn matrix<'a, T: Real>(&self, context: &Context<'a, T>) -> Matrix<'a, T> {
        context.at(&self.view).matrix(Dims([context.rows.len() * self.per_row, self.width()]), self.strides)
    }
}
