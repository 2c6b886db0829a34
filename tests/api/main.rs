//! The public API, used as a program that depends on `cinetik` would.

mod bad_input;
mod layers;
mod training;

use cinetik::prelude::*;

fn assert_close(found: &Value, expected: &[f64]) {
    let found = found.to_vec::<f64>().unwrap();
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(agree, "{found:?} is not {expected:?}");
}
