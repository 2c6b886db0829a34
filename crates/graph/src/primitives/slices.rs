//! Ops that cut tensors, join them and put borders around them.

use std::ops::{Range, RangeInclusive};

use cinetik_core::{Axis, Dictionary, Result, Shape, ensure, invalid};
use cinetik_ir::{self as ir, Builder, Id};

use super::geometry::{checked, from_innermost, known_rank, require, take, unsettled};
use super::{Family, OpCode, broadcast_shapes};
use crate::Type;
use crate::lower::Lowering;

/// A part of one axis. Negative positions count from the end, and an `end` of 0 is the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    pub axis: Axis,
    pub begin: i32,
    pub end: i32,
    /// A negative one runs backwards from the last item of the part.
    pub stride: i32,
}

impl Cut {
    fn span(&self, size: usize) -> Result<Range<usize>> {
        let Self { begin, end, .. } = *self;
        let place = |index: i32, from_end| if from_end { size as i64 + i64::from(index) } else { index.into() };
        let (start, stop) = (place(begin, begin < 0), place(end, end <= 0));
        require!(0 <= start && start < stop && stop <= size as i64, "{begin}..{end} is no part of an axis of {size}");
        Ok(start as usize..stop as usize)
    }

    fn length(&self, size: usize) -> Result<usize> {
        require!(self.stride != 0, "a stride cannot be 0");
        let span = match size {
            _ if Shape::is_size(size) => self.span(size)?,
            _ if self.begin >= 0 && self.end > 0 => self.span(self.end as usize)?,
            _ => return Ok(size),
        };
        Ok(span.len().div_ceil(self.stride.unsigned_abs() as usize))
    }

    fn apply(&self, b: &Builder, x: Id) -> Result<Id> {
        let axis = self.axis.position(b.shape(x).rank())?;
        let (span, step) = (self.span(b.shape(x)[axis])?, self.stride.unsigned_abs() as usize);
        Ok(match self.stride {
            1 => b.slice(x, axis, span),
            ..=0 => take(b, x, axis, span.rev().step_by(step))?,
            _ => every_nth(b, x, axis, span, step),
        })
    }
}

/// Every `step`th item of `span` along `axis`, as a view: the first of each group of so many.
fn every_nth(b: &Builder, x: Id, axis: usize, span: Range<usize>, step: usize) -> Id {
    let (shape, count) = (b.shape(x), span.len().div_ceil(step));
    let groups = count.min((shape[axis] - span.start) / step);
    let end = span.start + groups * step;
    let grouped = Shape::from(&shape[..axis]).append(&[groups, step]).append(&shape[axis + 1..]);
    let firsts = b.slice(b.reshape(b.slice(x, axis, span.start..end), grouped), axis + 1, 0..1);
    // The last group may be cut short by the end of the axis.
    b.concat(&[b.reshape(firsts, shape.with_dim(axis, groups)), b.slice(x, axis, end..end + count - groups)], axis)
}

/// What fills a border. The numbers are CNTK's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    Constant = 0,
    /// The mirror image of what lies inside the outermost items.
    Reflect = 1,
    /// The mirror image, with the outermost items.
    Symmetric = 2,
}

