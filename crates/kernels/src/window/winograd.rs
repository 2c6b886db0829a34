//! The transforms of Winograd's F(4 x 4, 3 x 3), which takes 36 products where a plain convolution takes 144.
//!
//! A tile of the output is Aᵀ [(G w Gᵀ) ⊙ (Bᵀ x B)] A. The kernel's gradient is that formula's adjoint.

use cinetik_core::Dims;
use fearless_simd::prelude::*;

use super::Channels;
use crate::Matrix;
use crate::real::{Real, Vector, load, splat, store};

/// The side of a tile of the output.
pub const TILE: usize = 4;
/// The number of points in a transformed tile.
pub const POINTS: usize = 36;

/// The polynomials are evaluated at 0, ±P, ±Q and infinity. These lose fewer digits than the textbook's 1 and 2.
const P: f64 = 0.625;
const Q: f64 = 1.5;
const PP: f64 = P * P;
const QQ: f64 = Q * Q;

const B: [[f64; 6]; 6] = [
    [PP * QQ, 0.0, -PP - QQ, 0.0, 1.0, 0.0],
    [0.0, -P * QQ, -QQ, P, 1.0, 0.0],
    [0.0, P * QQ, -QQ, -P, 1.0, 0.0],
    [0.0, -Q * PP, -PP, Q, 1.0, 0.0],
    [0.0, Q * PP, -PP, -Q, 1.0, 0.0],
    [0.0, PP * QQ, 0.0, -PP - QQ, 0.0, 1.0],
];
const G: [[f64; 3]; 6] = {
    const fn row(point: f64, other: f64) -> [f64; 3] {
        let scale = 2.0 * point * point * (point * point - other * other);
        [1.0 / scale, point / scale, point * point / scale]
    }
    [[1.0 / (PP * QQ), 0.0, 0.0], row(P, Q), row(-P, Q), row(Q, P), row(-Q, P), [0.0, 0.0, 1.0]]
};
const A: [[f64; 6]; 4] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, P, -P, Q, -Q, 0.0],
    [0.0, PP, PP, QQ, QQ, 0.0],
    [0.0, P * PP, -P * PP, Q * QQ, -Q * QQ, 1.0],
];

/// Which way a tile goes between an image and its points.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transform {
    /// From 6 x 6 pixels of the input.
    FromInput,
    /// From 3 x 3 taps.
    FromKernel,
    /// From 4 x 4 pixels of the output's gradient.
    FromOutput,
    ToOutput,
    ToKernel,
}

/// Where a tile lies in an image. What is outside reads as zero, and is not written.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The image's height and width.
    pub image: Dims<2>,
    pub corner: [isize; 2],
}

const fn transposed<const M: usize, const N: usize>(matrix: [[f64; N]; M]) -> [[f64; M]; N] {
    let (mut result, mut at) = ([[0.0; M]; N], 0);
    while at < M * N {
        result[at % N][at / N] = matrix[at / N][at % N];
        at += 1;
    }
    result
}

pub fn transform<S: Simd, T: Real>(
    simd: S,
    kind: Transform,
    points: Matrix<T>,
    image: Matrix<T>,
    placement: Placement,
) {
    assert!(points.dims[0] == POINTS && image.dims[0] == placement.image.size());
    let (points, image) = ((points, Placement { image: Dims([6, 6]), corner: [0, 0] }), (image, placement));
    macro_rules! by {
        ($matrix:expr, $from:expr => $to:expr) => {
            simd.vectorize(
                #[inline(always)]
                || both_sides(simd, const { &$matrix }, $from, $to),
            )
        };
    }
    match kind {
        Transform::FromInput => by!(B, image => points),
        Transform::FromKernel => by!(G, image => points),
        Transform::FromOutput => by!(transposed(A), image => points),
        Transform::ToOutput => by!(A, points => image),
        Transform::ToKernel => by!(transposed(G), points => image),
    }
}

/// The first element of each pixel of a square of side `N`; null outside the image.
#[inline(always)]
fn pixels<T: Real, const N: usize>((matrix, Placement { image, corner }): (Matrix<T>, Placement)) -> [[*mut T; N]; N] {
    let mut pixels = [[std::ptr::null_mut(); N]; N];
    for (i, row) in pixels.iter_mut().enumerate() {
        for (j, pixel) in row.iter_mut().enumerate() {
            let (y, x) = (i.wrapping_add_signed(corner[0]), j.wrapping_add_signed(corner[1]));
            if y < image[0] && x < image[1] {
                *pixel = matrix.at(y * image[1] + x, 0);
            }
        }
    }
    pixels
}

/// `to = matrix from matrixᵀ`, for each channel.
#[inline(always)]
fn both_sides<S: Simd, T: Real, const M: usize, const N: usize>(
    simd: S,
    matrix: &[[f64; N]; M],
    from: (Matrix<T>, Placement),
    to: (Matrix<T>, Placement),
) {
    let (lanes, channels, zero) = (Vector::<S, T>::LEN, from.0.dims[1], splat::<S, T>(simd, 0.0));
    assert!(channels >= lanes);
    let (sources, targets) = (pixels::<T, N>(from), pixels::<T, M>(to));
    for Channels { first, .. } in Channels::all(simd, &[from.0, to.0]) {
        // The last vector overlaps the one before.
        let first = first.min(channels - lanes);
        let mut half = [[zero; M]; N];
        for (half, sources) in half.iter_mut().zip(&sources) {
            let mut row = [zero; N];
            for (value, source) in row.iter_mut().zip(sources).filter(|(_, source)| !source.is_null()) {
                // SAFETY: the pixel is in the image, and has these channels.
                *value = unsafe { load(simd, source.add(first)) };
            }
            *half = times::<S, T, M, N>(simd, matrix, row);
        }
        for j in 0..M {
            let mut column = [zero; N];
            (0..N).for_each(|i| column[i] = half[i][j]);
            for (value, targets) in times::<S, T, M, N>(simd, matrix, column).into_iter().zip(&targets) {
                if !targets[j].is_null() {
                    // SAFETY: as above.
                    unsafe { store(targets[j].add(first), value) };
                }
            }
        }
    }
}

/// The matrix is known at compile time, so its zeros and ones cost nothing.
#[inline(always)]
fn times<S: Simd, T: Real, const M: usize, const N: usize>(
    simd: S,
    matrix: &[[f64; N]; M],
    x: [Vector<S, T>; N],
) -> [Vector<S, T>; M] {
    let mut result = [splat::<S, T>(simd, 0.0); M];
    macro_rules! unrolled {
        ($index:ident < $len:expr => $body:expr) => { unrolled!($index < $len => $body; 5 4 3 2 1 0) };
        ($index:ident < $len:expr => $body:expr; $($value:literal)+) => {$({
            let $index: usize = $value;
            if $index < $len {
                $body;
            }
        })+};
    }
    unrolled!(i < M => {
        let mut sum = None::<Vector<S, T>>;
        unrolled!(j < N => sum = match (matrix[i % M][j % N], x[j % N], sum) {
            (0.0, _, sum) => sum,
            (1.0, x, None) => Some(x),
            (1.0, x, Some(sum)) => Some(sum + x),
            (-1.0, x, Some(sum)) => Some(sum - x),
            (factor, x, None) => Some(x * splat::<S, T>(simd, factor)),
            (factor, x, Some(sum)) => Some(x.mul_add(splat::<S, T>(simd, factor), sum)),
        });
        result[i % M] = sum.unwrap_or(result[i % M]);
    });
    result
}
