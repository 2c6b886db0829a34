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
    match plain_decimal(text) {
        None => any_number(text),
        plain => plain,
    }
}

/// A word such as `-12.75`, of so few digits that one division rounds it right.
#[inline(always)]
fn plain_decimal<T: Element>(text: &[u8]) -> Option<(T, usize)> {
    const POWERS: [f64; 10] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
    let (start, mut mantissa) = (usize::from(text.first() == Some(&b'-')), 0u64);
    let mut digits_from = |mut at: usize| {
        while let Some(digit @ 0..10) = text.get(at).map(|byte| byte.wrapping_sub(b'0')) {
            (mantissa, at) = (mantissa.wrapping_mul(10).wrapping_add(digit.into()), at + 1);
        }
        at
    };
    let point = digits_from(start);
    let end = if text.get(point) == Some(&b'.') { digits_from(point + 1) } else { point };
    let power = POWERS.get((end - point).saturating_sub(1))?;
    // Both operands are exact in `f32` too, so rounding the quotient twice does no harm.
    let is_plain = point > start && end < 19 && mantissa < 1 << 24 && text.get(end).is_none_or(is_blank);
    is_plain.then(|| (T::from_f64(f64::from(mantissa as u32) / power * [1.0, -1.0][start]), end))
}

#[inline(never)]
fn any_number<T: Element + FastFloat>(text: &[u8]) -> Option<(T, usize)> {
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

#[cfg(test)]
mod tests {
    use rand_mt::Mt64;

    use super::*;

    #[test]
    fn plain_decimals_round_as_the_standard_library_does() {
        let mut random = Mt64::new(1);
        for _ in 0..100_000 {
            let [digits, places, sign] = [12, 12, 2].map(|limit| (random.next_u64() % limit) as usize);
            let mut text = format!("{:0digits$}", random.next_u64() % 10u64.pow(digits as u32 + 1));
            text.insert(text.len().saturating_sub(places), '.');
            text.insert_str(0, &"-"[..sign]);
            assert_eq!(number::<f32>(text.as_bytes()), Some((text.parse().unwrap(), text.len())), "{text}");
            assert_eq!(number::<f64>(text.as_bytes()), Some((text.parse().unwrap(), text.len())), "{text}");
        }
        assert_eq!(["-", ".", "-.", "1.2.3", "1-"].map(|text| number::<f32>(text.as_bytes())), [None; 5]);
    }
}
