use cinetik_graph::execute::{Computation, Mode};
use cinetik_graph::ops::sequence::{last, reduce_sum};
use cinetik_graph::ops::{tanh, times};
use cinetik_graph::{Constant, combine};
use cinetik_ir::Role;

use super::*;

#[test]
fn bad_arguments_are_named() {
    let (x, y) = (steps("x"), steps("y"));
    let (f, good) = ((&x + &y).unwrap(), sequences(&[&[1.0], &[2.0, 3.0]]));
    assert_fails(f.eval(&[(&x, &good)]), "no value was given for Input('y'");
    let with = |value: Value| f.eval(&[(&x, &good), (&y, &value)]);
    assert_fails(with(sequences(&[&[1.0], &[2.0]])), "sequence 1 has 2 steps in one and 1 in the other");
    assert_fails(with(sequences(&[&[1.0]])), "one has 2 sequences and the other 1");
    assert_fails(with(Value::sequences(2, &[[1.0, 2.0]]).unwrap()), "does not hold samples of shape ()");
    assert_fails(with(Value::sequences([], &[[1.0f32]]).unwrap()), "of type float32");
    assert_fails(with(Array::new([0, 2], Vec::<f64>::new()).unwrap().into()), "the batch is empty");
    let z = items("z");
    assert_fails((&x + &z).unwrap().eval(&[(&x, &good), (&z, &batch(&[1.0]))]), "has 2 sequences");
    assert_fails(tanh(&z).unwrap().eval(&[(&z, &good)]), "no sequence axis");
    assert_fails(f.eval_outputs(&[], &[z]), "is not a variable of");
}

#[test]
fn only_the_arguments_of_the_outputs_asked_for_are_needed() {
    let (x, y) = (items("x"), items("y"));
    let inner = (&x + 1).unwrap();
    let f = combine((&inner * 2, &y - 1), "").unwrap();
    let values = f.eval_outputs(&[(&x, &batch(&[1.0]))], &[f.outputs()[0].clone(), inner.output().unwrap()]).unwrap();
    assert_eq!(values, [batch(&[4.0]), batch(&[2.0])]);
}

#[test]
fn flat_samples_fit_any_shape_of_their_size() {
    let x = Variable::input("x", Type::batch([2, 3])).unwrap();
    let eval = |shape: &[usize]| (&x + 0).unwrap().eval(&[(&x, &varied(shape, 0.0).cast(DataType::Float32)?.into())]);
    for shape in [&[4, 6][..], &[4, 1, 6], &[4, 2, 3], &[4, 1, 2, 3]] {
        assert_eq!(eval(shape).unwrap().shape(), [4, 2, 3].into());
    }
    assert_fails(eval(&[4, 3, 2]), "does not hold samples of shape (2, 3)");
}

#[test]
fn a_changed_constant_is_seen() {
    let (x, scale) = (items("x"), Constant::from_array("scale", 1.0));
    let f = (&x * &scale).unwrap();
    for factor in [1.0, 3.0, 0.0] {
        if factor != 1.0 {
            scale.set_value(factor).unwrap();
        }
        assert_eq!(numbers(f.eval(&[(&x, &batch(&[2.0]))])), [2.0 * factor]);
    }
}

#[test]
fn free_dimensions_follow_each_call_and_inferred_ones_the_first() {
    let x = Variable::input("x", double(Type::batch([Shape::FREE, Shape::INFERRED]))).unwrap();
    let f = times(&x, Parameter::new("w", [Shape::INFERRED, 1], 1.0)).unwrap();
    let ones = |shape: [usize; 3]| f.eval(&[(&x, &Array::filled(shape, DataType::Float64, 1.0)?.into())]);
    for rows in (1..80).chain([1]) {
        assert_eq!(numbers(ones([1, rows, 3])), vec![3.0; rows]);
    }
    assert_fails(ones([1, 2, 4]), "does not hold samples of shape (*, 3)");
}

