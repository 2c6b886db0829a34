use cinetik_graph::DynamicAxes;
use cinetik_graph::ops::sequence::*;
use cinetik_graph::ops::{
    optimized_rnnstack, reconcile_dynamic_axes, sigmoid, splice, tanh, times, to_batch, to_sequence, to_sequence_like,
    unpack_batch,
};

use super::*;

const DATA: &[&[f64]] = &[&[1.0, 2.0], &[5.0, 3.0, 4.0]];

/// Checks the values and gradients of an op on `DATA`.
#[track_caller]
fn check(op: impl Fn(&Variable) -> Result<Function>, expected: [&[f64]; 2]) {
    let (x, data) = (steps("x"), sequences(DATA));
    let f = op(&x).unwrap();
    assert_eq!(lists(f.eval(&[(&x, &data)])), expected);
    check_gradients(&f, &[(&x, &data)]);
}

#[test]
fn ends_and_slices() {
    check(|x| first(x), [&[1.0], &[5.0]]);
    check(|x| last(x), [&[2.0], &[4.0]]);
    check(|x| is_first(x), [&[1.0, 0.0], &[1.0, 0.0, 0.0]]);
    check(|x| is_last(x), [&[0.0, 1.0], &[0.0, 0.0, 1.0]]);
    check(|x| slice(x, 1, 2), [&[2.0], &[3.0]]);
    check(|x| slice(x, -2, 0), [&[1.0, 2.0], &[3.0, 4.0]]);
    check(|x| slice(x, 1, -1), [&[], &[3.0]]);
    check(|x| slice(x, 1, 0)? * slice(x, 0, -1), [&[2.0], &[15.0, 12.0]]);
    check(|x| slice(slice(x, 1, 0), 1, 0)? + slice(x, 0, -2), [&[], &[9.0]]);
    let x = steps("x");
    assert_fails(slice(&x, 2, 3).unwrap().eval(&[(&x, &sequences(DATA))]), "0 of the 2 steps of sequence 0");
    assert_fails(last(items("x")), "no sequence axis");
}

#[test]
fn reductions_and_broadcasts() {
    check(|x| reduce_sum(x), [&[3.0], &[12.0]]);
    check(|x| reduce_max(-x), [&[-1.0], &[-3.0]]);
    check(|x| broadcast_as(last(x), x), [&[2.0, 2.0], &[4.0, 4.0, 4.0]]);
    check(|x| x - first(x), [&[0.0, 1.0], &[0.0, -2.0, -1.0]]);
    let (x, data) = (steps("x"), sequences(&[&[1000.0, 1000.0], &[0.0, 3f64.ln()]]));
    assert_close(&numbers(softmax(&x).unwrap().eval(&[(&x, &data)])), &[0.5, 0.5, 0.25, 0.75], 1e-14);
    check_gradients(&softmax(&x).unwrap(), &[(&x, &sequences(DATA))]);
    let tied = reduce_max(&x).unwrap().grad(&[(&x, &data)], std::slice::from_ref(&x)).unwrap();
    assert_eq!(tied[0].to_vec::<f64>().unwrap(), [1.0, 1.0, 0.0, 1.0]);
}

#[test]
fn delays_with_initial_states() {
    check(|x| past_value(x), [&[0.0, 1.0], &[0.0, 5.0, 3.0]]);
    check(|x| future_value::with().initial_state(7).time_step(2).of(x), [&[7.0, 7.0], &[4.0, 7.0, 7.0]]);
    check(|x| past_value::with().initial_state(last(x)).time_step(9).of(x), [&[2.0, 2.0], &[4.0, 4.0, 4.0]]);
    check(|x| past_value::with().initial_state(-x).of(x), [&[-2.0, 1.0], &[-4.0, 5.0, 3.0]]);
    check(|x| delay::with().initial_state(-x).time_step(2).of(x), [&[-1.0, -2.0], &[-3.0, -4.0, 5.0]]);
    check(|x| delay::with().initial_state(-x).time_step(-2).of(x), [&[-1.0, -2.0], &[4.0, -5.0, -3.0]]);
    check(|x| past_value::with().time_step(0).of(x), [DATA[0], DATA[1]]);
    check(|x| past_value::with().time_step(i32::MAX as usize).of(x), [&[0.0; 2], &[0.0; 3]]);
    assert_fails(past_value::with().time_step(usize::MAX).of(steps("x")), "a delay takes 1 to");
}

