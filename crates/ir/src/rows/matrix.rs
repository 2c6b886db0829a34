use std::ops::Range;

/// A row map as one call has it: for each result row, the rows that it adds up, each with a weight.
///
/// The methods that fill it keep its memory, so that a steady step allocates nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RowMatrix {
    columns: usize,
    offsets: Vec<u32>,
    sources: Vec<u32>,
    weights: Vec<f64>,
}

impl RowMatrix {
    /// The map whose result rows each take one of `columns` rows, or none.
    pub fn picking(columns: usize, sources: impl IntoIterator<Item = Option<usize>>) -> Self {
        let mut matrix = Self::default();
        matrix.pick(columns, sources);
        matrix
    }

    pub fn rows(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Where each row starts among the sources and weights, and then their number.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    pub fn sources(&self) -> &[u32] {
        &self.sources
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The (source, weight) pairs of a row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        self.span(row).map(|at| (self.sources[at] as usize, self.weights[at]))
    }

    fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    pub(super) fn clear(&mut self, columns: usize) {
        self.columns = columns;
        self.offsets.clear();
        self.offsets.push(0);
        self.sources.clear();
        self.weights.clear();
    }

    pub(super) fn push_row(&mut self, entries: impl IntoIterator<Item = (usize, f64)>) {
        for (source, weight) in entries {
            self.sources.push(source as u32);
            self.weights.push(weight);
        }
        self.offsets.push(self.sources.len() as u32);
    }

    pub(super) fn pick(&mut self, columns: usize, sources: impl IntoIterator<Item = Option<usize>>) {
        self.clear(columns);
        sources.into_iter().for_each(|source| {
            self.sources.extend(source.map(|source| source as u32));
            self.offsets.push(self.sources.len() as u32);
        });
        self.weights.resize(self.sources.len(), 1.0);
    }

    /// Fills the matrix from whole arrays of compressed rows.
    pub(super) fn set(
        &mut self,
        columns: usize,
        offsets: impl Iterator<Item = u32>,
        sources: impl Iterator<Item = u32>,
        weights: impl Iterator<Item = f64>,
    ) {
        self.clear(columns);
        self.offsets.extend(offsets.skip(1));
        self.sources.extend(sources);
        self.weights.extend(weights);
    }

    /// Fills the matrix with the entries of `other`, each moved to the (row, column) that `place` gives it.
    pub(super) fn rearrange(
        &mut self,
        (rows, columns): (usize, usize),
        other: &Self,
        place: impl Fn(usize, usize) -> (usize, usize),
    ) {
        self.clear(columns);
        self.offsets.resize(rows + 2, 0);
        self.sources.resize(other.sources.len(), 0);
        self.weights.resize(other.sources.len(), 0.0);
        // A counting sort. Counts start two places up, so that handing out places leaves the offsets behind.
        for row in 0..other.rows() {
            other.row(row).for_each(|(source, _)| self.offsets[place(row, source).0 + 2] += 1);
        }
        (2..rows + 2).for_each(|row| self.offsets[row] += self.offsets[row - 1]);
        for row in 0..other.rows() {
            for (source, weight) in other.row(row) {
                let (row, column) = place(row, source);
                let at = self.offsets[row + 1] as usize;
                (self.sources[at], self.weights[at]) = (column as u32, weight);
                self.offsets[row + 1] += 1;
            }
        }
        self.offsets.pop();
    }
}
