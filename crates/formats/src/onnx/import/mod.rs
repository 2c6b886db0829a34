//! From ONNX to a graph that can be trained.
//!
//! Every axis becomes a static one, and a named dimension a free one. Integers that only describe shapes are worked
//! out here, in terms of those names. Other integers and booleans become floating-point numbers.

mod batches;
mod context;
mod dim;
mod elementwise;
mod fold;
mod images;
mod layout;
mod node;
mod recurrence;
mod reductions;
mod shapes;
mod tensor;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use cinetik_core::{Result, Shape, ensure, failed, invalid};
use cinetik_graph::ops::alias;
use cinetik_graph::{Constant, Function, Parameter, Type, Variable, combine};
use prost::Message;
use prost::bytes::Bytes;

use super::PRODUCER;
use super::proto::{self, Graph, Model, ValueInfo};
use super::tensor::float_type_of;
use crate::source::Source;
use context::Context;
use dim::Dim;
use fold::Known;
use node::Node;
use tensor::Tensor;

/// CNTK's files start alike, with a version in field 1. Theirs is at most 2, and ONNX's is 3 or more.
pub(crate) fn is_onnx(source: &mut Source) -> Result<bool> {
    (3..32).try_fold(false, |found, version| Ok(found || source.starts_with(&[8, version])?))
}

/// `sizes` fixes dimensions by name, and `folder` is where external weights lie.
pub(crate) fn read(source: &mut Source, sizes: &[(String, usize)], folder: Option<&Path>) -> Result<Function> {
    let bytes = Bytes::from(source.numbers::<u8>(source.size())?);
    let model = Model::decode(bytes).map_err(|error| invalid!("it is no whole ONNX model: {error}"))?;
    let standard = model.opsets.iter().find(|opset| matches!(opset.domain.as_str(), "" | "ai.onnx"));
    let (Some(graph), Some(opset)) = (&model.graph, standard) else {
        return Err(invalid!("it is no whole ONNX model: it lacks a graph or a version of the standard ops"));
    };
    ensure!(opset.version >= 7, "its opset, {}, is older than 7", opset.version);
    let is_ours = model.producer_name == PRODUCER;
    let mut importer =
        Importer { context: Rc::default(), values: HashMap::new(), outer: None, opset: opset.version, folder, is_ours };
    importer.initializers(graph)?;
    let mut dims: HashMap<_, _> = sizes.iter().map(|(name, size)| (name.as_str(), Dim::from(*size))).collect();
    for input in &graph.inputs {
        if !importer.values.contains_key(&input.name) {
            let tensor = importer
                .input(input, &mut dims)
                .map_err(|error| error.within(format_args!("input '{}'", input.name)))?;
            importer.values.insert(input.name.clone(), Value::Tensor(tensor));
        }
    }
    for (name, _) in sizes {
        let is_used = graph.inputs.iter().flat_map(dimensions).flatten().any(|dim| dim.name.as_ref() == Some(name));
        ensure!(is_used, "none of its inputs has a dimension called '{name}'");
    }
    let outputs = importer.run(graph)?.into_iter().zip(&graph.outputs);
    let mut outputs = outputs
        .map(|(tensor, info)| alias::with().name(&info.name).of(tensor.unbatched()?.variable))
        .collect::<Result<Vec<_>>>()?;
    if outputs.len() == 1 { Ok(outputs.remove(0)) } else { combine(outputs, &graph.name) }
}

fn dimensions(info: &ValueInfo) -> Option<&[proto::Dimension]> {
    Some(&info.ty.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dims)
}

#[derive(Clone)]
enum Value {
    Known(Known),
    Tensor(Tensor),
}

struct Importer<'a> {
    context: Rc<Context>,
    values: HashMap<String, Value>,
    /// For the body of a loop: the graph around it.
    outer: Option<&'a Importer<'a>>,
    opset: i64,
    folder: Option<&'a Path>,
    is_ours: bool,
}

