use std::ops::Range;

use cinetik_core::{Array, Dictionary, Result, Sequences, Value, ensure};

use crate::source::Dealer;
use crate::stream::check_streams;
use crate::{Dealing, Minibatch, MinibatchData, Source, StreamInformation, Worker};

/// Minibatches from values in memory, in their order. None crosses the end of a sweep.
///
/// To shuffle such data, make it a [`Table`](crate::Table) of a [`Deserializer`](crate::Deserializer).
pub struct MemorySource {
    streams: Vec<StreamInformation>,
    /// For each stream, its samples and where each sequence lies among them. A plain batch has no sequences.
    data: Vec<(Array, Option<Vec<Range<usize>>>)>,
    count: usize,
    max_samples: Option<usize>,
    /// The next sequence, and the samples that have gone by in all sweeps.
    cursor: usize,
    samples: usize,
}

impl MemorySource {
    /// A stream for each named value: sequences, or a batch of samples. It repeats for ever unless limited.
    pub fn new<N: Into<String>>(values: impl IntoIterator<Item = (N, Value)>) -> Result<Self> {
        let (mut streams, mut data, mut common) = (Vec::<StreamInformation>::new(), Vec::new(), None);
        for (name, value) in values {
            let (name, array) = (name.into(), value.data().clone());
            ensure!(array.shape().first().is_some_and(|&samples| samples > 0), "stream '{name}' has no samples");
            let count = value.layout().map_or(array.shape()[0], Sequences::count);
            let first = *common.get_or_insert(count);
            ensure!(count == first, "stream '{name}' has {count} items, but '{}' has {first}", streams[0].name);
            let stream = StreamInformation::dense(name, array.shape().sub_shape(1..)?).data_type(array.data_type());
            streams.push(StreamInformation { is_sparse: array.is_sparse(), ..stream });
            data.push((array, value.layout().map(|layout| layout.ranges().collect())));
        }
        check_streams(&streams)?;
        Ok(Self { streams, data, count: common.unwrap_or(0), max_samples: None, cursor: 0, samples: 0 })
    }

    /// Ends the data once this many samples are out. A sequence counts as its longest stream.
    pub fn max_samples(self, samples: usize) -> Self {
        Self { max_samples: Some(samples), ..self }
    }

    pub fn max_sweeps(self, sweeps: usize) -> Self {
        let sweep: usize = (0..self.count).map(|item| self.size(item)).sum();
        self.max_samples(sweep.saturating_mul(sweeps))
    }

    fn size(&self, item: usize) -> usize {
        self.data.iter().filter_map(|(_, ranges)| Some(ranges.as_ref()?[item].len())).fold(1, usize::max)
    }

    fn take(&self, items: &[usize], ends_sweep: bool) -> Result<Minibatch> {
        let streams = self.streams.iter().zip(&self.data).map(|(stream, (array, ranges))| {
            let range = |item: usize| ranges.as_ref().map_or(item..item + 1, |ranges| ranges[item].clone());
            let parts: Vec<_> = items.iter().map(|&item| (array, range(item))).collect();
            let lengths = || Sequences::new(parts.iter().map(|(_, range)| range.len()).collect::<Vec<_>>());
            let samples = Array::stack(&parts)?;
            let value = if ranges.is_some() { Value::packed(samples, lengths())? } else { samples.into() };
            Ok((&stream.name, MinibatchData::new(value, ends_sweep)))
        });
        streams.collect()
    }
}

impl Source for MemorySource {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn next_share(&mut self, samples: usize, worker: Worker) -> Result<Option<Minibatch>> {
        ensure!(samples > 0, "the minibatch size must be positive");
        let takes_turns = worker.dealing() == Dealing::Turns;
        loop {
            let left = self.max_samples.map_or(usize::MAX, |limit| limit.saturating_sub(self.samples));
            if left == 0 || takes_turns && worker.rank() >= self.count {
                return Ok(None);
            }
            let (mut end, mut taken, mut items) = (self.cursor, 0, Vec::new());
            let mut dealer = Dealer::new(worker, self.cursor);
            let wants_more = |dealer: &Dealer, taken| taken == 0 || !takes_turns && taken < left && dealer.wants_more();
            while end < self.count && (wants_more(&dealer, taken) || taken + self.size(end) <= samples.min(left)) {
                let is_own = if takes_turns { worker.owns(end) } else { dealer.deal(self.size(end)) };
                items.extend(is_own.then_some(end));
                taken += self.size(end);
                end += 1;
            }
            let minibatch =
                (!items.is_empty()).then(|| self.take(&items, end == self.count || taken >= left)).transpose()?;
            (self.cursor, self.samples) = (end % self.count, self.samples.saturating_add(taken));
            if minibatch.is_some() || !takes_turns {
                return Ok(minibatch);
            }
        }
    }

    fn checkpoint(&self) -> Result<Dictionary> {
        Ok(Dictionary::new().with("cursor", self.cursor).with("total_num_samples", self.samples))
    }

    fn restore(&mut self, checkpoint: &Dictionary) -> Result<()> {
        let (cursor, samples) = (checkpoint.required("cursor")?, checkpoint.required("total_num_samples")?);
        ensure!(cursor < self.count, "the checkpoint is of other data: it is at item {cursor} of {}", self.count);
        (self.cursor, self.samples) = (cursor, samples);
        Ok(())
    }

    fn is_infinite(&self) -> bool {
        self.max_samples.is_none()
    }
}