impl Border {
    pub fn from_number(number: usize) -> Result<Self> {
        let mode = [Self::Constant, Self::Reflect, Self::Symmetric].get(number).copied();
        mode.ok_or_else(|| invalid!("padding mode {number} is none of constant (0), reflect (1) and symmetric (2)"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Slicing {
    Slice(Vec<Cut>),
    /// Joins the operands along `axis`, which may lie before their outermost, and broadcasts them along the others.
    Splice {
        axis: Axis,
    },
    /// For each axis, `widths` has the number of items to put before it and after it.
    Pad {
        widths: Vec<[usize; 2]>,
        border: Border,
        value: f64,
    },
}

/// The rank of a splice's result, and the position of its axis.
fn splice_axis(axis: &Axis, rank: usize) -> Result<(usize, usize)> {
    const MOST_NEW_AXES: usize = 32;
    match *axis {
        Axis::NewLeading => Ok((rank + 1, 0)),
        Axis::Static(index @ ..0) if (rank..=rank + MOST_NEW_AXES).contains(&index.unsigned_abs()) => {
            Ok((index.unsigned_abs(), 0))
        }
        _ => Ok((rank.max(1), axis.position(rank.max(1))?)),
    }
}

impl Family for Slicing {
    fn code(&self) -> OpCode {
        match self {
            Self::Slice(_) => OpCode::Slice,
            Self::Splice { .. } => OpCode::Splice,
            Self::Pad { .. } => OpCode::Pad,
        }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        Ok(Some(match code {
            OpCode::Slice if attributes.contains_key("axisVec") => Self::Slice(cuts(
                attributes.required("axisVec")?,
                attributes.required("beginIndexVec")?,
                attributes.required("endIndexVec")?,
                attributes.optional("sliceStridesVec")?,
            )?),
            OpCode::Slice => Self::Slice(vec![Cut {
                axis: attributes.required("axis")?,
                begin: attributes.required("beginIndex")?,
                end: attributes.required("endIndex")?,
                stride: attributes.optional("sliceStrides")?.unwrap_or(1),
            }]),
            OpCode::Splice => Self::Splice { axis: attributes.required("axis")? },
            OpCode::Pad => {
                let side = |key| attributes.required::<Vec<usize>>(key);
                let (before, after) = (side("paddingHead")?, side("paddingFoot")?);
                ensure!(before.len() == after.len(), "the two sides are padded along different numbers of axes");
                Self::Pad {
                    widths: before.into_iter().zip(after).map(Into::into).rev().collect(),
                    border: Border::from_number(attributes.required("paddingMode")?)?,
                    value: attributes.optional("paddingConstantValue")?.unwrap_or(0.0),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn attributes(&self, inputs: &[Type]) -> Dictionary {
        let (all, stored) = (Dictionary::new(), |cut: &Cut| from_innermost(&cut.axis, known_rank(inputs)));
        match self {
            Self::Slice(cuts) if cuts.len() == 1 => {
                let Cut { begin, end, stride, .. } = cuts[0];
                let bounds = all.with("beginIndex", begin).with("endIndex", end);
                bounds.with("axis", stored(&cuts[0])).with("sliceStrides", stride)
            }
            Self::Slice(cuts) => {
                let each = |part: fn(&Cut) -> i32| cuts.iter().map(part).collect::<Vec<_>>();
                all.with("axisVec", cuts.iter().map(stored).collect::<Vec<_>>())
                    .with("beginIndexVec", each(|cut| cut.begin))
                    .with("endIndexVec", each(|cut| cut.end))
                    .with("sliceStridesVec", each(|cut| cut.stride))
            }
            Self::Splice { axis } => {
                let rank = inputs.chunks(1).try_fold(0, |rank, input| Some(known_rank(input)?.max(rank)));
                all.with("axis", from_innermost(axis, rank))
            }
            Self::Pad { widths, border, value } => {
                let side = |side: usize| widths.iter().rev().map(|width| width[side]).collect::<Vec<_>>();
                let sides = all.with("paddingHead", side(0)).with("paddingFoot", side(1));
                sides.with("paddingMode", *border as usize).with("paddingConstantValue", *value)
            }
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=if let Self::Splice { .. } = self { usize::MAX } else { 1 }
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let mut shape = inputs[0].clone();
        match self {
            Self::Slice(cuts) => {
                for cut in cuts {
                    require!(!cut.axis.is_dynamic(), "{} cannot be sliced: see sequence.slice", cut.axis);
                    let axis = cut.axis.position(shape.rank())?;
                    shape[axis] = cut.length(shape[axis])?;
                }
            }
            Self::Splice { axis } => {
                let (rank, axis) = splice_axis(axis, inputs.iter().map(Shape::rank).max().unwrap_or(0))?;
                let full: Vec<_> = inputs.iter().map(|x| Shape::from(vec![1; rank - x.rank()]).append(x)).collect();
                let mut lengths = full.iter().map(|x| &x[axis]);
                let length = match unsettled(lengths.clone()) {
                    Some(stand_in) => stand_in,
                    None => checked(lengths.try_fold(0usize, |sum, &length| sum.checked_add(length)))?,
                };
                let mut rest: Vec<_> = full.iter().map(|x| x.with_dim(axis, 1)).collect();
                shape = broadcast_shapes(&mut rest)?.with_dim(axis, length);
            }
            Self::Pad { widths, border, .. } => {
                let (given, rank) = (widths.len(), shape.rank());
                require!(given == rank, "the pattern has {given} pairs, but needs one for each of the {rank} axes");
                for (dim, &[before, after]) in shape.iter_mut().zip(widths).filter(|(dim, _)| Shape::is_size(**dim)) {
                    let widest = dim.saturating_sub(usize::from(*border == Border::Reflect));
                    require!(
                        *border == Border::Constant || before.max(after) <= widest,
                        "an axis of {dim} can be mirrored by at most {widest}, not {}",
                        before.max(after)
                    );
                    *dim = checked(before.checked_add(after).and_then(|width| width.checked_add(*dim)))?;
                }
            }
        }
        Ok(vec![shape])
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let x = inputs[0];
        Ok(vec![match self {
            Self::Slice(cuts) => cuts.iter().try_fold(x, |x, cut| cut.apply(b, x))?,
            Self::Splice { axis } => {
                let (rank, axis) = splice_axis(axis, inputs.iter().map(|&x| b.shape(x).rank()).max().unwrap_or(0))?;
                debug_assert_eq!(rank, outputs[0].shape.rank());
                b.concat(&inputs.iter().map(|&piece| b.with_rank(piece, rank)).collect::<Vec<_>>(), axis)
            }
            Self::Pad { widths, border, value } => {
                widths.iter().enumerate().try_fold(x, |x, (axis, &[before, after])| {
                    if *border == Border::Constant || before + after == 0 {
                        return Ok(b.pad(x, axis, before, after, *value));
                    }
                    let (size, skip) = (b.shape(x)[axis], usize::from(*border == Border::Reflect));
                    let (head, foot) = ((skip..skip + before).rev(), (0..size - skip).rev().take(after));
                    take(b, x, axis, head.chain(0..size).chain(foot))
                })?
            }
        }])
    }
}

/// One cut for each of `axes`.
pub(crate) fn cuts(axes: Vec<Axis>, begins: Vec<i32>, ends: Vec<i32>, strides: Option<Vec<i32>>) -> Result<Vec<Cut>> {
    let strides = strides.unwrap_or_else(|| vec![1; axes.len()]);
    let counts = [begins.len(), ends.len(), strides.len()];
    ensure!(counts == [axes.len(); 3], "{} axes need as many beginnings, ends and strides, not {counts:?}", axes.len());
    let cut = |(i, axis)| Cut { axis, begin: begins[i], end: ends[i], stride: strides[i] };
    Ok(axes.into_iter().enumerate().map(cut).collect())
}
