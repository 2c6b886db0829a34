use std::cmp::Reverse;
use std::ops::Range;

use cinetik_core::Sequences;

/// The rows that a call gives a space.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Items(usize),
    Steps(Sequences),
}

impl Extent {
    pub fn rows(&self) -> usize {
        match self {
            Self::Items(count) => *count,
            Self::Steps(sequences) => sequences.steps(),
        }
    }
}

/// Where the steps of sequences lie: time-major, longest sequence first, without padding.
///
/// So each time step is one block of rows, and a sequence has the same place, its *rank*, in every block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    sequences: Sequences,
    order: Vec<usize>,
    ranks: Vec<usize>,
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(sequences: &Sequences) -> Self {
        let mut layout = Self::default();
        layout.set(sequences);
        layout
    }

    pub(super) fn set(&mut self, sequences: &Sequences) {
        let lengths = sequences.lengths();
        self.sequences = sequences.clone();
        self.order.clear();
        self.order.extend(0..lengths.len());
        self.order.sort_unstable_by_key(|&sequence| (Reverse(lengths[sequence]), sequence));
        self.ranks.resize(lengths.len(), 0);
        self.order.iter().enumerate().for_each(|(rank, &sequence)| self.ranks[sequence] = rank);
        self.starts.clear();
        self.starts.push(0);
        let mut alive = lengths.len();
        for step in 0..sequences.longest() {
            while lengths[self.order[alive - 1]] <= step {
                alive -= 1;
            }
            self.starts.push(self.starts[step] + alive);
        }
    }

    pub fn sequences(&self) -> &Sequences {
        &self.sequences
    }

    /// The sequence of each rank.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// The first row of each time step, and then the number of rows.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    /// The length of the longest sequence.
    pub fn steps(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// The rows of one time step.
    pub fn rows_at(&self, step: usize) -> Range<usize> {
        self.starts[step]..self.starts[step + 1]
    }

    /// The number of rows in the first `steps` time steps.
    pub fn rows_before(&self, steps: usize) -> usize {
        steps.min(self.steps()).checked_sub(1).map_or(0, |last| self.rows_at(last).end)
    }

    /// The row of a sequence's step, if the sequence is that long.
    pub fn row(&self, sequence: usize, step: usize) -> Option<usize> {
        (step < self.sequences.lengths()[sequence]).then(|| self.starts[step] + self.ranks[sequence])
    }

    /// The (sequence, step) of each row.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        (0..self.steps()).flat_map(|step| self.order[..self.rows_at(step).len()].iter().map(move |&one| (one, step)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_blocks_with_the_longest_sequence_first() {
        let layout = Layout::new(&Sequences::new([1, 3, 0, 2]));
        assert_eq!(layout.places().collect::<Vec<_>>(), [(1, 0), (3, 0), (0, 0), (1, 1), (3, 1), (1, 2)]);
        assert_eq!((layout.row(3, 1), layout.row(3, 2), layout.row(2, 0)), (Some(4), None, None));
    }
}
