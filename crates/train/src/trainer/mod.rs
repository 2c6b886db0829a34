//! The trainer, which runs minibatches through a loss and hands the gradients to learners.

mod builder;
pub(crate) mod checkpoint;
mod program;

use std::sync::Arc;

use cinetik_core::{Result, Value, invalid};
use cinetik_distributed::Communicator;
use cinetik_graph::execute::{Arguments, Carried, Computation};
use cinetik_graph::{Function, Variable};
use parking_lot::Mutex;
use smallvec::SmallVec;

pub use builder::TrainerBuilder;
use program::{Part, Variant};

use crate::criterion::Criterion;
use crate::distributed::Team;
use crate::learner::run_formulas;
use crate::progress::{Phase, Totals, Writers};
use crate::timing::Specimen;
use crate::{Evaluator, Learner, NodeTime, Seen, Sums, profiler};

/// Trains the parameters of a loss. [`Trainer::builder`] makes one.
pub struct Trainer {
    model: Option<Function>,
    loss: Criterion,
    evaluator: Option<Arc<Evaluator>>,
    /// The model, loss and metric as one graph.
    function: Function,
    learners: Vec<Learner>,
    writers: Writers,
    team: Option<Team>,
    programs: Mutex<Vec<(Variant, Arc<Computation>)>>,
    carried: Carried,
    previous: Mutex<Sums>,
    specimen: Specimen,
}

/// What one minibatch of training gave.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Whether any learner goes on learning.
    pub updated: bool,
    /// The loss and metric, from before the update.
    pub sums: Sums,
    /// The values of the variables that were asked for.
    pub outputs: Vec<Value>,
}

impl Step {
    /// The mean loss of a sample.
    pub fn loss(&self) -> Result<f64> {
        Ok(self.sums.totals()?.mean_loss())
    }

    /// The mean metric of a sample.
    pub fn metric(&self) -> Result<f64> {
        self.sums.metric.as_ref().ok_or_else(no_metric)?;
        Ok(self.sums.totals()?.mean_metric())
    }
}

fn no_metric() -> cinetik_core::Error {
    invalid!("the trainer was made without a metric")
}

impl Trainer {
    pub fn model(&self) -> Option<&Function> {
        self.model.as_ref()
    }

    pub fn loss(&self) -> &Variable {
        &self.loss.value
    }

    /// What tests the metric. It shares the trainer's progress writers.
    pub fn evaluator(&self) -> Result<&Arc<Evaluator>> {
        self.evaluator.as_ref().ok_or_else(no_metric)
    }

    /// The model, loss and metric as one graph, which is what a checkpoint holds.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The loss and metric of the last minibatch of training.
    pub fn previous_minibatch(&self) -> Sums {
        self.previous.lock().clone()
    }

    pub fn learners(&self) -> &[Learner] {
        &self.learners
    }

    /// How much has been trained on, by the learner that has seen most.
    pub fn seen(&self) -> Seen {
        self.learners.iter().map(Learner::seen).max_by_key(|seen| seen.samples).unwrap_or_default()
    }

    /// The workers who train together, if the learners are distributed.
    pub fn communicator(&self) -> Option<&Communicator> {
        self.team.as_ref().map(|team| &team.communicator)
    }

    /// The other workers, once the warm start is over.
    pub(crate) fn sharing(&self) -> Option<&Team> {
        self.team.as_ref().filter(|team| team.is_due())
    }

    /// Leaves all workers with the same weights, by ending block momentum's block early. All must call it.
    pub fn synchronize(&self) -> Result<()> {
        self.team.iter().try_for_each(Team::settle)
    }

    /// Updates the parameters from one minibatch. After an error in the data, nothing has changed.
    ///
    /// No arguments at all, as a reader gives at the end of its data, make a step that does nothing. A worker without
    /// data takes part in the others' step that way, and learning goes on until none has any. The sums are of all workers.
    pub fn train_minibatch(&self, arguments: &Arguments) -> Result<Step> {
        self.step(arguments, false, &[])
    }

