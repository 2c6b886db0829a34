//! Reductions over static and dynamic axes.

use std::ops::RangeInclusive;

use cinetik_core::{Axis, Dictionary, Result, Shape};
use cinetik_ir::{self as ir, Id, Reduction, Space};

use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// A sum over `axes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reduce {
    pub axes: Vec<Axis>,
    pub keep_dimensions: bool,
}

impl Reduce {
    fn spans_shape(&self) -> bool {
        self.axes.iter().any(|axis| matches!(axis, Axis::All | Axis::AllStatic))
    }

    fn positions(&self, rank: usize) -> Result<Vec<usize>> {
        if self.spans_shape() {
            return Ok((0..rank).collect());
        }
        self.axes.iter().filter(|axis| !axis.is_dynamic()).map(|axis| axis.position(rank)).collect()
    }
}

impl Family for Reduce {
    fn code(&self) -> OpCode {
        OpCode::ReduceElements
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        if code != OpCode::ReduceElements {
            return Ok(None);
        }
        let keep_dimensions = attributes.optional("reductionKeepDimensions")?.unwrap_or(true);
        Ok(Some(Self { axes: attributes.required("axisVec")?, keep_dimensions }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let named = Dictionary::new().with("reductionOpName", "Sum");
        named.with("axisVec", self.axes.clone()).with("reductionKeepDimensions", self.keep_dimensions)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=1
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let (reduced, keep) = (self.positions(inputs[0].rank())?, self.keep_dimensions && !self.spans_shape());
        let size = |(axis, &dim)| if reduced.contains(&axis) { keep.then_some(1) } else { Some(dim) };
        Ok(vec![inputs[0].iter().enumerate().filter_map(size).collect()])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        let over_rows = self.axes.iter().any(|axis| matches!(axis, Axis::All | Axis::Batch));
        Ok(if over_rows { DynamicAxes::None } else { inputs[0].axes.clone() })
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let mut sums = b.reduce(Reduction::Sum, inputs[0], &self.positions(b.shape(inputs[0]).rank())?);
        if outputs[0].space == Space::Single {
            sums = b.sum_to(sums, &ir::Type::single(b.shape(sums)));
        }
        Ok(vec![b.reshape(sums, &outputs[0].shape)])
    }
}
