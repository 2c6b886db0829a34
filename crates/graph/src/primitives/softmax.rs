//! Ops that turn scores into shares.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape};
use cinetik_ir::{self as ir, Id, Reduction, Space};

use super::geometry::iota;
use super::reductions::first_maximum;
use super::{Family, OpCode};
use crate::Type;
use crate::lower::Lowering;

/// Each spans a whole sample. A tensor without dynamic axes is read as samples along its last axis, as in CNTK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shares {
    Softmax,
    LogSoftmax,
    Hardmax,
    /// Spans the last axis alone. Files hold it as `Hardmax`, with an attribute that CNTK ignores.
    LastAxisHardmax,
}

impl Family for Shares {
    fn code(&self) -> OpCode {
        match self {
            Self::Softmax => OpCode::Softmax,
            Self::LogSoftmax => OpCode::LogSoftmax,
            Self::Hardmax | Self::LastAxisHardmax => OpCode::Hardmax,
        }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Softmax => Self::Softmax,
            OpCode::LogSoftmax => Self::LogSoftmax,
            OpCode::Hardmax if attributes.optional("alongLastAxis")? == Some(true) => Self::LastAxisHardmax,
            OpCode::Hardmax => Self::Hardmax,
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        (*self == Self::LastAxisHardmax).then_some(("alongLastAxis", true)).into_iter().collect()
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=1
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        Ok(inputs.to_vec())
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let ty = &outputs[0];
        if ty.width() == 0 {
            return Ok(inputs.to_vec());
        }
        let by_lines = ty.space == Space::Single || *self == Self::LastAxisHardmax;
        let x = if by_lines { b.with_rank(inputs[0], 1) } else { b.reshape(inputs[0], ty.width()) };
        let axes = [b.shape(x).rank() - 1];
        let shares = match self {
            Self::Softmax => {
                let y = b.detach(b.softmax(x, &axes));
                b.with_gradient_of(y, b.mul(y, b.sub(x, b.reduce(Reduction::Sum, b.mul(x, y), &axes))))
            }
            Self::LogSoftmax => b.sub(x, b.log_sum_exp(x, &axes)),
            Self::Hardmax | Self::LastAxisHardmax => b.equal(iota(b, b.ty(x).line())?, first_maximum(b, x, &axes)),
        };
        Ok(vec![b.reshape(shares, &ty.shape)])
    }
}
