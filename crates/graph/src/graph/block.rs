//! Graphs that pass for one op.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cinetik_core::{Dictionary, Result, ensure};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::infer::{self, Trust};
use super::walk;
use crate::{Function, Operation, Type, Variable, as_composite};

/// Work on a block recurses into the blocks inside it, which this bounds.
const DEEPEST: usize = 64;
/// Blocks may share a body, so a few nested ones could stand for any number of ops.
const MOST_OPS: usize = 1 << 20;

/// The inside of a block. The block's inputs are the body's parameters and constants, then one for each placeholder.
pub struct Block {
    op_name: String,
    body: Function,
    placeholders: Vec<Variable>,
    values: Vec<Variable>,
    attributes: Dictionary,
    depth: usize,
    /// How many ops it has once all blocks are inlined.
    ops: usize,
    pub(super) has_delay: bool,
    /// The body's types follow the block's inputs, so only one function can use it.
    claimed: AtomicBool,
    /// The inputs, by uid, for which the body's types were last inferred.
    inferred_for: Mutex<Vec<(String, Type, Trust)>>,
}

/// Wraps `body` as one op. `arguments` pairs each of its placeholders with the variable that it stands for.
pub fn as_block(body: &Function, arguments: &[(Variable, Variable)], op_name: &str, name: &str) -> Result<Function> {
    let (placeholders, actual): (_, Vec<_>) = arguments.iter().cloned().unzip();
    Block::new(op_name, body, placeholders)?.apply(actual, name, None)
}

impl Block {
    /// A block whose `body` has no arguments but `placeholders`.
    pub fn new(op_name: &str, body: &Function, placeholders: Vec<Variable>) -> Result<Self> {
        let body = as_composite(body, "");
        let mut mapped = FxHashSet::default();
        for placeholder in &placeholders {
            ensure!(placeholder.is_placeholder(), "block {op_name}: argument {placeholder} is not a placeholder");
            ensure!(mapped.insert(placeholder.id()), "block {op_name}: {placeholder} is mapped twice");
        }
        let (values, arguments): (Vec<_>, Vec<_>) = body.stored_inputs().into_iter().partition(Variable::has_value);
        for argument in arguments {
            ensure!(argument.is_placeholder(), "block {op_name}: its body uses {argument}, which is no placeholder");
            ensure!(mapped.contains(&argument.id()), "block {op_name}: nothing is mapped to {argument} of its body");
        }
        let (mut depth, mut ops, mut has_delay) = (1, 0, false);
        for operation in walk::nodes(&body.root, |_| true).iter().map(|node| node.operation()) {
            has_delay |= operation.delays(0);
            ops += 1;
            if let Operation::Block(inner) = operation {
                (depth, ops) = (depth.max(inner.depth + 1), ops + inner.ops);
            }
        }
        ensure!(depth <= DEEPEST, "block {op_name}: blocks may lie at most {DEEPEST} deep in one another");
        ensure!(
            ops <= MOST_OPS,
            "block {op_name} has {ops} ops with those of the blocks in it: the limit is {MOST_OPS}"
        );
        Ok(Self {
            op_name: op_name.into(),
            body,
            placeholders,
            values,
            attributes: Dictionary::new(),
            depth,
            ops,
            has_delay,
            claimed: false.into(),
            inferred_for: Mutex::default(),
        })
    }

    pub fn with_attributes(self, attributes: Dictionary) -> Self {
        Self { attributes, ..self }
    }

    /// The function that gives the block `arguments`, one for each placeholder. A `uid` rebuilds a stored model.
    pub fn apply(self, arguments: Vec<Variable>, name: &str, uid: Option<&str>) -> Result<Function> {
        let inputs = self.values.iter().cloned().chain(arguments).collect();
        Function::new(Operation::Block(Arc::new(self)), inputs, name, uid)
    }

    pub fn op_name(&self) -> &str {
        &self.op_name
    }

    /// The composite inside.
    pub fn body(&self) -> &Function {
        &self.body
    }

    /// The body's stand-ins for the block's last inputs, in their order.
    pub fn placeholders(&self) -> &[Variable] {
        &self.placeholders
    }

    /// The parameters and constants inside, which are the block's first inputs.
    pub fn values(&self) -> &[Variable] {
        &self.values
    }

    pub fn attributes(&self) -> &Dictionary {
        &self.attributes
    }

    pub(super) fn claim(&self, inputs: &[Variable]) -> Result<()> {
        let (op_name, wanted) = (&self.op_name, self.placeholders.len());
        let fits = inputs.strip_prefix(&self.values[..]).is_some_and(|arguments| arguments.len() == wanted);
        ensure!(fits, "block {op_name} takes its own parameters and constants, then {wanted} arguments");
        ensure!(!self.claimed.swap(true, Ordering::Relaxed), "block {op_name} is in use: clone its function instead");
        Ok(())
    }

    /// The types of the outputs, given the block's `inputs`.
    pub(super) fn infer(&self, inputs: &[Variable], trust: Trust) -> Result<Vec<Type>> {
        let state = || inputs.iter().map(|input| (input.origin().1, input.ty(), trust)).collect::<Vec<_>>();
        if inputs.is_empty() || *self.inferred_for.lock() != state() {
            self.inferred_for.lock().clear();
            let arguments = || self.placeholders.iter().zip(&inputs[self.values.len()..]);
            for (leaf, argument) in arguments().filter_map(|(inner, outer)| Some((inner.as_leaf()?, outer))) {
                let (ty, origin) = (argument.ty(), argument.origin());
                (*leaf.ty.write(), *leaf.stands_for.write()) = (ty, Some(origin));
            }
            infer::graph(&self.body.root, trust)?;
            for (inner, outer) in arguments() {
                infer::refine(outer, &inner.ty())?;
            }
            *self.inferred_for.lock() = state();
        }
        Ok(self.body.outputs().iter().map(Variable::ty).collect())
    }
}

impl Function {
    /// Wraps the graph that `build` makes of stand-ins for `operands` as one op. Composite ops are written this way.
    pub fn block_of<const N: usize>(
        op_name: &str,
        operands: [Variable; N],
        name: &str,
        build: impl FnOnce(&[Variable; N]) -> Result<Self>,
    ) -> Result<Self> {
        let placeholders = operands.each_ref().map(Variable::stand_in);
        let body = build(&placeholders).map_err(|error| error.within(op_name))?;
        Block::new(op_name, &body, placeholders.into())?.apply(operands.into(), name, None)
    }

    /// For a block: each placeholder of its body with the variable that it stands for.
    pub fn block_arguments(&self) -> Option<Vec<(Variable, Variable)>> {
        let block = self.block()?;
        Some(block.placeholders.iter().cloned().zip(self.operands().split_off(block.values.len())).collect())
    }
}

impl Variable {
    /// A placeholder that stands for this variable in the body of a block.
    pub fn stand_in(&self) -> Self {
        let placeholder = Self::typed_placeholder(self.name(), self.ty());
        if let Some(leaf) = placeholder.as_leaf() {
            *leaf.stands_for.write() = Some(self.origin());
        }
        placeholder
    }
}
