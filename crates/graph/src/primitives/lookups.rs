//! Ops that take or give positions.

use std::ops::RangeInclusive;

use cinetik_core::{Axis, Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, Builder, Id, Op};

use super::geometry::{from_innermost, known_rank};
use super::{Family, OpCode};
use crate::Type;
use crate::lower::Lowering;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The items along the first operand's outermost axis that the second operand names.
    Gather,
    /// `axis` is that of the classes in the result. A number that is no class gives zeros.
    OneHot { classes: usize, sparse: bool, axis: Axis },
    /// The `k` largest elements along `axis`, and their positions.
    TopK { k: usize, axis: Axis },
}

impl Family for Lookup {
    fn code(&self) -> OpCode {
        match self {
            Self::Gather => OpCode::Gather,
            Self::OneHot { .. } => OpCode::OneHotOp,
            Self::TopK { .. } => OpCode::TopK,
        }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Gather => Self::Gather,
            OpCode::OneHotOp => Self::OneHot {
                classes: attributes.required("numClass")?,
                sparse: attributes.required("oneHotOutputSparse")?,
                axis: attributes.required("onehotAxis")?,
            },
            OpCode::TopK => Self::TopK { k: attributes.required("numItems")?, axis: attributes.required("axis")? },
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, inputs: &[Type]) -> Dictionary {
        let (all, rank) = (Dictionary::new(), known_rank(inputs));
        match self {
            Self::Gather => all,
            Self::OneHot { classes, sparse, axis } => all
                .with("numClass", *classes)
                .with("oneHotOutputSparse", *sparse)
                .with("onehotAxis", from_innermost(axis, rank.map(|rank| rank + 1))),
            Self::TopK { k, axis } => all.with("numItems", *k).with("axis", from_innermost(axis, rank)),
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        if *self == Self::Gather { 2..=2 } else { 1..=1 }
    }

    fn output_count(&self) -> usize {
        if let Self::TopK { .. } = self { 2 } else { 1 }
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let x = &inputs[0];
        let shape = match self {
            Self::Gather => {
                ensure!(!x.is_scalar(), "a scalar has no items to gather");
                inputs[1].append(&x[1..])
            }
            Self::OneHot { classes, axis, .. } => {
                ensure!((1..=Shape::MAX_SIZE).contains(classes), "there cannot be {classes} classes");
                let (outer, inner) = x.split_at(axis.position(x.rank() + 1)?);
                Shape::from(outer).append(&[*classes]).append(inner)
            }
            Self::TopK { k, axis } => {
                let axis = axis.position(x.rank())?;
                ensure!((1..=x[axis].min(Shape::MAX_SIZE)).contains(k), "axis {axis} of {x} has no {k} largest items");
                x.with_dim(axis, *k)
            }
        };
        Ok(vec![shape; self.output_count()])
    }

    fn adjust(&self, inputs: &[Type], outputs: &mut [Type]) {
        if let Self::OneHot { sparse, axis, .. } = self {
            let is_last = from_innermost(axis, known_rank(inputs).map(|rank| rank + 1)) == Axis::Static(-1);
            outputs[0].is_sparse = *sparse && is_last;
        }
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (x, ty, shape) = (inputs[0], b.ty(inputs[0]), &outputs[0].shape);
        // The order that moves `axis` of the result to the end.
        let last = |axis: &Axis| {
            let axis = axis.position(shape.rank())?;
            Ok::<Vec<_>, cinetik_core::Error>((0..shape.rank()).filter(|&other| other != axis).chain([axis]).collect())
        };
        Ok(match self {
            Self::Gather => {
                let table = b.reshape(x, [1, ty.shape[0], ty.shape[1..].iter().product()]);
                vec![b.reshape(b.gather(table, b.reshape(inputs[1], [1, b.ty(inputs[1]).width()])), shape)]
            }
            Self::OneHot { classes, axis, sparse } => {
                let ones = sparse.then(|| b.sparse_one_hot(x, *classes)).flatten();
                vec![b.unpermute(ones.unwrap_or_else(|| one_hot(b, x, *classes)), &last(axis)?)]
            }
            Self::TopK { k, axis } => {
                let order = last(axis)?;
                let x = b.permute(x, &order);
                let (ty, places) = (b.ty(x), b.top_k(x, *k));
                let values = b.gather(b.reshape(x, [ty.lines(), ty.line(), 1]), b.reshape(places, [ty.lines(), *k]));
                vec![b.unpermute(b.reshape(values, b.shape(places)), &order), b.unpermute(places, &order)]
            }
        })
    }
}

/// A new last axis of `classes`, with a one at each of `indices`.
pub(super) fn one_hot(b: &Builder, indices: Id, classes: usize) -> Id {
    let ty = b.ty(indices);
    let indices = b.reshape(indices, [ty.width(), 1]);
    let is_class = b.mul(b.less_equal(0.0, indices), b.less(indices, classes as f64));
    let table = ir::Type::new(ty.space, [ty.width(), classes, 1]);
    let ones = b.scatter(b.reshape(is_class, [ty.width(), 1, 1]), b.select(is_class, indices, 0.0), table);
    b.reshape(ones, ty.shape.append(&[classes]))
}

/// If each line of `x` has at most one element that is not zero, as after [`one_hot`]: those, and their positions.
pub(super) fn as_one_hot(b: &Builder, x: Id) -> Option<(Id, Id)> {
    let (ty, mut node) = (b.ty(x), b.node(x));
    if node.op == Op::Reshape {
        node = b.node(node.args[0]);
    }
    let is_one_hot = node.op == Op::Scatter
        && node.ty.shape[..] == [ty.lines(), ty.line(), 1]
        && b.ty(node.args[1]) == ir::Type::new(ty.space, [ty.lines(), 1]);
    is_one_hot.then(|| (node.args[0], node.args[1]))
}
