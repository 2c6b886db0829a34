//! Reductions along either axis of a matrix.

use cinetik_core::Dims;
use cinetik_ir::Reduction;
use fearless_simd::prelude::*;

use crate::real::{Real, Vector, load, splat, store};
use crate::{Matrix, Span};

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
    let (lanes, identity, Dims([rows, columns])) = (Vector::<S, T>::LEN, splat::<S, T>(simd, kind.identity()), x.dims);
    if columns < lanes || x.strides[1] != 1 || times.is_some_and(|y| y.strides[1] != 1) {
        for row in 0..rows {
            let term = |column| times.map_or(x.get(row, column), |y| x.get(row, column) * y.get(row, column));
            let first = T::from_f64(kind.identity());
            out.set(row, 0, (0..columns).fold(first, |total, column| combine_one(kind, term(column), total)));
        }
        return;
    }
    // The last vector overlaps the one before, so only its other lanes count.
    let (vectors, mut fresh) = ((columns - 1) / lanes, splat::<S, T>(simd, 1.0));
    (0..(vectors + 1) * lanes - columns).for_each(|lane| fresh[lane] = T::default());
    let fresh = fresh.simd_gt(splat::<S, T>(simd, 0.0));
    macro_rules! with {
        ($row:expr, $column:expr, $total:expr) => {{
            let value: Vector<S, T> = load(simd, x.at($row, 0).add($column));
            match times {
                Some(y) => value.mul_add(load::<S, Vector<S, T>>(simd, y.at($row, 0).add($column)), $total),
                None => combine(kind, value, $total),
            }
        }};
    }
    for row in 0..rows {
        // SAFETY: the rows are contiguous, and every vector lies within them.
        let total = unsafe {
            let (mut total, mut at) = (fresh.select(with!(row, columns - lanes, identity), identity), 0);
            while at + 4 <= vectors {
                let (mut parts, end) = ([identity; 4], vectors.min(at + PIECE));
                while at + 4 <= end {
                    for (i, part) in parts.iter_mut().enumerate() {
                        *part = with!(row, (at + i) * lanes, *part);
                    }
                    at += 4;
                }
                let sum = combine(kind, combine(kind, parts[0], parts[1]), combine(kind, parts[2], parts[3]));
                total = combine(kind, sum, total);
            }
            for at in at..vectors.min(at + 3) {
                total = with!(row, at * lanes, total);
            }
            total
        };
        let total = match kind {
            Reduction::Sum => total.reduce_sum(),
            Reduction::Product => total.reduce_product(),
            Reduction::Max => total.reduce_max(),
            Reduction::Min => total.reduce_min(),
        };
        out.set(row, 0, total);
    }
}

pub fn columns<S: Simd, T: Real>(simd: S, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>, onto: bool) {
    let (lanes, Dims([rows, width])) = (Vector::<S, T>::LEN, x.dims);
    assert!(out.dims == Dims([1, width]));
    if (1..lanes).contains(&width) && rows >= 4 * lanes && x.strides == [width, 1] {
        return side_by_side(simd, kind, out, x, onto);
    }
    // Wide rows go a few at a time, so that each is read as a stream.
    let piece = if width > PIECE { 8 } else { PIECE };
    for start in (0..rows.max(1)).step_by(piece) {
        let x = x.rows(start..rows.min(start + piece));
        for_kind!(simd, kind, each_column(*out, x, onto || start > 0))
    }
}

/// Reads rows that are narrower than a vector as fewer wide ones, and then reduces the result of those in turn.
#[inline(never)]
fn side_by_side<S: Simd, T: Real>(simd: S, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>, onto: bool) {
    let (lanes, Dims([rows, width]), mut memory) = (Vector::<S, T>::LEN, x.dims, [T::default(); 16 * 16]);
    let (partial, mut wide) = (Span::from(&mut memory[..]), *x);
    (wide.dims, wide.strides) = (Dims([rows / lanes, width * lanes]), [width * lanes, 1]);
    columns(simd, kind, &partial.dense(1, width * lanes), &wide, false);
    columns(simd, kind, out, &partial.dense(lanes, width), onto);
    columns(simd, kind, out, &x.rows(rows / lanes * lanes..rows), true);
}

#[inline(always)]
fn each_column<S: Simd, T: Real>(simd: S, kind: Reduction, out: Matrix<T>, x: Matrix<T>, onto: bool) {
    let (lanes, Dims([rows, columns])) = (Vector::<S, T>::LEN, x.dims);
    if columns < lanes || x.strides[1] != 1 || out.strides[1] != 1 {
        for column in 0..columns {
            let first = T::from_f64(kind.identity());
            let sum = (0..rows).fold(first, |sum, row| combine_one(kind, x.get(row, column), sum));
            out.set(0, column, if onto { combine_one(kind, sum, out.get(0, column)) } else { sum });
        }
        return;
    }
    macro_rules! total_at {
        ($column:expr) => {{
            let mut parts = [splat::<S, T>(simd, kind.identity()); 4];
            for row in (0..rows / 4).map(|four| 4 * four) {
                for (i, part) in parts.iter_mut().enumerate() {
                    *part = combine(kind, load(simd, x.at(row + i, 0).add($column)), *part);
                }
            }
            for row in rows / 4 * 4..rows {
                parts[0] = combine(kind, load(simd, x.at(row, 0).add($column)), parts[0]);
            }
            let sum = combine(kind, combine(kind, parts[0], parts[1]), combine(kind, parts[2], parts[3]));
            if onto { combine(kind, sum, load(simd, out.start.add($column))) } else { sum }
        }};
    }
    // SAFETY: both matrices have contiguous rows that hold a vector from each of these columns on.
    unsafe {
        // The last vector overlaps the one before, so it is computed first.
        let last = total_at!(columns - lanes);
        for column in (0..columns - lanes).step_by(lanes) {
            store(out.start.add(column), total_at!(column));
        }
        store(out.start.add(columns - lanes), last);
    }
}
