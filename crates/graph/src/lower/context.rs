use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::Arc;

use cinetik_ir::{self as ir, Builder, Id, MapId, Reduction, Role, RowMap, Space};

use super::flat::Flat;
use super::selection::{End, ends};
use super::wiring::{Feed, MapRecipe, Tail, TailSource, Wiring};

/// The program being built, and what a primitive may ask while it adds itself. It has every method of [`Builder`].
pub struct Lowering {
    pub(super) builder: Builder,
    pub(super) flat: Arc<Flat>,
    pub(super) training: bool,
    /// Whether a sequence goes on from the last minibatch.
    pub(super) continues: bool,
    /// The step that is being lowered.
    pub(super) step: Cell<usize>,
    pub(super) wiring: RefCell<Wiring>,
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
        let (seeds, step) = (&mut self.wiring.borrow_mut().seeds, self.step.get());
        let earlier = seeds.iter().rev().take_while(|(asker, ..)| *asker == step).count() as u64;
        seeds.push((step, seed ^ earlier.wrapping_mul(0xd6e8_feb8_6659_fd93), 0x9e37_79b9_7f4a_7c15));
        seeds.len() - 1
    }

    /// The number of a call's seed that counts what an op has drawn before, if it draws `count` numbers each time.
    pub(crate) fn draw_counter(&self, count: usize) -> usize {
        let seeds = &mut self.wiring.borrow_mut().seeds;
        seeds.push((self.step.get(), 0, count as u64));
        seeds.len() - 1
    }

    /// Whether the rows of `space` are the steps of sequences.
    pub fn is_sequence(&self, space: Space) -> bool {
        self.flat.is_sequence(space)
    }

    /// Gives `x` the rows of `to`, unless it has none. An item of the batch serves all steps of its sequence.
    pub fn align(&self, x: Id, to: Space) -> Id {
        let map = match self.space(x) {
            from if from == to || from == Space::Single || to == Space::Single => return x,
            Self::BATCH => self.row_map(RowMap::Owner(to)),
            from => self.given_map(MapRecipe::Reconcile { from, to }),
        };
        self.rows(map, x, to)
    }

    pub(crate) fn given_map(&self, recipe: MapRecipe) -> MapId {
        let maps = &mut self.wiring.borrow_mut().maps;
        maps.push((self.step.get(), recipe));
        self.row_map(RowMap::Given(maps.len() - 1))
    }

    pub(super) fn feed(&self, feed: Feed, ty: ir::Type, role: Role) -> Id {
        self.wiring.borrow_mut().feeds.push(feed);
        self.input(ty, role)
    }

    /// Steps of sequences in the order of a `Value`: one sequence after another. Other values stay as they are.
    pub(super) fn in_value_order(&self, x: Id) -> Id {
        let space = self.space(x);
        if self.is_sequence(space) {
            self.rows(self.transposed(self.row_map(RowMap::Pack(space))), x, space)
        } else {
            x
        }
    }

    /// The inverse of [`Lowering::in_value_order`].
    pub(super) fn in_packed_order(&self, x: Id) -> Id {
        let space = self.space(x);
        if self.is_sequence(space) { self.rows(self.row_map(RowMap::Pack(space)), x, space) } else { x }
    }

    /// Has each call check that no sequence of `steps` is longer than `length`.
    pub(crate) fn limit(&self, steps: Space, length: usize) {
        self.wiring.borrow_mut().limits.push((self.step.get(), steps, length));
    }

    /// For a `Where`: the map from the rows of its condition to those of its result.
    pub(crate) fn selection(&self, from: Space, to: Space) -> MapId {
        match ends(&self.flat, self.flat.steps[self.step.get()].inputs[0]).as_deref() {
            Some([End::FIRST]) if to == Self::BATCH => self.row_map(RowMap::First(from)),
            Some([End::LAST]) if to == Self::BATCH => self.row_map(RowMap::Last(from)),
            _ => self.given_map(MapRecipe::Selection),
        }
    }

    /// For a delay that looks `offset` steps back in `x`: keeps the end of `x` for the next minibatch, and gives
    /// `boundary` with the end of the last one in place for the sequences that go on from it.
    pub(crate) fn carry(&self, x: Id, offset: usize, boundary: Id) -> Id {
        let (step, steps) = (self.step.get(), self.space(x));
        let slot = self.flat.steps[step].inputs[0];
        let source = match offset {
            _ if self.is_sparse(x) && self.flat.slots[slot].variable.is_input() => TailSource::Argument(slot),
            1 => TailSource::LastSteps(x),
            _ => TailSource::AllSteps(x),
        };
        self.wiring.borrow_mut().tails.push(Tail { step, steps, offset, source });
        if !self.continues {
            return boundary;
        }
        let earlier = self.wiring.borrow().feeds.iter().filter(|feed| matches!(feed, Feed::History(_))).count();
        let space = Space::Given(self.flat.space_count() + earlier);
        let history = self.feed(Feed::History(step), ir::Type::new(space, self.shape(x)), Role::Data);
        let map = self.given_map(MapRecipe::Carried { steps, offset });
        let carried = self.rows(map, self.splat(1.0, &ir::Type::new(space, [])), steps);
        self.select(carried, self.rows(map, history, steps), boundary)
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
