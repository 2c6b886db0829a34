//! Ops that rearrange elements.

use std::ops::{Range, RangeInclusive};

use cinetik_core::{Axis, Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, Id};

use super::{Family, OpCode, broadcast_shapes};
use crate::Type;
use crate::lower::Lowering;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shaping {
    Reshape {
        shape: Shape,
    },
    /// Negative positions count from the end, and an `end` of 0 is the end.
    Slice {
        axis: Axis,
        begin: i32,
        end: i32,
    },
    Splice {
        axis: Axis,
    },
}

fn span(begin: i32, end: i32, size: usize) -> Result<Range<usize>> {
    let place = |index: i32, from_end| if from_end { size as i64 + i64::from(index) } else { index.into() };
    let (start, stop) = (place(begin, begin < 0), place(end, end <= 0));
    ensure!(0 <= start && start <= stop && stop <= size as i64, "{begin}..{end} does not lie within size {size}");
    Ok(start as usize..stop as usize)
}

impl Family for Shaping {
    fn code(&self) -> OpCode {
        match self {
            Self::Reshape { .. } => OpCode::Reshape,
            Self::Slice { .. } => OpCode::Slice,
            Self::Splice { .. } => OpCode::Splice,
        }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Reshape => Self::Reshape { shape: attributes.required("newShape")? },
            OpCode::Slice => Self::Slice {
                axis: attributes.required("axis")?,
                begin: attributes.required("beginIndex")?,
                end: attributes.required("endIndex")?,
            },
            OpCode::Splice => Self::Splice { axis: attributes.required("axis")? },
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let all = Dictionary::new();
        match self.clone() {
            Self::Reshape { shape } => all.with("newShape", shape),
            Self::Slice { axis, begin, end } => all.with("axis", axis).with("beginIndex", begin).with("endIndex", end),
            Self::Splice { axis } => all.with("axis", axis),
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=if let Self::Splice { .. } = self { usize::MAX } else { 1 }
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let x = &inputs[0];
        Ok(vec![match self {
            Self::Reshape { shape } if !x.is_concrete() => shape.clone(),
            Self::Reshape { shape } => {
                let (size, open) = (x.total_size()?, shape.iter().position(|&dim| dim == Shape::INFERRED));
                let rest = open.map_or(shape.clone(), |axis| shape.with_dim(axis, 1)).total_size()?;
                let shape = open.map_or(shape.clone(), |axis| shape.with_dim(axis, size / rest.max(1)));
                ensure!(shape.total_size()? == size, "{size} elements do not fill shape {shape}");
                shape
            }
            Self::Slice { axis, begin, end } => match axis.position(x.rank())? {
                axis if Shape::is_size(x[axis]) => x.with_dim(axis, span(*begin, *end, x[axis])?.len()),
                _ => x.clone(),
            },
            Self::Splice { axis } => {
                let rank = inputs.iter().map(Shape::rank).max().unwrap_or(0).max(1);
                let axis = axis.position(rank)?;
                let full: Vec<_> = inputs.iter().map(|x| Shape::from(vec![1; rank - x.rank()]).append(x)).collect();
                let open = full.iter().map(|x| x[axis]).filter(|&dim| !Shape::is_size(dim)).max();
                let length = open.unwrap_or_else(|| full.iter().map(|x| x[axis]).sum());
                let mut rest: Vec<_> = full.iter().map(|x| x.with_dim(axis, 1)).collect();
                broadcast_shapes(&mut rest)?.with_dim(axis, length)
            }
        }])
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (x, shape) = (inputs[0], &outputs[0].shape);
        Ok(vec![match self {
            Self::Reshape { .. } => b.reshape(x, shape),
            Self::Slice { axis, begin, end } => {
                let axis = axis.position(shape.rank())?;
                b.slice(x, axis, span(*begin, *end, b.shape(x)[axis])?)
            }
            Self::Splice { axis } => {
                let pieces: Vec<_> = inputs.iter().map(|&piece| b.with_rank(piece, shape.rank())).collect();
                b.concat(&pieces, axis.position(shape.rank())?)
            }
        }])
    }
}
