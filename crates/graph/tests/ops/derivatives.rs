//! Gradients are the derivatives of values.

use cinetik_graph::table;
use serde_json::{Value as Json, json};

use crate::case::{self, Built, check_each, numbers, op_of, walk};

/// Ops that can be built but not run.
const WITHOUT_VALUES: [&str; 2] = ["custom_proxy_op", "lattice_sequence_with_softmax"];

#[test]
fn every_op_has_a_case() {
    let mut covered = Vec::new();
    for case in &mut case::all() {
        walk(case, &mut |item| covered.extend(item["op"].is_string().then(|| op_of(item))));
    }
    let is_covered = |op: &table::Op| covered.iter().any(|it| (it.namespace, it.name()) == (op.namespace, op.name()));
    let mut missing: Vec<_> = table::all().filter(|op| !is_covered(op)).map(table::Op::name).collect();
    missing.sort_unstable();
    assert_eq!(missing, WITHOUT_VALUES, "add cases to cases.py, and run record.py");
}

/// `case` with `direction` times `distance` added to the values of one input.
fn moved(case: &Json, input: u64, direction: &[f64], distance: f64) -> Json {
    let mut case = case.clone();
    walk(&mut case, &mut |item| {
        if item["input"] == input {
            let values = numbers(&item["values"]).into_iter().zip(direction);
            item["values"] = json!(values.map(|(value, step)| value + step * distance).collect::<Vec<_>>());
        }
    });
    case
}

#[test]
fn gradients_agree_with_finite_differences() {
    const STEP: f64 = 1e-6;
    check_each(|case| {
        if case["derivative"] == false {
            return Ok(None);
        }
        // A graph that is built anew draws the same random numbers, and starts from the same running statistics.
        let run = |case: &Json, with_gradients| {
            let built = Built::new(case)?;
            for own in built.function.parameters().iter().filter(|parameter| !parameter.name().is_empty()) {
                let values = (0..own.shape().total_size()?).map(|i| (i as f64).sin()).collect::<Vec<_>>();
                own.set_value(cinetik_core::Array::new(own.shape(), values)?)?;
            }
            built.run(with_gradients)
        };
        for (input, gradient) in run(case, true)?.gradients {
            let direction: Vec<f64> = (0..gradient.len()).map(|i| (0.3 + 2.3 * i as f64).sin()).collect();
            let [after, before] = [STEP, -STEP].map(|distance| run(&moved(case, input, &direction, distance), false));
            let measured = (after?.loss - before?.loss) / (2.0 * STEP);
            let claimed: f64 = gradient.iter().zip(&direction).map(|(slope, step)| slope * step).sum();
            let agrees = (measured - claimed).abs() <= 1e-6 * (1.0 + measured.abs());
            if !agrees {
                return Ok(Some(format!("input {input} has slope {measured}, but its gradient says {claimed}")));
            }
        }
        Ok(None)
    });
}
