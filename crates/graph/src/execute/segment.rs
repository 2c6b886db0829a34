//! A part of a graph that runs as one program, with its plans for the sizes that have been met.

use std::sync::Arc;

use cinetik_core::{Device, Result, Shape};
use cinetik_ir::{Executable, Id, Op, Program, RowMap, Space};

use super::device;
use super::minibatch::Minibatch;
use super::recent::Recent;
use crate::Variable;
use crate::lower::flat::{Action, Flat};
use crate::lower::specialise::{Sizes, specialise};
use crate::lower::wiring::{Feed, Wiring};
use crate::lower::{Draft, Form, Manner};
use crate::primitives::OpCode;

/// Each plan may keep a packed copy of the weights, so a large model has few plans at the ready: this many numbers'
/// worth, on the CPU and on a GPU.
const WEIGHTS_IN_PLANS: [usize; 2] = [4 << 20, 32 << 20];
/// On the CPU the others rest. They then take little memory, and need not be compiled again.
const MOST_PLANS: [usize; 2] = [256, 64];

pub(super) struct Segment {
    /// The slots whose values it computes.
    pub roots: Vec<usize>,
    /// The slots whose shapes it reports.
    watched: Vec<usize>,
    /// For each slot, whether its numbers are needed, and whether its type is.
    pub needed: Vec<bool>,
    pub typed: Vec<bool>,
    /// The spaces that it unpacks into static axes.
    unpacked: Vec<Space>,
    looks_back: bool,
    /// Those for the CPU, and those for GPUs.
    plans: [Recent<(Sizes, Device), Compiled>; 2],
    at_the_ready: usize,
}

/// A segment's program, ready to run.
pub(super) struct Compiled {
    pub device: Device,
    /// Absent if there is nothing to compute.
    pub executable: Option<Box<dyn Executable>>,
    pub wiring: Wiring,
    /// How to read the first outputs. The delays' tails follow, and then what a backward pass needs.
    pub forms: Vec<Form>,
    pub watched: Vec<Shape>,
    /// The inputs that are overwritten and the variables that they come from, in the order in which to lock those.
    pub assigned: Vec<(usize, Variable)>,
    /// The spaces of steps that meet the batch.
    pub tied: Vec<Space>,
    /// Whether the user's code may run, which could ask for any parameter.
    pub calls_user: bool,
    pub backward: Option<Backward>,
}

/// The second half of a program that was cut after its forward pass.
pub(super) struct Backward {
    pub executable: Box<dyn Executable>,
    pub forms: Vec<Form>,
}

/// Adds to a lowered program, and names its results.
pub(super) type Extend<'a> = dyn Fn(&Draft) -> Result<Vec<Id>> + Send + Sync + 'a;

/// What a segment gives beyond the lowered graph.
pub(super) struct Purpose<'a> {
    pub training: bool,
    pub differentiated: &'a [Variable],
    /// Without it the results are the segment's roots, and nothing is assigned.
    pub extend: Option<&'a Extend<'a>>,
    /// The variables from which a later backward pass starts.
    pub kept: &'a [Variable],
}

impl Segment {
    pub fn new(flat: &Flat, roots: Vec<usize>, watched: Vec<usize>) -> Self {
        let (needed, typed) = (flat.needed_by(&roots, false), flat.needed_by(&[&roots[..], &watched].concat(), true));
        let steps = |among: &[bool]| flat.steps.iter().filter(|step| among[step.outputs.start]).collect::<Vec<_>>();
        let unpacking = steps(&typed).into_iter().filter(|step| step.unpacks());
        let mut unpacked: Vec<_> = unpacking.map(|step| flat.space_of(step.inputs[0])).collect();
        unpacked.sort();
        unpacked.dedup();
        let looks_back = steps(&needed).iter().any(|step| step.code() == Some(OpCode::PastValue));
        let weights = flat.slots.iter().zip(&needed).filter(|(slot, needed)| **needed && slot.variable.has_value());
        let size = weights.filter_map(|(slot, _)| slot.ty.shape.total_size().ok()).fold(1, usize::saturating_add);
        let [at_the_ready, on_gpus] = [0, 1].map(|i| (WEIGHTS_IN_PLANS[i] / size).clamp(2, MOST_PLANS[i]));
        let plans = [MOST_PLANS[0], on_gpus].map(Recent::new);
        Self { roots, watched, needed, typed, unpacked, looks_back, plans, at_the_ready }
    }

