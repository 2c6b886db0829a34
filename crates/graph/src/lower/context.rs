use std::cell::RefCell;
use std::ops::Deref;

use cinetik_ir::{Builder, Id, Reduction, RowMap, Space};

/// The program being built, and what a primitive may ask while it adds itself. It has every method of [`Builder`].
pub struct Lowering {
    builder: Builder,
    training: bool,
    seeds: RefCell<Vec<u64>>,
}

impl Lowering {
    /// The rows of a value that has the batch axis alone.
    pub const BATCH: Space = Space::Given(0);

    /// Whether a backward pass may follow, so that dropout drops and batch normalisation uses the minibatch.
    pub fn is_training(&self) -> bool {
        self.training
    }

    /// The number, for [`Builder::random`], of a call's seed that follows from `seed` and changes with each call.
    pub fn seed(&self, seed: u64) -> usize {
        let mut seeds = self.seeds.borrow_mut();
        seeds.push(seed);
        seeds.len() - 1
    }

    /// Reduces each sequence of `x` to one row of the batch.
    pub fn reduce_steps(&self, kind: Reduction, x: Id) -> Id {
        let (ty, steps) = (self.ty(x), self.space(x));
        let owner = self.row_map(RowMap::Owner(steps));
        let sum = |x| self.rows(self.transposed(owner), x, Self::BATCH);
        if kind == Reduction::Sum {
            return sum(x);
        }
        let running = self.declare(ty);
        let next = self.map(kind.combine(), &[x, self.shift(running, 1, self.constant(kind.identity()))]);
        self.define(running, next);
        let last = self.rows(self.row_map(RowMap::Last(steps)), next, Self::BATCH);
        if kind == Reduction::Product {
            return last;
        }
        // Every step that ties for the extreme gets the gradient.
        self.with_gradient_of(last, sum(self.mul(x, self.equal(x, self.rows(owner, last, steps)))))
    }
}

impl Deref for Lowering {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}
