//! Visits the functions and variables of a graph.

use std::sync::OnceLock;

use cinetik_core::{Result, ensure};
use rustc_hash::FxHashSet;

use super::leaf::{Constant, Parameter};
use super::node::NodeRef;
use crate::{Function, Operation, Variable};

/// What a search finds: a primitive, block or user function, or a variable that none computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Function(Function),
    Variable(Variable),
}

impl Item {
    pub fn name(&self) -> String {
        match self {
            Self::Function(function) => function.name(),
            Self::Variable(variable) => variable.name().into(),
        }
    }
}

/// Depth first from `root`, each function before its inputs, which `inputs` gives in the order to visit them.
pub(super) fn walk(root: &NodeRef, mut inputs: impl FnMut(&Function) -> Vec<Variable>) -> Vec<Item> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending = vec![Item::Function(Function::of_node(root.clone()))];
    while let Some(item) = pending.pop() {
        match &item {
            Item::Function(function) if seen.insert(function.root.id()) => {
                let item = |input: Variable| input.owner().map_or(Item::Variable(input), Item::Function);
                pending.extend(inputs(function).into_iter().rev().map(item));
            }
            Item::Variable(variable) if seen.insert(variable.id()) => {}
            _ => continue,
        }
        found.push(item);
    }
    found
}

/// The nodes that `root` reaches through the inputs that `follow` accepts, itself first.
pub(super) fn nodes(root: &NodeRef, follow: impl Fn(&Variable) -> bool) -> Vec<NodeRef> {
    let inputs = |f: &Function| f.root.inputs.read().iter().filter(|v| v.is_output() && follow(v)).cloned().collect();
    let node = |item| if let Item::Function(function) = item { Some(function.root) } else { None };
    walk(root, inputs).into_iter().filter_map(node).collect()
}

impl Function {
    /// The inputs of a primitive, block or user function. For a composite, every variable that it does not compute.
    pub fn inputs(&self) -> Vec<Variable> {
        if self.is_composite() { self.leaves(Self::operands) } else { self.operands() }
    }

    /// The inputs and placeholders, which a caller supplies.
    pub fn arguments(&self) -> Vec<Variable> {
        // A call that names no variables asks for these, and should not have to walk the graph.
        if let Some(known) = self.known_arguments().and_then(OnceLock::get) {
            return known.clone();
        }
        let arguments = distinct(self.inputs().into_iter().filter(|input| !input.has_value()));
        if let Some(known) = self.known_arguments().filter(|_| !arguments.iter().any(Variable::is_placeholder)) {
            known.get_or_init(|| arguments.clone());
        }
        arguments
    }

    pub fn parameters(&self) -> Vec<Parameter> {
        self.stored_inputs().into_iter().filter(Variable::is_parameter).map(Parameter).collect()
    }

    pub fn constants(&self) -> Vec<Constant> {
        self.stored_inputs().into_iter().filter(Variable::is_constant).map(Constant).collect()
    }

    pub fn placeholders(&self) -> Vec<Variable> {
        self.stored_inputs().into_iter().filter(Variable::is_placeholder).collect()
    }

    /// The distinct [`inputs`](Self::inputs) in the order of CNTK's files and C++ API.
    pub fn stored_inputs(&self) -> Vec<Variable> {
        if self.is_composite() { self.leaves(Self::stored_operands) } else { distinct(self.stored_operands()) }
    }

    /// The inputs of the root function.
    pub fn operands(&self) -> Vec<Variable> {
        self.root.inputs()
    }

    /// The same in the order of CNTK's files and C++ API, where matrix products have theirs swapped.
    pub fn stored_operands(&self) -> Vec<Variable> {
        let mut operands = self.operands();
        if matches!(&*self.root.operation.read(), Operation::Primitive(op) if op.code().swaps_operands()) {
            operands.reverse();
        }
        operands
    }

    fn leaves(&self, operands: fn(&Self) -> Vec<Variable>) -> Vec<Variable> {
        let leaf = |item| if let Item::Variable(variable) = item { Some(variable) } else { None };
        walk(&self.root, operands).into_iter().filter_map(leaf).collect()
    }

    /// Every function and variable of the graph, depth first and each before its inputs. The search enters blocks
    /// `depth` levels deep, and there leaves out the placeholders that stand for a block's arguments.
    pub fn search(&self, depth: usize) -> Vec<Item> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(Item::Function(self.root_function()), depth)];
        let item = |input: Variable| input.owner().map_or(Item::Variable(input), Item::Function);
        while let Some((next, depth)) = pending.pop() {
            if !seen.insert(next.clone()) {
                continue;
            }
            if let Item::Function(function) = &next {
                pending.extend(function.operands().into_iter().rev().map(|input| (item(input), depth)));
                if let Some(block) = function.block().filter(|_| depth > 0) {
                    seen.extend(block.placeholders().iter().cloned().map(Item::Variable));
                    pending.push((Item::Function(block.body().root_function()), depth - 1));
                }
            }
            found.push(next);
        }
        found
    }

    /// All that is called `name`, entering blocks `depth` levels deep.
    pub fn find_all_with_name(&self, name: &str, depth: usize) -> Vec<Item> {
        self.search(depth).into_iter().filter(|item| item.name() == name).collect()
    }

    /// The function or variable called `name`. It is an error if there are several.
    pub fn find_by_name(&self, name: &str, depth: usize) -> Result<Option<Item>> {
        let mut found = self.find_all_with_name(name, depth);
        ensure!(found.len() < 2, "{} functions or variables are called '{name}'", found.len());
        Ok(found.pop())
    }
}

fn distinct(variables: impl IntoIterator<Item = Variable>) -> Vec<Variable> {
    let mut seen = FxHashSet::default();
    variables.into_iter().filter(|variable| seen.insert(variable.id())).collect()
}
