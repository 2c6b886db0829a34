//! A product leaves the memory system idle, so it fetches what its caller will need next, a little before each tile.

use crate::Matrix;
use crate::memory::{prefetch_far, prefetch_to_write};

const LINE: usize = 64;

/// Memory that will be used soon.
#[derive(Clone, Copy)]
pub struct Upcoming<'a, T> {
    pub matrix: Matrix<'a, T>,
    /// If so, it is also taken from other cores' caches, which a store would have to wait for.
    pub written: bool,
}

impl<'a, T> Upcoming<'a, T> {
    pub fn read(matrix: Matrix<'a, T>) -> Self {
        Self { matrix, written: false }
    }

    /// The contiguous runs: their number, their bytes, and the elements from one to the next.
    fn runs(&self) -> (usize, usize, usize) {
        let (matrix, across) = (&self.matrix, usize::from(self.matrix.strides[1] != 1));
        (matrix.dims[across], matrix.dims[1 - across] * size_of::<T>(), matrix.strides[across])
    }
}

pub struct Ahead<'a, T> {
    upcoming: &'a [Upcoming<'a, T>],
    /// The run of the first matrix, and the bytes into it, at which fetching goes on.
    at: [usize; 2],
    lines_per_tile: usize,
}

impl<'a, T> Ahead<'a, T> {
    /// Spreads the fetching over `tiles` tiles of `depth` steps, as far as that will not hold them up.
    pub fn new(upcoming: &'a [Upcoming<'a, T>], tiles: usize, depth: usize) -> Self {
        let lines: usize =
            upcoming.iter().map(Upcoming::runs).map(|(count, bytes, _)| count * bytes.div_ceil(LINE)).sum();
        let lines_per_tile = if lines == 0 { 0 } else { lines.div_ceil(tiles.max(1)).min(depth / 6) };
        Self { upcoming, at: [0; 2], lines_per_tile }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        if self.lines_per_tile > 0 {
            self.fetch_lines();
        }
    }

    #[inline(never)]
    fn fetch_lines(&mut self) {
        let mut left = self.lines_per_tile;
        while let ([first, rest @ ..], true) = (self.upcoming, left > 0) {
            let ((count, bytes, stride), [run, byte]) = (first.runs(), self.at);
            if run >= count {
                (self.upcoming, self.at) = (rest, [0; 2]);
                continue;
            }
            let (start, lines) =
                (first.matrix.start.wrapping_add(run * stride), left.min((bytes - byte).div_ceil(LINE)));
            let addresses = (0..lines).map(|line| start.wrapping_byte_add(byte + line * LINE).cast_const());
            if first.written {
                addresses.for_each(prefetch_to_write)
            } else {
                addresses.for_each(prefetch_far)
            }
            self.at = if byte + lines * LINE < bytes { [run, byte + lines * LINE] } else { [run + 1, 0] };
            left -= lines;
        }
    }
}
