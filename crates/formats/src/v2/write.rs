use std::collections::HashMap;

use cinetik_core::{Dictionary, Result};
use cinetik_graph::primitives::OpCode;
use cinetik_graph::{DynamicAxes, Function, Operation, Variable, VariableKind, as_composite};

use super::*;
use crate::dictionary::data_type_code;
use crate::names::Names;
use crate::order::inputs_first;

/// What a file holds of `model`. It shares the model's arrays.
pub fn to_dictionary(model: &Function) -> Result<Dictionary> {
    let mut writer = Writer::default();
    for function in functions(model) {
        writer.add_function(&function)?;
    }
    let composite = writer.composite(&as_composite(model, ""));
    Ok(composite.with("inputs", writer.variables).with("primitive_functions", writer.functions))
}

/// The functions of `model` and of its blocks, in the order of the file.
pub(super) fn functions(model: &Function) -> Vec<Function> {
    inputs_first(vec![model.root_function()], |function| {
        let mut before: Vec<_> = function.stored_operands().iter().filter_map(Variable::owner).collect();
        before.extend(function.block().map(|block| block.body().root_function()));
        before
    })
}

fn named(entries: Dictionary, name: &str) -> Dictionary {
    if name.is_empty() { entries } else { entries.with("name", name) }
}

fn primitive(entries: Dictionary, code: OpCode, attributes: Dictionary) -> Dictionary {
    let entries = entries.with("version", PRIMITIVE_VERSION).with("type", "PrimitiveFunction");
    entries.with("op", code as usize).with("attributes", attributes)
}

#[derive(Default)]
struct Writer {
    variables: Vec<Dictionary>,
    functions: Vec<Dictionary>,
    /// The uid in the file of each variable that it can refer to by now.
    variable_uids: HashMap<Variable, String>,
    function_uids: HashMap<Function, String>,
    /// A graph that joins two loaded models may have a uid twice, which a file may not.
    uids: Names,
}

impl Writer {
    fn function_uid(&mut self, function: &Function) -> String {
        if !self.function_uids.contains_key(function) {
            let uid = self.uids.unique(function.uid());
            self.function_uids.insert(function.clone(), uid);
        }
        self.function_uids[function].clone()
    }

    fn composite(&mut self, composite: &Function) -> Dictionary {
        let entries = Dictionary::new().with("version", COMPOSITE_VERSION).with("type", COMPOSITE);
        let root = self.function_uid(&composite.root_function());
        named(entries, &composite.name()).with("uid", composite.uid()).with("root", root)
    }

    /// The uids of `variables`, which are added to the file unless it has them.
    fn uids(&mut self, variables: &[Variable]) -> Result<Vec<String>> {
        for variable in variables {
            if !self.variable_uids.contains_key(variable) {
                self.add_variable(variable)?;
            }
        }
        Ok(variables.iter().map(|variable| self.variable_uids[variable].clone()).collect())
    }

    /// Where our ops repeat an operand along the sequences of another, CNTK's need an op that does so.
    fn input_uids(&mut self, function: &Function, operands: &[Variable]) -> Result<Vec<String>> {
        let mut uids = self.uids(operands)?;
        let axes = DynamicAxes::common(&function.operands().iter().map(Variable::ty).collect::<Vec<_>>());
        let aligns = axes.is_sequence() && matches!(function.operation(), Operation::Primitive(op) if op.aligns_rows());
        let Some(like) = operands.iter().position(|x| aligns && x.dynamic_axes() == axes) else { return Ok(uids) };
        for (index, operand) in operands.iter().enumerate() {
            if ![&axes, &DynamicAxes::None, &DynamicAxes::Unknown].contains(&&operand.dynamic_axes()) {
                let uid = self.uids.unique(&format!("{}_Repeated", function.uid()));
                let entries =
                    Dictionary::new().with("uid", uid.as_str()).with("inputs", vec![&*uids[index], &uids[like]]);
                self.functions.push(primitive(entries, OpCode::ReconcileDynamicAxis, Dictionary::new()));
                uids[index] = output_uid(&uid, 0);
            }
        }
        Ok(uids)
    }

    fn add_variable(&mut self, variable: &Variable) -> Result<()> {
        let (kind, uid) = match variable.owner() {
            Some(owner) => {
                let index = owner.outputs().iter().position(|output| output == variable).unwrap_or_default();
                (VariableKind::Placeholder, output_uid(&self.function_uid(&owner), index))
            }
            None => (variable.kind(), self.uids.unique(&variable.uid())),
        };
        // The value comes first, as making it settles the element type.
        let value = variable.has_value().then(|| variable.value()).transpose()?;
        let ty = variable.ty();
        let mut entries = named(Dictionary::new(), variable.name())
            .with("version", 1usize)
            .with("type", "Variable")
            .with("uid", uid.as_str())
            .with("kind", kind as usize)
            .with("data_type", ty.data_type.map_or(0, data_type_code))
            .with("dynamic_axis", ty.axes.to_vec().into_iter().rev().collect::<Vec<_>>())
            .with("is_sparse", ty.is_sparse && value.is_none())
            .with("needs_gradient", ty.needs_gradient)
            .with("shape", ty.shape);
        entries.extend(value.map(|value| ("value".into(), value.into())));
        self.variables.push(entries);
        self.variable_uids.insert(variable.clone(), uid);
        Ok(())
    }

    fn add_function(&mut self, function: &Function) -> Result<()> {
        let (uid, operands) = (self.function_uid(function), function.stored_operands());
        let entries = named(Dictionary::new(), &function.name()).with("uid", uid.as_str());
        let entries = entries.with("inputs", self.input_uids(function, &operands)?);
        let (mut attributes, custom) = (function.attributes(), function.custom_attributes());
        if !custom.is_empty() {
            attributes.set(CUSTOM_ATTRIBUTES, custom);
        }
        let entries = match function.operation() {
            Operation::Primitive(op) => primitive(entries, op.code(), attributes),
            Operation::Combine => primitive(entries, OpCode::Combine, attributes),
            Operation::Block(block) => primitive(entries, OpCode::Block, attributes)
                .with(BLOCK_OP_NAME, block.op_name())
                .with(BLOCK_BODY, self.composite(block.body()))
                .with(BLOCK_PLACEHOLDERS, self.uids(block.placeholders())?)
                .with(BLOCK_ARGUMENTS, self.uids(&operands[block.values().len()..])?),
            Operation::User(user) => {
                let mut state = user.serialize()?;
                state.entry("op_name".into()).or_insert_with(|| user.op_name().into());
                entries
                    .with("version", 0usize)
                    .with("type", USER_FUNCTION)
                    .with("native", false)
                    .with(USER_STATE, state)
            }
        };
        self.functions.push(entries);
        if !matches!(function.operation(), Operation::Combine) {
            let outputs = function.outputs().into_iter().enumerate();
            self.variable_uids.extend(outputs.map(|(index, output)| (output, output_uid(&uid, index))));
        }
        Ok(())
    }
}
