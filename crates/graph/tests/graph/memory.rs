//! Loops are freed exactly when nothing outside refers to them.

use cinetik_graph::ops::tanh;
use cinetik_graph::{CloneMethod, Item, WeakFunction};

use super::*;

fn nodes(f: &Function) -> Vec<WeakFunction> {
    let weak = |item| if let Item::Function(function) = item { Some(Function::downgrade(&function)) } else { None };
    f.search(usize::MAX).into_iter().filter_map(weak).collect()
}

fn alive(nodes: &[WeakFunction]) -> usize {
    nodes.iter().filter_map(WeakFunction::upgrade).count()
}

#[test]
fn a_loop_lives_as_long_as_any_member_is_held() {
    let x = steps("x");
    let f = recurrence(|h| tanh(h + (&x * 2).unwrap()));
    f.eval(&[(&x, &sequences(&[&[1.0]]))]).unwrap();
    let (all, member) = (nodes(&f), f.operands()[0].clone());
    drop(f);
    assert_eq!(alive(&all), 4);
    let again = cinetik_graph::combine(member, "").unwrap();
    assert_eq!(lists(again.eval(&[(&x, &sequences(&[&[0.0, 1.0]]))])), [[0.0, 2.0]]);
    drop(again);
    assert_eq!(alive(&all), 0);
}

#[test]
fn nested_stacked_and_cloned_loops_are_freed() {
    let x = steps("x");
    let nested = recurrence(|outer| Ok(recurrence(|inner| (inner + &outer)? + &x)));
    let stacked = recurrence(|h| h + &nested);
    let block = Function::block_of("Loop", [stacked.output().unwrap()], "", |[x]| Ok(recurrence(|h| h + x))).unwrap();
    let copy = block.clone_graph(CloneMethod::Clone, &[]).unwrap();
    let (original, copied) = (nodes(&block), nodes(&copy));
    drop((nested, stacked, block));
    assert_eq!((alive(&original), alive(&copied)), (0, copied.len()));
    drop(copy);
    assert_eq!(alive(&copied), 0);
}

#[test]
fn threads_that_wander_round_a_loop_never_see_it_broken() {
    let x = steps("x");
    let f = recurrence(|h| tanh(tanh(h + &x)));
    let all = nodes(&f);
    let wander = |mut at: Function| (0..20_000).for_each(move |_| at = at.operands()[0].owner().unwrap());
    let threads: Vec<_> = vec![f; 4].into_iter().map(|f| std::thread::spawn(move || wander(f))).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    assert_eq!(alive(&all), 0);
}
