//! Takes rows from a table by their numbers, or adds rows to it.

use fearless_simd::prelude::*;

use crate::Matrix;
use crate::memory::prefetch;
use crate::real::{Real, Vector, load, store};

/// How many entries ahead a table's rows are fetched, and at most how many of their bytes.
const LOOK_AHEAD: usize = 4;
const FETCHED_BYTES: usize = 512;

/// With `ADD`, adds each of `rows` to its entry of `table`; else fills it from there. Entries outside are skipped.
pub fn exchange<S: Simd, T: Real, const ADD: bool>(simd: S, rows: Matrix<T>, table: Matrix<T>, entries: &[usize]) {
    let (lanes, width) = (Vector::<S, T>::LEN, table.dims[1]);
    assert!(rows.dims.0 == [entries.len(), width] && rows.has_contiguous_rows() && table.has_contiguous_rows());
    simd.vectorize(
        #[inline(always)]
        move || {
            for (row, &entry) in entries.iter().enumerate().filter(|(_, entry)| **entry < table.dims[0]) {
                let (row_start, entry_start) = (rows.at(row, 0), table.at(entry, 0));
                let (to, from) = if ADD { (entry_start, row_start) } else { (row_start, entry_start) };
                // SAFETY: both rows exist, and are contiguous and `width` long.
                unsafe {
                    if width < lanes {
                        // Volatile, or the compiler would call `memcpy` for these few elements.
                        for i in 0..width {
                            to.add(i).write_volatile(if ADD { *from.add(i) + *to.add(i) } else { *from.add(i) });
                        }
                        continue;
                    }
                    if let Some(&later) = entries.get(row + LOOK_AHEAD).filter(|&&later| later < table.dims[0]) {
                        for i in (0..width.min(FETCHED_BYTES / size_of::<T>())).step_by(64 / size_of::<T>()) {
                            prefetch(table.at(later, 0).add(i));
                        }
                    }
                    macro_rules! value_at {
                        ($i:expr) => {{
                            let value: Vector<S, T> = load(simd, from.add($i));
                            if ADD { value + load::<S, Vector<S, T>>(simd, to.add($i)) } else { value }
                        }};
                    }
                    // The last vector overlaps the one before, so it is computed first.
                    let last = value_at!(width - lanes);
                    for i in (0..width - lanes).step_by(lanes) {
                        store(to.add(i), value_at!(i));
                    }
                    store(to.add(width - lanes), last);
                }
            }
        },
    )
}
