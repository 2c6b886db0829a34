//! Kernels for windows that slide over channels-last images. A matrix holds one or more images, a pixel in each row.

pub mod depthwise;
pub mod patches;
pub mod pooling;
mod runs;
pub mod winograd;

use std::ops::Range;

use cinetik_ir::Window;
use fearless_simd::prelude::*;

use crate::Matrix;
use crate::real::{Real, Vector};

/// The part of one output pixel's window that lies inside the image.
struct Reach<'a> {
    window: &'a Window,
    /// The taps along each axis.
    taps: [Range<usize>; 3],
    /// The input pixel under tap zero, which may be outside: the arithmetic on it wraps.
    corner: usize,
}

impl Reach<'_> {
    /// The first tap, and the input pixel under it, of line (`z`, `y`) of the window.
    #[inline(always)]
    fn line(&self, z: usize, y: usize) -> (usize, usize) {
        let Window { size, input, dilation, .. } = self.window;
        let x = self.taps[2].start;
        let offset = (z * dilation[0] * input[1] + y * dilation[1]) * input[2] + x * dilation[2];
        ((z * size[1] + y) * size[2] + x, self.corner.wrapping_add(offset))
    }
}

/// The reach of each output pixel from `first` on, counted over all images.
#[inline(always)]
fn reaches(window: &Window, first: usize) -> impl Iterator<Item = Reach<'_>> {
    let Window { input, output, size, stride, dilation, origin } = *window;
    let mut image = first / output.size();
    let mut at = [first / output.product(1..3) % output[0], first / output[2] % output[1], first % output[2]];
    std::iter::repeat_with(
        #[inline(always)]
        move || {
            let (mut taps, mut corner) = ([0..0, 0..0, 0..0], image);
            for axis in 0..3 {
                let start = (at[axis] * stride[axis]) as isize + origin[axis];
                let before = |edge: isize| match ((edge - start).max(0) as usize, dilation[axis]) {
                    (distance, 1) => distance.min(size[axis]),
                    (distance, step) => distance.div_ceil(step).min(size[axis]),
                };
                taps[axis] = before(0)..before(input[axis] as isize);
                corner = corner.wrapping_mul(input[axis]).wrapping_add_signed(start);
            }
            for axis in (0..3).rev() {
                at[axis] += 1;
                if at[axis] < output[axis] {
                    break;
                }
                (at[axis], image) = (0, image + usize::from(axis == 0));
            }
            Reach { window, taps, corner }
        },
    )
}

/// Up to a vector of the columns of matrices whose rows are contiguous.
#[derive(Clone, Copy)]
struct Channels {
    first: usize,
}

impl Channels {
    /// Covers the columns of `matrices`, which must all have as many.
    #[inline(always)]
    fn all<S: Simd, T: Real>(_: S, matrices: &[Matrix<T>]) -> impl Iterator<Item = Self> + Clone + use<S, T> {
        let (lanes, columns) = (Vector::<S, T>::LEN, matrices[0].dims[1]);
        assert!(matrices.iter().all(|matrix| matrix.dims[1] == columns && matrix.has_contiguous_rows()));
        (0..columns.div_ceil(lanes)).map(move |i| Self { first: i * lanes })
    }
}
