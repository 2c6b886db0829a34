//! A minibatch source, tied to the inputs that it feeds.

use cinetik_core::{Result, ensure, invalid};
use cinetik_distributed::Communicator;
use cinetik_graph::Variable;
use cinetik_graph::execute::Arguments;
use cinetik_io::{Dealing, Source, Worker};

use crate::progress::Totals;
use crate::{Evaluator, Schedule, Seen, profiler};

/// Where minibatches come from, how large they are, and how many.
pub struct Data<'a> {
    pub(super) source: &'a mut dyn Source,
    inputs: Vec<(Variable, String)>,
    minibatch_size: Schedule<usize>,
    max_samples: usize,
    max_sweeps: usize,
}

impl<'a> Data<'a> {
    /// Feeds each variable from the stream of that name, in minibatches of 32 samples, until the source ends.
    pub fn new<'b>(source: &'a mut dyn Source, inputs: impl IntoIterator<Item = (&'b Variable, &'b str)>) -> Self {
        let inputs = inputs.into_iter().map(|(variable, stream)| (variable.clone(), stream.into())).collect();
        Self { source, inputs, minibatch_size: 32.into(), max_samples: usize::MAX, max_sweeps: usize::MAX }
    }

    pub fn minibatch_size(self, samples: impl Into<Schedule<usize>>) -> Self {
        Self { minibatch_size: samples.into(), ..self }
    }

    /// Ends once this many samples have been seen. In training, those of earlier runs count.
    pub fn max_samples(self, max_samples: usize) -> Self {
        Self { max_samples, ..self }
    }

    /// Ends once this many sweeps have been seen. In training, those of earlier runs count.
    pub fn max_sweeps(self, max_sweeps: usize) -> Self {
        Self { max_sweeps, ..self }
    }

    pub(super) fn check(&self, purpose: &str) -> Result<()> {
        let ends = !self.source.is_infinite() || self.max_samples < usize::MAX || self.max_sweeps < usize::MAX;
        ensure!(ends, "{purpose} minibatch source must have a limited number of samples or sweeps");
        ensure!(!self.inputs.is_empty(), "{purpose} minibatch source feeds no input");
        ensure!(self.minibatch_size.values().all(|size| size > 0), "{purpose} minibatch size must be positive");
        Ok(())
    }

    /// Hands `consume` this worker's share of the minibatch that follows what has been `seen`, and whether that ends a
    /// sweep. The minibatch is `scale` times the usual size. One of several `workers` may get an empty share.
    pub(super) fn next<T>(
        &mut self,
        seen: Seen,
        workers: Option<&Communicator>,
        scale: usize,
        consume: impl FnOnce(&Arguments, bool) -> Result<T>,
    ) -> Result<Option<T>> {
        let size = self.minibatch_size.after(seen).saturating_mul(scale);
        let size = size.min(self.max_samples.saturating_sub(seen.samples));
        if size == 0 || seen.sweeps >= self.max_sweeps {
            return Ok(None);
        }
        let worker = workers.map_or(Ok(Worker::ALONE), |workers| Worker::new(workers.rank(), workers.size()))?;
        let reading = profiler::span("Reading");
        let minibatch = self.source.next_share(size, worker.dealt(Dealing::Exact))?;
        drop(reading);
        let Some(minibatch) = minibatch else { return workers.map(|_| consume(&[], false)).transpose() };
        let arguments = self.inputs.iter().map(|(variable, stream)| match minibatch.get(stream) {
            Some(data) => Ok((variable, &data.value)),
            None => Err(invalid!("the minibatch source has no stream '{stream}' for {variable}")),
        });
        consume(&arguments.collect::<Result<Vec<_>>>()?, minibatch.ends_sweep()).map(Some)
    }
}

impl Evaluator {
    /// Sums the metric over all of `data`, and has the progress writers sum up.
    pub fn test(&self, data: &mut Data) -> Result<Totals> {
        self.test_among(data, None)
    }

    /// The same for workers who each take a share of every minibatch, and all get the whole result.
    pub fn test_together(&self, data: &mut Data, workers: &Communicator) -> Result<Totals> {
        self.test_among(data, Some(workers))
    }

    pub(super) fn test_among(&self, data: &mut Data, workers: Option<&Communicator>) -> Result<Totals> {
        data.check("Test")?;
        let (mut totals, mut seen) = (Totals::default(), Seen::default());
        let test = |arguments: &Arguments, ends_sweep| match workers {
            Some(workers) => self.test_share(arguments, ends_sweep, workers).map(|all| (all.totals, all.ends_sweep)),
            None => Ok((self.test_minibatch(arguments)?, ends_sweep)),
        };
        while let Some((more, ends_sweep)) = data.next(seen, workers, 1, test)?.filter(|(it, _)| it.minibatches > 0) {
            totals = totals + more;
            seen.advance(more.samples, ends_sweep);
        }
        self.summarize().map(|()| totals)
    }
}
