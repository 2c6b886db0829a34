//! One suite for every back end: seeded programs, with their gradients, compared with the naive interpreter.

mod case;
mod ops;
mod random;

use cinetik_core::DataType;

pub use case::{BATCH, Case, Data, STEPS, Sketch, difference};
pub use ops::lstm;

/// A case for each op, loop and way of updating weights, then `random` random graphs with loops.
pub fn cases(data_type: DataType, random: u64) -> Vec<Case> {
    let mut cases = ops::cases(data_type);
    cases.extend((0..random).map(|seed| random::case(data_type, seed)));
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_match_finite_differences() {
        cases(DataType::Float64, 60).iter().for_each(Case::check_gradients);
    }
}
