//! Numbers in a few bits each.
//!
//! A group of up to [`GROUP`] numbers becomes its lowest and highest level, and words with each number's level. With
//! `n` words, word `i` holds numbers `i`, `i + n`, `i + 2n` and so on, so that the loops below run on whole vectors.

use std::sync::LazyLock;

use bytemuck::Pod;
use cinetik_core::{Element, Result, ensure};
use fearless_simd::{Level, dispatch};
use num_traits::{AsPrimitive, Float};

/// With one bit, a full group is 28 times smaller than its `f32` numbers.
pub(crate) const GROUP: usize = 512;
/// Any gain below 2 leaves a residual that is shorter than the numbers were. Gaussian numbers need 1.57.
const MOST_GAIN: f32 = 1.6;
const LANES: usize = 16;

static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

pub(crate) trait Real: Element + Float + Pod + AsPrimitive<f32> + From<f32> {}

impl Real for f32 {}
impl Real for f64 {}

/// How gradients are made small for their journey. What is lost is kept as a residual, and added to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantization {
    /// For each number: 1, 2, 4, 8 or 16.
    pub bits: usize,
    /// Whether one bit tells a number's sign. Else it tells whether the number is above its group's mean.
    pub zero_threshold: bool,
    /// Each worker adds up one stripe of the gradients. This quantises its own part of that stripe too, which saves
    /// no bytes but treats all workers alike.
    pub own_stripe: bool,
}

impl Quantization {
    /// With a zero threshold, and one's own stripe left exact.
    pub const fn bits(bits: usize) -> Self {
        Self { bits, zero_threshold: true, own_stripe: false }
    }

    pub(crate) fn check(self) -> Result<()> {
        let bits = self.bits;
        ensure!(bits.is_power_of_two() && bits <= 16, "gradients are quantised to 1, 2, 4, 8 or 16 bits, not {bits}");
        Ok(())
    }

    /// The words that a group of `len` numbers takes.
    pub(crate) fn code_length(self, len: usize) -> usize {
        2 + len.div_ceil(32 / self.bits)
    }

    /// Writes the code of a group, and leaves in `values` what the code misses.
    pub(crate) fn encode<T: Real>(self, values: &mut [T], code: &mut [u32]) {
        // Constant lengths let the compiler keep the usual case in registers.
        dispatch!(*LEVEL, _ => match (self.bits, values.len()) {
            (1, GROUP) => encode_sides(&mut values[..GROUP], &mut code[..2 + GROUP / 32], self.zero_threshold),
            (1, _) => encode_sides(values, code, self.zero_threshold),
            (bits, _) => encode_levels(values, code, bits),
        })
    }

    /// Adds the numbers that `code` stands for to `sums`.
    pub(crate) fn add_decoded<T: Real>(self, code: &[u32], sums: &mut [T]) {
        let (levels, words) = ([code[0], code[1]].map(f32::from_bits), &code[2..]);
        dispatch!(*LEVEL, _ => match (self.bits, sums.len()) {
            (1, GROUP) => add_sides(levels, &words[..GROUP / 32], &mut sums[..GROUP]),
            (1, _) => add_sides(levels, words, sums),
            (bits, _) => add_levels(levels, words, sums, bits),
        })
    }
}

/// Folds in separate lanes, which a compiler may not do by itself with floating-point numbers.
#[inline(always)]
fn fold<T: Real>(values: &[T], start: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (mut lanes, (whole, rest)) = ([start; LANES], values.as_chunks::<LANES>());
    for chunk in whole {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(chunk[lane].as_()));
        }
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    rest.iter().fold(lanes[0], |all, x| join(all, term(x.as_())))
}

/// One bit: each side of the threshold is stood for by its mean, times a gain.
///
/// The means alone would leave the least squared error. But they send only a part of the gradient at once, and momentum
/// copes badly with the rest coming late. The gain makes the code as long as the numbers are in their own direction.
#[inline(always)]
fn encode_sides<T: Real>(values: &mut [T], code: &mut [u32], zero_threshold: bool) {
    let (add, count) = (|a, b| a + b, values.len() as f32);
    let threshold = if zero_threshold { 0.0 } else { fold(values, 0.0, |x| x, add) / count };
    let above = fold(values, 0.0, |x| if x > threshold { 1.0 } else { 0.0 }, add);
    let high = fold(values, 0.0, |x| if x > threshold { x } else { 0.0 }, add) / above.max(1.0);
    let low = fold(values, 0.0, |x| if x > threshold { 0.0 } else { x }, add) / (count - above).max(1.0);
    let length = fold(values, 0.0, |x| x * x, add) / (above * high * high + (count - above) * low * low);
    let gain = if length > 1.001 { length.min(MOST_GAIN) } else { 1.0 };
    let (low, high) = (gain * low, gain * high);
    let (levels, words) = code.split_at_mut(2);
    levels.copy_from_slice(&[low.to_bits(), high.to_bits()]);
    words.fill(0);
    for (bit, values) in values.chunks_mut(words.len()).enumerate() {
        for (word, x) in words.iter_mut().zip(values) {
            let is_high = x.as_() > threshold;
            *word |= u32::from(is_high) << bit;
            *x = *x - (if is_high { high } else { low }).into();
        }
    }
}

