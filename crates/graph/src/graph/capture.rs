//! Functions that, like closures, read variables of the graph around them as well as their own arguments.

use rustc_hash::{FxHashMap, FxHashSet};

use super::walk;
use crate::{Function, Variable};

impl Function {
    /// The [`arguments`](Self::arguments) that [`apply`](Self::apply) replaces: all that are not captured.
    pub fn signature(&self) -> Vec<Variable> {
        self.arguments().into_iter().filter(|argument| !self.captured().contains(argument)).collect()
    }

    /// What an application reads in place: the captured variables, and what is computed from them alone.
    pub(super) fn surroundings(&self) -> Vec<Variable> {
        if self.captured().is_empty() {
            return Vec::new();
        }
        let nodes = walk::nodes(&self.root, |_| true);
        let mut readers = FxHashMap::<usize, Vec<_>>::default();
        for node in &nodes {
            node.inputs().iter().for_each(|input| readers.entry(input.id()).or_default().push(node));
        }
        let (mut pending, mut own) = (self.signature(), FxHashSet::default());
        while let Some(variable) = pending.pop() {
            if own.insert(variable.id()) {
                pending.extend(readers.get(&variable.id()).into_iter().flatten().flat_map(|node| node.outputs()));
            }
        }
        nodes.iter().flat_map(|node| node.inputs()).filter(|input| !own.contains(&input.id())).collect()
    }
}
