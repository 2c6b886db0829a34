//! A product leaves the memory system idle, so it fetches what its caller will need next, a little before each tile.

use crate::Matrix;
use crate::memory::prefetch_far;

const LINE: usize = 64;

pub struct Ahead<'a, T> {
    matrices: &'a [Matrix<'a, T>],
    /// The row of the first matrix, and the bytes into it, at which fetching goes on.
    at: [usize; 2],
    lines_per_tile: usize,
}

/// The contiguous runs of a matrix: their number, their bytes, and the elements from one to the next.
fn runs<T>(matrix: &Matrix<T>) -> (usize, usize, usize) {
    let across = usize::from(matrix.strides[1] != 1);
    (matrix.dims[across], matrix.dims[1 - across] * size_of::<T>(), matrix.strides[across])
}

impl<'a, T> Ahead<'a, T> {
    /// Spreads the fetching of `matrices` over `tiles` tiles of `depth` steps, as far as that will not hold them up.
    pub fn new(matrices: &'a [Matrix<'a, T>], tiles: usize, depth: usize) -> Self {
        let lines: usize = matrices.iter().map(runs).map(|(count, bytes, _)| count * bytes.div_ceil(LINE)).sum();
        let lines_per_tile = if lines == 0 { 0 } else { lines.div_ceil(tiles.max(1)).min(depth / 6) };
        Self { matrices, at: [0; 2], lines_per_tile }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        let mut left = self.lines_per_tile;
        while let ([matrix, rest @ ..], true) = (self.matrices, left > 0) {
            let (count, bytes, stride) = runs(matrix);
            if self.at[0] >= count {
                (self.matrices, self.at) = (rest, [0; 2]);
                continue;
            }
            let start = matrix.start.wrapping_add(self.at[0] * stride);
            while left > 0 && self.at[1] < bytes {
                prefetch_far(start.wrapping_byte_add(self.at[1]));
                (self.at[1], left) = (self.at[1] + LINE, left - 1);
            }
            if self.at[1] >= bytes {
                self.at = [self.at[0] + 1, 0];
            }
        }
    }
}
