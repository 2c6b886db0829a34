//! Cutting an image to the size of another.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure, failed};
use cinetik_ir::{self as ir, Id};
use rustc_hash::{FxHashMap, FxHashSet};

use super::geometry::require;
use super::sliding::Slide;
use super::{Family, OpCode, Primitive};
use crate::lower::Lowering;
use crate::{DynamicAxes, Operation, Type, Variable};

/// Cuts the last two axes of the first input to those of the second.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Crop {
    /// Starts at this row and column.
    At([usize; 2]),
    /// Starts where both inputs show the same point of an image that they come from, once that is known.
    ///
    /// If they come from different images, those are the third and fourth inputs.
    Aligned(Option<[usize; 2]>),
}

impl Crop {
    /// The first row and column that are kept.
    pub fn offset(&self) -> Option<[usize; 2]> {
        match *self {
            Self::At(offset) => Some(offset),
            Self::Aligned(offset) => offset,
        }
    }
}

impl Family for Crop {
    fn code(&self) -> OpCode {
        OpCode::Crop
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        if code != OpCode::Crop {
            return Ok(None);
        }
        Ok(Some(match attributes.optional::<Vec<usize>>("offset")?.as_deref() {
            Some(&[column, row]) => Self::At([row, column]),
            _ => Self::Aligned(None),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let Self::At([row, column]) = *self else { return Dictionary::new() };
        Dictionary::new().with("offset", vec![column, row])
    }

    fn completed(&self, inputs: &[Variable]) -> Result<Option<Primitive>> {
        let (Self::Aligned(_), [image, model, rest @ ..]) = (self, inputs) else { return Ok(None) };
        let (own, other) = (ancestors(image), ancestors(model));
        let other: FxHashMap<_, _> = other.iter().map(|(ancestor, mappings)| (ancestor.id(), mappings)).collect();
        let shared = own.iter().find_map(|(ancestor, own)| match rest {
            [first, second] if ancestor == first => Some((own, other.get(&second.id())?)),
            _ => Some((own, other.get(&ancestor.id())?)),
        });
        let Some((own, other)) = shared else { return Ok(None) };
        let offset = |axis: usize| {
            let (own, other) = (own[axis], other[axis]);
            let offset = (other.shift - own.shift) / own.scale;
            require!(own.scale == other.scale, "the two images are at different scales");
            require!(offset > -1.0, "the image starts after the one that it is cut to");
            Ok(offset as usize)
        };
        Ok(Some(Self::Aligned(Some([offset(0)?, offset(1)?])).into()))
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=4
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let (image, model) = (&inputs[0], &inputs[1]);
        ensure!(image.rank() >= 2 && model.rank() >= 2, "both images need a height and a width");
        let (outer, sizes) = (&image[..image.rank() - 2], &model[model.rank() - 2..]);
        for ((&length, &size), start) in image[outer.len()..].iter().zip(sizes).zip(self.offset().unwrap_or_default()) {
            let fits = !Shape::is_size(size) || !Shape::is_size(length) || start.saturating_add(size) <= length;
            require!(fits, "an axis of {length} has no {size} items from {start} on");
        }
        Ok(vec![Shape::from(outer).append(sizes)])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        Ok(inputs[0].axes.clone())
    }

    fn aligns_rows(&self) -> bool {
        false
    }

    fn reads(&self, input: usize) -> bool {
        input == 0
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let offset = self.offset().ok_or_else(|| failed!("the images come from no common one: give the offsets"))?;
        let shape = &outputs[0].shape;
        let cut = |x, (axis, start): (usize, usize)| b.slice(x, axis, start..start + shape[axis]);
        Ok(vec![(shape.rank() - 2..).zip(offset).fold(inputs[0], cut)])
    }
}

/// Position `p` of a later image lies at `scale * p + shift` of an earlier one.
#[derive(Clone, Copy)]
struct Mapping {
    scale: f64,
    shift: f64,
}

impl Mapping {
    const SAME: Self = Self { scale: 1.0, shift: 0.0 };

    /// From the windows along the last two axes of `image` to their centres.
    fn of_windows(slides: &[Slide], image: &Shape) -> Option<[Self; 2]> {
        let (slides, lengths) = (slides.last_chunk::<2>()?, image.last_chunk::<2>()?);
        let along = |slide: Slide, length| {
            let origin = slide.origin(Some(length).filter(|&length| Shape::is_size(length))?).ok()?;
            Some(Self {
                scale: slide.stride as f64,
                shift: origin as f64 + (slide.size - 1) as f64 / 2.0 * slide.dilation as f64,
            })
        };
        Some([along(slides[0], lengths[0])?, along(slides[1], lengths[1])?])
    }

    fn inverse(self) -> Self {
        Self { scale: 1.0 / self.scale, shift: -self.shift / self.scale }
    }

    fn then(self, next: Self) -> Self {
        Self { scale: next.scale * self.scale, shift: next.scale * self.shift + next.shift }
    }
}

/// The images that `image` comes from, nearest first, each with where the positions of `image` lie in it.
fn ancestors(image: &Variable) -> Vec<(Variable, [Mapping; 2])> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let (mut pending, mut outside) = (VecDeque::from([(image.clone(), [Mapping::SAME; 2])]), FxHashMap::default());
    while let Some((variable, mappings)) = pending.pop_front() {
        if variable.has_value() || !seen.insert(variable.id()) {
            continue;
        }
        let sources = sources(&variable, &mut outside).unwrap_or_default();
        pending.extend(sources.into_iter().map(|(source, step)| (source, [0, 1].map(|i| mappings[i].then(step[i])))));
        found.push((variable, mappings));
    }
    found
}

/// The images from which `image` is computed in one step. `outside` collects what the placeholders of blocks stand for.
fn sources(image: &Variable, outside: &mut FxHashMap<usize, Variable>) -> Option<Vec<(Variable, [Mapping; 2])>> {
    let same = |sources: &[Variable]| Some(sources.iter().map(|source| (source.clone(), [Mapping::SAME; 2])).collect());
    let Some(owner) = image.owner() else { return same(&[outside.get(&image.id())?.clone()]) };
    let inputs = owner.operands();
    let op = match owner.operation() {
        Operation::Primitive(op) => op,
        Operation::Block(block) => {
            outside.extend(owner.block_arguments()?.into_iter().map(|(inner, outer)| (inner.id(), outer)));
            let index = owner.outputs().iter().position(|output| output == image)?;
            return same(&block.body().outputs()[index..=index]);
        }
        _ => return None,
    };
    let (source, mappings) = match op {
        Primitive::Convolution(op) => {
            let (kernel, given) = (Some(inputs[0].shape()).filter(Shape::is_concrete)?, inputs[1].shape());
            let slides =
                op.slides(&kernel, Some(given.rank()).filter(|rank| (1..=kernel.rank()).contains(rank))?).ok()?;
            let mappings = match op.transpose {
                true => Mapping::of_windows(&slides, &image.shape())?.map(Mapping::inverse),
                false => Mapping::of_windows(&slides, &given)?,
            };
            (&inputs[1], mappings)
        }
        Primitive::Pool(op) if op.unpool => return same(&inputs[1..]),
        Primitive::Pool(op) => {
            (&inputs[0], Mapping::of_windows(&op.slides(&inputs[0].shape()).ok()?, &inputs[0].shape())?)
        }
        Primitive::Crop(op) => (&inputs[0], op.offset()?.map(|start| Mapping { scale: 1.0, shift: start as f64 })),
        _ => {
            let plane = |variable: &Variable| variable.shape().last_chunk::<2>().copied();
            return same(&inputs.into_iter().filter(|input| plane(input) == plane(image)).collect::<Vec<_>>());
        }
    };
    Some(vec![(source.clone(), mappings)])
}