impl Importer<'_> {
    fn inner(&self) -> Importer<'_> {
        Importer { context: self.context.clone(), values: HashMap::new(), outer: Some(self), ..*self }
    }

    fn input<'a>(&self, info: &'a ValueInfo, named: &mut HashMap<&'a str, Dim>) -> Result<Tensor> {
        let element =
            info.ty.as_ref().and_then(|ty| ty.tensor.as_ref()).ok_or_else(|| failed!("it is not a tensor"))?.element;
        let given = dimensions(info).ok_or_else(|| failed!("its rank is not stated"))?;
        let dim = |dim: &proto::Dimension| match dim.size {
            Some(size @ 0..) => Dim::from(size),
            _ => dim.name.as_deref().and_then(|name| named.get(name)).cloned().unwrap_or(Dim::UNKNOWN),
        };
        let dims: Vec<_> = given.iter().map(dim).collect();
        let shape: Shape = dims.iter().map(Dim::as_shape).collect();
        ensure!(!shape.contains(&0), "it is empty");
        let variable = Variable::input(
            &info.name,
            Type::tensor(shape).with_data_type(float_type_of(element)?.unwrap_or_default()),
        )?;
        let mut tensor = self.context.tensor(variable, dims, false, element)?;
        for (dim, name) in
            tensor.dims.iter_mut().zip(given).filter_map(|(dim, given)| Some((dim, given.name.as_deref()?)))
        {
            *dim = named.entry(name).or_insert(dim.clone()).clone();
            if name.to_lowercase().contains("batch") {
                self.context.batch.get_or_init(|| dim.clone());
            }
        }
        Ok(tensor)
    }

    fn initializers(&mut self, graph: &Graph) -> Result<()> {
        for tensor in &graph.initializers {
            // Other exporters keep the numbers of formulas among the weights.
            let learns = self.is_ours || tensor.dims.iter().any(|&dim| dim > 1);
            let value = self.stored(tensor, &tensor.name, learns);
            self.values.insert(
                tensor.name.clone(),
                value.map_err(|error| error.within(format_args!("tensor '{}'", tensor.name)))?,
            );
        }
        Ok(())
    }

    fn stored(&self, tensor: &proto::Tensor, name: &str, learns: bool) -> Result<Value> {
        let array = tensor.to_array(self.folder)?;
        if float_type_of(tensor.element)?.is_none() {
            let items = array.values::<f64>()?.iter().map(|&int| Dim::from(int as i64)).collect();
            return Ok(Value::Known(Known { shape: array.shape().clone(), items, element: tensor.element }));
        }
        let dims = array.shape().iter().copied().map(Dim::from).collect();
        let variable =
            if learns { Parameter::from_array(name, array).into() } else { Constant::from_array(name, array).into() };
        self.context.tensor(variable, dims, false, tensor.element).map(Value::Tensor)
    }

    fn value(&self, name: &str) -> Result<&Value> {
        std::iter::successors(Some(self), |importer| importer.outer)
            .find_map(|importer| importer.values.get(name))
            .ok_or_else(|| failed!("tensor '{name}' is missing, or is an output that is not supported"))
    }

    fn tensor(&self, value: &Value) -> Result<Tensor> {
        match value {
            Value::Known(known) => known.to_tensor(&self.context),
            Value::Tensor(tensor) => Ok(tensor.clone()),
        }
    }

    /// The outputs of `graph`, whose inputs and initializers have values.
    fn run(&mut self, graph: &Graph) -> Result<Vec<Tensor>> {
        for proto in &graph.nodes {
            let label = [&proto.name].into_iter().chain(&proto.outputs).find(|name| !name.is_empty());
            let place = |error: cinetik_core::Error| {
                error.within(format_args!("{} node '{}'", proto.op, label.map_or("", String::as_str)))
            };
            let values = self.node(proto).map_err(place)?;
            self.values.extend(proto.outputs.iter().cloned().zip(values));
        }
        graph.outputs.iter().map(|output| self.tensor(self.value(&output.name)?)).collect()
    }

    fn node(&self, proto: &proto::Node) -> Result<Vec<Value>> {
        ensure!(matches!(proto.domain.as_str(), "" | "ai.onnx"), "ops of domain '{}' are not supported", proto.domain);
        let node = Node::new(self, proto)?;
        if let Some(value) = fold::fold(&node)? {
            return node.finish().map(|()| vec![value]);
        }
        let families = [elementwise::translate, reductions::translate, shapes::translate, images::translate];
        let mut tensors = match families.iter().find_map(|family| family(&node).transpose()) {
            Some(tensor) => vec![tensor?],
            None => match node.op() {
                "Split" => shapes::split(&node)?,
                "TopK" => reductions::top_k(&node)?,
                "Scan" => recurrence::scan(&node)?,
                "LSTM" | "GRU" | "RNN" => recurrence::cells(&node)?,
                _ => return Err(failed!("this op is not supported")),
            },
        };
        node.finish()?;
        if let Some(first) = tensors.first_mut().filter(|_| !proto.name.is_empty()) {
            first.set_name(&proto.name)?;
        }
        Ok(tensors.into_iter().map(Value::Tensor).collect())
    }
}
