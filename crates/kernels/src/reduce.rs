//! Reductions along either axis of a matrix.

use cinetik_core::Dims;
use cinetik_ir::Reduction;
use fearless_simd::prelude::*;

use crate::real::{Real, Vector, load, splat, store};
use crate::{Matrix, copy};

/// Sums run in pieces of this many terms, which keeps rounding errors small in long ones.
const PIECE: usize = 256;

/// Calls a function with the reduction known at compile time.
macro_rules! for_kind {
    ($simd:expr, $kind:expr, $function:ident($($arg:expr),+)) => {
        match $kind {
            Reduction::Sum => $simd.vectorize(#[inline(always)] || $function($simd, Reduction::Sum, $($arg),+)),
            Reduction::Product => $simd.vectorize(#[inline(always)] || $function($simd, Reduction::Product, $($arg),+)),
            Reduction::Max => $simd.vectorize(#[inline(always)] || $function($simd, Reduction::Max, $($arg),+)),
            Reduction::Min => $simd.vectorize(#[inline(always)] || $function($simd, Reduction::Min, $($arg),+)),
        }
    };
}

#[inline(always)]
fn combine<S: Simd, V: SimdBase<S>>(kind: Reduction, x: V, total: V) -> V {
    match kind {
        Reduction::Sum => x + total,
        Reduction::Product => x * total,
        Reduction::Max => x.max(total),
        Reduction::Min => x.min(total),
    }
}

#[inline(always)]
fn combine_one<T: Real>(kind: Reduction, x: T, total: T) -> T {
    match kind {
        Reduction::Sum => x + total,
        Reduction::Product => x * total,
        Reduction::Max if x > total => x,
        Reduction::Min if x < total => x,
        Reduction::Max | Reduction::Min => total,
    }
}

pub fn rows<S: Simd, T: Real>(simd: S, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>) {
    assert!(out.dims == Dims([x.dims[0], 1]));
    if x.strides[0] == 1 && x.strides[1] > 1 {
        return columns(simd, kind, &out.transposed(), &x.transposed(), false);
    }
    for_kind!(simd, kind, each_row(*out, *x, None))
}

pub fn dot_rows<S: Simd, T: Real>(simd: S, out: &Matrix<T>, x: &Matrix<T>, y: &Matrix<T>) {
    assert!(out.dims == Dims([x.dims[0], 1]) && x.dims == y.dims);
    simd.vectorize(
        #[inline(always)]
        || each_row(simd, Reduction::Sum, *out, *x, Some(*y)),
    )
}

/// Reduces the rows of `x`, or sums those of its products with `times`.
#[inline(always)]
fn each_row<S: Simd, T: Real>(simd: S, kind: Reduction, out: Matrix<T>, x: Matrix<T>, times: Option<Matrix<T>>) {
    let (lanes, identity) = (Vector::<S, T>::LEN, splat::<S, T>(simd, kind.identity()));
    let vectors = if x.strides[1] == 1 && times.is_none_or(|y| y.strides[1] == 1) { x.dims[1] / lanes } else { 0 };
    macro_rules! take_in {
        ($row:expr, $vector:expr, $total:expr) => {{
            let value: Vector<S, T> = load(simd, x.at($row, 0).add($vector * lanes));
            $total = match times {
                Some(y) => value.mul_add(load::<S, Vector<S, T>>(simd, y.at($row, 0).add($vector * lanes)), $total),
                None => combine(kind, value, $total),
            }
        }};
    }
    for row in 0..x.dims[0] {
        let mut total = identity;
        for piece in (0..vectors).step_by(PIECE) {
            let (mut parts, mut at, end) = ([identity; 4], piece, vectors.min(piece + PIECE));
            // SAFETY: the row is contiguous and holds `vectors` vectors.
            unsafe {
                while at + 4 <= end {
                    for (i, part) in parts.iter_mut().enumerate() {
                        take_in!(row, at + i, *part);
                    }
                    at += 4;
                }
                for at in at..end {
                    take_in!(row, at, parts[0]);
                }
            }
            let sum = combine(kind, combine(kind, parts[0], parts[1]), combine(kind, parts[2], parts[3]));
            total = combine(kind, sum, total);
        }
        let mut total = match kind {
            Reduction::Sum => total.reduce_sum(),
            Reduction::Product => total.reduce_product(),
            Reduction::Max => total.reduce_max(),
            Reduction::Min => total.reduce_min(),
        };
        for column in vectors * lanes..x.dims[1] {
            let value = x.get(row, column);
            total = combine_one(kind, times.map_or(value, |y| value * y.get(row, column)), total);
        }
        out.set(row, 0, total);
    }
}

pub fn columns<S: Simd, T: Real>(simd: S, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>, onto: bool) {
    assert!(out.dims == Dims([1, x.dims[1]]));
    if !onto {
        copy::fill(simd, out, T::from_f64(kind.identity()));
    }
    // Wide rows go a few at a time, so that each is read as a stream.
    let piece = if x.dims[1] > PIECE { 8 } else { PIECE };
    for start in (0..x.dims[0]).step_by(piece) {
        let x = x.rows(start..x.dims[0].min(start + piece));
        for_kind!(simd, kind, each_column(*out, x))
    }
}

#[inline(always)]
fn each_column<S: Simd, T: Real>(simd: S, kind: Reduction, out: Matrix<T>, x: Matrix<T>) {
    let (lanes, Dims([rows, columns])) = (Vector::<S, T>::LEN, x.dims);
    let vectors = if x.strides[1] == 1 && out.strides[1] == 1 { columns / lanes } else { 0 };
    for column in (0..vectors).map(|vector| vector * lanes) {
        let mut parts = [splat::<S, T>(simd, kind.identity()); 4];
        // SAFETY: both matrices have contiguous rows that hold a vector from `column` on.
        unsafe {
            for row in (0..rows / 4).map(|four| 4 * four) {
                for (i, part) in parts.iter_mut().enumerate() {
                    *part = combine(kind, load(simd, x.at(row + i, column)), *part);
                }
            }
            for row in rows / 4 * 4..rows {
                parts[0] = combine(kind, load(simd, x.at(row, column)), parts[0]);
            }
            let sum = combine(kind, combine(kind, parts[0], parts[1]), combine(kind, parts[2], parts[3]));
            store(out.at(0, column), combine(kind, sum, load(simd, out.at(0, column))));
        }
    }
    for column in vectors * lanes..columns {
        let sum = (0..rows).fold(T::from_f64(kind.identity()), |sum, row| combine_one(kind, x.get(row, column), sum));
        out.set(0, column, combine_one(kind, sum, out.get(0, column)));
    }
}
