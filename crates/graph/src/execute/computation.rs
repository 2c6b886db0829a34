use std::sync::Arc;

use cinetik_core::{Array, Result, Shape, Value, failed, invalid};
use cinetik_ir::Id;
use parking_lot::RwLock;

use super::call::{Call, Histories};
use super::carried::Carried;
use super::history::History;
use super::minibatch::{Minibatch, argument};
use super::segment::{Compiled, Extend, Purpose, Segment};
use super::stages::{self, Stage};
use crate::Variable;
use crate::graph::edits;
use crate::lower::Draft;
use crate::lower::flat::Flat;
use crate::lower::wiring::TailSource;

/// A value for each input. Those that the outputs do not depend on are ignored.
pub type Arguments<'a> = [(&'a Variable, &'a Value)];

/// Whether dropout drops, and batch normalisation uses and records the minibatch's statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Inference,
    Training,
}

/// The graph behind some variables and whatever is added to it, as one program. Threads may share it.
///
/// It is compiled when first bound, and again only for another device or other sizes of free dimensions.
pub struct Computation {
    variables: Vec<Variable>,
    mode: Mode,
    extend: Box<Extend<'static>>,
    pub(super) differentiated: Vec<Variable>,
    /// The variables from which a later backward pass starts.
    pub(super) kept: Vec<Variable>,
    prepared: RwLock<Option<Arc<Prepared>>>,
    carried: Carried,
}

/// All that follows from the graph alone.
pub(super) struct Prepared {
    /// The count of edits to graphs for which this holds.
    edits: u64,
    pub flat: Arc<Flat>,
    /// The slots of the inputs.
    arguments: Vec<usize>,
    stages: Vec<Stage>,
    main: Segment,
}

/// A computation with the arguments for one run.
pub struct Bound<'a> {
    computation: &'a Computation,
    pub(super) prepared: Arc<Prepared>,
    minibatch: Minibatch,
    carried: &'a Carried,
    /// What the delays saw before this minibatch, if any sequence goes on from there, and what they see in it.
    before: Histories,
    after: Vec<(usize, History)>,
}

impl Computation {
    /// Lowers the graph of `variables`, and lets `extend` add to the program and name the results.
    ///
    /// `extend` is called for each compilation, and must ask for scalars in the same order each time. The program
    /// computes in the widest element type of the graph.
    pub fn new(
        variables: Vec<Variable>,
        mode: Mode,
        extend: impl Fn(&Draft) -> Result<Vec<Id>> + Send + Sync + 'static,
    ) -> Self {
        let (differentiated, kept, prepared, carried) = Default::default();
        Self { variables, mode, extend: Box::new(extend), differentiated, kept, prepared, carried }
    }

    /// The same, with recurrences that go on from where those of other computations with `carried` have stopped.
    pub fn sharing(self, carried: &Carried) -> Self {
        Self { carried: carried.clone(), ..self }
    }

    /// Checks the arguments, and works out the lengths that depend on them.
    pub fn bind(&self, arguments: &Arguments) -> Result<Bound<'_>> {
        self.bind_after(&self.carried, arguments)
    }

    /// The same, for sequences that go on from `carried` and leave their last steps there.
    pub(super) fn bind_after<'a>(&'a self, carried: &'a Carried, arguments: &Arguments) -> Result<Bound<'a>> {
        let prepared = self.prepared(arguments)?;
        let minibatch = Minibatch::new(&prepared.flat, &prepared.arguments, arguments)?;
        let before = if minibatch.continues() { carried.0.lock().clone() } else { Histories::default() };
        let mut bound =
            Bound { computation: self, prepared: prepared.clone(), minibatch, carried, before, after: Vec::new() };
        prepared.stages.iter().try_for_each(|stage| bound.resolve(stage))?;
        Ok(bound)
    }

    fn prepared(&self, arguments: &Arguments) -> Result<Arc<Prepared>> {
        let edits = edits::count();
        if let Some(prepared) = self.prepared.read().as_ref().filter(|prepared| prepared.edits == edits) {
            return Ok(prepared.clone());
        }
        let mut flat = Flat::new(&self.variables)?;
        if settle_inputs(&flat, arguments)? {
            flat = Flat::new(&self.variables)?;
        }
        let arguments: Vec<_> = (0..flat.slots.len()).filter(|&slot| flat.slots[slot].variable.is_input()).collect();
        let (stages, main) = (stages::plan(&flat, &arguments)?, Segment::new(&flat, flat.roots.clone(), Vec::new()));
        let prepared = Arc::new(Prepared { edits, flat: Arc::new(flat), arguments, stages, main });
        let _outdated = self.prepared.write().replace(prepared.clone());
        Ok(prepared)
    }
}

