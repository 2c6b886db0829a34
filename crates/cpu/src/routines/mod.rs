//! A routine runs one kernel of a plan on some rows, or a share of that work.

mod conv;
mod copy;
mod fused;
mod host;
mod loaded;
mod lookup;
mod pooling;
mod preparation;
mod product;
mod reduce;
mod rows;
mod sparse_operand;
mod update;

use std::ops::Range;

use cinetik_core::Result;
use cinetik_ir::Reduction;
use cinetik_ir::plan::View;
use cinetik_kernels::{Kernels, Real, Span};

pub use self::loaded::Loaded;
pub use self::preparation::{Preparation, Preparations};
use crate::context::Context;

pub trait Routine<T: Real>: Send + Sync {
    fn run(&self, context: &Context<T>) -> Result<()>;

    fn cost(&self, lanes: usize) -> Cost;

    /// The elements of workspace that it needs.
    fn workspace(&self) -> usize {
        0
    }

    /// The fewest rows on which it runs at full speed.
    fn least_rows(&self) -> usize {
        1
    }

    /// For a routine that sums over rows: how, and into what. It then adds to [`Context::total`] instead of writing.
    fn total(&self) -> Option<(Reduction, &View)> {
        None
    }

    /// The elements of its running total, which may be kept in a form of its own.
    fn total_len(&self) -> usize {
        self.total().map_or(0, |(_, view)| view.width())
    }

    /// Brings a running total into the result's form.
    fn finish_total(&self, _kernels: &dyn Kernels<T>, _total: Span<T>) {}

    /// The lines and columns of its result that this part writes, if it is a product and they are one block.
    fn block(&self, _context: &Context<T>) -> Option<[Range<usize>; 2]> {
        None
    }

    /// The work on a single operand that must come first. Its result is [`Context::prepared`].
    fn preparation(&self) -> Option<Box<dyn Preparation<T>>> {
        None
    }

    /// Whether, for one pass over the operand, it would rather do without. [`Context::prepared`] is then empty.
    fn streams(&self) -> bool {
        false
    }

    /// Weights that it changes, and whose packed copy, [`Context::prepared`], it brings up to date.
    fn repacks(&self) -> Option<&View> {
        None
    }
}

/// A guess at a routine's cycles, good enough to decide how to share it among threads.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub fixed: f64,
    pub per_row: f64,
}

impl Cost {
    /// For so many passes over `width` elements of each row.
    pub fn of_passes(passes: f64, width: usize, lanes: usize) -> Self {
        Self { fixed: 50.0 * passes.max(1.0).sqrt(), per_row: passes * width as f64 / lanes as f64 }
    }

    pub fn of(self, rows: f64) -> f64 {
        self.fixed + self.per_row * rows
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self { fixed: a.fixed + b.fixed, per_row: a.per_row + b.per_row })
    }
}