#[test]
fn loops_must_run_step_by_step() {
    let (x, data) = (steps("x"), sequences(DATA));
    let two_ways = recurrence(|h| future_value(h + &x));
    assert_fails(two_ways.eval(&[(&x, &data)]), "both past_value and future_value");
    assert_fails(recurrence(|h| &x + reduce_sum(h)).eval(&[(&x, &data)]), "needs whole sequences");
    assert_fails(recurrence(|h| &x + last(gather(&x, h))).eval(&[(&x, &data)]), "loop");
}

#[test]
fn a_false_start_flag_goes_on_from_the_last_minibatch() {
    let x = steps("x");
    let run = |f: &Function, data: &[&[f64]], begins: &[bool]| f.eval(&[(&x, &sequences(data).with_begins(begins)?)]);
    let total = recurrence(|h| h + &x);
    assert_fails(run(&total, DATA, &[true, false]), "sequence 1 is marked as going on");
    assert_eq!(lists(run(&total, DATA, &[true, true])), [&[1.0, 3.0][..], &[5.0, 8.0, 12.0]]);
    assert_eq!(lists(run(&total, &[&[1.0, 1.0], &[]], &[true, false])), [&[1.0, 2.0][..], &[]]);
    assert_eq!(lists(run(&total, &[&[1.0], &[1.0, 1.0]], &[false, false])), [&[3.0][..], &[13.0, 14.0]]);
    let late = past_value::with().initial_state(-1).time_step(3).of(&x).unwrap();
    let pieces = [&[1.0][..], &[2.0], &[3.0, 4.0], &[5.0, 6.0, 7.0, 8.0]].into_iter().enumerate();
    let seen: Vec<_> = pieces.flat_map(|(index, piece)| numbers(run(&late, &[piece], &[index == 0]))).collect();
    assert_eq!(seen, [-1.0, -1.0, -1.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
}

#[test]
fn conditions_are_repeat_counts() {
    let (x, c) = (steps("x"), Variable::input("c", double(Type::sequence([]))).unwrap());
    let (data, counts) = (sequences(DATA), sequences(&[&[0.0, 0.0], &[2.0, 0.0, 1.0]]));
    let arguments = [(&x, &data), (&c, &counts)];
    let check = |f: Result<Function>, expected: [&[f64]; 2]| {
        assert_eq!(lists(f.as_ref().unwrap().eval(&arguments)), expected);
        check_gradients(&f.unwrap(), &arguments);
    };
    check(r#where(&c), [&[], &[0.0, 0.0, 2.0]]);
    check(gather(&x, &c).unwrap() + r#where(&c), [&[], &[5.0, 5.0, 6.0]]);
    check(scatter(gather(&x, &c), &c), [&[0.0, 0.0], &[10.0, 0.0, 4.0]]);
    check(gather(gather(&x, &c), r#where(&c)), [&[], &[4.0, 4.0]]);
    check(scatter(last(&x), is_first(&x)), [&[2.0, 0.0], &[4.0, 0.0, 0.0]]);
    let positions = |counts: &[f64]| r#where(&c)?.eval(&[(&c, &sequences(&[counts]))]);
    assert_eq!(numbers(positions(&[0.5, 0.5, 1.5, 0.0, 0.2, -1.0, 2.0])), [0.0, 2.0, 2.0, 6.0]);
    assert_fails(positions(&[f64::INFINITY]), "asks for inf steps");
    assert_fails(r#where(Variable::input("wide", Type::sequence(2))), "one number for each step");
}

#[test]
fn a_selection_may_keep_nothing_at_all() {
    let none = |x: &Variable| gather(x, x * 0);
    check(|x| none(x), [&[], &[]]);
    check(|x| reduce_sum(none(x)), [&[0.0], &[0.0]]);
    check(|x| last(recurrence(|h| h + none(x))), [&[0.0], &[0.0]]);
    check(|x| softmax(none(x)), [&[], &[]]);
    check(|x| unpack::with().no_mask_output(true).of(none(x), 1.0), [&[], &[]]);
}

#[test]
fn a_random_condition_selects_what_the_same_pass_sees() {
    let (x, data) = (steps("x"), sequences(&[&[1.0; 200]]));
    let dropped = cinetik_graph::ops::dropout::with().dropout_rate(0.5).of(&x).unwrap();
    let kept = gather(&dropped, &dropped * 0.5).unwrap();
    let run = || kept.forward(&[(&x, &data)], &kept.outputs(), &kept.outputs()).unwrap().0[0].to_vec::<f64>().unwrap();
    let runs = [(); 8].map(|()| run());
    assert!(runs.iter().all(|run| (60..140).contains(&run.len()) && run.iter().all(|&value| value == 2.0)));
    assert!(runs.iter().any(|run| run.len() != runs[0].len()));
}

#[test]
fn sparse_steps_stay_sparse() {
    let words = Variable::input("words", Type::sequence(3).sparse()).unwrap();
    let data = Value::one_hot_sequences(3, &[vec![2], vec![0, 1]]).unwrap();
    let ends = last(&words).unwrap().eval(&[(&words, &data)]).unwrap();
    assert!(ends.data().is_sparse());
    assert_eq!(ends.to_vec::<f32>().unwrap(), [0.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
    let before = times(past_value(&words), Array::new([3, 1], vec![1.0f32, 2.0, 3.0]).unwrap()).unwrap();
    assert_eq!(numbers(before.eval(&[(&words, &data)])), [0.0, 0.0, 1.0]);
    assert_eq!(numbers(before.eval(&[(&words, &data.with_begins(&[false; 2]).unwrap())])), [3.0, 2.0, 1.0]);
}

#[test]
fn dynamic_axes_become_static_and_back() {
    let padded = |x: &Variable| unpack::with().no_mask_output(true).of(x, -1.0);
    check(padded, [&[1.0, 2.0, -1.0], &[5.0, 3.0, 4.0]]);
    check(|x| unpack(x, 0.0)?.outputs()[1].clone() + 0, [&[1.0, 1.0, 0.0], &[1.0, 1.0, 1.0]]);
    check(|x| to_sequence(padded(x)), [&[1.0, 2.0, -1.0], &[5.0, 3.0, 4.0]]);
    check(|x| to_sequence_like(padded(x), x)? + x, [&[2.0, 4.0], &[10.0, 6.0, 8.0]]);
    let shorter = |x: &Variable| reduce_sum(reconcile_dynamic_axes(1, x))? - 1;
    check(|x| to_sequence::with().sequence_lengths(shorter(x)).of(padded(x)), [&[1.0], &[5.0, 3.0]]);
    check(|x| to_batch(unpack_batch(last(x))? * Array::from(vec![1.0, -1.0])), [&[2.0], &[-4.0]]);
    let (x, data) = (steps("x"), sequences(DATA));
    let too_long = to_sequence::with().sequence_lengths(last(&x)).of(padded(&x)).unwrap();
    assert_fails(too_long.eval(&[(&x, &data)]), "length 4 is not a whole number from 0 to the operand's 3 steps");
    let too_short = to_sequence_like(splice((last(&x), last(&x))), &x).unwrap();
    assert_fails(too_short.eval(&[(&x, &data)]), "a sequence has 3 steps, but the operand only 2");
    assert_fails(to_sequence(&x), "the batch axis alone");
}

#[test]
fn reconciling_needs_equal_lengths_or_one() {
    let (x, y) = (steps("x"), Variable::input("y", double(Type::sequence([])).along("other")).unwrap());
    let f = reconcile_dynamic_axes(&y, &x).unwrap();
    assert_eq!(f.output().unwrap().dynamic_axes(), DynamicAxes::default_sequence());
    let with = |other: &[&[f64]]| f.eval(&[(&x, &sequences(DATA)), (&y, &sequences(other))]);
    assert_eq!(lists(with(&[&[6.0, 7.0], &[8.0]])), [&[6.0, 7.0][..], &[8.0, 8.0, 8.0]]);
    assert_fails(with(&[&[6.0, 7.0], &[8.0, 9.0]]), "sequence 1 has 2 steps in one and 3 in the other");
}

/// One direction of one layer of a stack, written with ordinary ops from `[W, R, bW, bR]`.
fn written_out(cell: &str, x: &Variable, [w, r, bw, br]: [Array; 4], time_step: isize) -> Result<Function> {
    let (h, c) = (Variable::placeholder("h"), Variable::placeholder("c"));
    let before = |state: &Variable| delay::with().time_step(time_step).of(state);
    let (input, state) = ((times(x, w)? + bw)?, (times(before(&h), r)? + br)?);
    let part = |all: &Function, at: isize| cinetik_graph::ops::slice(all, 0, 2 * at, 2 * at + 2);
    let gate = |at| part(&input, at)? + part(&state, at);
    let next = match cell {
        "lstm" => {
            let memory = ((sigmoid(gate(1))? * before(&c))? + sigmoid(gate(0))? * tanh(gate(2)))?;
            (sigmoid(gate(3))? * tanh(&memory))?.replace_placeholders(&[(c, memory.output()?)])?
        }
        "gru" => {
            let (update, candidate) =
                (sigmoid(gate(1))?, tanh(part(&input, 2)? + sigmoid(gate(0))? * part(&state, 2))?);
            ((&update * before(&h))? + (1.0 - &update)? * candidate)?
        }
        "rnnTanh" => tanh(gate(0))?,
        _ => cinetik_graph::ops::relu(gate(0))?,
    };
    next.replace_placeholders(&[(h, next.output()?)])
}

#[test]
fn a_stack_equals_its_cells_written_out() {
    let x = Variable::input("x", double(Type::sequence(3)).with_gradient()).unwrap();
    let data = Value::from_arrays(&[varied([2, 3], 1.0), varied([4, 3], 2.0)]).unwrap();
    for (cell, units) in [("lstm", 8), ("gru", 6), ("rnnTanh", 2), ("rnnReLU", 2)] {
        let w = Parameter::new("w", [Shape::INFERRED; 2], 0.0).unwrap();
        let stack = optimized_rnnstack::with().bidirectional(true).recurrent_op(cell).of(&x, &w, 2, 2).unwrap();
        assert_eq!(w.shape(), [units * (7 + 8), 2].into());
        w.set_value(varied(w.shape(), 0.0)).unwrap();
        let all = w.value().unwrap().to_vec::<f64>().unwrap();
        let (mut matrices, mut biases) = (&all[..], all[all.len() - 8 * units..].chunks(units));
        let mut layer = x.clone();
        for width in [3, 4] {
            let directions = [1, -1].map(|time_step| {
                let [w, r] = [width, 2].map(|width| {
                    let rows = matrices.split_off(..units * width).unwrap();
                    let columns: Vec<_> = (0..rows.len()).map(|at| rows[at % units * width + at / units]).collect();
                    Array::new([width, units], columns).unwrap()
                });
                let [bw, br] = [(); 2].map(|()| biases.next().unwrap().into());
                written_out(cell, &layer, [w, r, bw, br], time_step)
            });
            layer = splice(directions).unwrap().output().unwrap();
        }
        assert_close(&numbers(stack.eval(&[(&x, &data)])), &numbers((layer + 0).unwrap().eval(&[(&x, &data)])), 1e-12);
        check_gradients(&stack, &[(&x, &data)]);
    }
    assert_fails(optimized_rnnstack(&x, weights([5, 5]), 2, 1), "as many as in shape (28, 2)");
}
