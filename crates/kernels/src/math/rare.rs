//! The functions that few models use. Each gives its values, and the lanes in which they hold; the rest, such as the
//! sine of a huge number, are left to scalar code.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, FRAC_PI_4, SQRT_2};

use cinetik_ir::Scalar;
use fearless_simd::prelude::*;

use super::{INVERSE_FACTORIALS, exp, exp_minus_one, log, log1p, polynomial};
use crate::real::{Real, Vector, splat};

#[inline(always)]
pub fn evaluate<S: Simd, T: Real>(simd: S, function: Scalar, x: Vector<S, T>, y: Vector<S, T>) -> (Vector<S, T>, u64) {
    let of = |value| splat::<S, T>(simd, value);
    let (one, size) = (of(1.0), x.abs());
    let (value, holds) = match function {
        Scalar::Sin | Scalar::Cos | Scalar::Tan => {
            let (sine, cosine) = sine_and_cosine::<S, T>(simd, x);
            let value = if function == Scalar::Sin {
                sine
            } else if function == Scalar::Cos {
                cosine
            } else {
                sine / cosine
            };
            (value, size.simd_lt(of(4096.0)))
        }
        Scalar::Atan => (atan::<S, T>(simd, x), size.simd_ge(of(0.0))),
        Scalar::Asin => (atan::<S, T>(simd, x / ((one - x) * (one + x)).sqrt()), size.simd_lt(one)),
        Scalar::Acos => (atan::<S, T>(simd, ((one - x) / (one + x)).sqrt()) * of(2.0), size.simd_lt(one)),
        Scalar::Sinh | Scalar::Cosh => {
            let grown = exp_minus_one::<S, T>(simd, size);
            let (sinh, cosh) = ((grown + grown / (grown + one)).copysign(x), grown + one + one / (grown + one));
            (of(0.5) * if function == Scalar::Sinh { sinh } else { cosh }, size.simd_lt(of(80.0)))
        }
        Scalar::Asinh => {
            let sum = size + x * x / (one + x.mul_add(x, one).sqrt());
            (log1p::<S, T>(simd, sum).copysign(x), size.simd_lt(of(1e15)))
        }
        Scalar::Atanh => ((log1p::<S, T>(simd, (size + size) / (one - size)) * of(0.5)).copysign(x), size.simd_lt(one)),
        Scalar::Pow => {
            // The logarithm's rounding error grows with the exponent.
            let exponent = y * log::<S, T>(simd, x);
            (exp::<S, T>(simd, exponent), exponent.abs().simd_lt(of(16.0)))
        }
        Scalar::Erf if size_of::<T>() == 4 => (erf::<S, T>(simd, size).copysign(x), size.simd_ge(of(0.0))),
        _ => return (x, 0),
    };
    (value, holds.to_bitmask())
}

/// The sign of term `i` of an alternating series.
#[inline(always)]
fn sign(i: usize) -> f64 {
    if i.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// A quarter turn in parts, all but the last so short that their products with a count of turns are exact.
const fn quarter_turn(fraction_bits: u32) -> [f64; 4] {
    let (mut parts, mut rest, mut i) = ([0.0; 4], FRAC_PI_2, 0);
    while i < 3 {
        parts[i] = f64::from_bits(rest.to_bits() & !0 << (52 - (fraction_bits - 12)));
        (rest, i) = (rest - parts[i], i + 1);
    }
    // What `FRAC_PI_2` itself leaves out.
    parts[3] = rest + 6.123_233_995_736_766e-17;
    parts
}

#[inline(always)]
fn sine_and_cosine<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>) {
    let of = |value| splat::<S, T>(simd, value);
    let (turns, mut r) = ((x * of(FRAC_2_PI)).round_ties_even(), x);
    for part in const { quarter_turn(T::FRACTION_BITS) } {
        r = turns.mul_add(of(-part), r);
    }
    let terms = T::EXP_TERMS / 2 + 2;
    let sine = r * polynomial::<S, T>(simd, r * r, terms, |i| sign(i) * INVERSE_FACTORIALS[2 * i + 1]);
    let cosine = polynomial::<S, T>(simd, r * r, terms + 1, |i| sign(i) * INVERSE_FACTORIALS[2 * i]);
    let quadrant = turns - (turns * of(0.25)).floor() * of(4.0);
    let odd = quadrant.simd_eq(of(1.0)) | quadrant.simd_eq(of(3.0));
    let side = quadrant.simd_ge(of(2.0)).select(of(-1.0), of(1.0));
    (odd.select(cosine, sine) * side, odd.select(-sine, cosine) * side)
}

#[inline(always)]
fn atan<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    let of = |value| splat::<S, T>(simd, value);
    let (one, size) = (of(1.0), x.abs());
    // Turn back by an eighth or a quarter, to within a sixteenth of a turn of zero.
    let (middle, large) = (size.simd_gt(of(SQRT_2 - 1.0)), size.simd_gt(of(SQRT_2 + 1.0)));
    let t = large.select(-one, middle.select(size - one, size)) / large.select(size, middle.select(size + one, one));
    let series = polynomial::<S, T>(simd, t * t, 2 * T::LOG_TERMS, |i| sign(i) / (2 * i + 1) as f64);
    t.mul_add(series, large.select(of(FRAC_PI_2), middle.select(of(FRAC_PI_4), of(0.0)))).copysign(x)
}

/// For single precision and `x` not negative: Taylor's series up to one, then Abramowitz and Stegun's 7.1.26.
#[inline(always)]
fn erf<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    const TAIL: [f64; 5] = [0.254_829_592, -0.284_496_736, 1.421_413_741, -1.453_152_027, 1.061_405_429];
    let one = splat::<S, T>(simd, 1.0);
    let near =
        polynomial::<S, T>(simd, x * x, 11, |i| FRAC_2_SQRT_PI * sign(i) * INVERSE_FACTORIALS[i] / (2 * i + 1) as f64);
    let t = one / x.mul_add(splat::<S, T>(simd, 0.327_591_1), one);
    let far = one - t * polynomial::<S, T>(simd, t, TAIL.len(), |i| TAIL[i]) * exp::<S, T>(simd, -x * x);
    x.simd_lt(one).select(x * near, far)
}
