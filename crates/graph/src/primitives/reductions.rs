//! Reductions over static and dynamic axes.

use std::ops::RangeInclusive;

use cinetik_core::{Axis, Dictionary, Result, Shape, ensure, invalid};
use cinetik_ir::{self as ir, Builder, Id, Reduction, RowMap, Space};

use super::geometry::{from_innermost, known_rank, require};
use super::host::row_numbers;
use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// What a [`Reduce`] computes. The names are those in CNTK's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reducer {
    Sum,
    Mean,
    Max,
    Min,
    Prod,
    /// The logarithm of the sum of exponentials.
    LogSum,
    /// The row-major position of the first maximum.
    Argmax,
    Argmin,
}

impl Reducer {
    const ALL: [Self; 8] =
        [Self::Sum, Self::Mean, Self::Max, Self::Min, Self::Prod, Self::LogSum, Self::Argmax, Self::Argmin];

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn from_name(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| invalid!("'{name}' is no reduction"))
    }
}

/// A reduction over `axes`, among which any sequence axis stands for the operand's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reduce {
    pub reducer: Reducer,
    pub axes: Vec<Axis>,
    /// Whether static axes stay with length one. It does not count where they are reduced all at once.
    pub keep_dimensions: bool,
}

impl Reduce {
    fn has(&self, wanted: impl Fn(&Axis) -> bool) -> bool {
        self.axes.iter().any(wanted)
    }

    fn spans_shape(&self) -> bool {
        self.has(|axis| matches!(axis, Axis::All | Axis::AllStatic))
    }

    fn positions(&self, rank: usize) -> Result<Vec<usize>> {
        if self.spans_shape() {
            return Ok((0..rank).collect());
        }
        let named = self.axes.iter().filter(|axis| !axis.is_dynamic());
        let positions = named.map(|axis| axis.position(rank)).collect::<Result<Vec<_>>>()?;
        Ok((0..rank).filter(|axis| positions.contains(axis)).collect())
    }
}

