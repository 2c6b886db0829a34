//! Makes trainers, and checks that their parts belong together.

use std::sync::Arc;

use cinetik_core::{Axis, Dictionary, Result, ensure};
use cinetik_graph::primitives::{OpCode, Primitive};
use cinetik_graph::{Function, Operand, Variable, combine};
use rustc_hash::FxHashSet;

use super::Trainer;
use crate::criterion::Criterion;
use crate::distributed::Team;
use crate::progress::{ProgressWriter, Writers};
use crate::{Evaluator, Learner};

/// The parts of a [`Trainer`].
pub struct TrainerBuilder {
    loss: Result<Variable>,
    metric: Option<Result<Variable>>,
    model: Option<Function>,
    learners: Vec<Learner>,
    writers: Writers,
}

impl Trainer {
    /// Starts a trainer that lowers the sum of all elements of `loss`.
    pub fn builder(loss: impl Operand) -> TrainerBuilder {
        let (metric, model, learners, writers) = Default::default();
        TrainerBuilder { loss: loss.into_variable(), metric, model, learners, writers }
    }
}

impl TrainerBuilder {
    /// What is reported beside the loss, and measured in tests. It needs no gradient.
    pub fn metric(self, metric: impl Operand) -> Self {
        Self { metric: Some(metric.into_variable()), ..self }
    }

    /// The model, whose outputs come first in a checkpoint.
    pub fn model(self, model: &Function) -> Self {
        Self { model: Some(model.clone()), ..self }
    }

    /// Adds a learner. Parameters that no learner has stay as they are.
    pub fn learner(mut self, learner: Learner) -> Self {
        self.learners.push(learner);
        self
    }

    /// Adds a progress writer.
    pub fn progress(mut self, writer: Arc<dyn ProgressWriter>) -> Self {
        self.writers.0.push(writer);
        self
    }

    /// With distributed learners all workers call this together, and get the main worker's weights.
    pub fn build(self) -> Result<Trainer> {
        let Self { model, learners, writers, .. } = self;
        let (loss, metric) = (self.loss?, self.metric.transpose()?);
        ensure!(!learners.is_empty(), "a trainer needs at least one learner");
        let loss = Criterion::new(loss);
        let evaluator = metric.map(Evaluator::new).transpose()?;
        let function = whole_graph(model.as_ref(), &loss, evaluator.as_ref().map(|evaluator| &evaluator.metric))?;
        let known: FxHashSet<_> = function.parameters().iter().map(|parameter| parameter.id()).collect();
        let mut taken = FxHashSet::default();
        for parameter in learners.iter().flat_map(Learner::parameters) {
            ensure!(known.contains(&parameter.id()), "a learner has {parameter}, which the model and loss do not use");
            ensure!(taken.insert(parameter.id()), "two learners have {parameter}");
        }
        let evaluator = evaluator.map(|it| Arc::new(writers.0.iter().cloned().fold(it, Evaluator::with_progress)));
        let team = Team::of(&learners, Some((&function, &loss.value)), writers.clone())?;
        team.iter().try_for_each(Team::align)?;
        let (programs, carried, previous, specimen) = Default::default();
        Ok(Trainer { model, loss, evaluator, function, learners, writers, team, programs, carried, previous, specimen })
    }
}

/// The graph that CNTK's trainer builds, down to its sums. CNTK restores a checkpoint only if it finds that one.
fn whole_graph(model: Option<&Function>, loss: &Criterion, metric: Option<&Criterion>) -> Result<Function> {
    let attributes = Dictionary::new().with("axis", Axis::All).with("reductionOpName", "Sum");
    let sum = Primitive::from_attributes(OpCode::ReduceElements, &attributes.with("reductionKeepDimensions", false))?;
    let mut outputs: Vec<_> = model.iter().flat_map(|model| model.outputs()).collect();
    for (criterion, name) in [(Some(loss), "aggregateLoss"), (metric, "aggregateEvalMetric")] {
        let Some(Criterion { value, counted }) = criterion else { continue };
        let beside = if value == counted {
            Function::primitive(sum.clone(), [value.clone()], name)?.output()?
        } else {
            counted.clone()
        };
        for output in [value.clone(), beside] {
            if !outputs.contains(&output) {
                outputs.push(output);
            }
        }
    }
    combine(outputs, "")
}
