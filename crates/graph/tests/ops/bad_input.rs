//! Wrong shapes, axes and attributes give errors, never panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cinetik_core::Result;
use serde_json::{Value as Json, json};

use crate::case::{self, Built, op_of, walk};
use crate::dice::Dice;

const ROUNDS: u64 = 12;

impl Dice {
    fn argument(&mut self) -> Json {
        const INTEGERS: [i64; 13] = [i64::MIN, -100, -3, -2, -1, 0, 1, 2, 3, 4, 7, 1 << 62, i64::MAX];
        let integer = |dice: &mut Self| json!(INTEGERS[dice.below(INTEGERS.len())]);
        match self.below(8) {
            0 => json!({"axis": (["batch", "all", "static", "leading"][self.below(4)])}),
            1 => json!([json!(null), json!(true), json!(-0.5), json!(1e300)][self.below(4)]),
            2 => (0..self.below(5)).map(|_| integer(self)).collect(),
            _ => integer(self),
        }
    }

    /// Another shape or other dynamic axes for `input`.
    fn reshape(&mut self, input: &mut Json) {
        let mut shape = case::sizes(&input["shape"]);
        match (self.below(4), self.below(shape.len() + 1)) {
            (0, at) => shape.insert(at, 1 + self.below(3)),
            (1, at) => shape.truncate(at),
            (2, at) if at < shape.len() => shape[at] = self.below(5),
            _ => input["kind"] = json!(["fixed", "batch", "steps"][self.below(3)]),
        }
        let rows = match input["kind"].as_str() {
            Some("fixed") => 1,
            Some("batch") => 2,
            _ => 5,
        };
        input["values"] = (0..rows * shape.iter().product::<usize>()).map(|_| json!(self.below(4))).collect();
        (input["shape"], input["lengths"], input["input"]) = (json!(shape), json!([3, 2]), json!(1 << 20));
    }

    /// Changes one input or argument of `case`, or gives one more option.
    fn damage(&mut self, case: &mut Json) {
        let options: Vec<_> =
            op_of(case).parameters.iter().filter(|it| it.default.is_some() && it.name != "name").collect();
        if !options.is_empty() && self.below(3) == 0 {
            case["kwargs"][options[self.below(options.len())].name] = self.argument();
            return;
        }
        let mut count = 0;
        walk(case, &mut |item| count += usize::from(!item["op"].is_string()));
        let mut countdown = Some(self.below(count));
        walk(case, &mut |item| {
            if item["op"].is_string() {
                return;
            }
            match countdown {
                Some(0) if item["input"].is_number() => self.reshape(item),
                Some(0) => *item = self.argument(),
                _ => {}
            }
            countdown = countdown.and_then(|left| left.checked_sub(1));
        });
    }
}

#[test]
fn damaged_calls_fail_cleanly() {
    let (mut faults, mut refused, mut tried) = (Vec::new(), 0, 0);
    for (index, case) in case::all().iter().enumerate() {
        for round in 0..ROUNDS {
            let mut case = json!({"op": case["op"], "args": case["args"], "kwargs": case["kwargs"]});
            Dice::new(round << 16 | index as u64).damage(&mut case);
            let attempt = || -> Result<_> { Built::new(&case)?.run(true) };
            tried += 1;
            match catch_unwind(AssertUnwindSafe(attempt)) {
                Err(_) => faults.push(format!("{case} panics")),
                Ok(Err(error)) if error.to_string().contains("internal error") => {
                    faults.push(format!("{case}: {error}"))
                }
                Ok(outcome) => refused += usize::from(outcome.is_err()),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(refused * 5 > tried, "only {refused} of {tried} calls were refused, so the damage is too mild");
}
