//! Transcendental functions on vectors, accurate to a few units in the last place.

pub mod rare;

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

use crate::real::{Real, Vector, splat};

/// ln 2 in two parts, the first so short that its product with any exponent is exact.
const LN_2_HIGH: f64 = 0.693359375;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

const INVERSE_FACTORIALS: [f64; 18] = {
    let (mut terms, mut i) = ([1.0; 18], 1);
    while i < terms.len() {
        terms[i] = terms[i - 1] / i as f64;
        i += 1;
    }
    terms
};

/// The polynomial in `x` with `terms` coefficients, lowest first.
#[inline(always)]
fn polynomial<S: Simd, T: Real>(
    simd: S,
    x: Vector<S, T>,
    terms: usize,
    coefficient: impl Fn(usize) -> f64,
) -> Vector<S, T> {
    // The even and the odd terms are summed side by side, which halves the wait for each multiply-add.
    let (square, mut sums) = (x * x, [None::<Vector<S, T>>; 2]);
    for i in (0..terms).rev() {
        let term = splat::<S, T>(simd, coefficient(i));
        sums[i % 2] = Some(if let Some(sum) = sums[i % 2] { sum.mul_add(square, term) } else { term });
    }
    let [Some(even), Some(odd)] = sums else { unreachable!("a polynomial has two terms or more") };
    odd.mul_add(x, even)
}

/// Writes `x` as n ln 2 + r, and gives 2 to the power n + `bias`, and exp(r) - 1.
#[inline(always)]
fn split_exp<S: Simd, T: Real>(simd: S, x: Vector<S, T>, bias: f64) -> (Vector<S, T>, Vector<S, T>) {
    let of = |value| splat::<S, T>(simd, value);
    // Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
    let rounder = of(1.5 * (1u64 << T::FRACTION_BITS) as f64 + T::EXPONENT_BIAS + bias);
    let shifted = x.mul_add(of(LOG2_E), rounder);
    let n = shifted - rounder;
    let r = n.mul_add(of(-LN_2_LOW), n.mul_add(of(-LN_2_HIGH), x));
    let power = Vector::<S, T>::from_bits(shifted.to_bits() << T::FRACTION_BITS);
    (power, r * polynomial::<S, T>(simd, r, T::EXP_TERMS, |i| INVERSE_FACTORIALS[i + 1]))
}

/// Limits `x` to a range. With `x` second, a NaN comes through on every processor.
#[inline(always)]
fn clamp<S: Simd, T: Real>(simd: S, x: Vector<S, T>, low: f64, high: f64) -> Vector<S, T> {
    splat::<S, T>(simd, high).min(splat::<S, T>(simd, low).max(x))
}

#[inline(always)]
pub fn exp<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    // Half the power is representable for the largest results too; at the two ends it is zero and infinity.
    let x = clamp::<S, T>(simd, x, (1.0 - T::EXPONENT_BIAS) * LN_2, (T::EXPONENT_BIAS + 2.0) * LN_2);
    let (half_power, rest) = split_exp::<S, T>(simd, x, -1.0);
    let two = splat::<S, T>(simd, 2.0);
    half_power * rest.mul_add(two, two)
}

#[inline(always)]
pub fn sigmoid<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    let one = splat::<S, T>(simd, 1.0);
    one / (one + exp::<S, T>(simd, -x))
}

/// For an `x` whose exponential is neither zero nor infinite.
#[inline(always)]
fn exp_minus_one<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    let (power, rest) = split_exp::<S, T>(simd, x, 0.0);
    power.mul_add(rest, power - splat::<S, T>(simd, 1.0))
}

#[inline(always)]
pub fn tanh<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    let grown = exp_minus_one::<S, T>(simd, clamp::<S, T>(simd, x + x, -40.0, 40.0));
    grown / (grown + splat::<S, T>(simd, 2.0))
}

#[inline(always)]
pub fn log<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    let of = |value| splat::<S, T>(simd, value);
    let (one, whole) = (of(1.0), (1u64 << T::FRACTION_BITS) as f64);
    // x is m times a power of two, with m within a factor of the root of two of one.
    let biased = (x.to_bits() + (one.to_bits() - of(FRAC_1_SQRT_2).to_bits())) >> T::FRACTION_BITS;
    let m = Vector::<S, T>::from_bits(x.to_bits() - (biased << T::FRACTION_BITS) + one.to_bits());
    let n = Vector::<S, T>::from_bits(biased | of(whole).to_bits()) - of(whole + T::EXPONENT_BIAS);
    let s = (m - one) / (m + one);
    let log_m = s * polynomial::<S, T>(simd, s * s, T::LOG_TERMS, |i| 2.0 / (2 * i + 1) as f64);
    let finite = n.mul_add(of(LN_2_HIGH), n.mul_add(of(LN_2_LOW), log_m));
    let not_positive = x.simd_eq(of(0.0)).select(of(f64::NEG_INFINITY), of(f64::NAN));
    x.simd_gt(of(0.0)).select(x.simd_lt(of(f64::INFINITY)).select(finite, x), not_positive)
}

#[inline(always)]
pub fn log1p<S: Simd, T: Real>(simd: S, x: Vector<S, T>) -> Vector<S, T> {
    let sum = x + splat::<S, T>(simd, 1.0);
    // What rounding took from the sum, to first order.
    let correction = (x - (sum - splat::<S, T>(simd, 1.0))) / sum;
    log::<S, T>(simd, sum) + correction.is_nan().select(splat::<S, T>(simd, 0.0), correction)
}
