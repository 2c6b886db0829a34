//! Ops along the sequence axis.

use cinetik_core::Result;

use crate::primitives::Delay;
use crate::table::ops;
use crate::{Function, Operand, Variable};

ops! {
    in "sequence";

    /// At each step, `x` as it was `time_step` steps before; `initial_state`, or 0, where there is no such step.
    ///
    /// A sequence that goes on from the last minibatch reads the end of that one.
    pub fn past_value(x: Variable; initial_state: Option<Variable>, time_step: usize = 1, name: String) {
        delayed(x, initial_state, Delay::new(time_step, true)?, &name)
    }

    /// At each step, `x` as it will be `time_step` steps later; `initial_state`, or 0, where there is no such step.
    pub fn future_value(x: Variable; initial_state: Option<Variable>, time_step: usize = 1, name: String) {
        delayed(x, initial_state, Delay::new(time_step, false)?, &name)
    }
}

fn delayed(x: Variable, initial_state: Option<Variable>, delay: Delay, name: &str) -> Result<Function> {
    Function::primitive(delay, [x, initial_state.map_or_else(|| 0.0.into_variable(), Ok)?], name)
}
