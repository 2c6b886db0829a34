//! Layers that run a step function along a sequence.

use cinetik_core::{Result, ensure};

use super::compose::taking;
use super::parts::{as_function, named};
use super::table::layers;
use super::{Layer, function};
use crate::ops::{self, sequence};
use crate::{Function, Variable, combine};

layers! {
    /// Runs `step` along a sequence, and returns the sequence of its first state.
    ///
    /// `step` takes the previous states and then the input, and returns the new states.
    pub struct Recurrence(
        step: Function;
        /// Runs from the last item to the first.
        go_backwards: bool,
        /// The states before the first step: one value for all, or one for each. They may be learned. 0 by default.
        initial_state: Vec<Variable> = 0.0,
        /// Returns every state.
        return_full_state: bool,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let states = |[x]: &[Variable; 1]| run(&step, &for_each_state(&step, initial_state)?, x, go_backwards, return_full_state);
        named(function(["x"], states).map_err(|error| error.within("Recurrence"))?, &name)
    }

    /// Like [`Recurrence`], but the initial states are the layer's first arguments and the sequence is its last.
    pub struct RecurrenceFrom(
        step: Function;
        /// Runs from the last item to the first.
        go_backwards: bool,
        /// Returns every state.
        return_full_state: bool,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let state_name = |index| ["h", "c"].get(index).map_or_else(|| format!("state{index}"), ToString::to_string);
        let initial: Vec<_> = (0..step.outputs().len()).map(|index| Variable::placeholder(&state_name(index))).collect();
        let x = Variable::placeholder("x");
        let states = run(&step, &initial, &x, go_backwards, return_full_state);
        let layer = states.and_then(|states| taking(&[initial, vec![x]].concat(), states));
        named(layer.map_err(|error| error.within("RecurrenceFrom"))?, &name)
    }

    /// Like [`Recurrence`], but returns only the state after the last step: one value for each sequence.
    pub struct Fold(
        step: Function;
        /// Runs from the last item to the first.
        go_backwards: bool,
        /// The states before the first step: one value for all, or one for each. They may be learned. 0 by default.
        initial_state: Vec<Variable> = 0.0,
        /// Returns every state.
        return_full_state: bool,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let at_end = |state| if go_backwards { sequence::first(state) } else { sequence::last(state) };
        let ends = function(["x"], |[x]| {
            let states = run(&step, &for_each_state(&step, initial_state)?, x, go_backwards, return_full_state)?.outputs();
            if let [state] = &states[..] {
                return at_end(state.clone());
            }
            combine(states.into_iter().map(at_end).collect::<Vec<_>>(), "")
        });
        named(ends.map_err(|error| error.within("Fold"))?, &name)
    }

    /// Makes a sequence by applying `generator` to its own result, as a decoder does.
    ///
    /// `generator` takes a state and returns the next one, or an output and the next state. The layer takes the initial
    /// state and a sequence whose length it copies.
    pub struct UnfoldFrom(
        generator: Function;
        /// Ends a sequence after the first output for which this gives 1.
        until: Option<Function>,
        /// The most outputs for each item of the sequence that gives the length. 1 by default.
        length_increase: f64 = 1.0,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        let unfolded = function(["initial_state", "dynamic_axes_like"], |[initial, like]| {
            let outputs = unfold(&generator, initial, like, length_increase)?;
            let Some(until) = until else { return Ok(outputs) };
            let goes_on = 1.0 - sequence::past_value(until.apply(&outputs))?;
            let all_so_far = function(["all", "x"], |[all, x]| all * x);
            let wanted = Recurrence::new(all_so_far).initial_state(1.0).name("valid_frames").of(goes_on);
            sequence::gather::with().name("valid_output").of(outputs, wanted)
        });
        named(unfolded.map_err(|error| error.within("UnfoldFrom"))?, &name)
    }
}

/// Closes the loop through `step`, and returns its first state or `all`.
fn run(step: &Function, initial: &[Variable], x: &Variable, go_backwards: bool, all: bool) -> Result<Function> {
    let (takes, returns) = (step.signature().len(), step.outputs().len());
    ensure!(
        takes == returns + 1,
        "a step function takes its states and one input, but this one takes {takes} arguments and returns {returns} states"
    );
    let states: Vec<_> = initial.iter().map(|_| Variable::placeholder("state")).collect();
    let previous = |(state, initial)| match go_backwards {
        true => sequence::future_value::with().initial_state(initial).of(state),
        false => sequence::past_value::with().initial_state(initial).of(state),
    };
    let next = step.apply((states.iter().zip(initial).map(previous).collect::<Vec<_>>(), x))?;
    next.replace_placeholders(&states.into_iter().zip(next.outputs()).collect::<Vec<_>>())?;
    if all { Ok(next) } else { as_function(&next.outputs()[0]) }
}

fn for_each_state(step: &Function, mut initial: Vec<Variable>) -> Result<Vec<Variable>> {
    let (given, wanted) = (initial.len(), step.outputs().len());
    ensure!(
        given == 1 || given == wanted,
        "the step function has {wanted} states, but {given} initial ones were given"
    );
    initial.resize(wanted, initial[0].clone());
    Ok(initial)
}

fn unfold(generator: &Function, initial: &Variable, like: &Variable, length_increase: f64) -> Result<Function> {
    let (takes, returns) = (generator.signature().len(), generator.outputs().len());
    ensure!(
        takes == 1 && returns <= 2,
        "a generator takes a state and returns one or two values, but this one takes {takes} and returns {returns}"
    );
    ensure!(length_increase.is_finite() && length_increase > 0.0, "length_increase is {length_increase}, not positive");
    let steps = match length_increase {
        1.0 => like.clone(),
        factor => sequence::r#where(sequence::broadcast_as(factor, like))?.output()?,
    };
    let state = Variable::placeholder("state");
    let previous = sequence::past_value::with().initial_state(initial).name("unfold_prev_state");
    let next = generator.apply(previous.of(ops::reconcile_dynamic_axes(&state, steps)))?;
    let outputs = next.outputs();
    next.replace_placeholders(&[(state, outputs[returns - 1].clone())])?;
    as_function(&outputs[0])
}