#[test]
fn backward_uses_the_weights_of_its_forward_pass() {
    let (x, w) = (steps("x"), Parameter::from_array("w", 0.5));
    let f = last(recurrence(|h| tanh(h * &w + &x))).unwrap();
    let (root, data, wrt) =
        (f.output().unwrap(), sequences(&[&[0.1], &[0.2, 0.3, 0.4]]), [w.clone().into(), x.clone()]);
    check_gradients(&f, &[(&x, &data)]);
    let expected = (&f * 2).unwrap().grad(&[(&x, &data)], &wrt).unwrap();
    let (values, state) = f.forward(&[(&x, &data)], &f.outputs(), &f.outputs()).unwrap();
    assert_close(&values[0].to_vec().unwrap(), &numbers(f.eval(&[(&x, &data)])), 1e-15);
    w.set_value(9.0).unwrap();
    for (found, expected) in f.backward(&state, &[(&root, &batch(&[2.0, 2.0]))], &wrt).unwrap().iter().zip(expected) {
        assert_eq!(found.layout(), expected.layout());
        assert_close(&found.to_vec().unwrap(), &expected.to_vec().unwrap(), 1e-15);
    }
    assert_fails(f.backward(&state, &[(&root, &batch(&[2.0]))], &wrt), "lacks the batch size");
    assert_fails(f.grad(&[(&x, &data)], &[f.constants()[0].clone().into()]), "has no gradient");
}

#[test]
fn an_embedding_has_a_sparse_gradient() {
    let (words, table) = (Variable::input("words", double(Type::sequence(5)).sparse()).unwrap(), weights([5, 2]));
    let f = reduce_sum(times(&words, &table)).unwrap();
    let data = Value::one_hot_sequences(5, &[vec![3], vec![1, 3]]).unwrap();
    let gradient = f.grad(&[(&words, &data)], &[table.into()]).unwrap().remove(0);
    assert!(gradient.data().is_sparse());
    assert_eq!(gradient.to_vec::<f64>().unwrap(), [0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 2.0, 2.0, 0.0, 0.0]);
}

#[test]
fn a_step_updates_parameters_and_state_in_place() {
    let (x, w) = (items("x"), Parameter::from_array("w", vec![1.0, 2.0]));
    let (loss, weight) = ((&x * &w).unwrap().output().unwrap(), Variable::from(w.clone()));
    let step = Computation::new(vec![loss.clone()], Mode::Training, move |b| {
        let (old, momentum) = (b.value(&weight)?, b.state(0, 2, Role::Weight));
        let velocity = b.add(momentum, b.gradients(&loss, std::slice::from_ref(&weight))?[0]);
        b.assign(momentum, velocity);
        b.assign(old, b.sub(old, b.mul(b.scalar(), velocity)));
        Ok(Vec::new())
    });
    let address = || w.value().unwrap().values::<f64>().unwrap().as_ptr();
    let (mut state, before) = ([Array::from(vec![0.0, 0.0])], address());
    for rate in [1.0, 0.5] {
        step.bind(&[(&x, &batch(&[1.0, 2.0]))]).unwrap().run(&mut state, &[rate]).unwrap();
    }
    assert_eq!((w.value().unwrap(), &state[0]), (vec![-5.0, -4.0].into(), &vec![6.0, 6.0].into()));
    assert_eq!(address(), before);
    assert_fails(step.bind(&[(&x, &batch(&[1.0]))]).unwrap().run(&mut [], &[1.0]), "state array 0");
}

#[test]
fn threads_share_a_model() {
    let x = steps("x");
    let f = last(recurrence(|h| h + &x)).unwrap();
    let work = |thread: usize| {
        for length in 1..100 {
            let data = sequences(&[&vec![thread as f64; length], &[1.0]]);
            assert_eq!(numbers(f.eval(&[(&x, &data)])), [(thread * length) as f64, 1.0]);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || work(thread))));
}

#[test]
fn a_plan_can_be_printed() {
    let x = items("x");
    assert!(tanh(&x).unwrap().plan(&[(&x, &batch(&[1.0]))]).unwrap().to_lowercase().contains("tanh"));
}
