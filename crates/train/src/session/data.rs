//! A minibatch source, tied to the inputs that it feeds.

use cinetik_core::{Result, ensure, invalid};
use cinetik_graph::Variable;
use cinetik_graph::execute::Arguments;
use cinetik_io::Source;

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

    /// Hands `consume` the minibatch that follows what has been `seen`, if any, and whether it ends a sweep.
    pub(super) fn next<T>(
        &mut self,
        seen: Seen,
        consume: impl FnOnce(&Arguments, bool) -> Result<T>,
    ) -> Result<Option<T>> {
        let size = self.minibatch_size.after(seen).min(self.max_samples.saturating_sub(seen.samples));
        if size == 0 || seen.sweeps >= self.max_sweeps {
            return Ok(None);
        }
        let reading = profiler::span("Reading");
        let Some(minibatch) = self.source.next_minibatch(size)? else { return Ok(None) };
        drop(reading);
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
        data.check("Test")?;
        let (mut totals, mut seen) = (Totals::default(), Seen::default());
        while let Some((more, ends_sweep)) =
            data.next(seen, |arguments, end| Ok((self.test_minibatch(arguments)?, end)))?
        {
            totals = totals + more;
            seen.advance(more.samples, ends_sweep);
        }
        self.summarize().map(|()| totals)
    }
}
