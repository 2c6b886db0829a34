//! Writing the part of the v1 format that feed-forward networks of products and elementwise ops need.

use std::collections::HashSet;
use std::path::Path;

use cinetik_core::{DataType, Result, Shape, ensure, failed};
use cinetik_graph::primitives::OpCode;
use cinetik_graph::{DynamicAxes, Function, Operation, Variable};

use super::nodes::{input_places, plain_nodes};
use super::{DEFAULT_AXIS, LAST_VERSION, NAME_PREFIX, NO_SEQUENCE_AXIS, UID_PREFIX};
use crate::inline::Inlined;
use crate::{atomic, raw};

/// Saves `model` for tools that read only v1 files. An op that is not covered is named in the error.
pub fn save(model: &Function, path: impl AsRef<Path>) -> Result<()> {
    let inlined = Inlined::new(model);
    let mut writer = Writer::default();
    for function in inlined.functions(&model.outputs()) {
        let operands = inlined.operands(&function);
        operands.iter().filter(|operand| !operand.is_output()).try_for_each(|leaf| writer.leaf(leaf))?;
        writer.function(&function, &operands)?;
    }
    let mut file = Bytes::default();
    file.texts(["BCN", "BVersion"]).size(LAST_VERSION as usize).texts(["EVersion"]).size(writer.names.len());
    file.texts(["BNodeList"]).put(&writer.nodes.0).texts(["ENodeList", "BRelation"]).put(&writer.relations.0);
    file.texts(["ERelation", "BRootNodes"]);
    let outputs: Vec<_> = model.outputs().iter().map(|output| node_name(&inlined.resolve(output))).collect();
    for group in ["FeatureNodes", "LabelNodes", "CriterionNodes", "EvalNodes", "OutputNodes"] {
        let members = if group == "OutputNodes" { &outputs[..] } else { &[] };
        file.texts([format!("B{group}")]).size(members.len()).texts(members).texts([format!("E{group}")]);
    }
    file.texts(["ERootNodes", "ECN"]);
    atomic::write(path, |out| out.write_all(&file.0))
}

fn node_name(variable: &Variable) -> String {
    let uid = variable.owner().map_or_else(|| variable.uid(), |owner| owner.uid().into());
    format!("{UID_PREFIX}{uid}{NAME_PREFIX}{}", variable.name())
}

#[derive(Default)]
struct Writer {
    names: HashSet<String>,
    leaves: HashSet<Variable>,
    nodes: Bytes,
    relations: Bytes,
}

impl Writer {
    /// Starts a node, whose fields the caller adds.
    fn node(&mut self, op: &str, name: String, data_type: Option<DataType>, inputs: &[String]) -> Result<&mut Bytes> {
        ensure!(self.names.insert(name.clone()), "two nodes would be called {name}: clone the model first");
        self.relations.texts([&name]).size(inputs.len()).texts(inputs);
        Ok(self.nodes.texts([if data_type == Some(DataType::Float64) { "double" } else { "float" }, op, &name]))
    }

    fn leaf(&mut self, leaf: &Variable) -> Result<()> {
        if !self.leaves.insert(leaf.clone()) {
            return Ok(());
        }
        let (name, rate) = (node_name(leaf), f32::from(u8::from(leaf.needs_gradient())).to_le_bytes());
        if leaf.has_value() {
            let value = leaf.value()?;
            let (rows, element_size) =
                (value.shape().last().map_or(1, |&rows| rows), value.data_type().computed_as().size());
            let fields =
                self.node("LearnableParameter", name, leaf.data_type(), &[])?.put(&rate).shape(value.shape())?;
            fields.put(b"d").texts(["BMAT"]).size(element_size).texts(["unnamed"]).put(&[0; 4]);
            fields.size(rows).size(value.size() / rows.max(1));
            fields.put(&raw::encode(&value.cast(value.data_type().computed_as())?)?).texts(["EMAT"]);
            return Ok(());
        }
        let axis = match leaf.dynamic_axes() {
            axes if axes == DynamicAxes::default_sequence() => DEFAULT_AXIS.into(),
            DynamicAxes::Sequence(name) => name.to_string(),
            DynamicAxes::Batch => NO_SEQUENCE_AXIS.into(),
            _ => return Err(failed!("a v1 file cannot hold {leaf}, which has no batch axis")),
        };
        if !self.names.contains(&axis) {
            self.node("DynamicAxis", axis.clone(), None, &[])?;
        }
        let op = if leaf.is_sparse() { "SparseInputValue" } else { "InputValue" };
        let fields = self.node(op, name, leaf.data_type(), &[])?.size(0).size(0).shape(&leaf.shape())?;
        fields.put(&1u32.to_le_bytes()).texts([axis]).put(&rate);
        Ok(())
    }

    fn function(&mut self, function: &Function, operands: &[Variable]) -> Result<()> {
        let unsupported = || failed!("{} cannot be saved in the v1 format", function.op_name());
        let Operation::Primitive(op) = function.operation() else { return Err(unsupported()) };
        let (code, attributes, mut fields) = (op.code(), function.attributes(), Bytes::default());
        let op_name = match code {
            OpCode::NoOp => "Pass",
            OpCode::Times | OpCode::TransposeTimes => {
                let mapped: i32 = attributes.optional("inferInputRankToMap")?.unwrap_or(-1);
                fields.size(attributes.required("outputRank")?).put(&mapped.to_le_bytes());
                code.name()
            }
            OpCode::Reshape => {
                fields.put(&[0; 8]).shape(&function.output()?.shape())?;
                code.name()
            }
            _ if attributes.is_empty() => plain_nodes().find(|plain| plain.1 == code).ok_or_else(unsupported)?.0,
            _ => return Err(unsupported()),
        };
        let (output, mut inputs) = (function.output()?, vec![String::new(); operands.len()]);
        for (place, operand) in input_places(code, operands.len()).into_iter().zip(operands) {
            inputs[place] = node_name(operand);
        }
        self.node(op_name, node_name(&output), output.data_type(), &inputs)?.put(&fields.0);
        Ok(())
    }
}

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn size(&mut self, size: usize) -> &mut Self {
        self.put(&(size as u64).to_le_bytes())
    }

    fn texts(&mut self, texts: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        for text in texts {
            self.0.extend(text.as_ref().encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
        }
        self
    }

    fn shape(&mut self, shape: &Shape) -> Result<&mut Self> {
        for size in std::iter::once(shape.rank()).chain(shape.to_vec_reversed()) {
            self.put(&u32::try_from(size).map_err(|_| failed!("a v1 file cannot hold shape {shape}"))?.to_le_bytes());
        }
        Ok(self)
    }
}
