use std::ops::ControlFlow;

use cinetik_core::{Dictionary, Value};
use cinetik_graph::ops::{square, times};
use cinetik_graph::{Function, Parameter, Type, Variable};
use cinetik_io::MemorySource;
use cinetik_train::{Checkpoints, Data, Every, Learner, Options, Rate, Rule, Session, Trainer, Validation};

/// A table of three rows, and the loss `(x . table - 1)^2`.
fn lookup(ty: Type) -> (Variable, Parameter, Function) {
    let (x, table) = (Variable::input("x", ty).unwrap(), Parameter::new("table", [3, 1], 0.0).unwrap());
    let loss = square((times(&x, &table).unwrap() - 1.0).unwrap()).unwrap();
    (x, table, loss)
}

fn trainer(loss: &Function, rule: Rule) -> cinetik_train::TrainerBuilder {
    Trainer::builder(loss)
        .metric(loss)
        .learner(Learner::new(rule, loss.parameters(), Rate::per_minibatch(0.1)).unwrap())
}

fn values(parameter: &Parameter) -> Vec<f32> {
    parameter.value().unwrap().to_vec().unwrap()
}

#[test]
fn units_set_the_size_of_a_step() {
    let step = |rule, rate, mean_gradient| {
        let (w, options) = (Parameter::new("w", [], 0.0).unwrap(), Options { mean_gradient, ..Default::default() });
        let learner = Learner::with_options(rule, [w.clone()], rate, options).unwrap();
        learner.update(&[4.0f32.into()], 4, false).unwrap();
        (-values(&w)[0] * 1e4).round() / 1e4
    };
    assert_eq!(step(Rule::Sgd, Rate::per_minibatch(0.1), true), 0.1);
    assert_eq!(step(Rule::Sgd, Rate::per_samples(8, 0.1), false), 0.05);
    assert_eq!(step(Rule::Sgd, Rate::per_sample(0.1), true), 0.4);
    assert_eq!(step(Rule::adam(), Rate::per_minibatch(0.1), true), 0.1);
    assert_eq!(step(Rule::adam(), Rate::per_minibatch(0.1), false), 0.025);
}

#[test]
fn momentum_leaves_absent_rows_alone_only_if_the_data_is_sparse() {
    for (ty, moves_on) in [(Type::batch(3).sparse(), false), (Type::batch(3), true)] {
        let (x, table, loss) = lookup(ty);
        let trainer = trainer(&loss, Rule::Momentum(Rate::per_minibatch(0.9).into())).build().unwrap();
        let after = [0, 1].map(|row| {
            let one_hot = Value::one_hot(3, &[row]).unwrap();
            let value = if moves_on { one_hot.data().to_dense().unwrap().into() } else { one_hot };
            trainer.train_minibatch(&[(&x, &value)]).unwrap();
            values(&table)[0]
        });
        assert_eq!(after[1] > after[0], moves_on);
    }
}

#[test]
fn a_step_writes_parameters_where_they_lie() {
    let (x, table, loss) = lookup(Type::batch(3).sparse());
    let trainer = trainer(&loss, Rule::adam()).build().unwrap();
    let places = [0, 1, 2].map(|row| {
        trainer.train_minibatch(&[(&x, &Value::one_hot(3, &[row]).unwrap())]).unwrap();
        table.value().unwrap().values::<f32>().unwrap().as_ptr()
    });
    assert_eq!(places, [places[0]; 3]);
}

#[test]
fn bad_data_changes_nothing() {
    let (x, table, loss) = lookup(Type::batch(3));
    let trainer = trainer(&loss, Rule::adam()).build().unwrap();
    assert!(trainer.train_minibatch(&[(&x, &Value::batch(2, &[1.0f32, 2.0]).unwrap())]).is_err());
    assert_eq!((values(&table), trainer.seen().samples), (vec![0.0; 3], 0));
}

#[test]
fn a_stopped_session_resumes_from_its_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let run = |name: &str, last_validation: usize| {
        let (x, table, loss) = lookup(Type::batch(3).sparse());
        let trainer = trainer(&loss, Rule::adam()).build().unwrap();
        let source = || MemorySource::new([("x", Value::one_hot(3, &[0, 1, 2, 2, 1]).unwrap())]).unwrap();
        let (mut training, mut held_out, mut numbers) = (source(), source(), Vec::new());
        let validation = Validation::new(Data::new(&mut held_out, [(&x, "x")]).max_sweeps(1), Every::Minibatches(4));
        Session::new(&trainer, Data::new(&mut training, [(&x, "x")]).minibatch_size(2).max_sweeps(5))
            .validation(validation.then(|number, totals| {
                numbers.push((number, totals.samples));
                Ok(if number == last_validation { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            }))
            .checkpoints(Checkpoints::new(folder.path().join(name), Every::Minibatches(4)))
            .run()
            .unwrap();
        (values(&table), numbers)
    };
    assert_eq!(run("broken", 1).1, [(0, 5), (1, 5)]);
    assert_eq!(run("broken", 9), (run("unbroken", 9).0, vec![(2, 5), (3, 5)]));
}

#[test]
fn external_state_comes_back() {
    let (folder, external) = (tempfile::tempdir().unwrap(), Dictionary::new().with("epoch", 3usize));
    let trainer = trainer(&lookup(Type::batch(3)).2, Rule::Sgd).build().unwrap();
    trainer.save_checkpoint(folder.path().join("model"), external.clone()).unwrap();
    assert_eq!(trainer.restore_checkpoint(folder.path().join("model")).unwrap(), external);
}
