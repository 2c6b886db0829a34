//! The transforms of F(4, 3) along one axis, and a loop that applies one to runs of memory.

use fearless_simd::prelude::*;

use crate::real::{Real, Vector, load, splat, store};

/// The polynomials are evaluated at 0, ±P, ±Q and infinity. These lose fewer digits than the textbook's 1 and 2.
const P: f64 = 0.625;
const Q: f64 = 1.5;
const PP: f64 = P * P;
const QQ: f64 = Q * Q;

/// What makes the kernel's values at 0, ±P and ±Q fit the other two transforms.
const SCALES: [f64; 3] = [1.0 / (PP * QQ), 0.5 / (PP * (PP - QQ)), 0.5 / (QQ * (QQ - PP))];

/// A linear function from `N` numbers to `M`.
pub trait Rule<const N: usize, const M: usize> {
    fn apply<S: Simd, T: Real>(simd: S, x: [Vector<S, T>; N]) -> [Vector<S, T>; M];
}

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident: $n:literal -> $m:literal = |$of:ident, $x:pat_param| $body:expr;)+) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Rule<$n, $m> for $name {
            #[inline(always)]
            fn apply<S: Simd, T: Real>(simd: S, $x: [Vector<S, T>; $n]) -> [Vector<S, T>; $m] {
                macro_rules! $of {
                    ($value:expr) => { splat::<S, T>(simd, $value) };
                }
                $body
            }
        }
    )+};
}

// Opposite points share the sums of their even and of their odd terms.
rules! {
    /// Bᵀ.
    FromInput: 6 -> 6 = |of, [a, b, c, d, e, f]| {
        let (even_p, odd_p) = (c.mul_add(of!(-QQ), e), b.mul_add(of!(-QQ), d));
        let (even_q, odd_q) = (c.mul_add(of!(-PP), e), b.mul_add(of!(-PP), d));
        [
            a.mul_add(of!(-QQ), c).mul_add(of!(-PP), even_p),
            odd_p.mul_add(of!(P), even_p),
            odd_p.mul_add(of!(-P), even_p),
            odd_q.mul_add(of!(Q), even_q),
            odd_q.mul_add(of!(-Q), even_q),
            odd_p.mul_add(of!(-PP), d.mul_add(of!(-QQ), f)),
        ]
    };
    /// Aᵀ.
    ToOutput: 6 -> 4 = |of, [a, b, c, d, e, f]| {
        let (even_p, odd_p, even_q, odd_q) = (b + c, b - c, d + e, d - e);
        [
            a + even_p + even_q,
            odd_p.mul_add(of!(P), odd_q * of!(Q)),
            even_p.mul_add(of!(PP), even_q * of!(QQ)),
            odd_p.mul_add(of!(P * PP), odd_q.mul_add(of!(Q * QQ), f)),
        ]
    };
    /// A.
    FromOutput: 4 -> 6 = |of, [a, b, c, d]| {
        let (even_p, odd_p) = (c.mul_add(of!(PP), a), d.mul_add(of!(P * PP), b * of!(P)));
        let (even_q, odd_q) = (c.mul_add(of!(QQ), a), d.mul_add(of!(Q * QQ), b * of!(Q)));
        [a, even_p + odd_p, even_p - odd_p, even_q + odd_q, even_q - odd_q, d]
    };
    /// G.
    FromKernel: 3 -> 6 = |of, [a, b, c]| {
        let (even_p, odd_p) = (c.mul_add(of!(PP), a) * of!(SCALES[1]), b * of!(P * SCALES[1]));
        let (even_q, odd_q) = (c.mul_add(of!(QQ), a) * of!(SCALES[2]), b * of!(Q * SCALES[2]));
        [a * of!(SCALES[0]), even_p + odd_p, even_p - odd_p, even_q + odd_q, even_q - odd_q, c]
    };
    /// Gᵀ.
    ToKernel: 6 -> 3 = |of, [a, b, c, d, e, f]| {
        let (even_p, even_q) = ((b + c) * of!(SCALES[1]), (d + e) * of!(SCALES[2]));
        [
            a.mul_add(of!(SCALES[0]), even_p + even_q),
            (b - c).mul_add(of!(P * SCALES[1]), (d - e) * of!(Q * SCALES[2])),
            even_p.mul_add(of!(PP), even_q.mul_add(of!(QQ), f)),
        ]
    };
}

/// Runs of elements that lie alike after each of a rule's operands, and after each of its results.
#[derive(Clone, Copy)]
pub struct Runs {
    pub count: usize,
    pub len: usize,
    /// From one run to the next: among the operands, and among the results.
    pub steps: [usize; 2],
}

impl Runs {
    pub fn one(len: usize) -> Self {
        Self { count: 1, len, steps: [0; 2] }
    }

    /// As one run, where they follow one another.
    #[inline(always)]
    pub fn joined(self) -> Self {
        if self.steps == [self.len; 2] { Self::one(self.count * self.len) } else { self }
    }

    /// # Safety
    /// The runs exist, and are empty or hold at least a vector. The last vector of each overlaps the one before, so
    /// results may replace operands only if the length is a whole number of vectors.
    #[inline(always)]
    pub unsafe fn apply<S: Simd, T: Real, R: Rule<N, M>, const N: usize, const M: usize>(
        self,
        simd: S,
        from: [*mut T; N],
        to: [*mut T; M],
    ) {
        let lanes = Vector::<S, T>::LEN;
        for run in 0..self.count {
            for vector in 0..self.len.div_ceil(lanes) {
                let at = (vector * lanes).min(self.len - lanes);
                let mut x = [splat::<S, T>(simd, 0.0); N];
                // SAFETY: the caller's promise.
                unsafe {
                    for i in 0..N {
                        x[i] = load(simd, from[i].add(run * self.steps[0] + at));
                    }
                    for (to, y) in to.into_iter().zip(R::apply::<S, T>(simd, x)) {
                        store(to.add(run * self.steps[1] + at), y);
                    }
                }
            }
        }
    }
}

/// `N` places, `step` elements apart.
#[inline(always)]
pub fn spaced<T, const N: usize>(first: *mut T, step: usize) -> [*mut T; N] {
    std::array::from_fn(|i| first.wrapping_add(i * step))
}