/// Gives the inputs' inferred dimensions the sizes of their first arguments, and tells whether there were any.
fn settle_inputs(flat: &Flat, arguments: &Arguments) -> Result<bool> {
    let mut settled = false;
    for slot in flat.slots.iter().filter(|slot| slot.variable.is_input() && slot.ty.shape.has_inferred_dimension()) {
        let given = argument(arguments, &slot.variable, &slot.ty)?.shape;
        let size = |(&dim, &given)| if dim == Shape::INFERRED { given } else { dim };
        if let Some(leaf) = slot.variable.as_leaf() {
            leaf.ty.write().shape = slot.ty.shape.iter().zip(given.iter()).map(size).collect();
            settled = true;
        }
    }
    Ok(settled)
}

impl Bound<'_> {
    /// How many samples one of the computation's variables has: steps, items of the batch, or else one.
    pub fn sample_count(&self, variable: &Variable) -> Result<usize> {
        let index = self.computation.variables.iter().position(|known| known == variable);
        let flat = &self.prepared.flat;
        let root = flat.roots[index.ok_or_else(|| invalid!("{variable} is not one of those being computed"))?];
        Ok(self.minibatch.rows(flat.space_of(root)))
    }

    /// Gives a value for each result. Parameters and `state` arrays that the program assigns change in place; after
    /// an error in the data, none has. `scalars` has a number for each call of `Builder::scalar`.
    pub fn run(mut self, state: &mut [Array], scalars: &[f64]) -> Result<Vec<Value>> {
        let mut call = self.call()?;
        let mut outputs = call.run(state, scalars)?.into_iter();
        let values = self.read(&call, &mut outputs)?;
        self.remember();
        Ok(values)
    }

    /// The compiled plan, as text.
    pub fn plan(&self) -> Result<String> {
        Ok(self.compiled()?.executable.as_ref().map(|executable| executable.plan().to_string()).unwrap_or_default())
    }

    fn compiled(&self) -> Result<Arc<Compiled>> {
        let Computation { variables, mode, extend, differentiated, kept, .. } = self.computation;
        let extend = |draft: &Draft| draft.name_roots(variables).and_then(|()| extend(draft));
        let purpose = Purpose { training: *mode == Mode::Training, differentiated, extend: Some(&extend), kept };
        self.prepared.main.compiled(&self.prepared.flat, &self.minibatch, &purpose)
    }

    pub(super) fn call(&mut self) -> Result<Call> {
        Call::new(&self.prepared.flat, self.compiled()?, &mut self.minibatch, &self.before)
    }

    /// Takes the results and the delays' tails off the front of `outputs`.
    pub(super) fn read(&mut self, call: &Call, outputs: &mut impl Iterator<Item = Array>) -> Result<Vec<Value>> {
        let values = call.values(&call.compiled.forms, outputs)?;
        let flat = &self.prepared.flat;
        for tail in &call.compiled.wiring.tails {
            let (node, sequences) = (flat.steps[tail.step].node.id(), self.minibatch.sequences(tail.steps));
            let rows = match tail.source {
                TailSource::Argument(slot) => self.minibatch.argument(flat, slot)?,
                _ => outputs.next().ok_or_else(|| failed!("a program gave too few outputs"))?,
            };
            self.after.push((node, History::after(self.before.get(&node), rows, &sequences, tail)?));
        }
        Ok(values)
    }

    /// Keeps what the delays saw for the next minibatch.
    pub(super) fn remember(&mut self) {
        if !self.after.is_empty() {
            self.carried.0.lock().extend(self.after.drain(..));
        }
    }

    fn resolve(&mut self, stage: &Stage) -> Result<()> {
        let flat = self.prepared.flat.clone();
        let (mut values, mut watched) = (Vec::new(), Vec::new());
        if let Some(segment) = &stage.segment {
            let training = self.computation.mode == Mode::Training;
            let purpose = Purpose { training, differentiated: &[], extend: None, kept: &[] };
            let compiled = segment.compiled(&flat, &self.minibatch, &purpose)?;
            watched.clone_from(&compiled.watched);
            let mut call = Call::new(&flat, compiled, &mut self.minibatch, &self.before)?;
            let mut outputs = call.run(&mut [], &[])?.into_iter();
            values = self.read(&call, &mut outputs)?;
        }
        let resolved = stage.resolve(&flat, &values, &watched, &mut self.minibatch);
        resolved.map_err(|error| error.within(flat.steps[stage.step].node.label()))
    }
}
