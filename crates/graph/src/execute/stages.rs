//! Finds, before the main program runs, the lengths and shapes that depend on data.

use cinetik_core::{Result, Sequences, Shape, Value, ensure, invalid, try_reserve};
use cinetik_ir::{Extent, Layout, RowMatrix, Space};

use super::minibatch::Minibatch;
use super::samples::Samples;
use super::segment::Segment;
use crate::lower::Lowering;
use crate::lower::flat::{Action, Flat};
use crate::lower::selection::{End, ends};
use crate::primitives::OpCode;

/// A condition that asks for more steps than this is a mistake, and would exhaust memory.
const MOST_STEPS: f64 = (1 << 28) as f64;

/// What must be found out about one step, and the segment that computes what that takes.
pub(super) struct Stage {
    pub step: usize,
    task: Task,
    pub segment: Option<Segment>,
}

enum Task {
    /// Select the steps that the condition, the segment's root, asks for.
    Where,
    /// Select the steps for which all of these hold.
    Slice(Vec<End>),
    /// Take the lengths from the segment's root, if it has one, or else from the watched shape.
    ToSequence,
    /// Take the batch size from the watched shape.
    ToBatch,
    /// Run a user function on the segment's roots, to see what sizes its outputs' free dimensions have.
    Measure,
}

/// The stages of `flat`, each after those that it relies on. `arguments` are the slots of the inputs.
pub(super) fn plan(flat: &Flat, arguments: &[usize]) -> Result<Vec<Stage>> {
    let mut known: Vec<_> = arguments.iter().map(|&slot| flat.space_of(slot)).collect();
    let mut stages = Vec::new();
    for &index in flat.groups.iter().flat_map(|group| &group.members) {
        let step = &flat.steps[index];
        let is_free = |slot: usize| !flat.slots[slot].ty.shape.is_concrete();
        let (first, rest) = step.inputs.split_at(step.inputs.len().min(1));
        let (task, roots, watched): (_, &[usize], &[usize]) = match (&step.action, step.code()) {
            (_, Some(OpCode::Where)) => match ends(flat, first[0]) {
                Some(ends)
                    if ends.len() == 1 && [End::FIRST, End::LAST].contains(&ends[0]) && is_batch(flat, index) =>
                {
                    continue;
                }
                Some(ends) => (Task::Slice(ends), &[], &[]),
                None => (Task::Where, first, &[]),
            },
            (_, Some(OpCode::ToSequenceOp)) => (Task::ToSequence, rest, first),
            (_, Some(OpCode::ToBatchAxis)) => (Task::ToBatch, &[], first),
            (Action::User(_), _) if step.outputs.clone().any(is_free) => (Task::Measure, &step.inputs, &[]),
            _ => continue,
        };
        let segment = (!matches!(task, Task::Slice(_))).then(|| Segment::new(flat, roots.to_vec(), watched.to_vec()));
        let circular = segment.as_ref().is_some_and(|segment| segment.needed[step.outputs.start]);
        ensure!(!circular, "{} lies on a loop, but its lengths or shape depend on whole sequences", step.node.label());
        if !matches!(task, Task::Measure) {
            known.push(flat.space_of(step.outputs.start));
        }
        stages.push(Stage { step: index, task, segment });
    }
    if known.iter().any(|&space| space != Space::Single) {
        known.push(Lowering::BATCH);
    }
    known.push(Space::Single);
    match (0..flat.slots.len()).rfind(|&slot| !known.contains(&flat.space_of(slot))) {
        Some(slot) => {
            Err(invalid!("no argument gives the lengths of the dynamic axes of {}", flat.slots[slot].variable))
        }
        None => Ok(stages),
    }
}

fn is_batch(flat: &Flat, step: usize) -> bool {
    flat.space_of(flat.steps[step].outputs.start) == Lowering::BATCH
}