    /// The same for a minibatch that may end a sweep, as schedules need to know, and with the values of `outputs`.
    pub fn step(&self, arguments: &Arguments, ends_sweep: bool, outputs: &[Variable]) -> Result<Step> {
        let _span = (!arguments.is_empty()).then(|| profiler::span("Training minibatch"));
        let work = || self.learn(arguments, ends_sweep, outputs);
        let mut step = match self.sharing() {
            Some(team) => {
                if !team.has_joined() && !arguments.is_empty() {
                    // The first arguments settle inferred shapes.
                    self.program(&self.parts(), outputs).bind(arguments)?;
                }
                team.join().and_then(|()| team.step(ends_sweep, work))?
            }
            None => work().inspect(|_| self.team.iter().for_each(Team::warm))?,
        };
        step.sums.metric.take_if(|_| self.evaluator.is_none());
        *self.previous.lock() = step.sums.clone();
        if step.sums.samples > 0 {
            self.writers.record(Phase::Training, &step.sums)?;
        }
        Ok(step)
    }

    /// This worker's own part of a step.
    fn learn(&self, arguments: &Arguments, ends_sweep: bool, outputs: &[Variable]) -> Result<Step> {
        if arguments.is_empty() {
            return Ok(Step::default());
        }
        let parts = self.parts();
        let with_part =
            |wanted| self.learners.iter().zip(&parts).filter(move |(_, part)| **part == wanted).map(|it| it.0);
        let program = self.program(&parts, outputs);
        let bound = program.bind(arguments)?;
        self.specimen.keep(arguments);
        let samples = bound.sample_count(&self.loss.counted)?;
        if samples == 0 {
            let no_samples = || invalid!("the minibatch has no samples of the loss {}", self.loss.value);
            return self.team.as_ref().map(|_| Step::default()).ok_or_else(no_samples);
        }
        self.announce_rates()?;

        let fused: SmallVec<[&Learner; 4]> = with_part(Part::Fused).collect();
        let mut results = run_formulas(bound, &fused, Vec::new(), samples, ends_sweep)?.into_iter();
        let outputs = results.by_ref().take(outputs.len()).collect();
        let mut arrays = results.map(|result| result.data().clone());
        let sums = Sums { samples, loss: arrays.next(), metric: self.evaluator.as_ref().and_then(|_| arrays.next()) };

        let mut updated = !fused.is_empty();
        for learner in with_part(Part::Separate) {
            let gradients = arrays.by_ref().take(learner.parameters().len()).map(Into::into).collect();
            updated |= learner.apply(gradients, samples, ends_sweep)?;
        }
        Ok(Step { updated, sums, outputs })
    }

    fn parts(&self) -> SmallVec<[Part; 4]> {
        self.learners.iter().map(|learner| self.part_of(learner)).collect()
    }

    fn announce_rates(&self) -> Result<()> {
        let learners = self.learners.iter().filter(|_| !self.writers.0.is_empty());
        learners.flat_map(Learner::news).try_for_each(|(name, value)| self.writers.value(&name, value))
    }

    /// The compiled plan of a step on such arguments, as text.
    pub fn plan(&self, arguments: &Arguments) -> Result<String> {
        self.program(&self.parts(), &[]).bind(arguments)?.plan()
    }

    /// The metric's sum over one minibatch, and the number of its samples.
    pub fn test_minibatch(&self, arguments: &Arguments) -> Result<Totals> {
        self.evaluator()?.test_minibatch(arguments)
    }

    /// Times each layer on the last minibatch that came while [`set_node_timing`](crate::set_node_timing) was on.
    pub fn node_times(&self) -> Result<Vec<NodeTime>> {
        self.specimen.time(self.evaluator.iter().map(|evaluator| evaluator.metric()).chain([self.loss()]))
    }

    /// Has the progress writers sum up the minibatches of `phase` since its last summary.
    pub fn summarize(&self, phase: Phase) -> Result<()> {
        self.writers.summarize(phase)
    }
}
