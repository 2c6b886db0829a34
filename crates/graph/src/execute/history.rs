//! What a delay remembers from one minibatch to the next.

use std::ops::Range;

use cinetik_core::{Array, Dictionary, Result, Sequences, ensure, failed};
use cinetik_ir::{Layout, RowMatrix};

use crate::lower::wiring::{Tail, TailSource};

/// The last steps of each sequence that a delay has read.
#[derive(Clone)]
pub(super) struct History {
    pub rows: Array,
    /// For each sequence, its rows.
    runs: Vec<Range<usize>>,
}

impl History {
    /// The history after `sequences`, from the `rows` of their `tail` and the history before.
    pub fn after(before: Option<&Self>, rows: Array, sequences: &Sequences, tail: &Tail) -> Result<Self> {
        let runs: Vec<_> = match tail.source {
            TailSource::LastSteps(_) => {
                sequences.lengths().iter().enumerate().map(|(one, &length)| one..one + length.min(1)).collect()
            }
            _ => sequences.ranges().collect(),
        };
        // A sequence that went on for fewer steps than the delay spans still needs some from before.
        let missing =
            |one: usize| if sequences.begins()[one] { 0 } else { tail.offset.saturating_sub(runs[one].len()) };
        let Some(before) = before.filter(|_| (0..runs.len()).any(|one| missing(one) > 0)) else {
            return Ok(Self { rows, runs });
        };
        let (old, new) = (before.rows.to_dense()?, rows.to_dense()?);
        let (mut parts, mut lengths) = (Vec::new(), Vec::new());
        for (one, run) in runs.iter().enumerate() {
            let earlier = before.runs.get(one).map_or(0..0, |old| old.end - missing(one).min(old.len())..old.end);
            lengths.push(earlier.len() + run.len());
            parts.extend([(&old, earlier), (&new, run.clone())]);
        }
        Ok(Self { rows: Array::stack(&parts)?, runs: Sequences::new(lengths).ranges().collect() })
    }

    /// The history of a delay that has seen no minibatch. `rows` has none.
    pub fn empty(rows: Array) -> Self {
        Self { rows, runs: Vec::new() }
    }

    /// The last `offset` steps of each sequence.
    pub fn checkpoint(&self, offset: usize) -> Result<Dictionary> {
        let parts: Vec<_> =
            self.runs.iter().map(|run| (&self.rows, run.end - offset.min(run.len())..run.end)).collect();
        let lengths: Vec<_> = parts.iter().map(|(_, run)| run.len()).collect();
        let rows = if parts.is_empty() { self.rows.items(0..0) } else { Array::stack(&parts) };
        Ok(Dictionary::new().with("steps", rows?.to_dense()?).with("lengths", lengths))
    }

    pub fn restored(stored: &Dictionary) -> Result<Self> {
        let (rows, lengths): (Array, Vec<usize>) = (stored.required("steps")?, stored.required("lengths")?);
        let total = lengths.iter().try_fold(0, |total, &length| usize::checked_add(total, length));
        let fits = total.is_some() && rows.shape().first().copied() == total;
        ensure!(fits, "a carried state of shape {} does not have the steps of its sequences", rows.shape());
        Ok(Self { rows, runs: Sequences::new(lengths).ranges().collect() })
    }

    /// Takes the history to the packed steps of `sequences` that look `offset` steps back into it.
    pub fn row_map(&self, sequences: &Sequences, offset: usize) -> Result<RowMatrix> {
        if let Some(one) = (self.runs.len()..sequences.count()).find(|&one| !sequences.begins()[one]) {
            return Err(failed!("sequence {one} is marked as going on, but the last minibatch had no such sequence"));
        }
        let row = |(one, step): (usize, usize)| {
            let run = self.runs.get(one).filter(|_| !sequences.begins()[one] && step < offset)?;
            (run.end + step).checked_sub(offset).filter(|row| run.contains(row))
        };
        Ok(RowMatrix::picking(self.rows.shape()[0], Layout::new(sequences).places().map(row)))
    }
}
