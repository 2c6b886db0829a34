//! The lengths of sequences after a convolution along them.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, Id, Reduction, Scalar};

use super::{Convolution, Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// Takes a kernel and sequences of (channels, ..). The kernel's axis after the channels slides along the steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConvolvedLengths(pub Convolution);

impl Family for ConvolvedLengths {
    fn code(&self) -> OpCode {
        OpCode::ConvolutionSequenceShape
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        if code != OpCode::ConvolutionSequenceShape {
            return Ok(None);
        }
        Ok(Convolution::read(OpCode::Convolution, attributes)?.map(Self))
    }

    fn attributes(&self, inputs: &[Type]) -> Dictionary {
        let mut inputs = inputs.to_vec();
        if let Some(image) = inputs.last_mut().filter(|image| !image.shape.is_unknown()) {
            image.shape = image.shape.append(&[1]);
        }
        self.0.attributes(&inputs).with("sequential", true)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let fits = (1..inputs[0].rank()).contains(&inputs[1].rank());
        ensure!(fits, "the samples need an axis of channels, and the kernel one more for the steps");
        Ok(vec![1.into()])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        match inputs[1].axes {
            DynamicAxes::Unknown => Ok(DynamicAxes::Unknown),
            DynamicAxes::Sequence(_) => Ok(DynamicAxes::Batch),
            _ => Err(cinetik_core::invalid!("a sequential convolution needs an operand with a sequence axis")),
        }
    }

    fn aligns_rows(&self) -> bool {
        false
    }

    fn reads(&self, _: usize) -> bool {
        false
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        let slide = self.0.slides(&b.shape(inputs[0]), b.shape(inputs[1]).rank() + 1)?[1];
        let lengths = b.reduce_steps(Reduction::Sum, b.splat(1.0, &ir::Type::new(b.space(inputs[1]), 1)));
        let lost = slide.padding.map_or(0.0, |[lower, upper]| slide.reach() as f64 - (lower + upper) as f64);
        // The half keeps the quotient clear of whole numbers, where rounding could tip it.
        let gaps = b.map(Scalar::Floor, &[b.div(b.sub(lengths, lost + 0.5), slide.stride as f64)]);
        Ok(vec![b.max(b.add(gaps, 1.0), 0.0)])
    }
}
