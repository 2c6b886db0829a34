//! Pooling and unpooling.

use std::ops::RangeInclusive;

use cinetik_core::{Array, Dictionary, Result, Shape, ensure, invalid};
use cinetik_ir::{self as ir, Builder, Id, Pooling, Reduction, Window};
use rustc_hash::FxHashSet;

use super::geometry::{channels_first, channels_last, iota, require, unify_shapes};
use super::host::on_host;
use super::sliding::{Slide, Sliding, window};
use super::{Family, OpCode};
use crate::Type;
use crate::lower::Lowering;

/// What a pooling takes from each window. The numbers are CNTK's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolingType {
    Max = 0,
    Average = 1,
}

impl PoolingType {
    pub fn from_number(number: usize) -> Result<Self> {
        let kind = [Self::Max, Self::Average].get(number).copied();
        kind.ok_or_else(|| invalid!("pooling type {number} is neither max (0) nor average (1)"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub kind: PoolingType,
    /// Over the last axes. An unknown shape spans all but the first, which holds the channels.
    pub window: Shape,
    pub sliding: Sliding,
    /// Whether an average counts the padding.
    pub include_pad: bool,
    /// Takes pooled values and the image that was pooled, and puts each value where its window's maximum is.
    pub unpool: bool,
}

impl Pool {
    fn window_shape(&self, image: &Shape) -> Shape {
        if self.window.is_unknown() { image.iter().copied().skip(1).collect() } else { self.window.clone() }
    }

    /// How the window moves along each axis of `image`.
    pub fn slides(&self, image: &Shape) -> Result<Vec<Slide>> {
        ensure!(self.window.is_unknown() || self.window.is_concrete(), "window {} must have sizes", self.window);
        ensure!(!self.window.is_unknown() || image.rank() > 1, "an image needs an axis after that of its channels");
        self.sliding.along(&self.window_shape(image), image.rank())
    }

    fn window_key(unpool: bool) -> &'static str {
        if unpool { "unpoolingWindowShape" } else { "poolingWindowShape" }
    }
}

impl Family for Pool {
    fn code(&self) -> OpCode {
        if self.unpool { OpCode::Unpooling } else { OpCode::Pooling }
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        let unpool = code == OpCode::Unpooling;
        if !unpool && code != OpCode::Pooling {
            return Ok(None);
        }
        Ok(Some(Self {
            kind: PoolingType::from_number(attributes.required("poolingType")?)?,
            window: attributes.required(Self::window_key(unpool))?,
            sliding: Sliding::read(attributes)?,
            include_pad: attributes.optional("includePad")?.unwrap_or(false),
            unpool,
        }))
    }

    fn attributes(&self, inputs: &[Type]) -> Dictionary {
        let image = inputs.last().map(|image| &image.shape).filter(|shape| shape.is_concrete());
        let window = image.map_or(self.window.clone(), |image| self.window_shape(image));
        let all = self.sliding.attributes().with("poolingType", self.kind as usize);
        let all = all.with(Self::window_key(self.unpool), window);
        if self.unpool {
            all
        } else {
            all.with("ceilOutDim", self.sliding.round_up).with("includePad", self.include_pad)
        }
    }

    fn arity(&self) -> RangeInclusive<usize> {
        if self.unpool { 2..=2 } else { 1..=1 }
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let image = inputs[inputs.len() - 1].clone();
        let count = |(axis, slide): (usize, Slide)| match axis {
            1.. if self.window.is_unknown() && slide.padding == Some([0, 0]) => Ok(1),
            _ => slide.count(image[axis]),
        };
        let mut pooled = self.slides(&image)?.into_iter().enumerate().map(count).collect::<Result<Shape>>()?;
        if !self.unpool {
            return Ok(vec![pooled]);
        }
        require!(self.kind == PoolingType::Max, "only max pooling can be undone");
        unify_shapes(&mut inputs[0].clone(), &mut pooled).map_err(|error| error.within("the pooled image"))?;
        Ok(vec![image])
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let shape = b.shape(inputs[inputs.len() - 1]);
        let slides = self.slides(&shape)?;
        // The channels are the first axis or, if that is pooled, the last axes that are not.
        let has_channels = slides.first().is_some_and(Slide::is_identity);
        let end = slides.iter().rposition(|slide| !slide.is_identity()).map_or(0, |last| last + 1);
        let pixels = if has_channels { 1..shape.rank() } else { 0..end };
        let channels = if has_channels { shape[0] } else { shape[end..].iter().product() };
        let inner = |shape: &Shape| Shape::from(&shape[pixels.clone()]).append(&[channels]);
        let inward = |x| if has_channels { channels_last(b, x) } else { b.reshape(x, inner(&b.shape(x))) };
        let window = window(&slides[pixels.clone()], &shape[pixels.clone()])?;
        let (image, pooled) = (inward(inputs[inputs.len() - 1]), inner(&outputs[0].shape));
        let y = match self.kind {
            _ if self.unpool => unpool(b, &window, inward(inputs[0]), image)?,
            PoolingType::Max if has_channels && is_global(&window) && !b.is_permuted(inputs[0]) => {
                return Ok(vec![b.reshape(line_maxima(b, inputs[0], window.input.size()), &outputs[0].shape)]);
            }
            PoolingType::Max => b.pool(Pooling::Pick, &window, &[image, image], pooled),
            PoolingType::Average => self.average(b, &window, image, pooled)?,
        };
        Ok(vec![if has_channels { channels_first(b, y) } else { b.reshape(y, &outputs[0].shape) }])
    }
}

impl Pool {
    fn average(&self, b: &Builder, window: &Window, image: Id, pooled: Shape) -> Result<Id> {
        let taps = window.size.0.iter().map(|&size| size as f64).product::<f64>();
        if is_global(window) {
            return Ok(b.mul(b.sum_to(image, &ir::Type::new(b.space(image), pooled)), 1.0 / taps));
        }
        let inside = |axis: usize, output: usize| {
            let start = (output * window.stride[axis]) as isize + window.origin[axis];
            ((start + window.size[axis] as isize).min(window.input[axis] as isize) - start.max(0)).max(1) as f64
        };
        let counts = (0..3).fold(vec![1.0], |outer: Vec<f64>, axis| {
            outer.iter().flat_map(|count| (0..window.output[axis]).map(move |at| count * inside(axis, at))).collect()
        });
        let scale = if self.include_pad || counts.iter().all(|&count| count == taps) {
            b.constant(1.0 / taps)
        } else {
            let pixels = Shape::from(&pooled[pooled.rank().saturating_sub(4)..pooled.rank() - 1]).append(&[1]);
            b.literal(Array::new(pixels, counts.into_iter().map(f64::recip).collect::<Vec<_>>())?)
        };
        Ok(b.mul(b.pool(Pooling::Sum, window, &[image], pooled), scale))
    }
}

fn is_global(window: &Window) -> bool {
    window.size == window.input && window.origin == [0; 3] && window.output.size() == 1
}

/// The largest of each `length` elements in a row. As in a window, the first of equal ones gets the gradient.
fn line_maxima(b: &Builder, x: Id, length: usize) -> Id {
    let count = b.ty(x).width() / length;
    let lines = b.reshape(x, [count, length]);
    let first = b.gather(b.reshape(x, [count, length, 1]), b.top_k(b.detach(lines), 1));
    b.with_gradient_of(b.reduce(Reduction::Max, lines, &[1]), b.reshape(first, [count, 1]))
}

fn unpool(b: &Builder, window: &Window, values: Id, image: Id) -> Result<Id> {
    let ty = b.ty(image);
    let place = |values| b.pool(Pooling::Place, window, &[image, values], &ty.shape);
    if (0..3).all(|axis| window.size[axis] <= window.stride[axis]) {
        return Ok(place(values));
    }
    // Of overlapping windows that have the same maximum, the last one's value stays.
    let numbers = b.reshape(iota(b, ty.width())?, &ty.shape);
    let targets = b.pool(Pooling::Pick, window, &[image, numbers], b.shape(values));
    let width = b.ty(targets).width();
    let [is_last] = on_host(b, "Unpooling", &[targets], [b.ty(targets)], move |args, _| {
        let mut flags = args[0].clone();
        for row in flags.chunks_mut(width) {
            let mut seen = FxHashSet::default();
            row.iter_mut().rev().for_each(|target| *target = seen.insert(*target as usize).into());
        }
        Ok([flags])
    });
    Ok(b.with_gradient_of(place(b.mul(values, is_last)), place(values)))
}
