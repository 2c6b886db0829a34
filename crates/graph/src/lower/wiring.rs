//! What a lowered program asks of each call. Steps and slots are those of its flat graph.

use cinetik_ir::{Id, Space};

use crate::Variable;

#[derive(Default)]
pub(crate) struct Wiring {
    /// One for each of the program's inputs.
    pub feeds: Vec<Feed>,
    /// One for each `RowMap::Given`, with the step that asked for it.
    pub maps: Vec<(usize, MapRecipe)>,
    /// One for each of the call's seeds: a step, the seed of its first call, and what each call adds to that.
    pub seeds: Vec<(usize, u64, u64)>,
    pub tails: Vec<Tail>,
    /// Each a step, a space, and the most time steps that the step has room for.
    pub limits: Vec<(usize, Space, usize)>,
}

/// Where an input of the program comes from.
pub(crate) enum Feed {
    /// The argument in this slot.
    Argument(usize),
    Weight(Variable),
    /// This one of the caller's state arrays.
    State(usize),
    /// What this step, a delay, saw in the last minibatch. It has a space of its own, after all before it.
    History(usize),
}

/// How to make a row map from the lengths of a minibatch's sequences.
pub(crate) enum MapRecipe {
    /// Each row takes the same step of its sequence in `from`, or the only one.
    Reconcile { from: Space, to: Space },
    /// The steps for which a delay has no value take theirs from the near end of a sequence in `from`.
    Boundary { from: Space, to: Space, offset: isize },
    /// The steps that a `Where` selects.
    Selection,
    /// The first steps of sequences that go on from the last minibatch take the last rows of their history.
    Carried { steps: Space, offset: usize },
}

/// At least the last `offset` steps of a delay's input, which are kept for the next minibatch.
pub(crate) struct Tail {
    pub step: usize,
    pub steps: Space,
    pub offset: usize,
    pub source: TailSource,
}

#[derive(Clone, Copy)]
pub(crate) enum TailSource {
    /// An extra output has the last step of each sequence of this value.
    LastSteps(Id),
    /// An extra output has all steps of this value.
    AllSteps(Id),
    /// The argument in this slot has all steps. So a sparse one is never made dense just to be kept.
    Argument(usize),
}
