//! Builds the nodes of an ONNX graph. It knows nothing of ours.

use std::collections::{HashMap, HashSet};

use cinetik_core::{Array, DataType, Result};

use crate::names::Names;
use crate::onnx::proto::{Attribute, Graph, Node, Tensor};
use crate::onnx::tensor::element_of;

/// The name of a tensor in the graph.
pub type Name = String;

#[derive(Default)]
pub struct Builder {
    pub nodes: Vec<Node>,
    pub initializers: Vec<Tensor>,
    pub names: Names,
    /// What new tensors are named after.
    pub stem: String,
    lists: HashMap<Vec<i64>, Name>,
}

pub enum Setting {
    Float(f32),
    Int(i64),
    Text(&'static str),
    Tensor(Tensor),
    Graph(Graph),
    Ints(Vec<i64>),
    Texts(Vec<&'static str>),
}

impl Setting {
    fn named(self, name: &str) -> Attribute {
        let of = |kind| Attribute { name: name.into(), kind, ..Attribute::default() };
        match self {
            Self::Float(number) => Attribute { float: Some(number), ..of(1) },
            Self::Int(number) => Attribute { int: Some(number), ..of(2) },
            Self::Text(text) => Attribute { string: Some(text.into()), ..of(3) },
            Self::Tensor(tensor) => Attribute { tensor: Some(tensor.into()), ..of(4) },
            Self::Graph(graph) => Attribute { graph: Some(graph.into()), ..of(5) },
            Self::Ints(ints) => Attribute { ints, ..of(7) },
            Self::Texts(texts) => Attribute { strings: texts.into_iter().map(Into::into).collect(), ..of(8) },
        }
    }

    pub fn size(size: usize) -> Self {
        Self::Int(size as i64)
    }

    pub fn sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::Ints(signed(sizes))
    }
}

pub fn signed(sizes: impl IntoIterator<Item = usize>) -> Vec<i64> {
    sizes.into_iter().map(|size| size as i64).collect()
}

impl Builder {
    pub fn fresh(&mut self, role: &str) -> Name {
        self.names.unique(&format!("{}/{role}", self.stem))
    }

    pub fn node(&mut self, op: &str, inputs: &[&str], outputs: usize, settings: Vec<(&str, Setting)>) -> Vec<Name> {
        let outputs: Vec<_> = (0..outputs).map(|_| self.fresh(op)).collect();
        self.nodes.push(Node {
            op: op.into(),
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            outputs: outputs.clone(),
            attributes: settings.into_iter().map(|(name, setting)| setting.named(name)).collect(),
            ..Node::default()
        });
        outputs
    }

    pub fn with<const N: usize>(&mut self, op: &str, inputs: &[&str], settings: [(&str, Setting); N]) -> Name {
        self.node(op, inputs, 1, settings.into()).remove(0)
    }

    pub fn op(&mut self, op: &str, inputs: &[&str]) -> Name {
        self.with(op, inputs, [])
    }

    /// A tensor that training would change.
    pub fn weights(&mut self, name: &str, value: &Array) -> Result<Name> {
        let name = self.names.unique(name);
        self.initializers.push(Tensor { name: name.clone(), ..Tensor::from_array(value)? });
        Ok(name)
    }

    pub fn constant(&mut self, value: Tensor) -> Name {
        self.with("Constant", &[], [("value", Setting::Tensor(value))])
    }

    pub fn number(&mut self, number: f64, data_type: DataType) -> Result<Name> {
        Ok(self.constant(Tensor::from_array(&Array::from(number).cast(data_type)?)?))
    }

    pub fn int(&mut self, int: i64) -> Name {
        self.constant(Tensor::from_ints(Vec::new(), &[int]))
    }

    pub fn ints(&mut self, ints: &[i64]) -> Name {
        if !self.lists.contains_key(ints) {
            let name = self.names.unique(&format!("{ints:?}").replace(' ', ""));
            self.initializers.push(Tensor { name: name.clone(), ..Tensor::from_ints(vec![ints.len() as i64], ints) });
            self.lists.insert(ints.to_vec(), name);
        }
        self.lists[ints].clone()
    }

    /// An op whose inputs after `x` are lists of integers.
    pub fn listed(&mut self, op: &str, x: &str, lists: &[&[i64]]) -> Name {
        let lists: Vec<_> = lists.iter().map(|list| self.ints(list)).collect();
        self.op(op, &[x].into_iter().chain(lists.iter().map(String::as_str)).collect::<Vec<_>>())
    }

    pub fn cast(&mut self, x: &str, element: i32) -> Name {
        self.with("Cast", &[x], [("to", Setting::Int(element.into()))])
    }

    pub fn cast_to(&mut self, x: &str, data_type: DataType) -> Name {
        self.cast(x, element_of(data_type))
    }

    pub fn unsqueeze(&mut self, x: &str, axes: impl IntoIterator<Item = usize>) -> Name {
        let axes = signed(axes);
        if axes.is_empty() { x.into() } else { self.listed("Unsqueeze", x, &[&axes]) }
    }

    pub fn squeeze(&mut self, x: &str, axes: impl IntoIterator<Item = usize>) -> Name {
        let axes = signed(axes);
        if axes.is_empty() { x.into() } else { self.listed("Squeeze", x, &[&axes]) }
    }

    pub fn transpose(&mut self, x: &str, order: impl IntoIterator<Item = usize>) -> Name {
        let order: Vec<_> = order.into_iter().collect();
        if order.is_sorted() { x.into() } else { self.with("Transpose", &[x], [("perm", Setting::sizes(order))]) }
    }

    pub fn slice(&mut self, x: &str, axis: usize, start: i64, end: i64) -> Name {
        self.listed("Slice", x, &[&[start], &[end], &[axis as i64]])
    }

    pub fn concat(&mut self, parts: &[Name], axis: usize) -> Name {
        self.with("Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>(), [("axis", Setting::size(axis))])
    }

    pub fn reduce(&mut self, op: &str, x: &str, axes: impl IntoIterator<Item = usize>, keep: bool) -> Name {
        let axes = signed(axes);
        if axes.is_empty() {
            return x.into();
        }
        let axes = self.ints(&axes);
        self.with(op, &[x, &axes], [("keepdims", Setting::Int(keep.into()))])
    }

    /// The sizes of some axes of `x`.
    pub fn sizes(&mut self, x: &str, axes: std::ops::Range<usize>) -> Name {
        self.with("Shape", &[x], [("start", Setting::size(axes.start)), ("end", Setting::size(axes.end))])
    }

    /// `sizes` followed by fixed ones.
    pub fn sizes_then(&mut self, sizes: Name, rest: &[i64]) -> Name {
        if rest.is_empty() {
            return sizes;
        }
        let rest = self.ints(rest);
        self.concat(&[sizes, rest], 0)
    }
}

/// Drops the nodes that the outputs of `graph` do not need, and adds the tensors that are needed to `needed`.
pub fn prune(graph: &mut Graph, needed: &mut HashSet<Name>) {
    needed.extend(graph.outputs.iter().map(|output| output.name.clone()));
    graph.nodes.reverse();
    graph.nodes.retain_mut(|node| {
        let kept = node.outputs.iter().any(|output| needed.contains(output));
        if kept {
            needed.extend(node.inputs.iter().cloned());
            node.attributes.iter_mut().flat_map(|attribute| &mut attribute.graph).for_each(|body| prune(body, needed));
        }
        kept
    });
    graph.nodes.reverse();
    graph.initializers.retain(|tensor| needed.contains(&tensor.name));
}
