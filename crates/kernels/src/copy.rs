//! Copies between matrices of any strides.

use cinetik_core::Dims;
use cinetik_ir::Scalar;
use fearless_simd::prelude::*;

use crate::real::{Real, Vector, load, splat, store};
use crate::{Matrix, Span, apply};

/// A vector of 128 bits.
type Block<S, T> = <Vector<S, T> as SimdBase<S>>::Block;

pub fn copy<S: Simd, T: Real>(simd: S, out: &Matrix<T>, from: &Matrix<T>) {
    apply::apply(simd, Scalar::Copy, out, [from; 3]);
}

pub fn fill<S: Simd, T: Real>(simd: S, out: &Matrix<T>, value: T) {
    let Dims([rows, columns]) = out.dims;
    // The C library clears memory without reading it first.
    if value.into().to_bits() == 0 && out.strides == [columns, 1] && rows * columns >= 1 << 16 {
        // SAFETY: the matrix is one run of this many elements, and zero has no bit set.
        return unsafe { out.start.write_bytes(0, rows * columns) };
    }
    copy(simd, out, &Span::from(&mut [value][..]).matrix(out.dims, [0, 0]));
}

/// For matrices that cannot be copied a vector of a row at a time.
#[inline(never)]
pub fn across<S: Simd, T: Real>(simd: S, out: &Matrix<T>, from: &Matrix<T>) {
    assert!(out.dims == from.dims);
    let side = Block::<S, T>::LEN;
    let Dims([rows, columns]) = out.dims;
    let holds_square = rows >= side && columns >= side;
    match (out.strides, from.strides) {
        ([_, 1], [1, _]) if holds_square => transpose(simd, out, from),
        ([1, _], [_, 1]) if holds_square => transpose(simd, &out.transposed(), &from.transposed()),
        ([_, 1], [_, 1]) if columns >= side => short_rows(simd, out, from),
        // Long runs down a few columns, in pieces that stay in the cache from one column to the next.
        _ if columns < 4 => (0..rows).step_by(512).map(|start| start..rows.min(start + 512)).for_each(|piece| {
            by_elements(&out.rows(piece.clone()).transposed(), &from.rows(piece).transposed());
        }),
        _ => by_elements(out, from),
    }
}

fn by_elements<T: Real>(out: &Matrix<T>, from: &Matrix<T>) {
    let (out, from) = (*out, *from);
    for row in 0..out.dims[0] {
        for column in 0..out.dims[1] {
            // SAFETY: `across` has checked that both matrices have this element.
            unsafe { out.at(row, column).write(from.at(row, column).read()) };
        }
    }
}

/// The rows of both are contiguous, and hold a 128-bit vector.
fn short_rows<S: Simd, T: Real>(simd: S, out: &Matrix<T>, from: &Matrix<T>) {
    let (out, from, Dims([rows, columns]), side) = (*out, *from, out.dims, Block::<S, T>::LEN);
    simd.vectorize(
        #[inline(always)]
        move || {
            for column in (0..columns).step_by(side).map(|column| column.min(columns - side)) {
                for row in 0..rows {
                    // SAFETY: both matrices have a vector from here on.
                    unsafe { store(out.at(row, column), load::<S, Block<S, T>>(simd, from.at(row, column))) };
                }
            }
        },
    )
}

/// The rows of `out` and the columns of `from` are contiguous, and both hold a square of 128-bit vectors.
fn transpose<S: Simd, T: Real>(simd: S, out: &Matrix<T>, from: &Matrix<T>) {
    /// A block's cache lines stay while it is done, and those of `out` until the next block has filled them.
    const BLOCK: [usize; 2] = [64, 16];
    let (out, from, Dims([rows, columns])) = (*out, *from, out.dims);
    simd.vectorize(
        #[inline(always)]
        move || {
            let side = Block::<S, T>::LEN;
            for band in (0..rows).step_by(BLOCK[0]) {
                for strip in (0..columns).step_by(BLOCK[1]) {
                    for row in (band..rows.min(band + BLOCK[0])).step_by(side) {
                        // The last square overlaps the one before.
                        let row = row.min(rows - side);
                        if strip + BLOCK[1] <= columns {
                            for column in (0..BLOCK[1]).step_by(side) {
                                transpose_square(simd, out, from, row, strip + column);
                            }
                        } else {
                            for column in (strip..columns).step_by(side) {
                                transpose_square(simd, out, from, row, column.min(columns - side));
                            }
                        }
                    }
                }
            }
        },
    )
}

#[inline(always)]
fn transpose_square<S: Simd, T: Real>(simd: S, out: Matrix<T>, from: Matrix<T>, row: usize, column: usize) {
    let (side, mut square) = (Block::<S, T>::LEN, [Block::<S, T>::splat(simd, T::default()); 4]);
    for (i, vector) in square.iter_mut().enumerate().take(side) {
        // SAFETY: `transpose` keeps the square within both matrices.
        *vector = unsafe { load(simd, from.at(0, column + i).add(row)) };
    }
    for _ in 0..side.ilog2() {
        let before = square;
        for i in 0..side / 2 {
            (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + side / 2]);
        }
    }
    for (i, &vector) in square.iter().enumerate().take(side) {
        // SAFETY: as above.
        unsafe { store(out.at(row + i, 0).add(column), vector) };
    }
}

/// # Safety
/// There are `len` elements at `to`.
#[inline(always)]
pub unsafe fn clear<S: Simd, T: Real>(simd: S, to: *mut T, len: usize) {
    let lanes = Vector::<S, T>::LEN;
    // SAFETY: the caller's promise; the last vector overlaps the one before.
    unsafe {
        if len < lanes {
            return (0..len).for_each(|i| to.add(i).write(T::default()));
        }
        for i in 0..len.div_ceil(lanes) {
            store(to.add((i * lanes).min(len - lanes)), splat::<S, T>(simd, 0.0));
        }
    }
}
