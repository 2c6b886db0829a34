use cinetik_core::{DataType, Shape};
use cinetik_graph::ops::sequence::past_value;
use cinetik_graph::ops::{plus, splice, tanh, times};
use cinetik_graph::table::{self, Argument};
use cinetik_graph::{CloneMethod, DynamicAxes, Function, Item, Parameter, Type, Variable, as_block, combine};

use super::*;

fn dense(outputs: usize) -> Function {
    let w = Parameter::new("w", [Shape::INFERRED, outputs], 0.5).unwrap();
    let b = Parameter::new("b", outputs, 1.0).unwrap();
    Function::block_of("Dense", [Variable::placeholder("x")], "d", |[x]| times(x, &w) + &b).unwrap()
}

#[test]
fn applying_a_block_settles_its_parameters() {
    let (layer, x) = (dense(2), Variable::input("x", double(Type::batch(3))).unwrap());
    assert!(layer.output().unwrap().shape().is_unknown());
    assert_fails(layer.parameters()[0].value(), "still to be inferred");
    let model = layer.apply(&x).unwrap();
    assert_eq!(model.parameters(), layer.parameters());
    assert_eq!(layer.parameters()[0].ty(), double(Type::tensor([3, 2])).with_gradient());
    assert_eq!(numbers(model.eval(&[(&x, &Value::batch(3, &[1.0, 2.0, 3.0]).unwrap())])), [4.0, 4.0]);
    assert_fails(layer.apply(Variable::input("y", double(Type::batch(5)))), "Dense 'd'");
    assert_fails(layer.apply([&x, &x]), "takes 1 arguments");
}

#[test]
fn inputs_come_in_cntk_order() {
    let (x, w, b) = (Variable::input("x", double(Type::batch(2))).unwrap(), weights([2, 2]), weights(2));
    let u = weights([2, 2]);
    let f = (times(times(&x, &w), &u) + &b).unwrap();
    assert_eq!(f.inputs(), [x.clone(), w.clone().into(), u.clone().into(), b.clone().into()]);
    assert_eq!((f.arguments(), f.parameters()), (vec![x], vec![u, w, b]));
}

#[test]
fn inference_goes_round_a_loop() {
    let x = Variable::input("x", Type::sequence(3)).unwrap();
    let w = Parameter::new("w", [Shape::INFERRED, 4], 0.1).unwrap();
    let h = recurrence(|h| tanh(times(splice((&x, h)), &w)));
    assert_eq!((h.output().unwrap().shape(), w.shape()), (4.into(), [7, 4].into()));
    assert_eq!(h.output().unwrap().dynamic_axes(), DynamicAxes::default_sequence());
    assert_eq!(h.clone_graph(CloneMethod::Clone, &[]).unwrap().output().unwrap().shape(), 4.into());
}

#[test]
fn a_guess_that_broadcasts_is_the_last_resort() {
    let (x, gate) =
        (Variable::input("x", Type::sequence(3)).unwrap(), Variable::input("g", Type::sequence(1)).unwrap());
    let w = Parameter::new("w", [Shape::INFERRED, 3], 0.1).unwrap();
    recurrence(|h| times(h * &gate, &w) + &x);
    assert_eq!(w.shape(), [3, 3].into());
    assert_eq!(recurrence(|h| h + &gate).output().unwrap().shape(), 1.into());
}

#[test]
fn a_failed_replacement_leaves_the_graph_usable() {
    let (x, p) = (steps("x"), Variable::placeholder("p"));
    let f = plus::with().name("sum").of(&x, &p).unwrap();
    assert_fails(f.replace_placeholder(&f), "Plus 'sum' depends on its own output without a delay");
    assert_fails(f.eval(&[(&x, &sequences(&[&[1.0]]))]), "must be replaced");
    assert_fails(f.replace_placeholders(&[(Variable::placeholder("q"), x.clone())]), "not a placeholder of");
    f.replace_placeholder(past_value(&f)).unwrap();
    assert_eq!(lists(f.eval(&[(&x, &sequences(&[&[1.0, 2.0, 3.0]]))])), [[1.0, 3.0, 6.0]]);
}

