//! Recognises conditions that depend on a step's position alone, so that no program has to compute them.

use super::flat::Flat;
use crate::primitives::{OpCode, Primitive};

/// Holds for the first `reach` steps of a sequence, or the last `-reach`; or, if not `inside`, for all the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct End {
    reach: isize,
    inside: bool,
}

impl End {
    pub const FIRST: Self = Self { reach: 1, inside: true };
    pub const LAST: Self = Self { reach: -1, inside: true };

    /// A sequence that does not begin in this minibatch has its first steps behind it.
    pub fn holds(self, step: usize, length: usize, begins: bool) -> bool {
        let reach = self.reach.unsigned_abs();
        self.inside == if self.reach > 0 { begins && step < reach } else { step + reach >= length }
    }
}

/// The condition in `slot` as tests that must all hold, if it has the form that `is_first` or `slice` gives it.
pub(crate) fn ends(flat: &Flat, slot: usize) -> Option<Vec<End>> {
    let step = flat.step_of(slot)?;
    let terms = if step.code() == Some(OpCode::ElementTimes) { &step.inputs[..] } else { &[slot] };
    terms.iter().map(|&term| inside(flat, term).or_else(|| outside(flat, term))).collect()
}

/// A delay of zeros with an initial state of one.
fn inside(flat: &Flat, slot: usize) -> Option<End> {
    let step = flat.step_of(slot)?;
    let Primitive::Delay(delay) = step.primitive()? else { return None };
    let zeros = flat.step_of(step.inputs[0]).filter(|zeros| zeros.code() == Some(OpCode::ReconcileDynamicAxis))?;
    let marks = flat.fixed_number(zeros.inputs[0])? == 0.0 && flat.fixed_number(step.inputs[1])? == 1.0;
    marks.then_some(End { reach: delay.offset, inside: true })
}

fn outside(flat: &Flat, slot: usize) -> Option<End> {
    let step = flat.step_of(slot).filter(|step| step.code() == Some(OpCode::Minus))?;
    let end = inside(flat, step.inputs[1])?;
    (flat.fixed_number(step.inputs[0])? == 1.0).then_some(End { inside: false, ..end })
}
