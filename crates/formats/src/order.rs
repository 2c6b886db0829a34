//! The order in which files list functions.

use std::collections::HashSet;
use std::hash::Hash;

/// All that `roots` reach, each after its `inputs`, but for those through which it is part of a loop.
pub(crate) fn inputs_first<T: Clone + Eq + Hash>(roots: Vec<T>, mut inputs: impl FnMut(&T) -> Vec<T>) -> Vec<T> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<_> = roots.into_iter().rev().map(|root| (root, false)).collect();
    while let Some((item, inputs_done)) = pending.pop() {
        if inputs_done {
            order.push(item);
        } else if seen.insert(item.clone()) {
            let next = inputs(&item);
            pending.push((item, true));
            pending.extend(next.into_iter().rev().map(|input| (input, false)));
        }
    }
    order
}