#[test]
fn a_cycle_beside_a_delay_in_a_block_is_an_error() {
    let (x, p) = (steps("x"), Variable::placeholder("p"));
    let f = Function::block_of("Both", [x.clone(), p], "", |[x, p]| past_value(x) + p).unwrap();
    f.replace_placeholder(&f).unwrap();
    assert_fails(f.eval(&[(&x, &sequences(&[&[1.0]]))]), "without a delay");
}

#[test]
fn clones_share_copy_or_freeze() {
    let x = Variable::input("x", Type::batch(1)).unwrap();
    let model = dense(1).apply(&x).unwrap();
    let copy = |method| model.clone_graph(method, &[(x.clone(), x.clone())]).unwrap();
    let copies = [CloneMethod::Share, CloneMethod::Clone, CloneMethod::Freeze].map(copy);
    model.parameters()[1].set_value(vec![7.0f32]).unwrap();
    let two = Value::batch(1, &[2.0f32]).unwrap();
    assert_eq!(copies.each_ref().map(|f| numbers(f.eval(&[(&x, &two)]))[0]), [8.0, 2.0, 2.0]);
    assert_eq!(copies.each_ref().map(|f| f.parameters().len()), [2, 2, 0]);
    assert_ne!(model.clone_graph(CloneMethod::Share, &[]).unwrap().arguments(), [x]);
}

#[test]
fn a_parameter_in_a_block_can_be_replaced_by_an_output() {
    let x = Variable::input("x", Type::batch(1)).unwrap();
    let model = dense(1).apply(&x).unwrap();
    let pairs = [(x.clone(), x.clone()), (model.parameters()[1].clone().into(), (&x * 10).unwrap().output().unwrap())];
    let copy = model.clone_graph(CloneMethod::Share, &pairs).unwrap();
    assert_eq!(numbers(copy.eval(&[(&x, &Value::batch(1, &[2.0f32]).unwrap())])), [21.0]);
}

#[test]
fn a_substitute_made_from_the_graph_reads_the_copy() {
    let (x, data) = (steps("x"), sequences(&[&[1.0, 2.0]]));
    let eval = |copy: Result<Function>| {
        let copy = copy.unwrap();
        assert_eq!((copy.arguments().len(), copy.parameters().len()), (1, 0));
        numbers(copy.eval(&[(&copy.arguments()[0], &data)]))
    };
    let h = (&x * Parameter::from_array("w", 2.0)).unwrap();
    let g = (&h + 3).unwrap().output().unwrap();
    let pair = (g.clone(), ((&h * 10).unwrap() + &g).unwrap().output().unwrap());
    assert_eq!(eval((&g * &h).unwrap().clone_graph(CloneMethod::Freeze, &[pair])), [50.0, 188.0]);
    let y = steps("y");
    assert_eq!(
        eval((&x * &y).unwrap().clone_graph(CloneMethod::Share, &[(y, (&x + 1).unwrap().output().unwrap())])),
        [2.0, 6.0]
    );
    let state = Variable::placeholder("state");
    let sum = (past_value(&state) + &x).unwrap();
    assert_eq!(eval(sum.clone_graph(CloneMethod::Share, &[(state, sum.output().unwrap())])), [1.0, 3.0]);
}

#[test]
fn blocks_check_their_arguments() {
    let (x, p) = (items("x"), Variable::placeholder("p"));
    assert_fails(as_block(&(&p + &x).unwrap(), &[(p.clone(), x.clone())], "B", ""), "no placeholder");
    assert_fails(as_block(&tanh(&p).unwrap(), &[], "B", ""), "nothing is mapped");
    let nest = |f: Function, _| {
        let p = Variable::placeholder("");
        as_block(&f, &[(f.arguments()[0].clone(), p)], "B", "")
    };
    assert_fails((0..100).try_fold(tanh(&p).unwrap(), nest), "at most 64 deep");
}

