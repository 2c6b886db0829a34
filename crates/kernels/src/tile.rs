//! The heart of every product: a few rows by a few vectors of the result, held in registers.

use fearless_simd::prelude::*;

use crate::ahead::Ahead;
use crate::memory::prefetch;
use crate::real::{Real, Vector, load, splat, store};

/// The most rows in a tile.
pub const ROWS: usize = 6;

const STEPS_PER_FETCH: usize = 2;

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
    /// The start and the end of the next panel. The tiles fetch a cache line of it at every few steps.
    pub next_panel: [*const T; 2],
    pub c: *mut T,
    pub c_stride: usize,
    /// Null if there is none.
    pub addend: *const T,
    pub addend_stride: usize,
}

impl<T: Real> Tile<T> {
    /// # Safety
    /// The pointers cover what the sizes and strides say, with `b` padded to whole vectors. The columns fit in a
    /// panel, or are exactly [`widest`].
    #[inline(always)]
    pub unsafe fn run<S: Simd>(&self, simd: S, ahead: &mut Ahead<T>) {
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
    unsafe fn sized<S: Simd, const M: usize, const N: usize>(&self, simd: S, ahead: &mut Ahead<T>) {
        let mut tile = *self;
        simd.vectorize(
            #[inline(always)]
            move || {
                for _ in 0..tile.count {
                    ahead.fetch();
                    // SAFETY: the caller's promise.
                    unsafe { tile.finish::<S, M, N>(simd, tile.sums::<S, M, N>(simd)) };
                    (tile.a, tile.c) = (tile.a.wrapping_add(tile.a_next), tile.c.wrapping_add(M * tile.c_stride));
                    tile.addend = tile.addend.wrapping_add(M * tile.addend_stride);
                    tile.next_panel[0] = tile.next_panel[0].wrapping_byte_add(tile.depth / STEPS_PER_FETCH * 64);
                }
            },
        )
    }

    #[inline(always)]
    unsafe fn sums<S: Simd, const M: usize, const N: usize>(&self, simd: S) -> [[Vector<S, T>; N]; M] {
        let (lanes, across) = (Vector::<S, T>::LEN, panel_vectors::<S>());
        for row in 0..M {
            for column in (0..N * lanes).step_by(64 / size_of::<T>()) {
                prefetch(self.c.wrapping_add(row * self.c_stride + column));
                if self.addend_stride != 0 {
                    prefetch(self.addend.wrapping_add(row * self.addend_stride + column));
                }
            }
        }
        let mut sums = [[splat::<S, T>(simd, 0.0); N]; M];
        let (mut a, mut b, [a_row, a_step], [b_panel, b_step]) = (self.a, self.b, self.a_strides, self.b_strides);
        // Nothing is fetched past the end: a page that was never touched would be looked up again at every try.
        let [next, end] = self.next_panel;
        let mut ahead = if next.wrapping_byte_add(self.depth / STEPS_PER_FETCH * 64) <= end { next } else { b };
        macro_rules! step {
            () => {
                let mut vectors = [splat::<S, T>(simd, 0.0); N];
                // SAFETY: the promise of `run`'s caller.
                unsafe {
                    for (j, vector) in vectors.iter_mut().enumerate() {
                        *vector = load(simd, b.add(j / across * b_panel + j % across * lanes));
                    }
                    for (i, sums) in sums.iter_mut().enumerate() {
                        let factor = Vector::<S, T>::splat(simd, *a.add(i * a_row));
                        for j in 0..N {
                            sums[j] = factor.mul_add(vectors[j], sums[j]);
                        }
                    }
                }
                (a, b) = (a.wrapping_add(a_step), b.wrapping_add(b_step));
            };
        }
        if !self.depth.is_multiple_of(STEPS_PER_FETCH) {
            step!();
        }
        for _ in 0..self.depth / STEPS_PER_FETCH {
            prefetch(ahead);
            ahead = ahead.wrapping_byte_add(64);
            step!();
            step!();
        }

        sums
    }

    #[inline(always)]
    unsafe fn finish<S: Simd, const M: usize, const N: usize>(&self, simd: S, sums: [[Vector<S, T>; N]; M]) {
        let lanes = Vector::<S, T>::LEN;
        let Self { c, c_stride, addend, addend_stride, columns, .. } = *self;
        for (i, sums) in sums.into_iter().enumerate() {
            let (c, more) = (c.wrapping_add(i * c_stride), addend.wrapping_add(i * addend_stride));
            for (j, sum) in sums.into_iter().enumerate() {
                let at = j * lanes;
                // SAFETY: only the tile's own columns are touched.
                unsafe {
                    if j + 1 < N || columns == N * lanes {
                        store(
                            c.add(at),
                            if addend.is_null() { sum } else { sum + load::<S, Vector<S, T>>(simd, more.add(at)) },
                        );
                    } else {
                        let last = sum;
                        finish_short(
                            &last.as_slice()[..columns - at],
                            c.add(at),
                            (!addend.is_null()).then(|| more.add(at)),
                        );
                    }
                }
            }
        }
    }
}

/// # Safety
/// Both pointers have as many elements as `sums`.
#[inline(never)]
unsafe fn finish_short<T: Real>(sums: &[T], c: *mut T, addend: Option<*const T>) {
    for (j, &sum) in sums.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { *c.add(j) = addend.map_or(sum, |addend| sum + *addend.add(j)) };
    }
}
