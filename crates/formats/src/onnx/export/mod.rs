//! From a graph to ONNX, one primitive at a time.

mod builder;
mod cells;
mod file;
mod images;
mod loops;
mod maths;
mod sequences;
mod shapes;

use std::collections::{HashMap, HashSet};

use cinetik_core::{DataType, Result, Shape, ensure, failed};
use cinetik_graph::primitives::Primitive;
use cinetik_graph::{DynamicAxes, Function, Item, Operation, Variable};

use super::proto::{self, Dimension, Graph, Tensor, TensorShape, TensorType, ValueInfo};
use super::tensor::element_of;
use crate::inline::Inlined;
use crate::names::Names;
use builder::{Builder, Name};

pub use file::{Weights, save, to_bytes};

/// As in CNTK, a model that ends in one of these gives a batch of images even if it has no batch axis.
const IMAGE_OPS: [&str; 3] = ["Convolution", "ImageScaler", "Pooling"];

fn graph(model: &Function) -> Result<Graph> {
    let mut exporter = Exporter::new(model);
    let mut graph = Graph { name: label(&model.root_function().name(), "model"), ..Graph::default() };
    let outputs = model.outputs();
    let leaves = model.inputs();
    // The model's own inputs and outputs have the first claim on their names.
    for argument in leaves.iter().filter(|leaf| !leaf.has_value()) {
        ensure!(!argument.shape().is_unknown(), "{argument} has no shape yet: apply the model to an input first");
        let name = exporter.b.names.unique(&label(argument.name(), &argument.uid()));
        graph.inputs.push(describe(&name, argument)?);
        exporter.values.insert(argument.clone(), name);
    }
    let output_name =
        |output: &Variable| label(&output.owner().map_or(output.name().into(), |owner| owner.name()), &output.uid());
    let names: Vec<_> = outputs.iter().map(|output| exporter.b.names.unique(&output_name(output))).collect();
    leaves.iter().filter(|leaf| leaf.has_value()).try_for_each(|leaf| exporter.weights(leaf))?;
    exporter.functions(&outputs)?;

    graph.doc_string = "<<<Uid, ONNXNodeName>>> pair:".into();
    for (output, name) in outputs.iter().zip(names) {
        let (mut value, mut info) = (exporter.operand(output)?.name, describe(&name, output)?);
        if output.dynamic_axes() == DynamicAxes::None && IMAGE_OPS.contains(&model.root_function().op_name().as_str()) {
            value = exporter.b.unsqueeze(&value, [0]);
            info = value_info(&name, output, Some(dimensions(output, vec![fixed(1)])));
        }
        exporter.b.nodes.push(proto::Node {
            op: "Identity".into(),
            inputs: vec![value],
            outputs: vec![name.clone()],
            ..Default::default()
        });
        graph.outputs.push(info);
        let plain = |text: &str| text.replace([',', '<', '>'], "_");
        graph.doc_string += &format!(" <<<{}, {}>>>", plain(&output.uid()), plain(&name));
    }
    (graph.nodes, graph.initializers) = (exporter.b.nodes, exporter.b.initializers);
    builder::prune(&mut graph, &mut HashSet::new());
    Ok(graph)
}

fn label(name: &str, otherwise: &str) -> String {
    if name.is_empty() { otherwise } else { name }.into()
}

fn fixed(size: usize) -> Dimension {
    Dimension { size: Shape::is_size(size).then_some(size as i64), name: None }
}

fn dimensions(variable: &Variable, leading: Vec<Dimension>) -> Vec<Dimension> {
    leading.into_iter().chain(variable.shape().iter().copied().map(fixed)).collect()
}

fn value_info(name: &str, variable: &Variable, dims: Option<Vec<Dimension>>) -> ValueInfo {
    let (element, shape) =
        (element_of(variable.data_type().unwrap_or_default()), dims.map(|dims| TensorShape { dims }));
    ValueInfo { name: name.into(), ty: Some(proto::Type { tensor: Some(TensorType { element, shape }) }) }
}

fn describe(name: &str, variable: &Variable) -> Result<ValueInfo> {
    let names = match variable.dynamic_axes() {
        DynamicAxes::Unknown => {
            return Err(failed!("{variable} has no dynamic axes yet: apply the model to an input first"));
        }
        DynamicAxes::None => vec![],
        DynamicAxes::Batch => vec!["Batch".into()],
        axes if axes == DynamicAxes::default_sequence() => vec!["Sequence".into(), "Batch".into()],
        DynamicAxes::Sequence(axis) => vec![format!("Sequence_{axis}"), "Batch".into()],
    };
    let leading = names.into_iter().map(|name| Dimension { size: None, name: Some(name) }).collect();
    Ok(value_info(name, variable, Some(dimensions(variable, leading))))
}

/// A variable as an ONNX tensor: `lead` dynamic axes, then `shape`.
#[derive(Clone)]
struct Operand {
    name: Name,
    lead: usize,
    shape: Shape,
    data_type: DataType,
}

impl Operand {
    fn rank(&self) -> usize {
        self.lead + self.shape.rank()
    }

    fn static_axes(&self) -> std::ops::Range<usize> {
        self.lead..self.rank()
    }

    /// Another tensor of the same type.
    fn like(&self, name: Name) -> Self {
        Self { name, ..self.clone() }
    }

    fn shaped(&self, name: Name, shape: impl Into<Shape>) -> Self {
        Self { name, shape: shape.into(), ..*self }
    }
}

