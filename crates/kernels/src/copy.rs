//! Copies between matrices of any strides.

use cinetik_core::Dims;
use cinetik_ir::Scalar;
use fearless_simd::prelude::*;

use crate::real::{Real, Vector, load, store};
use crate::{Matrix, Span, apply};

pub fn copy<S: Simd, T: Real>(simd: S, out: &Matrix<T>, from: &Matrix<T>) {
    apply::apply(simd, Scalar::Copy, out, [from; 3]);
}

pub fn fill<S: Simd, T: Real>(simd: S, out: &Matrix<T>, value: T) {
    copy(simd, out, &Span::from(&mut [value][..]).matrix(out.dims, [0, 0]));
}

/// For matrices that cannot be copied a vector of a row at a time.
#[inline(never)]
pub fn across<S: Simd, T: Real>(simd: S, out: &Matrix<T>, from: &Matrix<T>) {
    assert!(out.dims == from.dims);
    let side = <Vector<S, T> as SimdBase<S>>::Block::LEN;
    let Dims([rows, columns]) = out.dims;
    let holds_square = rows >= side && columns >= side;
    match (out.strides, from.strides) {
        ([_, 1], [1, _]) if holds_square => transpose(simd, out, from),
        ([1, _], [_, 1]) if holds_square => transpose(simd, &out.transposed(), &from.transposed()),
        _ if columns < 4 => by_elements(&out.transposed(), &from.transposed()),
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

/// The rows of `out` and the columns of `from` are contiguous, and both hold a square of 128-bit vectors.
fn transpose<S: Simd, T: Real>(simd: S, out: &Matrix<T>, from: &Matrix<T>) {
    type Block<S, T> = <Vector<S, T> as SimdBase<S>>::Block;
    /// Columns in a strip: few enough for their cache lines to stay while the rows go by.
    const STRIP: usize = 16;
    let (out, from, Dims([rows, columns])) = (*out, *from, out.dims);
    simd.vectorize(
        #[inline(always)]
        move || {
            let side = Block::<S, T>::LEN;
            for strip in (0..columns).step_by(STRIP) {
                for row in (0..rows).step_by(side) {
                    for column in (strip..columns.min(strip + STRIP)).step_by(side) {
                        // The last square overlaps the one before.
                        let (row, column) = (row.min(rows - side), column.min(columns - side));
                        let mut square = [Block::<S, T>::splat(simd, T::default()); 4];
                        for (i, vector) in square.iter_mut().enumerate().take(side) {
                            // SAFETY: the square lies within both matrices.
                            *vector = unsafe { load(simd, from.at(row, column + i)) };
                        }
                        for _ in 0..side.ilog2() {
                            let before = square;
                            for i in 0..side / 2 {
                                (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + side / 2]);
                            }
                        }
                        for (i, &vector) in square.iter().enumerate().take(side) {
                            // SAFETY: as above.
                            unsafe { store(out.at(row + i, column), vector) };
                        }
                    }
                }
            }
        },
    )
}
