//! The positions of a line's few largest elements. Few elements beat those found so far, so the rest go by in vectors.

use fearless_simd::prelude::*;

use crate::Matrix;
use crate::real::{Real, Vector, load};

pub const FEW: usize = 32;

pub fn top<S: Simd, T: Real>(simd: S, out: &Matrix<T>, x: &Matrix<T>) {
    let (out, x, k, length) = (*out, *x, out.dims[1], x.dims[1]);
    assert!(out.dims[0] == x.dims[0] && (1..=length.min(FEW)).contains(&k) && x.has_contiguous_rows());
    simd.vectorize(
        #[inline(always)]
        move || {
            let (lanes, mut best) = (Vector::<S, T>::LEN, [(T::default(), 0); FEW]);
            let best = &mut best[..k];
            for row in 0..x.dims[0] {
                (0..k).for_each(|at| insert(&mut best[..=at], x.get(row, at), at));
                let mut start = k;
                while start < length {
                    let mut candidates = (1 << lanes.min(length - start)) - 1;
                    if start + lanes <= length {
                        // SAFETY: the row is contiguous and holds a vector from here on.
                        let values: Vector<S, T> = unsafe { load(simd, x.at(row, 0).add(start)) };
                        candidates &= !values.simd_le(Vector::<S, T>::splat(simd, best[k - 1].0)).to_bitmask();
                    }
                    while candidates != 0 {
                        let at = start + candidates.trailing_zeros() as usize;
                        if is_ahead(x.get(row, at), best[k - 1].0) {
                            insert(best, x.get(row, at), at);
                        }
                        candidates &= candidates - 1;
                    }
                    start += lanes;
                }
                best.iter().enumerate().for_each(|(i, &(_, at))| out.set(row, i, T::from_f64(at as f64)));
            }
        },
    )
}

/// Not-a-number counts as the largest.
#[inline(always)]
fn is_ahead<T: Real>(value: T, other: T) -> bool {
    value > other || (value.into().is_nan() && !other.into().is_nan())
}

/// Puts an element into a falling list, whose last one drops out.
#[inline(always)]
fn insert<T: Real>(best: &mut [(T, usize)], value: T, at: usize) {
    let mut place = best.len() - 1;
    while place > 0 && is_ahead(value, best[place - 1].0) {
        best[place] = best[place - 1];
        place -= 1;
    }
    best[place] = (value, at);
}
