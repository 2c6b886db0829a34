//! Products of rows with one matrix of weights.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Home, Kernel, Plan, View};
use cinetik_kernels::{Kernels, Matrix, PRODUCT_WORKSPACE, Product, Real, Span, TILE_ROWS};
use smallvec::SmallVec;

use super::{Lines, cost};
use crate::context::{Context, Frame, Part};
use crate::routines::{Cost, Preparation, Routine};

/// A part of the second-level cache.
const PIECE_BYTES: usize = 128 << 10;

pub struct MatMul {
    left: Lines,
    weights: Pack,
    addend: Option<Lines>,
    result: Lines,
    /// Whether the plan changes the weights.
    trained: bool,
    /// The first time steps in which the left side is zero, or the result is not read.
    idle_steps: usize,
}

impl MatMul {
    pub fn new(plan: &Plan, kernel: Kernel) -> Self {
        let home = plan.buffers[kernel.reads[1].buffer].home;
        let trained = matches!(home, Home::Input(input) if plan.assigned.contains(&input));
        let [left, result] = [&kernel.reads[0], &kernel.writes[0]].map(|view| &plan.buffers[view.buffer]);
        let idle_steps = left.zero_steps.max(result.unread_steps);
        let lines = |view| Lines::new(view, kernel.space);
        let (left, result) = (lines(&kernel.reads[0]), lines(&kernel.writes[0]));
        Self {
            left,
            weights: Pack(kernel.reads[1].clone()),
            addend: kernel.reads.get(2).map(lines),
            result,
            trained,
            idle_steps,
        }
    }

    fn share<T: Real>(&self, context: &Context<T>) -> [Range<usize>; 2] {
        let dims = Dims([context.rows.len() * self.result.per_row, self.result.width()]);
        context.part.block(dims, Dims([TILE_ROWS, context.kernels().panel()]))
    }
}

impl<T: Real> Routine<T> for MatMul {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (kernels, [rows, columns]) = (context.kernels(), self.share(context));
        let (addend, ahead) = (self.addend.as_ref().map(|addend| addend.matrix(context)), context.ahead());
        let product = Product::new(self.result.matrix(context), self.left.matrix(context), context.workspace);
        let product = Product { addend, ahead: &ahead, ..product }.rows(rows).columns(columns.clone());
        if context.step.is_some_and(|step| step < self.idle_steps) {
            match &product.addend {
                Some(addend) => kernels.copy(&product.c, addend),
                None => kernels.fill(&product.c, T::default()),
            }
        } else if context.prepared.is_empty() {
            kernels.multiply_once(&product, &self.weights.matrix(context.frame).columns(columns));
        } else {
            // Every other step goes through the weights from their end, which the step before has left in the cache.
            let weights = kernels.packed(context.prepared, self.weights.dims()).columns(columns.clone());
            let is_odd = context.step.is_some_and(|step| step % 2 == 1);
            let count = if is_odd { (weights.dims().size() * size_of::<T>() / PIECE_BYTES).clamp(1, 16) } else { 1 };
            for index in 0..count {
                let piece = Part { index: count - 1 - index, count }.share(columns.len(), 4 * kernels.panel());
                let ahead: SmallVec<[_; 8]> = ahead.iter().map(|all| Part { index, count }.of_upcoming(all)).collect();
                kernels.multiply(&Product { ahead: &ahead, ..product.columns(piece.clone()) }, &weights.columns(piece));
            }
        }
        Ok(())
    }

    fn block(&self, context: &Context<T>) -> Option<[Range<usize>; 2]> {
        Some(self.share(context))
    }

    fn cost(&self, lanes: usize) -> Cost {
        cost(self.left.per_row, self.weights.dims().size(), lanes)
    }

    fn workspace(&self) -> usize {
        PRODUCT_WORKSPACE
    }

    fn least_rows(&self) -> usize {
        let lines: usize = if self.weights.dims().size() < 1 << 15 { 24 } else { 96 };
        lines.div_ceil(self.left.per_row.max(1))
    }

    fn preparation(&self) -> Option<Box<dyn Preparation<T>>> {
        Some(Box::new(self.weights.clone()))
    }

    /// Weights that change in each call would be packed for one use. Those that no cache holds come from memory
    /// either way, and a packed copy would double a large model's size.
    fn streams(&self) -> bool {
        self.weights.dims().size() >= if self.trained { 1 << 12 } else { 1 << 20 }
    }
}

/// Packs the right side of a product.
#[derive(Clone)]
struct Pack(View);

impl Pack {
    fn dims(&self) -> Dims<2> {
        Dims([self.0.shape[0], self.0.shape[1]])
    }

    fn matrix<'a, T: Real>(&self, frame: &Frame<'a, T>) -> Matrix<'a, T> {
        frame.memory(&self.0).matrix(self.dims(), [self.0.strides[0], self.0.strides[1]])
    }
}

impl<T: Real> Preparation<T> for Pack {
    fn key(&self) -> (View, String) {
        (self.0.clone(), String::new())
    }

    fn size(&self, kernels: &(dyn Kernels<T> + 'static)) -> usize {
        kernels.packed_len(self.dims())
    }

    fn make(&self, frame: &Frame<T>, out: Span<T>, part: Part) {
        let (weights, kernels) = (self.matrix(frame), frame.kernels);
        let columns = part.share(self.dims()[1], kernels.panel());
        kernels.pack(&kernels.packed(out, self.dims()).columns(columns.clone()), &weights.columns(columns));
    }
}
