use std::ops::Range;

use crate::{Element, Numbers, Result, Shape, ensure, try_collect, try_filled};

/// A sparse matrix in compressed rows. An index may repeat within a row; its values then add up.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr {
    columns: usize,
    offsets: Vec<usize>,
    indices: Vec<u32>,
    values: Numbers,
}

impl Csr {
    /// Row `r` holds `values[offsets[r]..offsets[r + 1]]`, at the columns that `indices` has there.
    pub fn new(columns: usize, offsets: Vec<usize>, indices: Vec<u32>, values: impl Into<Numbers>) -> Result<Self> {
        let values = values.into();
        ensure!(columns <= u32::MAX as usize, "a sparse row of {columns} columns is over the limit of {}", u32::MAX);
        ensure!(indices.len() == values.len(), "{} sparse indices came with {} values", indices.len(), values.len());
        ensure!(
            offsets.first() == Some(&0) && offsets.last() == Some(&indices.len()) && offsets.is_sorted(),
            "sparse row offsets must rise from 0 to the number of values, {}",
            indices.len()
        );
        let largest = indices.iter().copied().reduce(u32::max).map(|index| index as usize);
        ensure!(largest < Some(columns), "sparse index {} is out of range for size {columns}", largest.unwrap_or(0));
        Ok(Self { columns, offsets, indices, values })
    }

    /// One row per item, with a one at its index; `None` gives a row of zeros.
    pub fn one_hot<T: Element>(columns: usize, items: impl IntoIterator<Item = Option<usize>>) -> Result<Self> {
        let (mut offsets, mut indices) = (vec![0], Vec::new());
        for item in items {
            if let Some(index) = item {
                ensure!(index < columns, "one-hot index {index} is out of range for size {columns}");
                indices.push(index as u32);
            }
            offsets.push(indices.len());
        }
        let ones = vec![T::from_f64(1.0); indices.len()];
        Self::new(columns, offsets, indices, ones)
    }

    /// The non-zero elements of a row-major matrix.
    pub fn from_dense<T: Element>(columns: usize, dense: &[T]) -> Result<Self> {
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in dense.chunks(columns.max(1)) {
            for (index, &value) in row.iter().enumerate().filter(|(_, value)| **value != T::default()) {
                indices.push(index as u32);
                values.push(value);
            }
            offsets.push(indices.len());
        }
        Self::new(columns, offsets, indices, values)
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    pub fn values(&self) -> &Numbers {
        &self.values
    }

    /// Where row `row` lies among the indices and values.
    pub fn row(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    pub(crate) fn with_values(&self, values: Numbers) -> Self {
        Self { columns: self.columns, offsets: self.offsets.clone(), indices: self.indices.clone(), values }
    }

    /// The same elements in row-major order, cut into rows of `columns`.
    pub fn with_columns(&self, columns: usize) -> Result<Self> {
        let size = Shape::from([self.rows(), self.columns]).total_size()?;
        ensure!(columns > 0 && size % columns == 0, "{size} sparse elements do not make rows of {columns}");
        let values = self.values.to::<f64>();
        let mut entries: Vec<(usize, f64)> = (0..self.rows())
            .flat_map(|row| self.row(row).map(move |at| (row, at)))
            .map(|(row, at)| (row * self.columns + self.indices[at] as usize, values[at]))
            .collect();
        entries.sort_by_key(|&(place, _)| place);
        let offsets = (0..size / columns + 1).map(|row| entries.partition_point(|&(place, _)| place < row * columns));
        let indices = entries.iter().map(|&(place, _)| (place % columns) as u32).collect();
        let values = Numbers::F64(entries.iter().map(|&(_, value)| value).collect()).cast(self.values.data_type())?;
        Self::new(columns, try_collect(offsets)?, indices, values)
    }

    /// The given ranges of rows of several matrices, one after another.
    pub fn stack<'a, T: Element>(
        columns: usize,
        parts: impl IntoIterator<Item = (&'a Self, Range<usize>)>,
    ) -> Result<Self> {
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::<T>::new());
        for (part, rows) in parts {
            ensure!(part.columns == columns, "sparse rows of {} and {columns} columns do not stack", part.columns);
            let entries = part.offsets[rows.start]..part.offsets[rows.end];
            offsets.extend(rows.map(|row| indices.len() + part.offsets[row + 1] - entries.start));
            indices.extend_from_slice(&part.indices[entries.clone()]);
            values.extend_from_slice(&part.values.to()[entries]);
        }
        Self::new(columns, offsets, indices, values)
    }

    /// Every element, in row-major order.
    pub fn to_dense<T: Element>(&self) -> Result<Vec<T>> {
        let mut dense = try_filled(Shape::from([self.rows(), self.columns]).total_size()?, T::default())?;
        let values = self.values.to::<f64>();
        for (row, out) in dense.chunks_mut(self.columns.max(1)).enumerate() {
            for at in self.row(row) {
                let element = &mut out[self.indices[at] as usize];
                *element = T::from_f64((*element).into() + values[at]);
            }
        }
        Ok(dense)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recutting_and_stacking_keep_the_elements() {
        let dense = [0.0f32, 1.0, 0.0, 2.0, 0.0, 3.0];
        let wide = Csr::from_dense(3, &dense).unwrap();
        let narrow = wide.with_columns(2).unwrap();
        assert_eq!((narrow.rows(), narrow.to_dense::<f32>().unwrap()), (3, dense.to_vec()));
        let swapped = Csr::stack::<f32>(3, [(&wide, 1..2), (&wide, 0..1)]).unwrap();
        assert_eq!(swapped.to_dense::<f32>().unwrap(), [2.0, 0.0, 3.0, 0.0, 1.0, 0.0]);
    }

    #[test]
    fn an_index_out_of_range_is_named() {
        let error = Csr::new(3, vec![0, 1], vec![7], vec![1.0f32]).unwrap_err();
        assert_eq!(error.to_string(), "sparse index 7 is out of range for size 3");
    }
}
