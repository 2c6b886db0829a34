//! The product of a row map and a dense table.

use cinetik_ir::RowMatrix;
use fearless_simd::prelude::*;

use crate::Matrix;
use crate::memory::prefetch;
use crate::real::{Real, Vector, load, splat, store};

/// How many sources ahead a table's rows are fetched, as the processor cannot guess them.
const LOOK_AHEAD: usize = 8;

pub fn gather<S: Simd, T: Real>(simd: S, out: &Matrix<T>, table: &Matrix<T>, map: &RowMatrix, first: usize) {
    assert!(out.dims[1] == table.dims[1] && out.has_contiguous_rows() && table.has_contiguous_rows());
    let (out, table) = (*out, *table);
    simd.vectorize(
        #[inline(always)]
        move || {
            let (lanes, width) = (Vector::<S, T>::LEN, out.dims[1]);
            for (row, bounds) in map.offsets()[first..=first + out.dims[0]].windows(2).enumerate() {
                let entries = bounds[0] as usize..bounds[1] as usize;
                let (sources, weights) = (&map.sources()[entries.clone()], &map.weights()[entries.clone()]);
                let ahead = map.sources().get(entries.start + LOOK_AHEAD..).unwrap_or_default();
                let sum = Sum { table, sources, weights, ahead, out: out.at(row, 0) };
                let mut column = 0;
                while column + 8 * lanes <= width {
                    sum.vectors::<S, 8>(simd, column);
                    column += 8 * lanes;
                }
                if column + 4 * lanes <= width {
                    sum.vectors::<S, 4>(simd, column);
                    column += 4 * lanes;
                }
                while column < width && width >= lanes {
                    sum.vectors::<S, 1>(simd, column.min(width - lanes));
                    column += lanes;
                }
                for column in column..width {
                    let term = |(&source, &weight)| table.get(source as usize, column) * T::from_f64(weight);
                    // `sum` would give -0 for no terms.
                    out.set(
                        row,
                        column,
                        sources.iter().zip(weights).map(term).fold(T::default(), |sum, term| sum + term),
                    );
                }
            }
        },
    )
}

/// One row of the result.
struct Sum<'a, T> {
    table: Matrix<'a, T>,
    sources: &'a [u32],
    weights: &'a [f64],
    ahead: &'a [u32],
    out: *mut T,
}

impl<T: Real> Sum<'_, T> {
    #[inline(always)]
    fn vectors<S: Simd, const N: usize>(&self, simd: S, column: usize) {
        let lanes = Vector::<S, T>::LEN;
        assert!(column + N * lanes <= self.table.dims[1]);
        let start = |source: u32| self.table.at(source as usize, 0).wrapping_add(column);
        let mut sums = [splat::<S, T>(simd, 0.0); N];
        for (at, (&source, &weight)) in self.sources.iter().zip(self.weights).enumerate() {
            assert!((source as usize) < self.table.dims[0]);
            if let Some(&later) = self.ahead.get(at) {
                (0..N * lanes).step_by(64 / size_of::<T>()).for_each(|i| prefetch(start(later).wrapping_add(i)));
            }
            let weight = splat::<S, T>(simd, weight);
            for (i, sum) in sums.iter_mut().enumerate() {
                // SAFETY: the row and the columns have just been checked.
                *sum = weight.mul_add(unsafe { load::<S, Vector<S, T>>(simd, start(source).add(i * lanes)) }, *sum);
            }
        }
        for (i, &sum) in sums.iter().enumerate() {
            // SAFETY: the result's rows are as wide as the table's.
            unsafe { store(self.out.add(column + i * lanes), sum) };
        }
    }
}
