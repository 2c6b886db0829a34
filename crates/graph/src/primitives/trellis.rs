//! Sums over all the ways in which labels can be aligned with frames, for CTC.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Mul;

/// The states through which an alignment passes: the labels, with a blank before, between and after them.
pub(super) struct Trellis {
    classes: Vec<usize>,
    /// The first frame that is too late for each state.
    deadlines: Vec<usize>,
    /// Whether a state may follow the one two before it.
    skips: Vec<bool>,
}

impl Trellis {
    /// `labels` are pairs of a first frame and a class.
    pub fn new(labels: &[(usize, usize)], blank: usize, delay: Option<usize>) -> Self {
        let deadline = |state: usize| {
            let (next_start, _) = labels.get(state / 2 + 1)?;
            Some(next_start.saturating_add(delay?).saturating_add(state % 2))
        };
        let classes: Vec<_> = labels.iter().flat_map(|&(_, class)| [blank, class]).chain([blank]).collect();
        let skips = |state: usize| state % 2 == 1 && state > 1 && classes[state] != classes[state - 2];
        Self {
            deadlines: (0..classes.len()).map(|state| deadline(state).unwrap_or(usize::MAX)).collect(),
            skips: (0..classes.len()).map(skips).collect(),
            classes,
        }
    }

    /// The loss of `frames` of log probabilities, and if asked, for each the probability of every class given the labels.
    ///
    /// If there are too few frames for the labels, the loss is infinite and the probabilities are zero.
    pub fn align(&self, frames: &[&[f64]], occupancy: bool) -> (f64, Vec<f64>) {
        let (states, width) = (self.classes.len(), frames.first().map_or(0, |frame| frame.len()));
        let mut used = self.classes.clone();
        used.sort_unstable();
        used.dedup();
        let places: Vec<_> = self.classes.iter().map(|class| used.partition_point(|other| other < class)).collect();
        let chances: Vec<_> = frames.iter().flat_map(|frame| used.iter().map(|&it| Chance::exp(frame[it]))).collect();
        let emit = |t: usize, s: usize| if t < self.deadlines[s] { chances[t * used.len() + places[s]] } else { NEVER };

        let (mut last, mut forward) = (vec![NEVER; states], Vec::new());
        forward.reserve_exact(if occupancy { frames.len() * states } else { 0 });
        last[0] = CERTAIN;
        for t in 0..frames.len() {
            let mut before = [NEVER; 2];
            for (s, here) in last.iter_mut().enumerate() {
                let sum = Chance::sum([*here, before[0], if self.skips[s] { before[1] } else { NEVER }]);
                before = [std::mem::replace(here, sum * emit(t, s)), before[0]];
            }
            forward.extend_from_slice(if occupancy { &last } else { &[] });
        }
        let total = Chance::sum([last[states - 1], if states > 1 { last[states - 2] } else { NEVER }, NEVER]);

        let mut shares = vec![0.0; if occupancy { frames.len() * width } else { 0 }];
        let (mut backward, inverse) = (vec![NEVER; states + 2], Chance(1.0 / total.0, -total.1));
        backward[states - 1] = CERTAIN;
        for t in (0..frames.len()).rev().filter(|_| occupancy && total.0 > 0.0) {
            for s in 0..states {
                let skipped = if self.skips.get(s + 2) == Some(&true) { backward[s + 2] } else { NEVER };
                let after = Chance::sum([backward[s], backward[s + 1], skipped]);
                shares[t * width + self.classes[s]] += (forward[t * states + s] * after * inverse).over_power(0);
                backward[s] = after * emit(t, s);
            }
        }
        (-(total.0.ln() + total.1 as f64 * LN_2), shares)
    }
}

/// A number times a power of two. It has the range of a logarithm, but adds without an `exp` and a `log`.
#[derive(Clone, Copy)]
struct Chance(f64, i64);

const CERTAIN: Chance = Chance(1.0, 0);
const NEVER: Chance = Chance(0.0, i64::MIN / 8);

impl Chance {
    /// With the number between one and two, if it is an ordinary one.
    fn new(number: f64, power: i64) -> Self {
        let own = (number.to_bits() >> 52) as i64 - 1023;
        let scaled = f64::from_bits(number.to_bits().wrapping_sub((own as u64) << 52));
        if number.is_normal() { Self(scaled, (power + own).max(NEVER.1)) } else { Self(number, NEVER.1) }
    }

    fn exp(x: f64) -> Self {
        let binary = x * LOG2_E;
        let power = (binary as i64).max(NEVER.1);
        Self::new((binary - power as f64).exp2(), power)
    }

    fn sum(terms: [Self; 3]) -> Self {
        let power = terms[0].1.max(terms[1].1).max(terms[2].1);
        Self::new(terms[0].over_power(power) + terms[1].over_power(power) + terms[2].over_power(power), power)
    }

    /// The value divided by two to the `power`. What is below the range of `f64` becomes zero.
    fn over_power(self, power: i64) -> f64 {
        self.0 * f64::from_bits(((self.1 - power + 1023).clamp(0, 2046) as u64) << 52)
    }
}

impl Mul for Chance {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1 + other.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_far_below_the_range_of_f64_still_add_up() {
        // One label in three frames has six alignments, of which three have it in the first frame.
        let (loss, shares) = Trellis::new(&[(0, 0)], 1, None).align(&[&[-5000.0, -5000.0][..]; 3], true);
        assert!((loss - (15000.0 - 6f64.ln())).abs() < 1e-9);
        assert!((shares[0] - 0.5).abs() < 1e-9 && (shares[2] - 4.0 / 6.0).abs() < 1e-9);
    }
}