#[inline(always)]
fn add_sides<T: Real>([low, high]: [f32; 2], words: &[u32], sums: &mut [T]) {
    for (bit, sums) in sums.chunks_mut(words.len()).enumerate() {
        for (word, sum) in words.iter().zip(sums) {
            *sum = *sum + (if word >> bit & 1 == 1 { high } else { low }).into();
        }
    }
}

/// More bits: evenly spaced levels from the least number to the greatest.
#[inline(always)]
fn encode_levels<T: Real>(values: &mut [T], code: &mut [u32], bits: usize) {
    /// Adding this rounds to a whole number, which is then in the low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    // A NaN must reach the weights, as it would without quantisation.
    let poison = fold(values, 0.0, |x| x * 0.0, |a, b| a + b);
    let low = fold(values, f32::MAX, |x| x, |a, b| if b < a { b } else { a }) + poison;
    let high = fold(values, f32::MIN, |x| x, |a, b| if b > a { b } else { a });
    let (top, step) = ((1u32 << bits) - 1, level_step([low, high], bits));
    let (levels, words) = code.split_at_mut(2);
    levels.copy_from_slice(&[low.to_bits(), high.to_bits()]);
    words.fill(0);
    for (place, values) in values.chunks_mut(words.len()).enumerate() {
        for (word, x) in words.iter_mut().zip(values) {
            let level = (((x.as_() - low) / step).max(0.0).min(top as f32) + ROUNDER).to_bits() & top;
            *word |= level << (place * bits);
            *x = *x - (low + step * level as i32 as f32).into();
        }
    }
}

#[inline(always)]
fn level_step([low, high]: [f32; 2], bits: usize) -> f32 {
    (high - low) / ((1u32 << bits) - 1) as f32
}

#[inline(always)]
fn add_levels<T: Real>(levels: [f32; 2], words: &[u32], sums: &mut [T], bits: usize) {
    let (top, step) = ((1u32 << bits) - 1, level_step(levels, bits));
    for (place, sums) in sums.chunks_mut(words.len()).enumerate() {
        for (word, sum) in words.iter().zip(sums) {
            *sum = *sum + (levels[0] + step * (word >> (place * bits) & top) as i32 as f32).into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What arrives, and what stays behind.
    fn round_trip(quantization: Quantization, values: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let (mut missed, mut decoded) = (values.to_vec(), vec![0.0; values.len()]);
        let mut code = vec![!0; quantization.code_length(values.len())];
        quantization.encode(&mut missed, &mut code);
        quantization.add_decoded(&code, &mut decoded);
        (decoded, missed)
    }

    #[test]
    fn one_bit_keeps_the_side_and_the_length() {
        assert_eq!(round_trip(Quantization::bits(1), &[3.0, -2.0, 3.0]).0, [3.0, -2.0, 3.0]);
        // The means are 2 and -2, and 1 * 2.5 + 3 * 2.5 is 1 * 1 + 3 * 3.
        assert_eq!(round_trip(Quantization::bits(1), &[1.0, -1.0, 3.0, -3.0]).0, [2.5, -2.5, 2.5, -2.5]);
        let around_mean = Quantization { zero_threshold: false, ..Quantization::bits(1) };
        assert_eq!(round_trip(around_mean, &[2.0, 2.0, 10.0]).0, [2.0, 2.0, 10.0]);
    }

    #[test]
    fn the_residual_is_what_the_code_misses_and_more_bits_miss_less() {
        for (bits, len) in [1, 2, 4, 8, 16].into_iter().flat_map(|bits| [1, 31, 33, 150, GROUP].map(|len| (bits, len)))
        {
            let values: Vec<_> = (0..len).map(|i| (i as f32 * 1.7).sin()).collect();
            let (decoded, missed) = round_trip(Quantization::bits(bits), &values);
            for i in 0..len {
                assert_eq!(values[i] - decoded[i], missed[i]);
                assert!(missed[i].abs() <= 1.01 / ((1 << bits) - 1) as f32, "{bits} bits, number {i} of {len}");
            }
        }
    }

    #[test]
    fn a_nan_is_not_hidden() {
        for bits in [1, 4] {
            assert!(round_trip(Quantization::bits(bits), &[1.0, f32::NAN, -1.0]).0[1].is_nan());
        }
    }
}
