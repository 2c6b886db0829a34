//! A view of a graph without its blocks, for the formats that have none.

use std::collections::HashMap;

use cinetik_graph::{Function, Item, Variable};

use crate::order::inputs_first;

pub(crate) struct Inlined {
    /// What each output of a block, and each placeholder of its body, stands for.
    aliases: HashMap<Variable, Variable>,
}

impl Inlined {
    pub fn new(model: &Function) -> Self {
        let mut aliases = HashMap::new();
        for item in model.search(usize::MAX) {
            if let Item::Function(function) = item
                && let (Some(block), Some(arguments)) = (function.block(), function.block_arguments())
            {
                aliases.extend(arguments);
                aliases.extend(function.outputs().into_iter().zip(block.body().outputs()));
            }
        }
        Self { aliases }
    }

    /// The leaf, or output of a primitive or user function, that `variable` is.
    pub fn resolve(&self, variable: &Variable) -> Variable {
        // A loop of blocks that only pass their arguments on has no end.
        let chain = std::iter::successors(Some(variable), |&alias| self.aliases.get(alias));
        chain.take(self.aliases.len() + 1).last().unwrap_or(variable).clone()
    }

    pub fn operands(&self, function: &Function) -> Vec<Variable> {
        function.operands().iter().map(|operand| self.resolve(operand)).collect()
    }

    /// The primitives and user functions that `outputs` need, inputs first.
    pub fn functions(&self, outputs: &[Variable]) -> Vec<Function> {
        let roots = outputs.iter().filter_map(|output| self.resolve(output).owner()).collect();
        inputs_first(roots, |function| self.operands(function).iter().filter_map(Variable::owner).collect())
    }
}