impl Family for Reduce {
    fn code(&self) -> OpCode {
        OpCode::ReduceElements
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::SumAll => Self { reducer: Reducer::Sum, axes: vec![Axis::All], keep_dimensions: false },
            OpCode::ReduceElements => Self {
                reducer: Reducer::from_name(attributes.required("reductionOpName")?)?,
                axes: match attributes.optional("axisVec")? {
                    Some(axes) => axes,
                    None => vec![attributes.required("axis")?],
                },
                keep_dimensions: attributes.optional("reductionKeepDimensions")?.unwrap_or(true),
            },
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, inputs: &[Type]) -> Dictionary {
        let axes: Vec<_> = self.axes.iter().map(|axis| from_innermost(axis, known_rank(inputs))).collect();
        let named = Dictionary::new().with("reductionOpName", self.reducer.name());
        let named = named.with("reductionKeepDimensions", self.keep_dimensions && !self.spans_shape());
        match &axes[..] {
            [axis] => named.with("axis", axis.clone()),
            _ => named.with("axisVec", axes),
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=1
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let (reduced, keep) = (self.positions(inputs[0].rank())?, self.keep_dimensions && !self.spans_shape());
        let finds = matches!(self.reducer, Reducer::Argmax | Reducer::Argmin);
        ensure!(!finds || reduced.iter().all(|&axis| inputs[0][axis] > 0), "an empty axis has no extreme");
        let size = |(axis, &dim)| if reduced.contains(&axis) { keep.then_some(1) } else { Some(dim) };
        Ok(vec![inputs[0].iter().enumerate().filter_map(size).collect()])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        require!(!self.axes.is_empty(), "no axis to reduce is given");
        let (over_batch, over_steps) = (self.has(|axis| *axis == Axis::Batch), self.has(Axis::is_sequence));
        Ok(match &inputs[0].axes {
            _ if self.has(|axis| *axis == Axis::All) => DynamicAxes::None,
            DynamicAxes::Unknown => DynamicAxes::Unknown,
            axes => {
                require!(!over_steps || axes.is_sequence(), "the operand has no sequence axis to reduce");
                require!(!over_batch || *axes != DynamicAxes::None, "the operand has no batch axis to reduce");
                require!(
                    !over_batch || over_steps || !axes.is_sequence(),
                    "sequences cannot be reduced over the batch axis alone: reduce each sequence first"
                );
                match (over_batch, over_steps) {
                    (true, _) => DynamicAxes::None,
                    (false, true) => DynamicAxes::Batch,
                    (false, false) => axes.clone(),
                }
            }
        })
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (x, from, space) = (inputs[0], b.ty(inputs[0]), outputs[0].space);
        let axes = self.positions(from.shape.rank())?;
        let kept = axes.iter().fold(from.shape.clone(), |shape, &axis| shape.with_dim(axis, 1));
        let over = Over { b, from: from.space, to: ir::Type::new(space, kept) };
        let over_rows = from.space != space;
        let result = match self.reducer {
            Reducer::Sum => over.reduce(Reduction::Sum, x),
            Reducer::Max => over.reduce(Reduction::Max, x),
            Reducer::Min => over.reduce(Reduction::Min, x),
            Reducer::Prod => over.reduce(Reduction::Product, x),
            Reducer::Mean => {
                let each: f64 = axes.iter().map(|&axis| from.shape[axis] as f64).product();
                b.mul(over.reduce(Reduction::Sum, x), b.div(1.0, over.total(each)))
            }
            Reducer::LogSum if !over_rows => b.log_sum_exp(x, &axes),
            Reducer::LogSum => {
                let largest = b.detach(b.max(over.reduce(Reduction::Max, x), f64::from(f32::MIN)));
                b.add(b.log(over.reduce(Reduction::Sum, b.exp(b.sub(x, over.spread(largest))))), largest)
            }
            Reducer::Argmax | Reducer::Argmin => {
                let x = b.detach(if self.reducer == Reducer::Argmax { x } else { b.neg(x) });
                let place = first_maximum(b, x, &axes);
                if over_rows { over.first_maximum(x, &axes, place) } else { place }
            }
        };
        Ok(vec![b.reshape(result, &outputs[0].shape)])
    }
}

/// The position among `axes` of the first maximum, with those axes kept at length one.
pub(super) fn first_maximum(b: &Builder, x: Id, axes: &[usize]) -> Id {
    let shape = b.shape(x);
    let others = (0..shape.rank()).filter(|axis| !axes.contains(axis));
    let lines = [others.clone().map(|axis| shape[axis]).product(), axes.iter().map(|&axis| shape[axis]).product()];
    let lined_up = b.reshape(b.permute(x, &others.chain(axes.iter().copied()).collect::<Vec<_>>()), lines);
    b.reshape(b.top_k(lined_up, 1), axes.iter().fold(shape, |shape, &axis| shape.with_dim(axis, 1)))
}

/// A reduction that may also span the steps of each sequence, or all rows.
struct Over<'a> {
    b: &'a Lowering,
    from: Space,
    to: ir::Type,
}

impl Over<'_> {
    fn spans_steps(&self) -> bool {
        self.to.space != self.from && self.to.space != Space::Single
    }

    fn reduce_to(&self, kind: Reduction, x: Id, shape: &Shape) -> Id {
        let b = self.b;
        if self.spans_steps() {
            b.reduce_steps(kind, b.reduce_to(kind, x, &ir::Type::new(self.from, shape)))
        } else {
            b.reduce_to(kind, x, &ir::Type::new(self.to.space, shape))
        }
    }

    fn reduce(&self, kind: Reduction, x: Id) -> Id {
        self.reduce_to(kind, x, &self.to.shape)
    }

    /// The sum of `each` over the rows that make one result.
    fn total(&self, each: f64) -> Id {
        self.reduce_to(Reduction::Sum, self.b.splat(each, &ir::Type::new(self.from, [])), &Shape::scalar())
    }

    /// A result, for each row that it came from.
    fn spread(&self, result: Id) -> Id {
        let b = self.b;
        if self.spans_steps() { b.rows(b.row_map(RowMap::Owner(self.from)), result, self.from) } else { result }
    }

    /// The position of the first maximum over rows and `axes`, given its `place` within each row.
    fn first_maximum(&self, x: Id, axes: &[usize], place: Id) -> Id {
        let b = self.b;
        let row = if self.spans_steps() {
            let step = b.declare(ir::Type::new(self.from, []));
            b.define(step, b.add(b.shift(step, 1, b.constant(-1.0)), 1.0));
            step
        } else {
            row_numbers(b, self.from)
        };
        let each: f64 = axes.iter().map(|&axis| b.shape(x)[axis] as f64).product();
        let is_largest = b.equal(b.reduce(Reduction::Max, x, axes), self.spread(self.reduce(Reduction::Max, x)));
        self.reduce(Reduction::Min, b.select(is_largest, b.add(b.mul(row, each), place), f64::INFINITY))
    }
}
