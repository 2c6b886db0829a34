//! Matrix products.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Home, Kernel, Plan, SMALL_SUM, View};
use cinetik_ir::{Reduction, Space};
use cinetik_kernels::{Kernels, Matrix, PRODUCT_WORKSPACE, Product, Real, Span, TILE_ROWS};

use smallvec::SmallVec;

use super::{Cost, Preparation, Routine};
use crate::context::{Context, Frame, Part};

/// A part of the second-level cache.
const PIECE_BYTES: usize = 128 << 10;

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
