//! The adjoint of a gather, added to a table in place.

use cinetik_ir::RowMatrix;
use fearless_simd::prelude::*;

use crate::Matrix;
use crate::ahead::LINE;
use crate::memory::prefetch_to_write;
use crate::real::{Real, Vector, load, store};

/// The entries that are sorted out at a time, and how far ahead among them rows are fetched.
const BATCH: usize = 512;
const LOOK_AHEAD: usize = 6;

/// Adds `factor` times the transposed `map` times `rows` to `table`.
pub struct Scatter<'a, T> {
    pub table: Matrix<'a, T>,
    pub map: &'a RowMatrix,
    pub rows: Matrix<'a, T>,
    pub factor: T,
    /// Which of how many shares of the table's rows is changed.
    pub share: (usize, usize),
}

pub fn scatter<S: Simd, T: Real>(simd: S, job: &Scatter<T>) {
    let Scatter { table, map, rows, factor, share } = *job;
    assert!(table.dims[1] == rows.dims[1] && table.has_contiguous_rows() && rows.has_contiguous_rows());
    assert!(map.rows() == rows.dims[0]);
    let (offsets, sources, weights) = (map.offsets(), map.sources(), map.weights());
    // Frequent rows tend to be neighbours, so shares are scattered. A few rows stay together, as they share cache lines.
    let is_own = |source: u32| ((source / 4).wrapping_mul(0x9E37_79B9) as u64 * share.1 as u64) >> 32 == share.0 as u64;
    simd.vectorize(
        #[inline(always)]
        || {
            let (lanes, width, mut row) = (Vector::<S, T>::LEN, table.dims[1], 0);
            for first in (0..sources.len()).step_by(BATCH) {
                let (mut own, mut count) = ([0; BATCH], 0);
                for (entry, &source) in (first..first + BATCH).zip(&sources[first..]) {
                    own[count] = entry as u32;
                    count += usize::from(is_own(source));
                }
                for (i, &entry) in own[..count].iter().enumerate() {
                    if let Some(&later) = own[..count].get(i + LOOK_AHEAD) {
                        let later = table.at(sources[later as usize] as usize, 0);
                        let bytes = (width * size_of::<T>()).min(8 * LINE);
                        (0..=bytes / LINE).for_each(|line| prefetch_to_write(later.wrapping_byte_add(line * LINE)));
                    }
                    while offsets[row + 1] <= entry {
                        row += 1;
                    }
                    let (source, weight) =
                        (sources[entry as usize] as usize, T::from_f64(weights[entry as usize]) * factor);
                    assert!(source < table.dims[0]);
                    let (to, from, scale) = (table.at(source, 0), rows.at(row, 0), Vector::<S, T>::splat(simd, weight));
                    // SAFETY: both rows exist, and have this width.
                    unsafe {
                        for at in (0..width / lanes).map(|vector| vector * lanes) {
                            let (term, old) = (
                                load::<S, Vector<S, T>>(simd, from.add(at)),
                                load::<S, Vector<S, T>>(simd, to.add(at)),
                            );
                            store(to.add(at), term.mul_add(scale, old));
                        }
                        (width / lanes * lanes..width).for_each(|at| *to.add(at) += *from.add(at) * weight);
                    }
                }
            }
        },
    )
}
