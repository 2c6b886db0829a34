//! The heart of every product: a few rows by a few vectors of the result, held in registers.

use fearless_simd::prelude::*;

use crate::ahead::{Ahead, LINE};
use crate::memory::prefetch;
use crate::real::{Real, Vector, load, splat, store};

/// The most rows in a tile.
pub const ROWS: usize = 6;

/// The steps along the depth between two turns to fetch memory ahead.
pub const STEPS_PER_TURN: usize = 4;

/// The vectors across a panel: as many as leave registers for six rows of them.
#[inline(always)]
pub const fn panel_vectors<S: Simd>() -> usize {
    if S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 }
}

#[inline(always)]
pub const fn panel<S: Simd, T: Real>() -> usize {
    panel_vectors::<S>() * Vector::<S, T>::LEN
}

/// The most columns in a tile of `rows` rows. Few rows span several panels, to keep enough sums in flight.
pub const fn widest<S: Simd, T: Real>(rows: usize) -> usize {
    let vectors = if rows == 1 {
        8
    } else if rows == 2 {
        4
    } else {
        panel_vectors::<S>()
    };
    vectors * Vector::<S, T>::LEN
}

/// `c = a b + addend` for a stack of equal tiles. Each pair of strides is for the next row, and the next step along the depth.
#[derive(Clone, Copy)]
pub struct Tile<T> {
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub a: *const T,
    pub a_strides: [usize; 2],
    /// For the next tile.
    pub a_next: usize,
    pub b: *const T,
    /// For the next panel, and the next step along the depth.
    pub b_strides: [usize; 2],
    /// The start and the end of what is left to fetch of the next panel.
    pub next_panel: [*const T; 2],
    pub c: *mut T,
    pub c_stride: usize,
    /// Null if there is none.
    pub addend: *const T,
    pub addend_stride: usize,
}

impl<T: Real> Tile<T> {
    /// A stack of no tiles yet. The last strides are the result's and the addend's.
    #[inline(always)]
    pub fn new(
        depth: usize,
        a_strides: [usize; 2],
        b_strides: [usize; 2],
        [c_stride, addend_stride]: [usize; 2],
    ) -> Self {
        let (null, c) = (std::ptr::null(), std::ptr::null_mut());
        let (count, rows, columns, a_next, next_panel) = (0, 0, 0, 0, [null; 2]);
        let (a, b, addend) = (null, null, null);
        Self {
            count,
            rows,
            columns,
            depth,
            a,
            a_strides,
            a_next,
            b,
            b_strides,
            next_panel,
            c,
            c_stride,
            addend,
            addend_stride,
        }
    }

    /// Computes the stack, and moves on to the rows after it.
    ///
    /// # Safety
    /// The pointers cover what the sizes and strides say, with `b` padded to whole vectors. The columns fit in a
    /// panel, or are exactly [`widest`].
    #[inline(always)]
    pub unsafe fn run<S: Simd>(&mut self, simd: S, ahead: &mut Ahead<T>) {
        let vectors = self.columns.div_ceil(Vector::<S, T>::LEN);
        macro_rules! sizes {
            ($(($rows:literal, $vectors:literal))+) => {
                match (self.rows, vectors) {
                    // SAFETY: the caller's promise.
                    $(($rows, $vectors) if const { $vectors * Vector::<S, T>::LEN <= widest::<S, T>($rows) } => unsafe {
                        self.sized::<S, $rows, $vectors>(simd, ahead)
                    })+
                    _ => unreachable!("no tile has this size"),
                }
            };
        }
        sizes! {
            (1, 1) (1, 2) (1, 3) (1, 4) (1, 8) (2, 1) (2, 2) (2, 3) (2, 4) (3, 1) (3, 2) (3, 3) (3, 4)
            (4, 1) (4, 2) (4, 3) (4, 4) (5, 1) (5, 2) (5, 3) (5, 4) (6, 1) (6, 2) (6, 3) (6, 4)
        }
    }

    /// # Safety
    /// As for [`Tile::run`].
    #[inline(never)]
    unsafe fn sized<S: Simd, const M: usize, const N: usize>(&mut self, simd: S, ahead: &mut Ahead<T>) {
        simd.vectorize(
            #[inline(always)]
            move || {
                for _ in 0..self.count {
                    // Reading the fields anew costs less than all that the compiler would work out from them up front.
                    // SAFETY: the pointer is `self`.
                    let tile = unsafe { &mut *opaque(std::ptr::from_mut(self)).cast_mut() };
                    tile.fetch_result::<S, M, N>();
                    let usual = [1, panel::<S, T>()];
                    // SAFETY: the caller's promise.
                    unsafe {
                        // The commonest tiles have a loop of their own, in which the steps are constants.
                        let sums = match [tile.a_strides[1], tile.b_strides[1]] {
                            steps if M > 3 && N == panel_vectors::<S>() && steps == usual => {
                                tile.sums::<S, M, N, true>(simd, usual, ahead)
                            }
                            steps => tile.sums::<S, M, N, false>(simd, steps, ahead),
                        };
                        tile.finish::<S, M, N>(simd, sums);
                    }
                }
            },
        )
    }

    #[inline(always)]
    fn fetch_result<S: Simd, const M: usize, const N: usize>(&self) {
        let fetch = |mut row: *const T, stride: usize| {
            for _ in 0..M {
                (0..N * size_of::<Vector<S, T>>()).step_by(LINE).for_each(|at| prefetch(row.wrapping_byte_add(at)));
                row = opaque(row.wrapping_add(stride));
            }
        };
        fetch(self.c, self.c_stride);
        if self.addend_stride != 0 && self.addend != self.c {
            fetch(self.addend, self.addend_stride);
        }
    }