    /// The program for the sizes of `minibatch`.
    pub fn compiled(&self, flat: &Arc<Flat>, minibatch: &Minibatch, purpose: &Purpose) -> Result<Arc<Compiled>> {
        let length = |space| match space {
            _ if flat.is_sequence(space) => minibatch.sequences(space).longest(),
            _ => minibatch.rows(space),
        };
        let sizes = Sizes {
            shapes: minibatch.shapes.iter().filter(|(slot, _)| self.typed[*slot]).cloned().collect(),
            unpacked: self.unpacked.iter().map(|&space| (space, length(space))).collect(),
            continues: self.looks_back && minibatch.continues(),
        };
        let key = (sizes, device::current());
        let plans = &self.plans[usize::from(key.1 != Device::Cpu)];
        let make = || Ok((key.clone(), self.compile(flat, &key.0, key.1, purpose)?));
        let compiled = plans.get(|known| *known == key, make)?;
        if let Some(idle) = plans.behind(self.at_the_ready) {
            idle.executable.iter().chain(idle.backward.iter().map(|it| &it.executable)).for_each(|it| it.rest());
        }
        Ok(compiled)
    }

    fn compile(&self, flat: &Arc<Flat>, sizes: &Sizes, device: Device, purpose: &Purpose) -> Result<Compiled> {
        let types = specialise(flat, &self.typed, sizes)?;
        let Purpose { training, differentiated, extend, kept } = *purpose;
        let draft =
            Draft::new(flat, &self.needed, &types, &Manner { training, continues: sizes.continues, differentiated })?;
        let own_hosts = draft.program().signature.hosts.len();
        let results = match extend {
            Some(extend) => extend(&draft)?,
            None => self.roots.iter().map(|&root| draft.slot(root)).collect::<Result<_>>()?,
        };
        let calls_user = flat.steps.iter().any(|step| matches!(step.action, Action::User(_)))
            || draft.program().signature.hosts.len() > own_hosts;
        let (mut outputs, forms) = draft.outputs(&results);
        outputs.extend(draft.tails());

        let load = |program: &Program| cinetik_compile::load(program, device::backend(device)?);
        let (mut program, wiring, backward) = if kept.is_empty() {
            let (program, wiring) = draft.finish(&outputs)?;
            (program, wiring, None)
        } else {
            let (first, second, wiring, forms) = with_backward_pass(draft, outputs, kept, differentiated)?;
            (first, wiring, Some(Backward { executable: load(&second)?, forms }))
        };
        if extend.is_none() {
            program.effects.clear();
        }
        let idle = program.outputs.is_empty() && program.effects.is_empty();
        Ok(Compiled {
            device,
            executable: (!idle).then(|| load(&program)).transpose()?,
            forms,
            watched: self.watched.iter().map(|&slot| types[slot].shape.clone()).collect(),
            assigned: assigned_weights(&program, &wiring),
            tied: tied_spaces(&program),
            calls_user,
            backward,
            wiring,
        })
    }
}

/// Adds the gradients of `variables`, from those that will be given for `roots`, and cuts them off as a second program.
fn with_backward_pass(
    draft: Draft,
    mut outputs: Vec<Id>,
    roots: &[Variable],
    variables: &[Variable],
) -> Result<(Program, Program, Wiring, Vec<Form>)> {
    let values = roots.iter().chain(variables).map(|variable| draft.value(variable)).collect::<Result<Vec<_>>>()?;
    let (cut, inputs, early) = (Id(draft.program().nodes.len()), draft.program().signature.inputs.len(), outputs.len());
    let seeds: Vec<_> = values[..roots.len()].iter().map(|&root| (root, draft.late_input(draft.ty(root)))).collect();
    let gradients: Vec<_> =
        draft.gradients_from(&seeds, variables)?.into_iter().map(|id| draft.allow_sparse(id)).collect();
    let (late, forms) = draft.outputs(&gradients);
    outputs.extend(late);
    let (program, wiring) = draft.finish(&outputs)?;
    let (mut first, second) = cinetik_compile::split(&program, cut, early);
    first.nodes.truncate(cut.0);
    first.signature.inputs.truncate(inputs);
    Ok((first, second, wiring, forms))
}

fn assigned_weights(program: &Program, wiring: &Wiring) -> Vec<(usize, Variable)> {
    let weight = |effect: &Id| match program[*effect].op {
        Op::Assign { input, .. } => match &wiring.feeds[input] {
            Feed::Weight(variable) => Some((input, variable.clone())),
            _ => None,
        },
        _ => None,
    };
    let mut assigned: Vec<_> = program.effects.iter().filter_map(weight).collect();
    assigned.sort_by_key(|(_, variable)| variable.id());
    assigned
}

fn tied_spaces(program: &Program) -> Vec<Space> {
    let tied = |map: &RowMap| match *map {
        RowMap::Owner(steps) | RowMap::First(steps) | RowMap::Last(steps) | RowMap::Pad { steps, .. } => Some(steps),
        _ => None,
    };
    let mut spaces: Vec<_> = program.signature.maps.iter().filter_map(tied).collect();
    spaces.sort();
    spaces.dedup();
    spaces
}