impl Stage {
    /// Adds its findings to `minibatch`, given what its segment computed and `watched`.
    pub fn resolve(&self, flat: &Flat, values: &[Value], watched: &[Shape], minibatch: &mut Minibatch) -> Result<()> {
        let step = &flat.steps[self.step];
        let output = step.outputs.start;
        match (&self.task, &step.action) {
            (Task::Where, _) => {
                let (counts, from) = (values[0].to_vec::<f64>()?, minibatch.sequences(flat.space_of(step.inputs[0])));
                let total: f64 = counts.iter().map(|count| count.max(0.0)).sum();
                ensure!(total <= MOST_STEPS, "the condition asks for {total} steps, which is over {MOST_STEPS}");
                let chosen = from.ranges().map(|run| repeated(&counts[run])).collect::<Result<_>>()?;
                self.select(flat, &from, chosen, minibatch)
            }
            (Task::Slice(ends), _) => {
                let from = minibatch.sequences(flat.space_of(step.inputs[0]));
                let kept = |(&length, &begins)| {
                    (0..length).filter(|&step| ends.iter().all(|end| end.holds(step, length, begins))).collect()
                };
                self.select(flat, &from, from.lengths().iter().zip(from.begins()).map(kept).collect(), minibatch)
            }
            (Task::ToSequence, _) => {
                let (count, room) = (minibatch.rows(Lowering::BATCH), watched[0][0]);
                let given = values.first().map_or_else(|| Ok(vec![room as f64; count]), Value::to_vec::<f64>)?;
                for length in &given {
                    let fits = (0.0..=room as f64).contains(length) && length.fract() == 0.0;
                    ensure!(fits, "length {length} is not a whole number from 0 to the operand's {room} steps");
                }
                let lengths: Vec<_> = given.into_iter().map(|length| length as usize).collect();
                minibatch.set(flat, output, Extent::Steps(Sequences::new(lengths)))
            }
            (Task::ToBatch, _) => minibatch.set(flat, output, Extent::Items(watched[0][0])),
            (Task::Measure, Action::User(function)) => {
                let typed =
                    |(value, &slot): (&Value, &usize)| super::passes::as_declared(value.clone(), &flat.slots[slot].ty);
                let inputs = values.iter().zip(&step.inputs).map(typed).collect::<Result<Vec<_>>>()?;
                for (slot, value) in step.outputs.clone().zip(function.forward(&inputs, false)?.0) {
                    minibatch.shapes.push((slot, Samples::of(&value, &flat.slots[slot].ty)?.shape));
                }
                Ok(())
            }
            (Task::Measure, _) => Ok(()),
        }
    }

    /// Makes the `chosen` steps of each sequence of `from` the rows of the output.
    fn select(&self, flat: &Flat, from: &Sequences, chosen: Vec<Vec<usize>>, minibatch: &mut Minibatch) -> Result<()> {
        let to = Sequences::new(chosen.iter().map(Vec::len).collect::<Vec<_>>()).with_begins(from.begins())?;
        let (source, target) = (Layout::new(from), Layout::new(&to));
        let map =
            RowMatrix::picking(from.steps(), target.places().map(|(one, step)| source.row(one, chosen[one][step])));
        minibatch.selections.push((self.step, map));
        let extent = if is_batch(flat, self.step) {
            if let Some(one) = chosen.iter().position(|steps| steps.len() != 1) {
                let (length, count) = (from.lengths()[one], chosen[one].len());
                return Err(invalid!("{count} of the {length} steps of sequence {one} are selected, where one is due"));
            }
            Extent::Items(to.count())
        } else {
            Extent::Steps(to)
        };
        minibatch.set(flat, flat.steps[self.step].outputs.start, extent)
    }
}

/// Each position as often as `counts` says. Fractions add up along the sequence.
fn repeated(counts: &[f64]) -> Result<Vec<usize>> {
    let (mut positions, mut due) = (Vec::new(), 0.0);
    for (position, count) in counts.iter().enumerate().filter(|(_, count)| !count.is_nan()) {
        due += count;
        let more = (due.ceil() as usize).saturating_sub(positions.len());
        try_reserve(&mut positions, more)?;
        positions.extend(std::iter::repeat_n(position, more));
    }
    Ok(positions)
}
