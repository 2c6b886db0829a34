use cinetik::prelude::*;

use crate::assert_close;

/// `y = 2 a - b + 0.5`, learned from four samples.
fn fitted_line() -> Result<Function> {
    let (x, y) = (Variable::input("x", Type::batch(2))?, Variable::input("y", Type::batch(1))?);
    let line = Dense::new(1).of(&x)?;
    let learner = Learner::new(Rule::Sgd, line.parameters(), Rate::per_minibatch(0.5))?;
    let trainer = Trainer::builder(ops::squared_error(&line, &y)).learner(learner).build()?;
    let xs = Value::batch(2, &[0.0f32, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 1.0])?;
    let ys = Value::batch(1, &[0.5f32, 2.5, -0.5, 1.5])?;
    for _ in 0..200 {
        trainer.train_minibatch(&[(&x, &xs), (&y, &ys)])?;
    }
    Ok(line)
}

fn at(line: &Function, a: f32, b: f32) -> Result<Value> {
    line.eval(&[(&line.arguments()[0], &Value::batch(2, &[a, b])?)])
}

#[test]
fn a_trained_model_survives_a_file() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("line.model");
    cinetik::save(&fitted_line()?, &path)?;
    assert_close(&at(&cinetik::load(&path)?, 0.5, 0.25)?, &[1.25]);
    Ok(())
}

#[test]
fn threads_share_a_model() -> Result<()> {
    let line = &fitted_line()?;
    std::thread::scope(|scope| {
        for a in [0.0, 0.25, 0.5, 1.0] {
            scope.spawn(move || (0..50).for_each(|_| assert_close(&at(line, a, 0.5).unwrap(), &[2.0 * f64::from(a)])));
        }
    });
    Ok(())
}

#[test]
fn ndarrays_go_in_and_come_out() -> Result<()> {
    let line = fitted_line()?;
    let inputs = Value::from(Array::from(ndarray::array![[1.0f32, 0.0], [0.0, 1.0]]));
    let outputs = line.eval(&[(&line.arguments()[0], &inputs)])?.to_ndarray::<f32>()?;
    assert_eq!(outputs.mapv(|y| (y * 2.0).round()), ndarray::array![[5.0], [-1.0]].into_dyn());
    Ok(())
}
