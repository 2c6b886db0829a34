//! The ops that read other steps of a sequence, through which loops are closed.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure, failed};
use cinetik_ir::{self as ir, Id, RowMap};

use super::{Family, OpCode, broadcast_shapes};
use crate::lower::Lowering;
use crate::lower::wiring::MapRecipe;
use crate::{DynamicAxes, Type};

/// Step `t` of the result is step `t - offset` of the first input, or the second input where there is no such step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delay {
    pub offset: isize,
}

impl Delay {
    /// Looks `steps` back, or as many ahead if not `past`.
    pub fn new(steps: usize, past: bool) -> Result<Self> {
        ensure!((1..=i32::MAX as usize).contains(&steps), "a delay takes 1 to {} time steps, not {steps}", i32::MAX);
        Ok(Self { offset: if past { steps as isize } else { -(steps as isize) } })
    }
}

impl Family for Delay {
    fn code(&self) -> OpCode {
        if self.offset > 0 { OpCode::PastValue } else { OpCode::FutureValue }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        code.is_delay().then(|| Self::new(attributes.required("offset")?, code == OpCode::PastValue)).transpose()
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        Dictionary::new().with("offset", self.offset.unsigned_abs())
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        Ok(vec![broadcast_shapes(inputs)?])
    }

    fn guess_shape(&self, inputs: &mut [Shape]) -> Option<Shape> {
        // A state that only feeds itself has the shape that it starts with. A lone number says nothing.
        Some(inputs[1].clone()).filter(|initial| initial.total_size().is_ok_and(|size| size > 1))
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        match &inputs[0].axes {
            DynamicAxes::None | DynamicAxes::Batch => Err(failed!("the operand has no sequence axis")),
            axes => Ok(axes.clone()),
        }
    }

    fn aligns_rows(&self) -> bool {
        false
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (x, initial) = (b.broadcast(inputs[0], &outputs[0]), inputs[1]);
        let (from, to, offset) = (b.space(initial), outputs[0].space, self.offset);
        let near_end = |map| b.align(b.rows(b.row_map(map), initial, Lowering::BATCH), to);
        let mut boundary = match offset {
            _ if !b.is_sequence(from) => b.align(initial, to),
            1 => near_end(RowMap::Last(from)),
            -1 => near_end(RowMap::First(from)),
            _ => b.rows(b.given_map(MapRecipe::Boundary { from, to, offset }), initial, to),
        };
        if offset > 0 {
            boundary = b.carry(x, offset.unsigned_abs(), boundary);
        }
        Ok(vec![b.shift(x, offset, boundary)])
    }
}
