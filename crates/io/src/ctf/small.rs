//! Whole numbers from 0 to 255, such as pixels, parsed without a branch that depends on the text.
//!
//! Numbers of mixed lengths would have a branch mispredicted about once each. So vectors work out, at every byte, what
//! number would end there, and keep those that do.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};

const LANES: usize = 32;
/// A vector's lanes each look three bytes back and one ahead.
const BEFORE: usize = 3;
const REACH: usize = BEFORE + LANES + 1;

pub(super) struct SmallNumbers {
    level: Level,
    /// The text, with spaces around it.
    padded: Vec<u8>,
    numbers: Vec<u8>,
}

impl SmallNumbers {
    pub fn new() -> Self {
        Self { level: Level::new(), padded: Vec::new(), numbers: Vec::new() }
    }

    /// The numbers in `text`, or `None` if anything else is there.
    pub fn parse(&mut self, text: &[u8]) -> Option<&[u8]> {
        let Self { level, padded, numbers } = self;
        padded.clear();
        padded.resize(BEFORE, b' ');
        padded.extend_from_slice(text);
        padded.resize(BEFORE + text.len().next_multiple_of(LANES) + 1, b' ');
        numbers.resize(numbers.len().max(text.len() / 2 + 1 + LANES), 0);
        let count = dispatch!(*level, simd => scan(simd, padded, numbers))?;
        Some(&numbers[..count])
    }
}

#[inline(always)]
fn scan<S: Simd>(simd: S, mut text: &[u8], numbers: &mut [u8]) -> Option<usize> {
    let (zero, mut count) = (u8x32::splat(simd, 0), 0);
    while let Some(window) = text.first_chunk::<REACH>() {
        let (thousands, hundreds, tens) = (digits(simd, window, 0), digits(simd, window, 1), digits(simd, window, 2));
        let (ones, next) = (digits(simd, window, 3), digits(simd, window, 4));
        let has_one = ones.simd_lt(10);
        let has_two = has_one & tens.simd_lt(10);
        let has_three = has_two & hundreds.simd_lt(10);
        let upper = tenfold(has_three.select(hundreds, zero)) + has_two.select(tens, zero);
        let is_large = has_three & thousands.simd_lt(10) | upper.simd_gt(25) | upper.simd_eq(25) & ones.simd_gt(5);
        let is_blank = ones.simd_eq(b' '.wrapping_sub(b'0')) | ones.simd_eq(b'\t'.wrapping_sub(b'0'));
        if (is_large | !(has_one | is_blank)).any_true() {
            return None;
        }
        let ends = has_one & !next.simd_lt(10);
        (tenfold(upper) + ones).compress(ends).store_slice(&mut numbers[count..count + LANES]);
        count += ends.to_bitmask().count_ones() as usize;
        text = &text[LANES..];
    }
    Some(count)
}

/// The bytes from `start` on as digits. Any other byte comes out as 10 or more.
#[inline(always)]
fn digits<S: Simd>(simd: S, window: &[u8; REACH], start: usize) -> u8x32<S> {
    u8x32::from_slice(simd, &window[start..start + LANES]) - b'0'
}

#[inline(always)]
fn tenfold<S: Simd>(x: u8x32<S>) -> u8x32<S> {
    let (two, four) = (x + x, (x + x) + (x + x));
    four + four + two
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt64;

    use super::*;

    #[test]
    fn numbers_are_read_right_or_declined() {
        let (mut random, mut parser) = (Mt64::new(1), SmallNumbers::new());
        let odd = ["256", "260", "999", "1000", "-1", "1.5", "1e1", "x", "007", "\t", ""];
        for _ in 0..500 {
            let words = (0..random.next_u64() % 300).map(|_| match random.next_u64() as usize % 4000 {
                n if n < odd.len() => odd[n].to_owned(),
                n => ((n % 256) >> (n % 7)).to_string(),
            });
            let text = words.collect::<Vec<_>>().join(" ");
            let expected: Option<Vec<u8>> = text.split_whitespace().map(|word| word.parse().ok()).collect();
            assert_eq!(parser.parse(text.as_bytes()), expected.as_deref());
        }
    }

    #[test]
    fn numbers_end_at_255() {
        for n in 0..1100 {
            assert_eq!(SmallNumbers::new().parse(n.to_string().as_bytes()).is_some(), n < 256, "{n}");
        }
    }
}
