//! Copies graphs, and applies them to new arguments.

use std::sync::Arc;

use cinetik_core::{Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::infer::{self, Trust};
use super::leaf::Leaf;
use super::node::NodeRef;
use super::ring::Ring;
use super::variable::{Source, listed};
use super::walk;
use crate::table::Operands;
use crate::{Block, Function, Operation, Type, Variable, VariableKind, as_composite, combine};

/// What a copy of a graph does with the parameters and constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CloneMethod {
    /// It uses the same ones.
    Share,
    /// It gets its own, with the same values.
    Clone,
    /// It gets constants with the same values.
    Freeze,
}

impl Function {
    /// A copy of the graph that reads the second variable of each pair wherever this one reads the first.
    ///
    /// Inputs and placeholders that have no substitute are copied too. So is a substitute that is computed from a
    /// part of the graph that is copied, so that it reads the copy of that part.
    pub fn clone_graph(&self, method: CloneMethod, substitutions: &[(Variable, Variable)]) -> Result<Self> {
        // A substitute for a result takes the place of the root itself, which no node of the graph reads.
        let replaces_root = substitutions.iter().any(|(old, _)| old.node().is_some_and(|it| it.id() == self.root.id()));
        let whole = if replaces_root { combine(self, &self.name())? } else { self.clone() };
        let mut copier = Copier::new(method, substitutions);
        let entangled = copier.set_aside_entangled(&whole, substitutions);
        let copy = copier.graph(&whole)?;
        if !entangled.is_empty() {
            let stand_ins: Vec<_> =
                entangled.iter().filter_map(|(old, _)| copier.substitutes.remove(&old.id())).collect();
            let computed = copier.graph(&combine(Vec::from_iter(entangled.iter().map(|(_, new)| new)), "")?)?;
            let used = copy.placeholders();
            let pairs = stand_ins.into_iter().zip(computed.outputs()).filter(|(stand_in, _)| used.contains(stand_in));
            copy.replace_placeholders(&pairs.collect::<Vec<_>>())?;
        }
        let owner = || copy.output().ok()?.owner().filter(|owner| replaces_root && owner.outputs().len() == 1);
        Ok(owner().map_or(copy.clone(), |owner| as_composite(&owner, "")))
    }

    /// A copy that shares the parameters and reads `arguments` in place of its [`Function::signature`].
    pub fn apply(&self, arguments: impl Operands) -> Result<Self> {
        let (formal, actual) = (self.signature(), arguments.into_variables()?);
        let (label, wanted, given) = (self.root.label(), formal.len(), actual.len());
        ensure!(wanted == given, "{label} takes {wanted} arguments ({}), but {given} were given", listed(&formal));
        let kept = self.surroundings().into_iter().map(|variable| (variable.clone(), variable));
        Copier::new(CloneMethod::Share, &kept.chain(formal.into_iter().zip(actual)).collect::<Vec<_>>()).graph(self)
    }
}

struct Copier {
    method: CloneMethod,
    /// By the id of a variable of the original: what the copy reads instead.
    substitutes: FxHashMap<usize, Variable>,
}

impl Copier {
    fn new(method: CloneMethod, substitutions: &[(Variable, Variable)]) -> Self {
        Self { method, substitutes: substitutions.iter().map(|(old, new)| (old.id(), new.clone())).collect() }
    }

    /// The nodes to be copied, the root first.
    fn originals(&self, function: &Function) -> Vec<NodeRef> {
        walk::nodes(&function.root, |input| !self.substitutes.contains_key(&input.id()))
    }

