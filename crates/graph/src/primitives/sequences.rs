//! The ops that select the steps of sequences, or turn dynamic axes into static ones and back.

use std::ops::RangeInclusive;

use cinetik_core::{Axis, Dictionary, Result, Shape, ensure, failed, invalid};
use cinetik_ir::{self as ir, Id, MapId, Op, RowMap, Space};

use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

#[derive(Clone, Debug, PartialEq)]
pub enum Sequencing {
    /// The position of each step, as many times as the condition says there.
    Where(NewAxis),
    /// Passes a `Where` on, from its second input, to a gather or a scatter.
    PackedIndex,
    /// The steps of the first input that the second selects.
    GatherPacked,
    /// Adds the steps of the first input up at the places, along the third's axis, that the second selects.
    ScatterPacked,
    /// The first input with the dynamic axes of the second.
    Reconcile,
    /// Sequences padded along a new outermost axis and, if `mask`, ones where they are not padding.
    Unpack {
        padding: f64,
        mask: bool,
    },
    /// The outermost axis as a new sequence axis, cut to the lengths in the second input if there is one.
    ToSequence {
        prefix: String,
    },
    /// The outermost axis as the sequence axis of the second input.
    ToSequenceLike,
    ToBatch,
    UnpackBatch,
}

/// The sequence axis of a `Where`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NewAxis {
    /// One that all selections by the same condition share.
    OfCondition,
    /// One that all selections share whose lengths are `scale` times those of the condition's axis, plus `offset`.
    Derived { scale: usize, offset: i32 },
    /// The one that a file names.
    Named(DynamicAxes),
}

const OF_CONDITION: &str = "whereNodeDynamicAxis_conditionVar_";
const SCALE: &str = "newSequenceAxisLengthScalingFactor";
const OFFSET: &str = "newSequenceAxisLengthAdditiveFactor";

impl NewAxis {
    fn read(attributes: &Dictionary) -> Result<Self> {
        if let (Some(scale), Some(offset)) = (attributes.optional(SCALE)?, attributes.optional(OFFSET)?) {
            return Ok(Self::Derived { scale, offset });
        }
        let named = attributes.optional::<Vec<Axis>>("newDynamicAxes")?.map(|axes| DynamicAxes::from_axes(&axes));
        Ok(match named.transpose()? {
            Some(DynamicAxes::Sequence(name)) if name.starts_with(OF_CONDITION) => Self::OfCondition,
            Some(axes @ (DynamicAxes::Batch | DynamicAxes::Sequence(_))) => Self::Named(axes),
            _ => Self::OfCondition,
        })
    }
}

/// The axis whose lengths are `scale` times those of axis `name`, plus `offset`. Its name says so, and is read back
/// to let a slice of a slice share the axis of the one slice that equals them.
fn derived_axis(name: &str, scale: usize, offset: i32) -> DynamicAxes {
    let fixed = || name.rsplit_once("_fixedSliceOf_").and_then(|(base, length)| Some((base, 0, length.parse().ok()?)));
    let scaled = || {
        let (base, rest) = name.rsplit_once("_times_")?;
        let (scale, offset, sign) = match rest.split_once("_plus_") {
            Some((scale, offset)) => (scale, offset, 1),
            None => rest.split_once("_minus_").map(|(scale, offset)| (scale, offset, -1))?,
        };
        Some((base, scale.parse::<u32>().ok()?.into(), sign * offset.parse::<i32>().ok()?))
    };
    let (base, old_scale, old_offset): (_, i128, i32) = fixed().or_else(scaled).unwrap_or((name, 1, 0));
    let name = match (scale as i128 * old_scale, scale as i128 * i128::from(old_offset) + i128::from(offset)) {
        (0, 1) => return DynamicAxes::Batch,
        (1, 0) => base.into(),
        (0, length) => format!("{base}_fixedSliceOf_{length}"),
        (scale, offset) => {
            format!("{base}_times_{scale}_{}_{}", if offset > 0 { "plus" } else { "minus" }, offset.abs())
        }
    };
    DynamicAxes::Sequence(name.into())
}

