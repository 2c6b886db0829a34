//! Kernels for windows that slide over channels-last images. A matrix holds one or more images, a pixel in each row.

pub mod depthwise;
pub mod patches;
pub mod pooling;
mod runs;
pub mod winograd;

use std::ops::Range;

use cinetik_ir::Window;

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
fn reaches(window: &Window, first: usize) -> Reaches<'_> {
    let output = window.output;
    let at = [first / output.product(1..3) % output[0], first / output[2] % output[1], first % output[2]];
    Reaches { window, image: first / output.size(), at }
}

struct Reaches<'a> {
    window: &'a Window,
    image: usize,
    at: [usize; 3],
}

impl<'a> Reaches<'a> {
    /// The next pixel's place in its line.
    #[inline(always)]
    fn column(&self) -> usize {
        self.at[2]
    }

    /// Gives the next pixel's reach, and moves on by `count` pixels of its line.
    #[inline(always)]
    fn advance(&mut self, count: usize) -> Reach<'a> {
        let Window { input, output, size, stride, dilation, origin } = self.window;
        let (mut taps, mut corner) = ([0..0, 0..0, 0..0], self.image);
        for axis in 0..3 {
            let start = (self.at[axis] * stride[axis]) as isize + origin[axis];
            let before = |edge: isize| match ((edge - start).max(0) as usize, dilation[axis]) {
                (distance, 1) => distance.min(size[axis]),
                (distance, step) => distance.div_ceil(step).min(size[axis]),
            };
            taps[axis] = before(0)..before(input[axis] as isize);
            corner = corner.wrapping_mul(input[axis]).wrapping_add_signed(start);
        }
        self.at[2] += count - 1;
        for axis in (0..3).rev() {
            self.at[axis] += 1;
            if self.at[axis] < output[axis] {
                break;
            }
            (self.at[axis], self.image) = (0, self.image + usize::from(axis == 0));
        }
        Reach { window: self.window, taps, corner }
    }
}

impl<'a> Iterator for Reaches<'a> {
    type Item = Reach<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Reach<'a>> {
        Some(self.advance(1))
    }
}
