//! Ops that fill a tensor, change its element type or overwrite it.

use std::ops::RangeInclusive;

use cinetik_core::{DataType, Dictionary, Result, Shape, ensure, invalid};
use cinetik_ir::{self as ir, Builder, Id, Op, Role, Scalar, Space};

use super::geometry::{iota, unify_shapes};
use super::host::row_numbers;
use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// This number in every element of the operand.
    Fill(f64),
    /// Ones on the diagonal of a matrix, whose rows may be the batch.
    Eye {
        sparse: bool,
    },
    Cast(DataType),
    /// The second operand, which overwrites the first after the pass.
    Assign,
}

const DATA_TYPES: [(DataType, i32); 5] =
    [(DataType::Float32, 1), (DataType::Float64, 2), (DataType::Float16, 4), (DataType::Int8, 5), (DataType::Int16, 6)];

pub(super) fn data_type_number(data_type: DataType) -> i32 {
    DATA_TYPES.iter().find(|entry| entry.0 == data_type).map_or(0, |entry| entry.1)
}

pub(super) fn data_type_from_number(number: i32) -> Result<DataType> {
    let found = DATA_TYPES.iter().find(|entry| entry.1 == number);
    found.map(|entry| entry.0).ok_or_else(|| invalid!("element type {number} is not supported"))
}

/// Overwrites `target` with `value` after the pass.
pub(super) fn assign(b: &Builder, target: Id, value: Id) -> Result<()> {
    let is_weight = matches!(b.node(target).op, Op::Input(i) if b.program().signature.inputs[i].role == Role::Weight);
    ensure!(is_weight, "only a dense parameter or constant can be overwritten");
    b.assign(target, b.reshape(value, b.shape(target)));
    Ok(())
}

impl Family for Storage {
    fn code(&self) -> OpCode {
        match self {
            Self::Fill(_) => OpCode::ConstantOp,
            Self::Eye { .. } => OpCode::EyeLikeOp,
            Self::Cast(_) => OpCode::Cast,
            Self::Assign => OpCode::Assign,
        }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::ConstantOp => Self::Fill(attributes.required("fillValue")?),
            OpCode::EyeLikeOp => Self::Eye { sparse: attributes.required("OutputSparse")? },
            OpCode::Cast => Self::Cast(data_type_from_number(attributes.required("newDataType")?)?),
            OpCode::Assign => Self::Assign,
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let all = Dictionary::new();
        match *self {
            Self::Fill(value) => all.with("fillValue", value),
            Self::Eye { sparse } => all.with("OutputSparse", sparse),
            Self::Cast(data_type) => all.with("newDataType", data_type_number(data_type)),
            Self::Assign => all,
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        if *self == Self::Assign { 2..=2 } else { 1..=1 }
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        if let [target, value] = inputs {
            unify_shapes(target, value)?;
        }
        Ok(vec![inputs[0].clone()])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        let axes = DynamicAxes::common(inputs);
        match self {
            _ if axes == DynamicAxes::Unknown => {}
            Self::Assign => {
                ensure!(axes == DynamicAxes::None, "neither operand can have dynamic axes");
            }
            Self::Eye { .. } if !inputs[0].shape.is_unknown() => {
                let is_matrix = !axes.is_sequence() && axes.to_vec().len() + inputs[0].shape.rank() == 2;
                ensure!(is_matrix, "the operand must be a matrix, or a batch of vectors");
            }
            _ => {}
        }
        Ok(axes)
    }

    fn adjust(&self, _: &[Type], outputs: &mut [Type]) {
        match *self {
            Self::Eye { sparse } => outputs[0].is_sparse = sparse,
            Self::Cast(data_type) => outputs[0].data_type = Some(data_type),
            Self::Fill(_) | Self::Assign => {}
        }
    }

    fn reads(&self, _: usize) -> bool {
        matches!(self, Self::Cast(_) | Self::Assign)
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (x, ty) = (inputs[0], &outputs[0]);
        Ok(vec![match *self {
            Self::Fill(value) => b.constant(value),
            Self::Eye { .. } => {
                let row = match ty.space {
                    Space::Single => b.reshape(iota(b, ty.lines())?, [ty.lines(), 1]),
                    space => row_numbers(b, space),
                };
                b.equal(row, iota(b, ty.line())?)
            }
            Self::Cast(data_type) if data_type >= b.data_type() => x,
            Self::Cast(DataType::Float32) => b.map(Scalar::ToSingle, &[x]),
            Self::Cast(DataType::Float16) => b.map(Scalar::ToHalf, &[x]),
            Self::Cast(integer) => {
                let whole = b.select(b.less(x, 0.0), b.map(Scalar::Ceil, &[x]), b.map(Scalar::Floor, &[x]));
                b.min(b.max(whole, integer.round(f64::MIN)), integer.round(f64::MAX))
            }
            Self::Assign => {
                assign(b, x, inputs[1])?;
                b.detach(inputs[1])
            }
        }])
    }
}