impl Family for Sequencing {
    fn code(&self) -> OpCode {
        match self {
            Self::Where(_) => OpCode::Where,
            Self::PackedIndex => OpCode::PackedIndex,
            Self::GatherPacked => OpCode::GatherPacked,
            Self::ScatterPacked => OpCode::ScatterPacked,
            Self::Reconcile => OpCode::ReconcileDynamicAxis,
            Self::Unpack { .. } => OpCode::UnpackSequenceOp,
            Self::ToSequence { .. } => OpCode::ToSequenceOp,
            Self::ToSequenceLike => OpCode::ToSequenceLikeOp,
            Self::ToBatch => OpCode::ToBatchAxis,
            Self::UnpackBatch => OpCode::UnpackBatchAxis,
        }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Where => Self::Where(NewAxis::read(attributes)?),
            OpCode::PackedIndex => Self::PackedIndex,
            OpCode::GatherPacked => Self::GatherPacked,
            OpCode::ScatterPacked => Self::ScatterPacked,
            OpCode::ReconcileDynamicAxis => Self::Reconcile,
            OpCode::UnpackSequenceOp => Self::Unpack {
                padding: attributes.required("sequenceUnpackPaddingValue")?,
                mask: !attributes.required::<bool>("sequenceUnpackSuppressMaskOutput")?,
            },
            OpCode::ToSequenceOp => Self::ToSequence { prefix: attributes.required("sequenceAxis")? },
            OpCode::ToSequenceLikeOp => Self::ToSequenceLike,
            OpCode::ToBatchAxis => Self::ToBatch,
            OpCode::UnpackBatchAxis => Self::UnpackBatch,
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let all = Dictionary::new();
        match self {
            Self::Where(NewAxis::Derived { scale, offset }) => all.with(SCALE, *scale).with(OFFSET, *offset),
            Self::Unpack { padding, mask } => {
                all.with("sequenceUnpackPaddingValue", *padding).with("sequenceUnpackSuppressMaskOutput", !mask)
            }
            Self::ToSequence { prefix } => all.with("sequenceAxis", prefix.as_str()),
            _ => all,
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        match self {
            Self::Where(_) | Self::Unpack { .. } | Self::ToBatch | Self::UnpackBatch => 1..=1,
            Self::ToSequence { .. } => 1..=2,
            Self::PackedIndex | Self::GatherPacked | Self::Reconcile | Self::ToSequenceLike => 2..=2,
            Self::ScatterPacked => 3..=3,
        }
    }

    fn output_count(&self) -> usize {
        if let Self::Unpack { mask: true, .. } = self { 2 } else { 1 }
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let is_number = |shape: &Shape| shape.iter().all(|&dim| dim == 1 || !Shape::is_size(dim));
        let (x, free) = (&inputs[0], Shape::from(Shape::FREE));
        Ok(match self {
            Self::Where(_) => {
                ensure!(is_number(x), "a condition has one number for each step, not shape {x}");
                vec![Shape::scalar()]
            }
            Self::PackedIndex => {
                ensure!(inputs[1].is_scalar(), "an index is one number for each step, not shape {}", inputs[1]);
                vec![Shape::scalar()]
            }
            Self::GatherPacked | Self::ScatterPacked | Self::Reconcile => vec![x.clone()],
            Self::Unpack { mask: true, .. } => vec![free.append(x), free],
            Self::Unpack { .. } | Self::UnpackBatch => vec![free.append(x)],
            Self::ToSequence { .. } | Self::ToSequenceLike | Self::ToBatch => {
                ensure!(!x.is_scalar(), "a scalar has no axis that could become a dynamic one");
                let lengths = inputs.get(1).filter(|_| *self != Self::ToSequenceLike);
                ensure!(lengths.is_none_or(is_number), "the lengths must be one number for each sequence");
                vec![x.sub_shape(1..)?]
            }
        })
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        use DynamicAxes::{Batch, Sequence, Unknown};
        let axes = |index: usize| &inputs[index].axes;
        let need = |index: usize, fits: bool, wanted: &str| match axes(index) {
            Unknown => Ok(()),
            _ if fits => Ok(()),
            other => Err(invalid!("operand {index} must have {wanted}, but has dynamic axes {other}")),
        };
        let sequence = |index| need(index, axes(index).is_sequence(), "a sequence axis");
        let batch = |index| need(index, *axes(index) == Batch, "the batch axis alone");
        Ok(match (self, axes(0)) {
            (Self::Where(NewAxis::Derived { scale: 0, offset: 1 }), _) => sequence(0).map(|()| Batch)?,
            (Self::Where(NewAxis::Derived { scale, offset }), Sequence(name)) => derived_axis(name, *scale, *offset),
            (Self::Where(NewAxis::Named(named)), _) => sequence(0).map(|()| named.clone())?,
            // The name is added by the graph, which knows the operand's uid.
            (Self::Where(_), own) => sequence(0).map(|()| own.clone())?,
            (Self::ToSequence { .. }, own) => {
                (0..inputs.len()).try_for_each(batch)?;
                if *own == Unknown { Unknown } else { DynamicAxes::default_sequence() }
            }
            (Self::PackedIndex | Self::GatherPacked | Self::Reconcile, _) => axes(1).clone(),
            (Self::ScatterPacked, _) => axes(2).clone(),
            (Self::Unpack { .. }, _) => sequence(0).map(|()| Batch)?,
            (Self::ToSequenceLike, _) => batch(0).and(sequence(1)).map(|()| axes(1).clone())?,
            (Self::ToBatch, DynamicAxes::None | Unknown) => Batch,
            (Self::ToBatch, _) => return Err(failed!("the operand has dynamic axes already")),
            (Self::UnpackBatch, Batch | Unknown) => DynamicAxes::None,
            (Self::UnpackBatch, _) => return Err(failed!("the operand must have the batch axis alone")),
        })
    }

    fn adjust(&self, inputs: &[Type], outputs: &mut [Type]) {
        let (x, moves_samples) = (&inputs[0], !matches!(self, Self::Where(_) | Self::PackedIndex));
        outputs.iter_mut().for_each(|output| output.needs_gradient = false);
        if moves_samples {
            (outputs[0].needs_gradient, outputs[0].is_sparse) = (x.needs_gradient, x.is_sparse);
        }
        // Only the first input's shape matters, and the others may wait for a loop to be closed.
        if outputs[0].shape.is_unknown() && !x.shape.is_unknown() {
            let mut shapes = vec![Shape::scalar(); inputs.len()];
            shapes[0] = x.shape.clone();
            outputs
                .iter_mut()
                .zip(self.shapes(&mut shapes).unwrap_or_default())
                .for_each(|(to, shape)| to.shape = shape);
        }
    }

    fn mixes_data_types(&self) -> bool {
        true
    }

    fn new_axis_prefix(&self) -> Option<&str> {
        match self {
            Self::Where(NewAxis::OfCondition) => Some(OF_CONDITION),
            Self::ToSequence { prefix } => Some(prefix),
            _ => None,
        }
    }

    fn aligns_rows(&self) -> bool {
        false
    }

    fn reads(&self, input: usize) -> bool {
        match self {
            Self::Where(_) => false,
            Self::PackedIndex => input == 1,
            Self::GatherPacked | Self::ScatterPacked => input < 2,
            _ => input == 0,
        }
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (x, output) = (inputs[0], &outputs[0]);
        let spread = |space| b.broadcast(b.align(x, space), &ir::Type::new(space, b.shape(x)));
        Ok(vec![match self {
            Self::Where(_) => {
                let steps = b.space(x);
                let position = b.declare(ir::Type::new(steps, []));
                b.define(position, b.add(b.shift(position, 1, b.constant(-1.0)), 1.0));
                b.rows(b.selection(steps, output.space), position, output.space)
            }
            Self::PackedIndex => inputs[1],
            Self::GatherPacked => {
                let (map, from) = selection_behind(b, inputs[1])?;
                b.rows(map, spread(from), output.space)
            }
            Self::ScatterPacked => {
                let (map, from) = selection_behind(b, inputs[1])?;
                b.align(b.rows(b.transposed(map), spread(b.space(inputs[1])), from), output.space)
            }
            Self::Reconcile => {
                ensure!(output.space != Space::Single || b.space(x) == Space::Single, "dynamic axes cannot be dropped");
                b.align(x, output.space)
            }
            Self::Unpack { padding, .. } => return Ok(unpack(b, x, output, *padding)),
            Self::ToSequence { .. } | Self::ToSequenceLike => {
                let (steps, length) = (output.space, b.shape(x)[0]);
                b.limit(steps, length);
                b.rows_as(b.transposed(b.row_map(RowMap::Pad { steps, length })), x, output.width(), output.clone())
            }
            Self::ToBatch => b.rows_as(b.row_map(RowMap::Identity(output.space)), x, output.width(), output.clone()),
            Self::UnpackBatch => b.rows_as(b.row_map(RowMap::Identity(b.space(x))), x, b.ty(x).width(), output.clone()),
        }])
    }
}

/// The row map of a lowered `Where`, and the space from which it selects.
fn selection_behind(b: &Lowering, positions: Id) -> Result<(MapId, Space)> {
    let node = b.node(positions);
    match node.op {
        Op::Rows { map, .. } if b.node(node.args[0]).op == Op::Later => Ok((map, b.space(node.args[0]))),
        _ => Err(failed!("its indices must come straight from a Where")),
    }
}

/// The padded sequences and their mask.
fn unpack(b: &Lowering, x: Id, padded: &ir::Type, padding: f64) -> Vec<Id> {
    let (steps, length) = (b.space(x), padded.shape[0]);
    let map = b.row_map(RowMap::Pad { steps, length });
    let mask = b.rows_as(map, b.splat(1.0, &ir::Type::new(steps, [])), 1, ir::Type::new(padded.space, length));
    let mut values = b.rows_as(map, x, b.ty(x).width(), padded.clone());
    if padding != 0.0 {
        let valid = b.reshape(mask, Shape::from(vec![1; padded.shape.rank()]).with_dim(0, length));
        values = b.select(valid, values, padding);
    }
    vec![values, mask]
}
