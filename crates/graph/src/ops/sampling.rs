//! Random choices among elements and classes.

use super::composite::chosen;
use crate::primitives::{Random, Sampling};
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// In training, zeroes each element with probability `dropout_rate` and scales the others to keep the mean.
    pub fn dropout(x: Variable; dropout_rate: f64, seed: Option<usize>, name: String) {
        Function::primitive(Random::dropout(dropout_rate, chosen(seed))?, [x], &name)
    }

    /// Draws `num_samples` classes in proportion to their `weights`, and gives a one-hot row for each.
    pub fn random_sample(weights: Variable, num_samples: usize, allow_duplicates: bool; seed: Option<usize>, name: String) {
        let op = Sampling { count: num_samples, allow_duplicates, seed: chosen(seed), frequencies: false };
        Function::primitive(op, [weights], &name)
    }

    /// How often each class is expected in a `random_sample`. Without duplicates this is an estimate.
    pub fn random_sample_inclusion_frequency(
        weights: Variable, num_samples: usize, allow_duplicates: bool; seed: Option<usize>, name: String
    ) {
        let op = Sampling { count: num_samples, allow_duplicates, seed: chosen(seed), frequencies: true };
        Function::primitive(op, [weights], &name)
    }
}
