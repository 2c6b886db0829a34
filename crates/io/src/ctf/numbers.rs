//! The values of one sample, from text.

use cinetik_core::Element;
use fast_float2::FastFloat;

use crate::fault::quoted;

pub(super) fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Appends the numbers in `text`.
pub(super) fn dense<T: Element + FastFloat>(mut text: &[u8], values: &mut Vec<T>) -> Result<(), String> {
    while let rest @ [_, ..] = text.trim_ascii_start() {
        let Some((value, length)) = number(rest) else {
            let word = first_word(rest);
            let hint =
                if word.contains(&b':') { "; a stream of index:value pairs must be declared sparse" } else { "" };
            return Err(not_a_number(word) + hint);
        };
        values.push(value);
        text = &rest[length..];
    }
    Ok(())
}

/// Appends the `index:value` pairs in `text`.
pub(super) fn sparse<T: Element + FastFloat>(
    mut text: &[u8],
    width: usize,
    indices: &mut Vec<u32>,
    values: &mut Vec<T>,
) -> Result<(), String> {
    while let rest @ [_, ..] = text.trim_ascii_start() {
        let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let ([_, ..], [b':', after @ ..]) = (digits, after) else {
            return Err(format!("expected index:value in a sparse sample, but found {}", quoted(first_word(rest))));
        };
        let index = digits.iter().fold(0usize, |n, digit| n.saturating_mul(10).saturating_add((digit - b'0').into()));
        if index >= width {
            return Err(format!("index {} is out of range for size {width}", digits.escape_ascii()));
        }
        let (value, length) = number(after).ok_or_else(|| not_a_number(first_word(after)))?;
        indices.push(index as u32);
        values.push(value);
        text = &after[length..];
    }
    Ok(())
}

/// The finite number that is the first word of `text`, and its length.
#[inline(always)]
fn number<T: Element + FastFloat>(text: &[u8]) -> Option<(T, usize)> {
    let (value, length) = fast_float2::parse_partial::<T, _>(text).ok()?;
    (text.get(length).is_none_or(is_blank) && value.into().is_finite()).then_some((value, length))
}

fn first_word(text: &[u8]) -> &[u8] {
    text.split(is_blank).next().unwrap_or_default()
}

#[cold]
fn not_a_number(word: &[u8]) -> String {
    let why = match fast_float2::parse::<f64, _>(word) {
        Ok(_) => "is not a finite number of the stream's type",
        Err(_) if word.contains(&b',') => "is not a number: spaces or tabs separate values, and '.' marks decimals",
        Err(_) => "is not a number",
    };
    format!("{} {why}", quoted(word))
}

const TILE: usize = 256;

/// Parses whole numbers from 0 to 255, such as pixels, without a branch that depends on the text.
///
/// Numbers of mixed lengths would have a branch mispredicted about once each. So one pass, which the compiler
/// vectorises, works out at every byte what number would end there, and a second keeps those that do.
pub(super) struct ByteParser {
    numbers: [u8; TILE],
    ends: [u8; TILE],
    kept: [u8; TILE],
    /// The text, with spaces around it for the passes to look into.
    padded: Vec<u8>,
}

impl Default for ByteParser {
    fn default() -> Self {
        Self { numbers: [0; TILE], ends: [0; TILE], kept: [0; TILE], padded: Vec::new() }
    }
}

impl ByteParser {
    const BEFORE: usize = 3;
    const VECTOR: usize = 32;

    /// Appends the numbers in `text`, or nothing if anything else is there.
    pub fn parse(&mut self, text: &[u8], values: &mut Vec<u8>) -> bool {
        let (count_before, length) = (values.len(), text.len().next_multiple_of(Self::VECTOR));
        self.padded.clear();
        self.padded.resize(Self::BEFORE, b' ');
        self.padded.extend_from_slice(text);
        self.padded.resize(Self::BEFORE + length + 1, b' ');
        for start in (0..length).step_by(TILE) {
            let size = TILE.min(length - start);
            if !classify(&self.padded[start..], &mut self.numbers[..size], &mut self.ends[..size]) {
                values.truncate(count_before);
                return false;
            }
            // At most every other byte ends a number, so a byte counts them, and indexes without a bounds check.
            let mut count = 0u8;
            for (numbers, ends) in self.numbers[..size].as_chunks::<8>().0.iter().zip(self.ends.as_chunks::<8>().0) {
                for (&number, &is_end) in numbers.iter().zip(ends) {
                    self.kept[usize::from(count)] = number;
                    count = count.wrapping_add(is_end);
                }
            }
            values.extend_from_slice(&self.kept[..count.into()]);
        }
        true
    }
}

/// For each byte of `text` from the fourth on: the number that its last digits spell, and whether one ends there.
#[inline(never)]
fn classify(text: &[u8], numbers: &mut [u8], ends: &mut [u8]) -> bool {
    let size = numbers.len();
    let [fourth, third, second, first, next] = [0, 1, 2, 3, 4].map(|shift| &text[shift..shift + size]);
    let (ends, mut foreign) = (&mut ends[..size], 0);
    let digit = |byte: u8| byte.wrapping_sub(b'0');
    let mask = |holds: bool| if holds { u8::MAX } else { 0 };
    let is_digit = |byte: u8| mask(digit(byte) < 10);
    for i in 0..size {
        let has_one = is_digit(first[i]);
        let has_two = has_one & is_digit(second[i]);
        let has_three = has_two & is_digit(third[i]);
        let tens = (digit(third[i]) & has_three).wrapping_mul(10).wrapping_add(digit(second[i]) & has_two);
        numbers[i] = tens.wrapping_mul(10).wrapping_add(digit(first[i]));
        ends[i] = has_one & !is_digit(next[i]) & 1;
        let is_large = has_three & is_digit(fourth[i]) | mask(tens > 25) | mask(tens == 25) & mask(first[i] > b'5');
        foreign |= is_large | !(has_one | mask(first[i] == b' ') | mask(first[i] == b'\t'));
    }
    foreign == 0
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt64;

    use super::*;

    #[test]
    fn bytes_agree_with_the_general_parser_or_decline() {
        let (mut random, mut parser, mut accepted) = (Mt64::new(1), ByteParser::default(), 0);
        let odd = ["256", "260", "999", "1000", "0255", "-1", "1.5", "1e1", "x", "007", "\t", ""];
        for _ in 0..500 {
            let words = (0..random.next_u64() % 300).map(|_| match random.next_u64() as usize % 4000 {
                n if n < odd.len() => odd[n].to_owned(),
                n => ((n % 256) >> (n % 7)).to_string(),
            });
            let text = words.collect::<Vec<_>>().join(" ");
            let (mut bytes, mut general) = (vec![7], vec![7f32]);
            if parser.parse(text.as_bytes(), &mut bytes) {
                dense(text.as_bytes(), &mut general).unwrap();
                accepted += 1;
            }
            assert_eq!(bytes.into_iter().map(f32::from).collect::<Vec<_>>(), general);
        }
        assert!(accepted > 250);
    }

    #[test]
    fn bytes_end_at_255() {
        for n in 0..1100 {
            assert_eq!(ByteParser::default().parse(n.to_string().as_bytes(), &mut Vec::new()), n < 256, "{n}");
        }
    }
}
