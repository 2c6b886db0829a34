//! Ops along the sequence axis.

use cinetik_core::{Axis, Dictionary, Result, ensure, invalid};

use super::{alias, exp, minus};
use crate::primitives::{Delay, NewAxis, OpCode, Primitive, Sequencing};
use crate::table::ops;
use crate::{Function, Operand, Variable};

/// The op name of the blocks that reduce each sequence.
pub(crate) const REDUCE_STEPS: &str = "Sequence::ReduceElements";

ops! {
    in "sequence";

    /// At each step, `x` as it was `time_step` steps before; `initial_state`, or 0, where there is no such step.
    ///
    /// An initial state that is a sequence comes before `x`. A sequence that goes on from the last minibatch reads
    /// the end of that one.
    pub fn past_value(x: Variable; initial_state: Option<Variable>, time_step: usize = 1, name: String) {
        delayed(x, initial_state, time_step, true, &name)
    }

    /// At each step, `x` as it will be `time_step` steps later; `initial_state`, or 0, where there is no such step.
    ///
    /// An initial state that is a sequence comes after `x`.
    pub fn future_value(x: Variable; initial_state: Option<Variable>, time_step: usize = 1, name: String) {
        delayed(x, initial_state, time_step, false, &name)
    }

    /// `past_value` for a positive `time_step`, `future_value` for a negative one, and `x` for 0.
    pub fn delay(x: Variable; initial_state: Option<Variable>, time_step: isize = 1, name: String) {
        delayed(x, initial_state, time_step.unsigned_abs(), time_step > 0, &name)
    }

    /// 1 at the first step of each sequence, and 0 at the others.
    pub fn is_first(seq: Variable; name: String) {
        Function::block_of("Sequence::IsFirst", [seq], &name, |[seq]| within(seq, 1))
    }

    /// 1 at the last step of each sequence, and 0 at the others.
    pub fn is_last(seq: Variable; name: String) {
        Function::block_of("Sequence::IsLast", [seq], &name, |[seq]| within(seq, -1))
    }

    /// The steps of each sequence from `begin_index` up to `end_index`.
    ///
    /// Negative indices count from the end, and an `end_index` of 0 is the end. A slice of one step has no sequence
    /// axis.
    pub fn slice(seq: Variable, begin_index: isize, end_index: isize; name: String) {
        let length = end_index.checked_sub(begin_index).and_then(|length| i32::try_from(length).ok());
        let length = length.ok_or_else(|| invalid!("sequence.slice: {begin_index}..{end_index} is out of range"))?;
        if (begin_index, end_index) == (0, 0) {
            return alias::with().name(name).of(seq);
        }
        Function::block_of("Sequence::Slice", [seq], &name, |[seq]| {
            let after_begin = || if begin_index > 0 { minus(1, within(seq, begin_index)) } else { within(seq, begin_index) };
            let before_end = || if end_index > 0 { within(seq, end_index) } else { minus(1, within(seq, end_index)) };
            let condition = match (begin_index, end_index) {
                (0, _) => before_end(),
                (_, 0) => after_begin(),
                _ => after_begin()? * before_end(),
            };
            gathered(seq, condition?.output()?, NewAxis::Derived { scale: usize::from(length <= 0), offset: length })
        })
    }

    /// The first step of each sequence.
    pub fn first(seq: Variable; name: String) {
        slice::with().name(name).of(seq, 0, 1)
    }

    /// The last step of each sequence.
    pub fn last(seq: Variable; name: String) {
        slice::with().name(name).of(seq, -1, 0)
    }

    /// The position of each step, as many times as `condition` says there: `[2, 0, 1]` gives `[0, 0, 2]`.
    pub fn r#where(condition: Variable; name: String) {
        Function::primitive(Sequencing::Where(NewAxis::OfCondition), [condition], &name)
    }

    /// The steps of `seq` at the positions that `where` gives for `condition`.
    ///
    /// Results for the same condition share a sequence axis. So do those whose `new_sequence_axis_typeinfo` is the
    /// same pair: the factor and the term that make their lengths from those of the condition.
    pub fn gather(seq: Variable, condition: Variable; new_sequence_axis_typeinfo: Option<Vec<isize>>, name: String) {
        let axis = new_axis(new_sequence_axis_typeinfo)?;
        Function::block_of("Sequence::Gather", [seq, condition], &name, |[seq, condition]| {
            gathered(seq, condition.clone(), axis)
        })
    }

    /// The reverse of `gather`: the steps of `seq` at the positions that `condition` marks, and zeros between them.
    pub fn scatter(seq: Variable, condition: Variable; new_sequence_axis_typeinfo: Option<Vec<isize>>, name: String) {
        let axis = new_axis(new_sequence_axis_typeinfo)?;
        Function::block_of("Sequence::Scatter", [seq, condition], &name, |[seq, condition]| {
            let indices = packed_indices(condition, condition.clone(), axis)?;
            Function::primitive(Sequencing::ScatterPacked, [seq.clone(), indices, condition.clone()], "")
        })
    }

    /// `operand`, repeated for each step of the sequences of `broadcast_as_operand`.
    pub fn broadcast_as(operand: Variable, broadcast_as_operand: Variable; name: String) {
        Function::block_of("Sequence::BroadcastAs", [operand, broadcast_as_operand], &name, |operands| {
            Function::primitive(Sequencing::Reconcile, operands.clone(), "")
        })
    }

    /// The sum of the steps of each sequence.
    pub fn reduce_sum(seq: Variable; name: String) {
        reduced(seq, "Sum", 0.0, &name)
    }

    /// For each element, its largest value among the steps of each sequence.
    pub fn reduce_max(seq: Variable; name: String) {
        reduced(seq, "Max", f64::NEG_INFINITY, &name)
    }

    /// For each element, the softmax over the steps of each sequence.
    pub fn softmax(seq: Variable; name: String) {
        Function::block_of("Sequence::Softmax", [seq], &name, |[seq]| {
            let weights = exp(seq - broadcast_as(reduce_max(seq), seq))?;
            &weights / broadcast_as(reduce_sum(&weights), seq)
        })
    }

    /// The sequences along a new outermost static axis, padded with `padding_value` to the length of the longest.
    ///
    /// Unless `no_mask_output`, a second output has 1 for each real step and 0 for padding.
    pub fn unpack(x: Variable, padding_value: f64; no_mask_output: bool, name: String) {
        Function::primitive(Sequencing::Unpack { padding: padding_value, mask: !no_mask_output }, [x], &name)
    }
}

