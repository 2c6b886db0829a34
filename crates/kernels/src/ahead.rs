//! A product leaves the memory system idle, so it fetches what its caller will need next, a little in each tile.

use crate::Matrix;
use crate::memory::{prefetch_far, prefetch_to_write};

pub const LINE: usize = 64;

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

/// A place in memory that moves on as it is fetched.
#[derive(Clone, Copy)]
pub struct Cursor {
    at: *const u8,
    step: usize,
    written: bool,
}

impl Cursor {
    #[inline(always)]
    pub fn fetch(&mut self) {
        if self.written {
            prefetch_to_write(self.at)
        } else {
            prefetch_far(self.at)
        }
        self.at = self.at.wrapping_add(self.step);
    }
}

pub struct Ahead<'a, T> {
    upcoming: &'a [Upcoming<'a, T>],
    /// The runs of the first matrix that have been begun.
    begun: usize,
    cursor: Cursor,
    /// The bytes of the cursor's run that lie before it.
    left: usize,
}

impl<'a, T> Ahead<'a, T> {
    /// Spreads the fetching over so many turns, of at most a cache line each.
    pub fn new(upcoming: &'a [Upcoming<'a, T>], turns: usize) -> Self {
        let bytes: usize = upcoming.iter().map(Upcoming::runs).map(|(count, bytes, _)| count * bytes).sum();
        let step = if bytes == 0 { 0 } else { bytes.div_ceil(turns.max(1)).min(LINE) };
        Self { upcoming, begun: 0, cursor: Cursor { at: upcoming.as_ptr().cast(), step, written: false }, left: 0 }
    }

    /// A cursor for the next turns. With nothing to fetch it rests on `idle`, which is in the cache.
    #[inline(always)]
    pub fn take(&mut self, turns: usize, idle: *const T) -> Cursor {
        let mut bytes = turns * self.cursor.step;
        if bytes > self.left {
            bytes = self.end_runs(bytes);
        }
        let cursor = self.cursor;
        (self.cursor.at, self.left) = (cursor.at.wrapping_add(bytes), self.left - bytes);
        if bytes == 0 { Cursor { at: idle.cast(), step: 0, written: false } } else { cursor }
    }

    /// Fetches runs at once, until one can hold what remains of `bytes`. Gives that remainder.
    #[inline(never)]
    fn end_runs(&mut self, mut bytes: usize) -> usize {
        while bytes > self.left {
            let mut rest = Cursor { step: LINE, ..self.cursor };
            (0..self.left.div_ceil(LINE)).for_each(|_| rest.fetch());
            bytes -= std::mem::take(&mut self.left);
            let [first, later @ ..] = self.upcoming else {
                self.cursor.step = 0;
                return 0;
            };
            let (count, length, stride) = first.runs();
            if self.begun < count {
                let at = first.matrix.start.wrapping_add(self.begun * stride).cast_const().cast();
                self.cursor = Cursor { at, written: first.written, ..self.cursor };
                (self.left, self.begun) = (length, self.begun + 1);
            } else {
                (self.upcoming, self.begun) = (later, 0);
            }
        }
        bytes
    }
}
