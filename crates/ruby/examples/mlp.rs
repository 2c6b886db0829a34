//! Rust's side of `benchmarks/bindings/compare.py`: `mlp MODEL train|evaluate` times a lap for each line that it reads.

use std::time::Instant;

use cinetik_core::{Result, Value, invalid};
use cinetik_graph::{Type, Variable, ops};
use cinetik_train::{Learner, Momentum, Rate, Rule, Trainer};

const BATCH: usize = 128;
const LAP: usize = 16;

fn main() -> Result<()> {
    let [_, path, task] =
        Vec::from_iter(std::env::args()).try_into().map_err(|_| invalid!("give a model and a task"))?;
    let model = cinetik_formats::load(path)?;
    let (x, y) = (model.arguments().remove(0), Variable::input("y", Type::batch(10).sparse())?);
    let learner = Learner::new(
        Rule::Momentum(Momentum::classic(Rate::per_minibatch(0.9))),
        model.parameters(),
        Rate::per_minibatch(0.02),
    )?;
    let trainer = Trainer::builder(ops::cross_entropy_with_softmax(&model, &y)).learner(learner).build()?;
    let xs = Value::batch(784, &Vec::from_iter((0..BATCH * 784).map(|i| (i * i % 1009) as f32 / 1009.0 - 0.5)))?;
    let ys = Value::one_hot(10, &Vec::from_iter((0..BATCH).map(|i| i % 10)))?;
    for _ in std::io::stdin().lines() {
        let start = Instant::now();
        for _ in 0..LAP {
            match task.as_str() {
                "train" => drop(trainer.train_minibatch(&[(&x, &xs), (&y, &ys)])?),
                _ => drop(model.eval(&[(&x, &xs)])?),
            }
        }
        println!("{}", start.elapsed().as_secs_f64() / LAP as f64);
    }
    Ok(())
}