fn delayed(x: Variable, initial_state: Option<Variable>, steps: usize, past: bool, name: &str) -> Result<Function> {
    if steps == 0 {
        return alias::with().name(name).of(x);
    }
    Function::primitive(Delay::new(steps, past)?, [x, initial_state.map_or_else(|| 0.0.into_variable(), Ok)?], name)
}

/// 1 at the first `reach` steps of each sequence, or at the last `-reach`.
fn within(seq: &Variable, reach: isize) -> Result<Function> {
    delay::with().initial_state(1).time_step(reach).of(super::reconcile_dynamic_axes(0, seq))
}

fn new_axis(typeinfo: Option<Vec<isize>>) -> Result<NewAxis> {
    let Some(pair) = typeinfo else { return Ok(NewAxis::OfCondition) };
    let fits = pair.len() == 2 && u32::try_from(pair[0]).is_ok() && i32::try_from(pair[1]).is_ok();
    ensure!(fits, "new_sequence_axis_typeinfo is a factor of 0 or more and a term, not {pair:?}");
    Ok(NewAxis::Derived { scale: pair[0] as usize, offset: pair[1] as i32 })
}

fn packed_indices(seq: &Variable, condition: Variable, axis: NewAxis) -> Result<Variable> {
    let positions = Function::primitive(Sequencing::Where(axis), [condition], "")?.output()?;
    Function::primitive(Sequencing::PackedIndex, [seq.clone(), positions], "")?.output()
}

fn gathered(seq: &Variable, condition: Variable, axis: NewAxis) -> Result<Function> {
    Function::primitive(Sequencing::GatherPacked, [seq.clone(), packed_indices(seq, condition, axis)?], "")
}

/// The body is what files hold. Lowering knows the block by its name, and pads nothing.
fn reduced(seq: Variable, reduction: &str, padding: f64, name: &str) -> Result<Function> {
    let attributes = Dictionary::new().with("reductionOpName", reduction).with("reductionKeepDimensions", false);
    let reduce =
        Primitive::from_attributes(OpCode::ReduceElements, &attributes.with("axisVec", vec![Axis::Static(0)]))?;
    Function::block_of(REDUCE_STEPS, [seq], name, |[seq]| {
        Function::primitive(reduce, [unpack::with().no_mask_output(true).of(seq, padding)?.output()?], "")
    })
}
