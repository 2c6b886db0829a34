//! Replaces placeholders in place, which is how loops are closed.

use cinetik_core::{Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::infer::{self, Trust};
use super::node::NodeRef;
use super::ring::Ring;
use super::walk;
use crate::table::Operand;
use crate::{Function, Variable};

impl Function {
    /// Makes the graph read the second variable of each pair wherever it read the first, a placeholder.
    ///
    /// A replacement may be an output of this same graph, if the loop so closed passes through a delay. After an
    /// error the graph still has its placeholders.
    pub fn replace_placeholders(&self, replacements: &[(Variable, Variable)]) -> Result<Self> {
        let table: FxHashMap<_, _> = replacements.iter().map(|(old, new)| (old.id(), new)).collect();
        let mut edits = Vec::new();
        for node in walk::nodes(&self.root, infer::is_open) {
            let replaced = node.inputs().into_iter().enumerate().filter(|(_, input)| table.contains_key(&input.id()));
            edits.extend(replaced.map(|(position, old)| (node.clone(), position, old)));
        }
        let found: FxHashSet<_> = edits.iter().map(|(_, _, old)| old.id()).collect();
        for (old, _) in replacements {
            ensure!(old.is_placeholder(), "{old} cannot be replaced, as it is not a placeholder");
            ensure!(found.contains(&old.id()), "{old} is not a placeholder of {}", self.root.label());
        }
        edits.iter().for_each(|(node, position, old)| node.inputs.write()[*position] = table[&old.id()].clone());
        let nodes = walk::nodes(&self.root, infer::is_open);
        let before: Vec<_> = nodes.iter().map(|node| node.output_types.read().clone()).collect();
        connect(&nodes).inspect_err(|_| {
            edits.into_iter().for_each(|(node, position, old)| node.inputs.write()[position] = old);
            for (node, types) in nodes.iter().zip(before) {
                *node.output_types.write() = types;
                node.set_open(true);
            }
        })?;
        Ok(self.clone())
    }

    /// Replaces the only placeholder.
    pub fn replace_placeholder(&self, replacement: impl Operand) -> Result<Self> {
        let placeholders = self.placeholders();
        ensure!(placeholders.len() == 1, "{} has {} placeholders, not one", self.root.label(), placeholders.len());
        self.replace_placeholders(&[(placeholders[0].clone(), replacement.into_variable()?)])
    }
}

/// Infers the types of `nodes`, whose inputs have changed, and records the loops among them.
fn connect(nodes: &[NodeRef]) -> Result<()> {
    let groups = infer::ordered(nodes)?;
    groups.iter().try_for_each(|(members, is_loop)| infer::group(members, *is_loop, Trust::default()))?;
    groups.iter().filter(|(_, is_loop)| *is_loop).for_each(|(members, _)| Ring::record(members));
    Ok(())
}
