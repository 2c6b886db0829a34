//! The graph behind some variables, with its blocks inlined and its nodes numbered.

use std::ops::Range;
use std::sync::Arc;

use cinetik_core::{DataType, Result, ensure, invalid};
use cinetik_ir::{self as ir, Reduction, Space};
use parking_lot::ReentrantMutex;
use rustc_hash::FxHashMap;

use super::Lowering;
use super::batches::own_batches;
use crate::graph::infer::{self, Trust};
use crate::graph::node::NodeRef;
use crate::graph::order::{Edge, Group, groups};
use crate::graph::variable::Source;
use crate::primitives::{OpCode, Primitive};
use crate::{Block, DynamicAxes, Operation, Type, UserFunction, Variable};

#[derive(Default)]
pub(crate) struct Flat {
    pub slots: Vec<Slot>,
    pub steps: Vec<Step>,
    /// The steps, each after those that it reads but for delays in loops.
    pub groups: Vec<Group>,
    /// The slots of the variables that were asked for.
    pub roots: Vec<usize>,
    /// The names of the sequence axes, whose spaces follow that of the batch.
    pub axes: Vec<Arc<str>>,
    /// For each slot whose batch is not the minibatch's, the number of its own. Their spaces follow those of `axes`.
    pub own_batches: FxHashMap<usize, usize>,
}

/// One value.
pub(crate) struct Slot {
    pub variable: Variable,
    pub ty: Type,
    /// The step that computes it, unless it is a leaf.
    pub step: Option<usize>,
    /// Whether an op may overwrite it.
    pub is_assigned: bool,
}

pub(crate) struct Step {
    pub action: Action,
    pub inputs: Vec<usize>,
    pub outputs: Range<usize>,
    pub node: NodeRef,
}

#[allow(clippy::large_enum_variant, reason = "most are primitives, which a box would only scatter")]
pub(crate) enum Action {
    Primitive(Primitive),
    User(Arc<dyn UserFunction>),
    /// A block that reduces each sequence. Its body would pad them first.
    ReduceSteps(Reduction),
}

impl Step {
    pub fn primitive(&self) -> Option<&Primitive> {
        if let Action::Primitive(op) = &self.action { Some(op) } else { None }
    }

    pub fn code(&self) -> Option<OpCode> {
        self.primitive().map(Primitive::code)
    }

    /// Whether it needs the numbers of input `position`, and not only its type and lengths.
    pub fn reads(&self, position: usize) -> bool {
        self.primitive().is_none_or(|op| op.family().reads(position))
    }
}

impl Flat {
    pub fn new(variables: &[Variable]) -> Result<Self> {
        // Inference writes to nodes that other threads may be about to compile too.
        static INFERRING: ReentrantMutex<()> = ReentrantMutex::new(());
        let _alone = INFERRING.lock();
        for node in variables.iter().filter_map(Variable::node).filter(|node| node.is_open()) {
            infer::graph(node, Trust::default())?;
        }
        let mut inliner = Inliner::default();
        inliner.flat.roots = variables.iter().map(|variable| inliner.slot(variable)).collect::<Result<_>>()?;
        let mut edges = Vec::new();
        let mut next = 0;
        while let Some(node) = inliner.flat.steps.get(next).map(|step| step.node.clone()) {
            let mut inputs = node.inputs();
            if let Operation::Block(block) = node.operation() {
                inputs.drain(..block.values().len());
            }
            let inputs = inputs.iter().map(|input| inliner.slot(input)).collect::<Result<Vec<_>>>()?;
            let Self { slots, steps, .. } = &mut inliner.flat;
            let code = steps[next].code();
            for (position, &input) in inputs.iter().enumerate() {
                let delayed = position == 0 && code.is_some_and(OpCode::is_delay);
                edges.extend(slots[input].step.map(|from| Edge { from, to: next, delayed }));
                slots[input].is_assigned |= code.is_some_and(OpCode::assigns);
            }
            steps[next].inputs = inputs;
            next += 1;
        }
        let mut flat = inliner.flat;
        flat.steps.iter().try_for_each(|step| flat.check_precision(step))?;
        flat.own_batches = own_batches(&flat);
        flat.groups =
            groups(next, &edges).map_err(|step| infer::cycle_without_delay(&flat.steps[step].node.label()))?;
        Ok(flat)
    }

