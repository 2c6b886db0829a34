//! Matrix and tensor products.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, Builder, Id, Reduction, Space};

use super::geometry::{require, unify};
use super::lookups::as_one_hot;
use super::{Family, OpCode, broadcast_shapes};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Product {
    /// Sums over all but the last `output_rank` axes of the right operand, and as many last axes of the left.
    Times {
        output_rank: usize,
        /// If not negative: an inferred outermost dimension on the right grows to cover all but this many on the left.
        /// [`Product::SUM_STEPS`] adds up the products of each sequence.
        infer_input_rank_to_map: i32,
    },
    /// Sums over the last axis of both operands. The right is a vector or a matrix.
    TransposeTimes,
    /// Sums over the last axis of both operands, which pair up along the others.
    ///
    /// On vectors it is `TransposeTimes`. Files hold it as that, with an attribute that CNTK ignores.
    Dot,
}

impl Product {
    pub const SUM_STEPS: i32 = -2;

    fn sums_steps(&self) -> bool {
        matches!(self, Self::Times { infer_input_rank_to_map: Self::SUM_STEPS, .. })
    }
}

impl Family for Product {
    fn code(&self) -> OpCode {
        if let Self::Times { .. } = self { OpCode::Times } else { OpCode::TransposeTimes }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Times => Self::Times {
                output_rank: attributes.required("outputRank")?,
                infer_input_rank_to_map: attributes.optional("inferInputRankToMap")?.unwrap_or(-1),
            },
            OpCode::TransposeTimes if attributes.optional("alongLastAxis")? == Some(true) => Self::Dot,
            OpCode::TransposeTimes => Self::TransposeTimes,
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let ranked = |rank: usize| Dictionary::new().with("outputRank", rank);
        match *self {
            Self::Times { output_rank, infer_input_rank_to_map } => {
                ranked(output_rank).with("inferInputRankToMap", infer_input_rank_to_map)
            }
            Self::TransposeTimes => ranked(1),
            Self::Dot => ranked(1).with("alongLastAxis", true),
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let [left, right] = inputs else { unreachable!("inference has counted the operands") };
        if let Self::Times { output_rank, infer_input_rank_to_map } = *self {
            return Ok(vec![times_shape(left, right, output_rank, infer_input_rank_to_map)?]);
        }
        require!(*self == Self::Dot || right.rank() <= 2, "the right operand must be a vector or a matrix");
        unify(left.last_mut().unwrap_or(&mut 1), right.last_mut().unwrap_or(&mut 1))?;
        let [left, right] = [left, right].map(|shape| Shape::from(&shape[..shape.rank().saturating_sub(1)]));
        Ok(vec![match self {
            Self::Dot => broadcast_shapes(&mut [left, right])?.append(&[1]),
            _ => left.append(&[right.first().copied().unwrap_or(1)]),
        }])
    }

    fn guess_shape(&self, inputs: &mut [Shape]) -> Option<Shape> {
        let Self::Times { output_rank, .. } = *self else { return None };
        inputs[1].sub_shape(inputs[1].rank().checked_sub(output_rank)?..).ok().filter(Shape::is_concrete)
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        if let (Self::Times { output_rank, .. }, true) = (self, inputs[0].is_sparse) {
            let summed = inputs[1].shape.iter().rev().skip(*output_rank).filter(|&&dim| dim != 1).count();
            require!(summed <= 1, "the product with a sparse operand sums over one axis, not {summed}");
        }
        let common = DynamicAxes::common(inputs);
        Ok(if self.sums_steps() && common.is_sequence() { DynamicAxes::Batch } else { common })
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (left, right) = (inputs[0], inputs[1]);
        let has_rows = |x| b.space(x) != Space::Single;
        let product = match *self {
            Self::Times { output_rank, .. } => times(b, left, right, output_rank),
            Self::TransposeTimes if b.ty(right).lines() > 1 || !has_rows(left) || !has_rows(right) => {
                b.matmul(b.with_rank(left, 1), b.transpose(b.with_rank(right, 2)))
            }
            Self::TransposeTimes | Self::Dot => {
                let terms = b.with_rank(b.mul(left, right), 1);
                b.reduce(Reduction::Sum, terms, &[b.shape(terms).rank() - 1])
            }
        };
        let product = b.reshape(product, &outputs[0].shape);
        let sums_steps = self.sums_steps() && has_rows(product) && b.space(product) != outputs[0].space;
        Ok(vec![if sums_steps { b.reduce_steps(Reduction::Sum, product) } else { product }])
    }
}

fn times_shape(left: &mut Shape, right: &mut Shape, output_rank: usize, rank_to_map: i32) -> Result<Shape> {
    ensure!(output_rank > 0, "the output rank must be 1 or more");
    ensure!(output_rank <= right.rank(), "output rank {output_rank} is more than the right operand's rank");
    if let (Ok(mapped), Some(&Shape::INFERRED)) = (usize::try_from(rank_to_map), right.first()) {
        let missing = left.rank().saturating_sub(mapped + right.rank() - output_rank);
        *right = Shape::from(vec![Shape::INFERRED; missing]).append(right);
    }
    let summed = right.rank() - output_rank;
    require!(summed <= left.rank(), "the left operand has fewer than the {summed} axes to be summed over");
    let kept = left.rank() - summed;
    left[kept..].iter_mut().zip(&mut right[..summed]).try_for_each(|(one, other)| unify(one, other))?;
    Ok(Shape::from(&left[..kept]).append(&right[summed..]))
}

fn times(b: &Builder, left: Id, right: Id, output_rank: usize) -> Id {
    let (left_shape, right_shape) = (b.shape(left), b.shape(right));
    let (summed, produced) = right_shape.split_at(right_shape.rank() - output_rank);
    let (k, n) = (summed.iter().product(), produced.iter().product());
    let lines = b.reshape(left, Shape::from(&left_shape[..left_shape.rank() - summed.len()]).append(&[k]));
    match as_one_hot(b, lines) {
        Some((weights, indices)) => {
            let count = b.ty(lines).lines();
            let picked = b.gather(b.reshape(right, [1, k, n]), b.reshape(indices, [1, count]));
            b.mul(picked, b.reshape(weights, [1, count, 1]))
        }
        None => b.matmul(lines, b.reshape(right, [k, n])),
    }
}