struct Exporter {
    b: Builder,
    inlined: Inlined,
    values: HashMap<Variable, Name>,
    /// The names of the functions that compute a variable, from the outermost block inwards.
    labels: HashMap<Variable, Vec<String>>,
    node_names: Names,
    /// Whether nodes go into the body of a loop, where a sequence is one step.
    in_step: bool,
}

impl Exporter {
    fn new(model: &Function) -> Self {
        let (inlined, mut labels) = (Inlined::new(model), HashMap::<_, Vec<_>>::new());
        for item in model.search(usize::MAX) {
            if let Item::Function(function) = item
                && !function.name().is_empty()
                && !matches!(function.operation(), Operation::Combine)
            {
                labels.entry(inlined.resolve(&function.outputs()[0])).or_default().push(function.name());
            }
        }
        Self {
            b: Builder::default(),
            inlined,
            values: HashMap::new(),
            labels,
            node_names: Names::default(),
            in_step: false,
        }
    }

    /// The type of `variable` here, with no tensor yet.
    fn typed(&self, variable: &Variable) -> Operand {
        let axes = variable.dynamic_axes();
        let lead = axes.to_vec().len() - usize::from(self.in_step && axes.is_sequence());
        Operand {
            name: Name::new(),
            lead,
            shape: variable.shape(),
            data_type: variable.data_type().unwrap_or_default(),
        }
    }

    fn operand(&self, variable: &Variable) -> Result<Operand> {
        let variable = self.inlined.resolve(variable);
        let name = self.values.get(&variable).ok_or_else(|| failed!("{variable} is needed before it is computed"))?;
        Ok(self.typed(&variable).like(name.clone()))
    }

    fn converted(&mut self, x: Operand, data_type: DataType) -> Operand {
        if x.data_type == data_type { x } else { Operand { name: self.b.cast_to(&x.name, data_type), data_type, ..x } }
    }

    fn weights(&mut self, leaf: &Variable) -> Result<()> {
        self.b.stem = label(leaf.name(), &leaf.uid());
        let name = if leaf.is_parameter() {
            self.b.weights(&self.b.stem.clone(), &leaf.value()?)?
        } else {
            let name = self.b.constant(Tensor::from_array(&leaf.value()?)?);
            self.name_last_node(leaf.name());
            name
        };
        self.values.insert(leaf.clone(), name);
        Ok(())
    }

    fn name_last_node(&mut self, name: &str) {
        if let Some(node) = self.b.nodes.last_mut().filter(|_| !name.is_empty()) {
            node.name = self.node_names.unique(name);
        }
    }

    /// Makes tensor `name` the value of `variable`, and gives its node the variable's outermost name.
    fn bind(&mut self, variable: &Variable, mut name: Name) {
        let mut labels = self.labels.get(variable).cloned().unwrap_or_default();
        labels.dedup();
        for label in labels.iter().rev() {
            if !self.b.nodes.last().is_some_and(|node| node.name.is_empty() && node.outputs.contains(&name)) {
                name = self.b.op("Identity", &[&name]);
            }
            self.name_last_node(label);
        }
        self.values.insert(variable.clone(), name);
    }

    fn function(&mut self, function: &Function) -> Result<()> {
        let outputs = function.outputs();
        self.b.stem = function.uid().into();
        let names =
            self.translate(function, &outputs[0]).map_err(|error| error.within(format_args!("{function:?}")))?;
        outputs.iter().zip(names).for_each(|(output, name)| self.bind(output, name));
        Ok(())
    }

    fn translate(&mut self, function: &Function, output: &Variable) -> Result<Vec<Name>> {
        let Operation::Primitive(op) = function.operation() else { return Err(unsupported()) };
        let out = self.typed(output);
        ensure!(!out.shape.is_unknown(), "its shape is not known");
        let given = function.operands().iter().map(|operand| self.operand(operand)).collect::<Result<Vec<_>>>()?;
        match &op {
            Primitive::BatchNorm(op) => return Ok(vec![self.batch_norm(op, &given)?]),
            Primitive::Storage(op) => return Ok(vec![self.storage(op, &given, &out)?]),
            _ => {}
        }
        let inputs: Vec<_> = given.into_iter().map(|x| self.converted(x, out.data_type)).collect();
        let name = match &op {
            Primitive::Convolution(op) => self.convolution(op, &inputs, &out),
            Primitive::Crop(op) => self.crop(op, &inputs[0], &out),
            Primitive::Delay(op) => self.delay(op.offset, &inputs, &out),
            Primitive::Elementwise(op) => self.elementwise(*op, &inputs, &out),
            Primitive::Lookup(op) => return self.lookup(op, &inputs, &out),
            Primitive::Pool(op) => self.pooling(op, &inputs, &out),
            Primitive::Product(op) => self.product(op, &inputs, &out),
            Primitive::Random(op) => self.random(op, &inputs, &out),
            Primitive::Reduce(op) => self.reduction(op, &inputs[0], &out),
            Primitive::Shaping(op) => self.shaping(op, &inputs[0], &out),
            Primitive::Shares(op) => self.shares(*op, &inputs[0]),
            Primitive::Slicing(op) => self.slicing(op, &inputs, &out),
            _ => match self.loss(op.code(), &inputs, &out)? {
                Some(name) => Ok(name),
                None => return self.sequence_op(op.code(), function, &inputs, &out),
            },
        };
        Ok(vec![name?])
    }
}

fn unsupported() -> cinetik_core::Error {
    failed!("this op cannot be exported to ONNX")
}
