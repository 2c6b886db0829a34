use cinetik_ir::Scalar;
use cinetik_kernels::{InstructionSet, Real, Span};

fn apply<T: Real>(set: &InstructionSet, function: Scalar, points: &[f64]) -> Vec<(f64, f64)> {
    let mut values: Vec<T> = points.iter().map(|&x| T::from_f64(x)).collect();
    let expected: Vec<f64> = values.iter().map(|&x| T::from_f64(function.eval([x.into(); 3])).into()).collect();
    let matrix = Span::from(&mut values[..]).dense(1, points.len());
    set.kernels::<T>().apply(function, &matrix, [&matrix; 3]);
    values.into_iter().map(Into::into).zip(expected).collect()
}

fn check<T: Real>(epsilon: f64) {
    let magnitudes = (0..20_000).map(|i| 1e-9 * 1.001_26f64.powi(i));
    let points: Vec<f64> = magnitudes.flat_map(|x| [x, -x, 1.0 + x]).collect();
    let special = [0.0, 1.0, -1.0, 1e4, -1e4, 1e30, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    for set in InstructionSet::available() {
        for &function in Scalar::ALL.iter().filter(|function| function.arity() == 1) {
            for points in [&points[..], &special] {
                for (x, (found, expected)) in points.iter().zip(apply::<T>(set, function, points)) {
                    let close = (found - expected).abs() <= 4.0 * epsilon * expected.abs();
                    let same = found == expected || (found.is_nan() && expected.is_nan());
                    assert!(close || same, "{function:?}({x}) with {} is {found}, not {expected}", set.name);
                }
            }
        }
    }
}

#[test]
fn functions_are_within_four_units_in_the_last_place() {
    check::<f32>(f32::EPSILON.into());
    check::<f64>(f64::EPSILON);
}