    /// A number takes the type of the operands beside it, but an array of `f64` is not narrowed unasked.
    fn check_precision(&self, step: &Step) -> Result<()> {
        let is_wide = |slot: &Slot| slot.ty.data_type == Some(DataType::Float64);
        let converts = step.primitive().is_none_or(|op| op.family().mixes_data_types());
        if converts || step.outputs.clone().any(|output| is_wide(&self.slots[output])) {
            return Ok(());
        }
        let mut inputs = step.inputs.iter().map(|&input| &self.slots[input]);
        match inputs.find(|slot| slot.variable.is_constant() && is_wide(slot) && !slot.ty.shape.is_scalar()) {
            Some(wide) => {
                Err(invalid!("{}: {} is float64, unlike the other operands", step.node.label(), wide.variable))
            }
            None => Ok(()),
        }
    }

    /// The type in which the program computes: the widest, but for constants, which give way to their ops.
    pub fn data_type(&self) -> DataType {
        let counts = |&(index, slot): &(usize, &Slot)| !slot.variable.is_constant() || self.roots.contains(&index);
        self.slots.iter().enumerate().filter(counts).filter_map(|(_, slot)| slot.ty.data_type).max().unwrap_or_default()
    }

    pub fn space_of(&self, slot: usize) -> Space {
        match &self.slots[slot].ty.axes {
            DynamicAxes::None | DynamicAxes::Unknown => Space::Single,
            DynamicAxes::Batch => {
                self.own_batches.get(&slot).map_or(Lowering::BATCH, |own| Space::Given(1 + self.axes.len() + own))
            }
            DynamicAxes::Sequence(name) => Space::Given(1 + self.axes.iter().take_while(|axis| *axis != name).count()),
        }
    }

    /// The number of spaces that slots lie in, the single one aside.
    pub fn space_count(&self) -> usize {
        1 + self.axes.len() + self.own_batches.values().max().map_or(0, |last| last + 1)
    }

    pub fn is_sequence(&self, space: Space) -> bool {
        matches!(space, Space::Given(index) if (1..=self.axes.len()).contains(&index))
    }

    pub fn ir_type(&self, slot: usize, ty: &Type) -> ir::Type {
        ir::Type::new(self.space_of(slot), &ty.shape)
    }

    /// The step that computes `slot`.
    pub fn step_of(&self, slot: usize) -> Option<&Step> {
        self.slots[slot].step.map(|step| &self.steps[step])
    }

    /// The number that `slot` holds, if it is a constant that plans may take for granted.
    pub fn fixed_number(&self, slot: usize) -> Option<f64> {
        let Slot { variable, is_assigned, .. } = &self.slots[slot];
        (!is_assigned && !self.roots.contains(&slot)).then(|| variable.fixed_number()).flatten()
    }

    /// For each slot, whether `roots` depend on it: on its numbers, or also just on its type if `types`.
    pub fn needed_by(&self, roots: &[usize], types: bool) -> Vec<bool> {
        let (mut needed, mut pending) = (vec![false; self.slots.len()], roots.to_vec());
        while let Some(slot) = pending.pop() {
            if !std::mem::replace(&mut needed[slot], true)
                && let Some(step) = self.step_of(slot)
            {
                let inputs = step.inputs.iter().enumerate().filter(|(position, _)| types || step.reads(*position));
                pending.extend(inputs.map(|(_, &input)| input).chain(step.outputs.clone()));
            }
        }
        needed
    }
}

#[derive(Default)]
struct Inliner {
    flat: Flat,
    /// By a variable's id.
    slots: FxHashMap<usize, usize>,
    /// By the id of a block's placeholder: the block and its argument.
    arguments: FxHashMap<usize, (usize, Variable)>,
}

