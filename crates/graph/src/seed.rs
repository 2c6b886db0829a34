//! The seeds of initializers and random ops that were given none.

use parking_lot::Mutex;

struct Seeds {
    next: u64,
    is_fixed: bool,
}

static SEEDS: Mutex<Seeds> = Mutex::new(Seeds { next: 0, is_fixed: false });

/// Starts the seeds anew from `seed`. A program that builds its model in the same order draws the same numbers.
pub fn reset_random_seed(seed: u64) {
    *SEEDS.lock() = Seeds { next: seed, is_fixed: false };
}

/// Gives everything the same `seed` from now on, so that parameters of equal shapes start out equal.
pub fn set_fixed_random_seed(seed: u64) {
    *SEEDS.lock() = Seeds { next: seed, is_fixed: true };
}

/// The seed for one initializer or random op.
pub fn next_random_seed() -> u64 {
    let mut seeds = SEEDS.lock();
    let seed = seeds.next;
    seeds.next = seed.wrapping_add(u64::from(!seeds.is_fixed));
    seed
}
