//! Measures a metric on held-out data.

use std::sync::Arc;

use cinetik_core::Result;
use cinetik_distributed::Communicator;
use cinetik_graph::execute::{Arguments, Computation, Mode};
use cinetik_graph::{Operand, Variable};

use crate::criterion::Criterion;
use crate::distributed::roll_call::Report;
use crate::progress::{Phase, ProgressWriter, Totals, Writers};
use crate::timing::Specimen;
use crate::{NodeTime, Sums, profiler};

/// Sums a metric over minibatches, and tells progress writers of it.
pub struct Evaluator {
    pub(crate) metric: Criterion,
    computation: Computation,
    writers: Writers,
    specimen: Specimen,
}

impl Evaluator {
    pub fn new(metric: impl Operand) -> Result<Self> {
        let metric = Criterion::new(metric.into_variable()?);
        let (variables, value) = (vec![metric.value.clone(), metric.counted.clone()], metric.value.clone());
        let computation = Computation::new(variables, Mode::Inference, move |b| Ok(vec![b.sum_all(b.value(&value)?)]));
        Ok(Self { metric, computation, writers: Writers::default(), specimen: Specimen::default() })
    }

    /// Adds a progress writer.
    pub fn with_progress(mut self, writer: Arc<dyn ProgressWriter>) -> Self {
        self.writers.0.push(writer);
        self
    }

    pub fn metric(&self) -> &Variable {
        &self.metric.value
    }

    /// The metric's sum over one minibatch, and the number of its samples.
    pub fn test_minibatch(&self, arguments: &Arguments) -> Result<Totals> {
        let sums = self.measure(arguments)?;
        self.writers.record(Phase::Test, &sums)?;
        sums.totals()
    }

    /// The same over the minibatches of all workers, who call this together. One without data passes no arguments.
    pub fn test_minibatch_together(&self, arguments: &Arguments, workers: &Communicator) -> Result<Totals> {
        Ok(self.test_share(arguments, false, workers)?.totals)
    }

    pub(crate) fn test_share(&self, arguments: &Arguments, ends_sweep: bool, workers: &Communicator) -> Result<Report> {
        let totals = if arguments.is_empty() { Totals::default() } else { self.measure(arguments)?.totals()? };
        let all = Report { ends_sweep, totals, ..Report::default() }.with_others(workers, "testing")?;
        let Totals { samples, metric, .. } = all.totals;
        if samples > 0 {
            self.writers.record(Phase::Test, &Sums { samples, loss: None, metric: Some(metric.into()) })?;
        }
        Ok(all)
    }

    fn measure(&self, arguments: &Arguments) -> Result<Sums> {
        let _span = profiler::span("Test minibatch");
        let bound = self.computation.bind(arguments)?;
        self.specimen.keep(arguments);
        let samples = bound.sample_count(&self.metric.counted)?;
        Ok(Sums { samples, loss: None, metric: Some(bound.run(&mut [], &[])?[0].data().clone()) })
    }

    /// Times each layer on the last minibatch that came while [`set_node_timing`](crate::set_node_timing) was on.
    pub fn node_times(&self) -> Result<Vec<NodeTime>> {
        self.specimen.time([self.metric()])
    }

    /// Has the progress writers sum up the minibatches since the last summary.
    pub fn summarize(&self) -> Result<()> {
        self.writers.summarize(Phase::Test)
    }
}