impl Inliner {
    /// The slot of `variable`, which is new unless it has been met. A new step still lacks its inputs.
    fn slot(&mut self, variable: &Variable) -> Result<usize> {
        let (mut variable, mut aliases) = (variable.clone(), Vec::new());
        while !self.slots.contains_key(&variable.id()) {
            if aliases.len() > 2 * self.arguments.len() + self.slots.len() && aliases.contains(&variable.id()) {
                return Err(infer::cycle_without_delay(&variable.to_string()));
            }
            aliases.push(variable.id());
            match self.look_through(&variable)? {
                Some(inner) => variable = inner,
                None => self.add(&variable)?,
            }
        }
        let slot = self.slots[&variable.id()];
        self.slots.extend(aliases.into_iter().map(|alias| (alias, slot)));
        Ok(slot)
    }

    /// What the output of a block, or a placeholder in one, stands for.
    fn look_through(&mut self, variable: &Variable) -> Result<Option<Variable>> {
        let Source::Output(node, index) = &variable.0 else {
            return Ok(self.arguments.get(&variable.id()).map(|(_, argument)| argument.clone()));
        };
        let Operation::Block(block) = node.operation() else { return Ok(None) };
        if reduction_of_steps(&block).is_some() {
            return Ok(None);
        }
        for (placeholder, argument) in block.placeholders().iter().zip(node.inputs().split_off(block.values().len())) {
            let (owner, _) = self.arguments.entry(placeholder.id()).or_insert((node.id(), argument));
            ensure!(*owner == node.id(), "{} shares {placeholder} with another block: clone the body", node.label());
        }
        Ok(Some(block.body().outputs().swap_remove(*index)))
    }

    fn add(&mut self, variable: &Variable) -> Result<()> {
        ensure!(!variable.is_placeholder(), "{variable} must be replaced before the function can be evaluated");
        let Some(node) = variable.node() else {
            self.add_slot(variable.clone(), None);
            return Ok(());
        };
        let action = match node.operation() {
            Operation::Primitive(op) => Some(Action::Primitive(op)),
            Operation::User(user) => Some(Action::User(user)),
            Operation::Block(block) => reduction_of_steps(&block).map(Action::ReduceSteps),
            Operation::Combine => None,
        };
        let action = action.ok_or_else(|| invalid!("{} computes nothing", node.label()))?;
        let (step, first) = (self.flat.steps.len(), self.flat.slots.len());
        node.outputs().into_iter().for_each(|output| self.add_slot(output, Some(step)));
        let outputs = first..self.flat.slots.len();
        self.flat.steps.push(Step { action, inputs: Vec::new(), outputs, node: node.clone() });
        Ok(())
    }

    fn add_slot(&mut self, variable: Variable, step: Option<usize>) {
        let ty = variable.ty();
        if let DynamicAxes::Sequence(name) = &ty.axes
            && !self.flat.axes.contains(name)
        {
            self.flat.axes.push(name.clone());
        }
        self.slots.insert(variable.id(), self.flat.slots.len());
        self.flat.slots.push(Slot { variable, ty, step, is_assigned: false });
    }
}

/// Recognises `sequence.reduce_sum` and `sequence.reduce_max`, whether built here or read from a file.
fn reduction_of_steps(block: &Block) -> Option<Reduction> {
    if block.op_name() != crate::ops::sequence::REDUCE_STEPS {
        return None;
    }
    let unpacked = block.body().operands().first()?.owner()?;
    let plain = unpacked.op_name() == OpCode::UnpackSequenceOp.name()
        && unpacked.operands() == block.placeholders()
        && block.body().output().ok()?.shape() == block.placeholders()[0].shape();
    match block.body().attributes().required("reductionOpName") {
        Ok("Sum") if plain => Some(Reduction::Sum),
        Ok("Max") if plain => Some(Reduction::Max),
        _ => None,
    }
}
