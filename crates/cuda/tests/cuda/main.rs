//! The tests that need a GPU are ignored by default: `scripts/check-gpu` runs them.

mod compiles;
mod faults;
mod large;
mod results;