    #[inline(always)]
    unsafe fn sums<S: Simd, const M: usize, const N: usize, const CONSTANT: bool>(
        &mut self,
        simd: S,
        [a_step, b_step]: [usize; 2],
        ahead: &mut Ahead<T>,
    ) -> [[Vector<S, T>; N]; M] {
        let (lanes, across, turns) = (Vector::<S, T>::LEN, panel_vectors::<S>(), self.depth / STEPS_PER_TURN);
        // Nothing is fetched past the end: a page that was never touched would be looked up again at every try.
        let [next, end] = self.next_panel;
        self.next_panel[0] = next.wrapping_byte_add(turns * 2 * LINE);
        let (mut near, mut far) = (if self.next_panel[0] <= end { next } else { self.b }, ahead.take(turns, self.b));

        // An instruction can address three rows from one pointer.
        let (a_row, b_panel) = (self.a_strides[0] * size_of::<T>(), self.b_strides[0]);
        let (mut upper, mut lower, mut b) = (self.a, self.a.wrapping_byte_add(3 * a_row), self.b);
        let mut sums = [[splat::<S, T>(simd, 0.0); N]; M];
        macro_rules! pin {
            () => {
                (upper, lower, b) = (opaque(upper), if M > 3 { opaque(lower) } else { lower }, opaque(b));
            };
        }
        macro_rules! step {
            () => {
                let mut vectors = [splat::<S, T>(simd, 0.0); N];
                // SAFETY: the promise of `run`'s caller.
                unsafe {
                    for (j, vector) in vectors.iter_mut().enumerate() {
                        *vector = load(simd, b.add(j / across * b_panel + j % across * lanes));
                    }
                    for (i, sums) in sums.iter_mut().enumerate() {
                        let factor = *if i < 3 { upper } else { lower }.byte_add(i % 3 * a_row);
                        let factor = Vector::<S, T>::splat(simd, factor);
                        for j in 0..N {
                            sums[j] = factor.mul_add(vectors[j], sums[j]);
                        }
                    }
                }
                (upper, lower, b) = (upper.wrapping_add(a_step), lower.wrapping_add(a_step), b.wrapping_add(b_step));
                if !CONSTANT {
                    pin!();
                }
            };
        }
        for _ in 0..turns {
            prefetch(near);
            step!();
            far.fetch();
            step!();
            prefetch(near.wrapping_byte_add(LINE));
            step!();
            near = near.wrapping_byte_add(2 * LINE);
            step!();
            pin!();
        }
        for _ in 0..self.depth % STEPS_PER_TURN {
            step!();
            pin!();
        }
        sums
    }

    /// Stores the sums, and moves on to the next tile.
    #[inline(always)]
    unsafe fn finish<S: Simd, const M: usize, const N: usize>(&mut self, simd: S, sums: [[Vector<S, T>; N]; M]) {
        let lanes = Vector::<S, T>::LEN;
        let Self { mut c, c_stride, mut addend, addend_stride, columns, .. } = *self;
        let mut last = [splat::<S, T>(simd, 0.0); M];
        macro_rules! each_row {
            ($adds:expr, $whole:expr) => {
                for i in 0..M {
                    for j in 0..N {
                        let (sum, at) = (sums[i][j], j * lanes);
                        if j + 1 < N || $whole {
                            // SAFETY: the tile has this row, and these columns.
                            unsafe {
                                store(
                                    c.add(at),
                                    if $adds { sum + load::<S, Vector<S, T>>(simd, addend.add(at)) } else { sum },
                                )
                            };
                        } else {
                            last[i] = sum;
                        }
                    }
                    (c, addend) = (c.wrapping_add(c_stride), addend.wrapping_add(addend_stride));
                }
            };
        }
        match (!addend.is_null(), columns == N * lanes) {
            (false, true) => each_row!(false, true),
            (true, true) => each_row!(true, true),
            (adds, false) => {
                each_row!(adds, false);
                const { assert!(size_of::<Vector<S, T>>() == Vector::<S, T>::LEN * size_of::<T>()) };
                // SAFETY: the vectors hold nothing but their elements, and the tile ends within them.
                unsafe { self.finish_short(last.as_ptr().cast(), lanes, (N - 1) * lanes) };
            }
        }
        (self.a, self.c, self.addend) = (self.a.wrapping_add(self.a_next), c, addend);
    }

    /// Stores the columns from `first` on, which do not fill a vector.
    ///
    /// # Safety
    /// As for [`Tile::run`], and `sums` has `lanes` elements for each row.
    #[inline(never)]
    unsafe fn finish_short(&self, sums: *const T, lanes: usize, first: usize) {
        let mut at = first;
        macro_rules! pieces_of {
            ($($len:literal)+) => {$(
                if self.columns - at >= $len {
                    for row in 0..self.rows {
                        // SAFETY: the caller's promise.
                        unsafe {
                            let mut piece = sums.add(row * lanes + at - first).cast::<[T; $len]>().read();
                            if !self.addend.is_null() {
                                let more = self.addend.add(row * self.addend_stride + at).cast::<[T; $len]>().read();
                                piece.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
                            }
                            self.c.add(row * self.c_stride + at).cast::<[T; $len]>().write(piece);
                        }
                    }
                    at += $len;
                }
            )+};
        }
        pieces_of!(8 4 2 1);
        debug_assert_eq!(at, self.columns);
    }
}

/// The same pointer, of which the compiler knows nothing. It would rewrite the addresses in a tile's loop into long
/// chains of additions, or more values than there are registers.
#[inline(always)]
#[allow(unused_mut)]
fn opaque<T>(mut pointer: *const T) -> *const T {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) pointer, options(nostack, readonly, preserves_flags))
    };
    pointer
}
