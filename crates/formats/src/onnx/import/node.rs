//! The inputs and attributes of one node.

use std::cell::RefCell;

use cinetik_core::{Result, ensure, failed, invalid};

use super::dim::{Dim, depends_on_free};
use super::fold::Known;
use super::tensor::Tensor;
use super::{Importer, Value};
use crate::onnx::proto::{self, Attribute};

/// It notes what is asked for, so that nothing that would change the result goes unheeded.
pub struct Node<'a> {
    pub(super) importer: &'a Importer<'a>,
    pub proto: &'a proto::Node,
    inputs: Vec<Option<&'a Value>>,
    unread_inputs: RefCell<Vec<bool>>,
    unread_attributes: RefCell<Vec<&'a str>>,
}

/// Where `axis`, which may count from the end, lies among `rank`.
pub fn position(axis: i64, rank: usize) -> Result<usize> {
    let found = usize::try_from(if axis < 0 { axis.saturating_add(rank as i64) } else { axis }).ok();
    found.filter(|&position| position < rank).ok_or_else(|| invalid!("{axis} is no axis of a tensor of rank {rank}"))
}

impl<'a> Node<'a> {
    pub(super) fn new(importer: &'a Importer, proto: &'a proto::Node) -> Result<Self> {
        let input = |name: &String| (!name.is_empty()).then(|| importer.value(name)).transpose();
        let inputs = proto.inputs.iter().map(input).collect::<Result<Vec<_>>>()?;
        let unread_inputs = RefCell::new(inputs.iter().map(Option::is_some).collect());
        let unread_attributes =
            RefCell::new(proto.attributes.iter().map(|attribute| attribute.name.as_str()).collect());
        Ok(Self { importer, proto, inputs, unread_inputs, unread_attributes })
    }

    pub fn finish(&self) -> Result<()> {
        match (self.unread_attributes.borrow().first(), self.unread_inputs.borrow().iter().position(|&unread| unread)) {
            (Some(name), _) => Err(failed!("its attribute '{name}' is not supported")),
            (_, Some(index)) => Err(failed!("its input {index} is not supported")),
            _ => Ok(()),
        }
    }

    pub fn op(&self) -> &'a str {
        &self.proto.op
    }

    pub fn count(&self) -> usize {
        self.inputs.len()
    }

    pub(super) fn value(&self, index: usize) -> Option<&'a Value> {
        self.unread_inputs.borrow_mut().get_mut(index).into_iter().for_each(|unread| *unread = false);
        *self.inputs.get(index)?
    }

    pub fn known(&self, index: usize) -> Option<&'a Known> {
        if let Some(Value::Known(known)) = self.inputs.get(index)? { self.value(index).and(Some(known)) } else { None }
    }

    pub fn optional(&self, index: usize) -> Result<Option<Tensor>> {
        self.value(index).map(|value| self.importer.tensor(value)).transpose()
    }

    pub fn input(&self, index: usize) -> Result<Tensor> {
        self.optional(index)?.ok_or_else(|| invalid!("its input {index} is missing"))
    }

    pub fn inputs(&self) -> Result<Vec<Tensor>> {
        (0..self.count().max(1)).map(|index| self.input(index)).collect()
    }

    pub fn attribute(&self, name: &str) -> Option<&'a Attribute> {
        self.unread_attributes.borrow_mut().retain(|unread| *unread != name);
        self.proto.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.int.unwrap_or(0))
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.int(name, default.into()) != 0
    }

    pub fn float(&self, name: &str, default: f64) -> f64 {
        self.attribute(name).map_or(default, |attribute| attribute.float.unwrap_or(0.0).into())
    }

    pub fn text(&self, name: &str, default: &'a str) -> &'a str {
        let given = self.attribute(name).and_then(|attribute| attribute.string.as_deref());
        given.map_or(default, |bytes| str::from_utf8(bytes).unwrap_or_default())
    }

    pub fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        position(self.int("axis", default), rank)
    }

    /// An attribute with `count` sizes, each `default` if it is absent.
    pub fn sizes(&self, name: &str, count: usize, default: usize) -> Result<Vec<usize>> {
        let Some(Attribute { ints, .. }) = self.attribute(name) else { return Ok(vec![default; count]) };
        let fit = ints.len() == count && ints.iter().all(|int| (0..=i32::MAX.into()).contains(int));
        ensure!(fit, "'{name}' must be {count} sizes, not {ints:?}");
        Ok(ints.iter().map(|&int| int as usize).collect())
    }

    /// Sizes that are attribute `name` in older opsets, and input `index` in newer ones.
    pub fn dims(&self, name: &str, index: usize) -> Result<Option<Vec<Dim>>> {
        match (self.attribute(name), self.value(index)) {
            (Some(attribute), _) => {
                Ok(Some(attribute.ints.iter().copied().chain(attribute.int).map(Dim::from).collect()))
            }
            (_, Some(Value::Known(known))) => Ok(Some(known.items.clone())),
            (_, Some(Value::Tensor(_))) => Err(failed!("its {name} must be known before the model runs")),
            _ => Ok(None),
        }
    }

    pub fn required_dims(&self, name: &str, index: usize) -> Result<Vec<Dim>> {
        self.dims(name, index)?.ok_or_else(|| invalid!("it lacks its {name}"))
    }

    pub fn ints(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        self.dims(name, index)?
            .map(|dims| dims.iter().map(|dim| dim.int().ok_or_else(depends_on_free)).collect())
            .transpose()
    }

    pub fn axes(&self, index: usize, rank: usize) -> Result<Option<Vec<usize>>> {
        self.ints("axes", index)?.map(|axes| axes.into_iter().map(|axis| position(axis, rank)).collect()).transpose()
    }

    /// Numbers that are attribute `name` in older opsets, and a constant input `index` in newer ones.
    pub fn numbers(&self, name: &str, index: usize) -> Result<Option<Vec<f64>>> {
        if let Some(attribute) = self.attribute(name) {
            return Ok(Some(attribute.floats.iter().copied().chain(attribute.float).map(f64::from).collect()));
        }
        let value = |x: Tensor| {
            x.variable.value().map_err(|_| failed!("its {name} must be known before the model runs"))?.to_vec()
        };
        self.optional(index)?.map(value).transpose()
    }

    pub fn number(&self, name: &str, index: usize) -> Result<Option<f64>> {
        Ok(self.numbers(name, index)?.and_then(|numbers| numbers.first().copied()))
    }
}