    /// The substitutions whose new variable is, or is computed from, something to be copied. A placeholder stands in for each.
    fn set_aside_entangled<'a>(
        &mut self,
        function: &Function,
        substitutions: &'a [(Variable, Variable)],
    ) -> Vec<&'a (Variable, Variable)> {
        let originals = self.originals(function);
        let is_shared = |leaf: &Variable| leaf.has_value() && self.method == CloneMethod::Share;
        let is_copied =
            |input: &Variable| !input.is_output() && !is_shared(input) && !self.substitutes.contains_key(&input.id());
        let mut copied: FxHashSet<_> =
            originals.iter().flat_map(|node| node.inputs()).filter(is_copied).map(|leaf| leaf.id()).collect();
        // Merely applying a function must not take time in proportion to the graph of its arguments.
        if copied.is_empty() && substitutions.iter().all(|(old, _)| !old.is_output()) {
            return Vec::new();
        }
        copied.extend(originals.iter().map(NodeRef::id));
        let reads_copied = |new: &Variable| {
            let touches = |node: &NodeRef| {
                copied.contains(&node.id()) || node.inputs().iter().any(|it| copied.contains(&it.id()))
            };
            new.node().map_or(copied.contains(&new.id()), |root| walk::nodes(root, |_| true).iter().any(touches))
        };
        let entangled = substitutions.iter().filter(|(old, new)| old != new && reads_copied(new));
        let stand_in = |(old, new): &&(Variable, Variable)| {
            self.substitutes.insert(old.id(), Variable::typed_placeholder("", new.ty()));
        };
        entangled.inspect(stand_in).collect()
    }

    fn graph(&mut self, function: &Function) -> Result<Function> {
        let originals = self.originals(function);
        let copies: Vec<_> = originals.iter().map(shell).collect();
        let copy_of: FxHashMap<_, _> = originals.iter().map(NodeRef::id).zip(&copies).collect();
        let wired = originals.iter().zip(&copies).try_for_each(|(original, copy)| self.wire(original, copy, &copy_of));
        let groups = wired.and_then(|()| infer::ordered(&copies)).inspect_err(|_| {
            // No ring is recorded yet that would free a loop.
            copies.iter().for_each(|copy| drop(std::mem::take(&mut *copy.inputs.write())));
        })?;
        groups.iter().filter(|(_, is_loop)| *is_loop).for_each(|(members, _)| Ring::record(members));
        for (members, is_loop) in &groups {
            members.iter().try_for_each(clone_user_function)?;
            if *is_loop {
                // The original's types may contradict the substitutes.
                members.iter().for_each(|member| member.output_types.write().fill(Type::unknown()));
            }
            infer::group(members, *is_loop, Trust::default())?;
        }
        for (index, output) in originals[0].outputs().iter().enumerate().take(originals[0].output_names.len()) {
            self.substitutes.entry(output.id()).or_insert_with(|| copies[0].output(index));
        }
        Ok(Function::of_node(copies[0].clone()).restore_composite(&function.name(), None))
    }

    /// Gives `copy` its inputs and, if it is a block, its own body.
    fn wire(&mut self, original: &NodeRef, copy: &NodeRef, copy_of: &FxHashMap<usize, &NodeRef>) -> Result<()> {
        let mut inputs: Vec<_> = original.inputs().iter().map(|input| self.variable(input, copy_of)).collect();
        if let Operation::Block(block) = original.operation() {
            let mut arguments = inputs.split_off(block.values().len());
            // As in CNTK, each takes the name of what it now stands for.
            let mut placeholders: Vec<_> = arguments.iter().map(|outer| Variable::placeholder(outer.name())).collect();
            let pairs = block.placeholders().iter().map(Variable::id).zip(placeholders.iter().cloned());
            let mut substitutes: FxHashMap<_, _> = pairs.collect();
            for (old, mut new) in block.values().iter().zip(inputs) {
                // What replaces a parameter, but is computed outside, becomes one more argument.
                if !new.has_value() {
                    placeholders.push(Variable::placeholder(old.name()));
                    arguments.push(std::mem::replace(&mut new, placeholders[placeholders.len() - 1].clone()));
                }
                substitutes.insert(old.id(), new);
            }
            let body = Self { method: self.method, substitutes }.graph(block.body())?;
            let block = Block::new(block.op_name(), &body, placeholders)?.with_attributes(block.attributes().clone());
            inputs = block.values().iter().cloned().chain(arguments).collect();
            block.claim(&inputs)?;
            *copy.operation.write() = Operation::Block(Arc::new(block));
        }
        *copy.inputs.write() = inputs;
        Ok(())
    }

    fn variable(&mut self, original: &Variable, copy_of: &FxHashMap<usize, &NodeRef>) -> Variable {
        let method = self.method;
        let copy = || match &original.0 {
            Source::Output(node, index) => copy_of[&node.id()].output(*index),
            Source::Leaf(_) if original.has_value() && method == CloneMethod::Share => original.clone(),
            Source::Leaf(leaf) => {
                let frozen = original.has_value() && method == CloneMethod::Freeze;
                let kind = if frozen { VariableKind::Constant } else { leaf.kind };
                let ty = Type { needs_gradient: original.needs_gradient() && !frozen, ..original.ty() };
                Leaf::variable(kind, None, &leaf.name, ty, original.contents())
            }
        };
        self.substitutes.entry(original.id()).or_insert_with(copy).clone()
    }
}

/// A copy of `node` without inputs.
fn shell(node: &NodeRef) -> NodeRef {
    let copy = NodeRef::new(node.operation(), Vec::new(), &node.name.read(), None, node.output_names.to_vec());
    *copy.output_types.write() = node.output_types.read().clone();
    *copy.custom_attributes.write() = node.custom_attributes.read().clone();
    copy
}

fn clone_user_function(node: &NodeRef) -> Result<()> {
    if let Operation::User(user) = node.operation()
        && let Some(copy) = user.clone_for(&node.inputs())?
    {
        copy.attach(Function::of_node(node.clone()).downgrade());
        *node.operation.write() = Operation::User(copy);
    }
    Ok(())
}
