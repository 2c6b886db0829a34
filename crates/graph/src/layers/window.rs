//! Layers that look at neighbouring items of a sequence.

use cinetik_core::{Axis, Result, ensure};

use super::parts::{as_function, block};
use super::table::layers;
use crate::ops::{sequence, splice};
use crate::table::Operand;
use crate::{Function, Variable, combine};

layers! {
    /// At each step, the input as it was `steps` before or, if that is negative, as it will be.
    pub struct Delay(
        steps: isize;
        /// The value where there is no such step. 0 by default.
        initial_state: Variable = 0.0,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("Delay", ["x"], &name, |[x]| delayed(x, steps, initial_state))
    }

    /// The last `size` items of each sequence, latest first, joined along the static `axis`.
    ///
    /// Zeros fill the window of a shorter sequence. The second output is 1 for each real item and 0 for the others.
    pub struct PastValueWindow(
        size: usize, axis: Axis;
        /// Takes the first items instead, earliest first.
        go_backwards: bool,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("PastValueWindow", ["x"], &name, |[x]| {
            ensure!((1..=MOST_ITEMS).contains(&size), "a window holds from 1 to {MOST_ITEMS} items, not {size}");
            let window = |x: &Variable, name: &str| {
                let item = |steps: isize| match go_backwards {
                    true => sequence::first(delayed(x, -steps, 0.0)),
                    false => sequence::last(delayed(x, steps, 0.0)),
                };
                splice::with().axis(axis.clone()).name(name).of((0..size as isize).map(item).collect::<Vec<_>>())
            };
            combine([window(x, "value"), window(&sequence::broadcast_as(1.0, x)?.output()?, "valid")], "")
        })
    }
}

/// Each item of a window is a part of the graph.
pub(super) const MOST_ITEMS: usize = 1 << 16;

/// `x` as it was `steps` before, which may be 0 or negative.
pub(super) fn delayed(x: &Variable, steps: isize, initial_state: impl Operand) -> Result<Function> {
    match steps {
        0 => as_function(x),
        1.. => sequence::past_value::with().initial_state(initial_state).time_step(steps.unsigned_abs()).of(x),
        _ => sequence::future_value::with().initial_state(initial_state).time_step(steps.unsigned_abs()).of(x),
    }
}
