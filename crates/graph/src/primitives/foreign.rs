//! Ops that models can hold but Cinetik cannot run.

use std::ops::RangeInclusive;

use cinetik_core::{DataType, Dictionary, Result, Shape, failed};
use cinetik_ir::{self as ir, Id};

use super::storage::{data_type_from_number, data_type_number};
use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

#[derive(Clone, Debug, PartialEq)]
pub enum Foreign {
    /// Stands for an op of another runtime, which CNTK cannot run either.
    Proxy { name: String, shape: Shape, data_type: DataType },
    /// Sequence training on HTK lattices, with its attributes.
    Lattice(Dictionary),
}

impl Family for Foreign {
    fn code(&self) -> OpCode {
        if let Self::Proxy { .. } = self { OpCode::CustomProxyOp } else { OpCode::LatticeSequenceWithSoftmax }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::CustomProxyOp => Self::Proxy {
                name: attributes.required("customOp")?,
                shape: attributes.required("outputShape")?,
                data_type: data_type_from_number(attributes.required("newDataType")?)?,
            },
            OpCode::LatticeSequenceWithSoftmax => Self::Lattice(attributes.clone()),
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        match self.clone() {
            Self::Proxy { name, shape, data_type } => Dictionary::new()
                .with("customOp", name)
                .with("outputShape", shape)
                .with("newDataType", data_type_number(data_type)),
            Self::Lattice(attributes) => attributes,
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        if let Self::Proxy { .. } = self { 1..=usize::MAX } else { 4..=4 }
    }

    fn shapes(&self, _: &mut [Shape]) -> Result<Vec<Shape>> {
        Ok(vec![if let Self::Proxy { shape, .. } = self { shape.clone() } else { Shape::scalar() }])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        Ok(if let Self::Proxy { .. } = self { DynamicAxes::common(inputs) } else { DynamicAxes::None })
    }

    fn adjust(&self, _: &[Type], outputs: &mut [Type]) {
        if let Self::Proxy { data_type, .. } = self {
            outputs[0].data_type = Some(*data_type);
        }
    }

    fn mixes_data_types(&self) -> bool {
        true
    }

    fn lower(&self, _: &Lowering, _: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        Err(match self {
            Self::Proxy { name, .. } => failed!("'{name}' only stands for an op of another runtime, and cannot be run"),
            Self::Lattice(_) => failed!("training on lattices is not implemented"),
        })
    }
}
