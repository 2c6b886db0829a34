//! Gives free dimensions the sizes that one minibatch has.

use cinetik_core::{Result, Shape, ensure, invalid};
use cinetik_ir::Space;

use super::flat::{Action, Flat, Step};
use crate::graph::infer::{self, Trust};
use crate::primitives::OpCode;
use crate::{DynamicAxes, Type};

/// What a program depends on beyond its graph. Most graphs leave all of it empty, and so are compiled once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sizes {
    /// By slot: the shapes of arguments and of user functions' outputs that have free dimensions.
    pub shapes: Vec<(usize, Shape)>,
    /// For each space that is unpacked into a static axis: that axis's length.
    pub unpacked: Vec<(Space, usize)>,
    /// Whether a sequence goes on from the last minibatch.
    pub continues: bool,
}

impl Step {
    /// Whether the first dimension of the outputs comes from the rows of the input.
    pub fn unpacks(&self) -> bool {
        matches!(self.code(), Some(OpCode::UnpackSequenceOp | OpCode::UnpackBatchAxis))
    }
}

/// The type of every slot, concrete for those that are `needed`.
pub(crate) fn specialise(flat: &Flat, needed: &[bool], sizes: &Sizes) -> Result<Vec<Type>> {
    let mut types: Vec<_> = flat.slots.iter().map(|slot| slot.ty.clone()).collect();
    sizes.shapes.iter().for_each(|(slot, shape)| types[*slot].shape = shape.clone());
    for group in &flat.groups {
        let is_open = |step: &&Step| {
            let mut slots = step.inputs.iter().copied().chain(step.outputs.clone());
            needed[step.outputs.start] && slots.any(|slot| !flat.slots[slot].ty.shape.is_concrete())
        };
        let steps = || group.members.iter().map(|&member| &flat.steps[member]).filter(is_open);
        for slot in steps().flat_map(|step| step.outputs.clone()).filter(|_| group.is_loop) {
            if !types[slot].shape.is_concrete() {
                types[slot].shape = Shape::unknown();
            }
        }
        for trust in Trust::default().onward() {
            for _ in 0..group.members.len() + 4 {
                let mut changed = false;
                for step in steps() {
                    changed |= infer_step(flat, step, sizes, trust, &mut types).map_err(|error| {
                        let given: Vec<_> = step.inputs.iter().map(|&input| types[input].shape.to_string()).collect();
                        error.within(format_args!("{} of shapes {}", step.node.label(), given.join(" and ")))
                    })?;
                }
                if !(changed && group.is_loop) {
                    break;
                }
            }
            if !steps().any(|step| types[step.outputs.start].shape.is_unknown()) {
                break;
            }
        }
    }
    // Slots are numbered from the outputs down, and the cause lies upstream.
    for ((slot, ty), _) in flat.slots.iter().zip(&types).zip(needed).rev().filter(|(_, needed)| **needed) {
        ensure!(ty.shape.is_concrete(), "the shape of {} cannot be inferred from the graph", slot.variable);
        ensure!(ty.axes != DynamicAxes::Unknown, "the dynamic axes of {} cannot be inferred", slot.variable);
    }
    Ok(types)
}

/// Infers the shapes of a step's outputs, and tells whether any changed.
fn infer_step(flat: &Flat, step: &Step, sizes: &Sizes, trust: Trust, types: &mut [Type]) -> Result<bool> {
    let mut inputs: Vec<_> = step.inputs.iter().map(|&input| types[input].clone()).collect();
    let mut shapes: Vec<_> = match &step.action {
        Action::Primitive(op) => op.infer(&mut inputs, None, trust)?.into_iter().map(|output| output.shape).collect(),
        Action::ReduceSteps(_) => vec![inputs[0].shape.clone()],
        Action::User(_) => return Ok(false),
    };
    if step.unpacks() {
        let space = flat.space_of(step.inputs[0]);
        let length = sizes.unpacked.iter().find(|(unpacked, _)| *unpacked == space).map(|(_, length)| *length);
        let length = length.ok_or_else(|| invalid!("the operand has no such axis"))?;
        shapes.iter_mut().filter(|shape| !shape.is_unknown()).for_each(|shape| shape[0] = length);
    }
    // A parameter that met a free dimension takes the first size that it sees.
    for (&slot, input) in step.inputs.iter().zip(&inputs).filter(|(slot, _)| flat.slots[**slot].variable.has_value()) {
        infer::refine(&flat.slots[slot].variable, input)?;
        types[slot].shape = flat.slots[slot].variable.shape();
    }
    let mut changed = false;
    for (slot, shape) in step.outputs.clone().zip(shapes).filter(|(_, shape)| !shape.is_unknown()) {
        changed |= std::mem::replace(&mut types[slot].shape, shape) != types[slot].shape;
    }
    Ok(changed)
}