#[test]
fn blocks_that_share_a_body_cannot_double_for_ever() {
    let p = Variable::typed_placeholder("p", Type::batch(1));
    let double = |body: Function, _| {
        let (inner, outer) = (body.arguments().remove(0), Variable::placeholder(""));
        let [one, other] = [0, 1].map(|_| as_block(&body, &[(inner.clone(), outer.clone())], "B", ""));
        one? + other?
    };
    assert_fails((0..40).try_fold(tanh(&p).unwrap(), double), "the limit is 1048576");
}

#[test]
fn a_rank_has_a_limit() {
    let x = Variable::input("x", Type::batch([1; 32])).unwrap();
    assert_fails(cinetik_graph::ops::expand_dims(&x, 0), "rank 33 is over the limit of 32");
    assert_fails(Variable::input("x", Type::batch([1; 33])), "rank 33 is over the limit of 32");
}

#[test]
fn search_enters_blocks_to_a_depth() {
    let inner = |[x]: &[Variable; 1]| tanh::with().name("inner").of(x);
    let f = Function::block_of("B", [items("x")], "outer", inner).unwrap();
    assert_eq!(f.find_by_name("inner", 0).unwrap(), None);
    assert!(matches!(f.find_by_name("inner", 1).unwrap(), Some(Item::Function(it)) if it.op_name() == "Tanh"));
    assert_eq!(f.find_all_with_name("x", 1).len(), 1);
    assert_fails(combine((items("x"), items("x")), "").unwrap().find_by_name("x", 0), "2 functions or variables");
}

#[test]
fn mismatches_name_the_op_and_its_operands() {
    let input = |ty| Variable::input("v", ty).unwrap();
    assert_fails(input(Type::batch(2)) + input(Type::batch(3)), "Plus of Input('v', [#], (2)), Input('v', [#], (3))");
    assert_fails(input(Type::batch(2)) + input(double(Type::batch(2))), "mix float32 and float64");
    assert_fails(input(Type::sequence(2)) + input(Type::sequence(2).along("other")), "different sequence axes");
    assert_fails(past_value(input(Type::batch(2))), "no sequence axis");
    assert_fails(Variable::input("v", Type::batch([1 << 32, 1 << 32])), "too many elements");
}

#[test]
fn a_number_takes_the_type_of_its_neighbour() {
    let x = items("x");
    let f = (0.1 * &x).unwrap();
    assert_eq!(f.constants()[0].data_type(), Some(DataType::Float64));
    assert_eq!(numbers(f.eval(&[(&x, &batch(&[1.0]))])), [0.1]);
}

#[test]
fn the_table_calls_ops_by_name() {
    let (op, x) = (table::find("sequence", "past_value").unwrap(), steps("x"));
    assert_eq!(op.parameters.iter().map(|it| it.name).collect::<Vec<_>>(), ["x", "initial_state", "time_step", "name"]);
    assert_eq!(op.parameters[2].default.unwrap()().unwrap(), Argument::Int(1));
    let f = op.call(vec![Some(Argument::Variable(x.clone())), Some(Argument::Int(9))]).unwrap();
    assert_eq!(lists(f.eval(&[(&x, &sequences(&[&[1.0, 2.0]]))])), [[9.0, 1.0]]);
    assert_fails(op.call(Vec::new()), "past_value: argument 'x': it is missing");
    assert!(table::find("sequence", "where").is_some());
}

#[test]
fn a_long_chain_is_built_copied_run_and_dropped_on_a_small_stack() {
    let work = || {
        let (x, p) = (items("x"), Variable::placeholder("p"));
        let chain = (0..20_000).try_fold(combine(&p, "").unwrap(), |f, _| f + 1).unwrap();
        assert_eq!(numbers(chain.apply(&x).unwrap().eval(&[(&x, &batch(&[0.5]))])), [20_000.5]);
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}
