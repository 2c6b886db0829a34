//! Matrix and tensor products.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, Id};

use super::{Family, OpCode};
use crate::lower::Lowering;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Product {
    /// Sums over all but the last `output_rank` axes of the right operand, and as many last axes of the left.
    Times {
        output_rank: usize,
        /// If not negative: an inferred outermost dimension on the right grows to cover all but this many on the left.
        infer_input_rank_to_map: i32,
    },
}

impl Family for Product {
    fn code(&self) -> OpCode {
        OpCode::Times
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Times => Self::Times {
                output_rank: attributes.required("outputRank")?,
                infer_input_rank_to_map: attributes.optional("inferInputRankToMap")?.unwrap_or(-1),
            },
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[crate::Type]) -> Dictionary {
        let Self::Times { output_rank, infer_input_rank_to_map } = *self;
        Dictionary::new().with("outputRank", output_rank).with("inferInputRankToMap", infer_input_rank_to_map)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let Self::Times { output_rank, infer_input_rank_to_map } = *self;
        let [left, right] = inputs else { unreachable!("inference has counted the operands") };
        ensure!(output_rank <= right.rank(), "output rank {output_rank} is more than the right operand's rank");
        if let (Ok(mapped), Some(&Shape::INFERRED)) = (usize::try_from(infer_input_rank_to_map), right.first()) {
            let missing = left.rank().saturating_sub(mapped + right.rank() - output_rank);
            *right = Shape::from(vec![Shape::INFERRED; missing]).append(right);
        }
        let summed = right.rank() - output_rank;
        ensure!(summed <= left.rank(), "the left operand has fewer than the {summed} axes to be summed over");
        let kept = left.rank() - summed;
        for (one, other) in left[kept..].iter_mut().zip(&mut right[..summed]) {
            match (*one, *other) {
                (size, Shape::INFERRED) => *other = size,
                (Shape::INFERRED, size) => *one = size,
                (Shape::FREE, _) | (_, Shape::FREE) => {}
                _ => {
                    ensure!(one == other, "the left operand's size {one} meets size {other} of the right");
                }
            }
        }
        Ok(vec![Shape::from(&left[..kept]).append(&right[summed..])])
    }

    fn guess_shape(&self, inputs: &mut [Shape]) -> Option<Shape> {
        let Self::Times { output_rank, .. } = *self;
        inputs[1].sub_shape(inputs[1].rank().checked_sub(output_rank)?..).ok().filter(Shape::is_concrete)
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let Self::Times { output_rank, .. } = *self;
        let (left, right) = (b.shape(inputs[0]), b.shape(inputs[1]));
        let (summed, produced) = right.split_at(right.rank() - output_rank);
        let (k, n) = (summed.iter().product(), produced.iter().product());
        let lines = b.reshape(inputs[0], Shape::from(&left[..left.rank() - summed.len()]).append(&[k]));
        Ok(vec![b.reshape(b.matmul(lines, b.reshape(inputs[1], [k, n])), &outputs[0].shape)])
    }
}
