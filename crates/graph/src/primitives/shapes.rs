//! Ops that keep every element and change the axes.

use std::ops::RangeInclusive;

use cinetik_core::{Axis, Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, Id};

use super::geometry::{count_through, from_innermost, known_rank, require, unsettled};
use super::{Family, OpCode};
use crate::Type;
use crate::lower::Lowering;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shaping {
    /// Puts `shape` in place of the axes after `after`, up to and including `through`.
    Reshape {
        shape: Shape,
        after: Axis,
        through: Axis,
    },
    /// Drops `axes`, or else every axis of length one.
    Squeeze {
        axes: Option<Vec<Axis>>,
    },
    SwapAxes(Axis, Axis),
    /// The last axes of the result are these of the operand.
    Transpose {
        order: Vec<Axis>,
    },
}

impl Shaping {
    /// Puts `shape` in place of all axes.
    pub fn reshape(shape: impl Into<Shape>) -> Self {
        Self::Reshape { shape: shape.into(), after: Axis::NewLeading, through: Axis::Static(-1) }
    }

    /// For each axis of a transposition's result, the operand's.
    pub fn order(&self, rank: usize) -> Result<Option<Vec<usize>>> {
        let mut order: Vec<usize> = (0..rank).collect();
        match self {
            Self::SwapAxes(one, other) => order.swap(one.position(rank)?, other.position(rank)?),
            Self::Transpose { order: last } => {
                ensure!(last.len() <= rank, "a permutation of {} axes does not fit rank {rank}", last.len());
                for (place, axis) in order[rank - last.len()..].iter_mut().zip(last) {
                    *place = axis.position(rank)?;
                }
                ensure!((0..rank).all(|axis| order.contains(&axis)), "{order:?} does not name each axis once");
            }
            Self::Reshape { .. } | Self::Squeeze { .. } => return Ok(None),
        }
        Ok(Some(order))
    }
}

impl Family for Shaping {
    fn code(&self) -> OpCode {
        match self {
            Self::Reshape { .. } => OpCode::Reshape,
            Self::Squeeze { .. } => OpCode::Squeeze,
            Self::SwapAxes(..) | Self::Transpose { .. } => OpCode::TransposeAxes,
        }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Reshape => Self::Reshape {
                shape: attributes.required("newShape")?,
                after: attributes.optional("endAxis")?.unwrap_or(Axis::NewLeading),
                through: attributes.optional("beginAxis")?.unwrap_or(Axis::Static(-1)),
            },
            OpCode::Squeeze => Self::Squeeze { axes: attributes.optional("axisVec")? },
            OpCode::TransposeAxes => match attributes.optional::<Vec<Axis>>("axisVec")? {
                Some(order) => Self::Transpose { order: order.into_iter().rev().collect() },
                None => Self::SwapAxes(attributes.required("axis1")?, attributes.required("axis2")?),
            },
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, inputs: &[Type]) -> Dictionary {
        let (all, stored) = (Dictionary::new(), |axis| from_innermost(axis, known_rank(inputs)));
        match self {
            Self::Reshape { shape, after, through } => {
                all.with("newShape", shape.clone()).with("beginAxis", stored(through)).with("endAxis", stored(after))
            }
            Self::Squeeze { axes } => axes.iter().map(|axes| ("axisVec", axes.clone())).collect(),
            Self::SwapAxes(one, other) => all.with("axis1", stored(one)).with("axis2", stored(other)),
            Self::Transpose { order } => all.with("axisVec", order.iter().rev().map(stored).collect::<Vec<_>>()),
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=1
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let (x, rank) = (&inputs[0], inputs[0].rank());
        Ok(vec![match self {
            Self::Reshape { shape, after, through } => {
                let (start, end) = (count_through(after, rank)?, count_through(through, rank)?);
                ensure!(start <= end, "the axes to replace, {start}..{end}, run backwards");
                Shape::from(&x[..start]).append(&settled(shape, &x[start..end].into())?).append(&x[end..])
            }
            Self::Squeeze { axes: None } => x.iter().copied().filter(|&dim| dim != 1).collect(),
            Self::Squeeze { axes: Some(axes) } => {
                let dropped = axes.iter().map(|axis| axis.position(rank)).collect::<Result<Vec<_>>>()?;
                for &axis in &dropped {
                    require!(x[axis] == 1 || !Shape::is_size(x[axis]), "axis {axis} has length {}, not 1", x[axis]);
                }
                (0..rank).filter(|axis| !dropped.contains(axis)).map(|axis| x[axis]).collect()
            }
            _ => self.order(rank)?.into_iter().flatten().map(|axis| x[axis]).collect(),
        }])
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        Ok(vec![match self.order(b.shape(inputs[0]).rank())? {
            Some(order) => b.permute(inputs[0], &order),
            None => b.reshape(inputs[0], &outputs[0].shape),
        }])
    }
}

/// `new`, with its inferred dimension such that it has as many elements as `old`.
fn settled(new: &Shape, old: &Shape) -> Result<Shape> {
    let is_open = |dim: &usize| !Shape::is_size(*dim);
    ensure!(!new.is_unknown(), "the new shape is unknown");
    ensure!(new.iter().filter(|dim| is_open(dim)).count() <= 1, "only one dimension of {new} can be inferred");
    let open = new.iter().position(is_open);
    let with = |size| open.map_or(new.clone(), |axis| new.with_dim(axis, size));
    if let Some(stand_in) = unsettled(&old[..]) {
        return Ok(with(stand_in));
    }
    let size = old.total_size()?;
    let shape = with(size / with(1).total_size()?.max(1));
    ensure!(shape.total_size()? == size, "the {size} elements of {old} do not fill shape {new}");
    Ok(shape)
}
