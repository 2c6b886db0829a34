//! Convolutions, plain and transposed.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure};
use cinetik_ir::{self as ir, ConvPass, Id, Space};

use super::geometry::{channels_first, channels_last, checked, require, unify, unsettled};
use super::sliding::{Slide, Sliding, reversed, spread, window};
use super::{Family, OpCode};
use crate::Type;
use crate::lower::Lowering;

/// Takes a kernel (filters, channels / groups, ..) and an image (channels, ..). One filter needs no axis.
///
/// As in CNTK the channels are one more axis for the window to slide along, so they must not be padded unless the
/// stride spans them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Convolution {
    pub sliding: Sliding,
    /// Whether all positions along each axis use the same kernel.
    pub sharing: Vec<bool>,
    pub groups: usize,
    /// Computes the adjoint: from an image (filters, ..) to one (channels, ..).
    pub transpose: bool,
    /// Which of the shapes that a transposed convolution could give it does, if not the smallest.
    pub output_shape: Option<Shape>,
    /// CNTK's bound on scratch space, which is only kept for its files.
    pub max_temp_mem_size_in_samples: usize,
}

impl Convolution {
    pub fn new(sliding: Sliding) -> Self {
        let sharing = vec![true];
        Self { sliding, sharing, groups: 1, transpose: false, output_shape: None, max_temp_mem_size_in_samples: 0 }
    }

    /// How a kernel whose last `rank` dimensions are one filter moves along the channels and each other axis.
    pub fn slides(&self, kernel: &[usize], rank: usize) -> Result<Vec<Slide>> {
        let filter = &kernel[kernel.len() - rank..];
        let mut slides = self.sliding.along(&filter[usize::from(self.transpose)..], rank)?;
        slides[0].dilation = 1;
        if Shape::is_size(filter[0]) {
            slides[0].size = checked(filter[0].checked_mul(self.groups))?;
            ensure!(filter[0] > 0, "the kernel has no channels");
        }
        Ok(slides)
    }

    fn forward_shape(&self, kernel: &mut Shape, image: &Shape, filters: usize) -> Result<Shape> {
        let (rank, groups) = (image.rank(), self.groups);
        let first = kernel.rank() - rank;
        for (axis, dim) in kernel[first..].iter_mut().enumerate().filter(|(_, dim)| **dim == Shape::INFERRED) {
            *dim = if axis == 0 && Shape::is_size(image[0]) { image[0] / groups } else { image[axis] };
        }
        let slides = self.slides(kernel, rank)?;
        if unsettled([&image[0], &kernel[first]]).is_none() {
            let (given, taken) = (image[0], slides[0].size);
            require!(groups == 1 || given == taken, "{groups} groups take {taken} channels, but there are {given}");
            ensure!(taken <= given, "the kernel takes {taken} channels, but there are {given}");
        }
        let counts = slides.iter().zip(image.iter()).map(|(slide, &length)| slide.count(length));
        let mut shape = counts.collect::<Result<Shape>>()?;
        shape[0] = unsettled([&shape[0], &filters]).map_or_else(|| checked(shape[0].checked_mul(filters)), Ok)?;
        Ok(shape)
    }

    fn transposed_shape(&self, kernel: &mut Shape, image: &mut Shape) -> Result<Shape> {
        let rank = image.rank();
        let mut one = 1;
        unify(if kernel.rank() > rank { &mut kernel[0] } else { &mut one }, &mut image[0])?;
        let (slides, depth) = (self.slides(kernel, rank)?, kernel[kernel.rank() - rank]);
        let channels = if Shape::is_size(depth) { slides[0].size } else { depth };
        let axes = || slides.iter().zip(image.iter()).skip(1);
        let Some(shape) = &self.output_shape else {
            let lengths = axes().map(|(slide, &count)| slide.shortest_input(count));
            return [Ok(channels)].into_iter().chain(lengths).collect();
        };
        ensure!(shape.rank() == rank && shape.is_concrete(), "output shape {shape} must have {rank} sizes");
        shape.total_size()?;
        require!(shape[0] == channels, "output shape {shape} does not have the kernel's {channels} channels");
        for ((slide, &given), &length) in axes().zip(&shape[1..]).filter(|((_, given), _)| Shape::is_size(**given)) {
            let count = slide.count(length)?;
            require!(count == given, "an output of length {length} has {count} windows, but the operand has {given}");
        }
        Ok(shape.clone())
    }
}

impl Family for Convolution {
    fn code(&self) -> OpCode {
        OpCode::Convolution
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        if code != OpCode::Convolution {
            return Ok(None);
        }
        Ok(Some(Self {
            sliding: Sliding::read(attributes)?,
            sharing: reversed(&attributes.required::<Vec<bool>>("sharing")?),
            groups: attributes.optional("groups")?.unwrap_or(1),
            transpose: attributes.required("transpose")?,
            output_shape: attributes.optional::<Shape>("outputShape")?.filter(|shape| !shape.contains(&0)),
            max_temp_mem_size_in_samples: attributes.optional("maxTempMemSizeInSamples")?.unwrap_or(0),
        }))
    }

    fn attributes(&self, inputs: &[Type]) -> Dictionary {
        let (mut sliding, mut sharing, mut filter) = (self.sliding.clone(), self.sharing.clone(), Shape::from(0));
        if let [Type { shape: kernel, .. }, Type { shape: image, .. }] = inputs
            && !kernel.is_unknown()
            && !image.is_unknown()
            && (1..=kernel.rank()).contains(&image.rank())
        {
            let rank = image.rank();
            sliding = sliding.spread(rank - usize::from(self.transpose), rank);
            (sharing, filter) = (spread(&sharing, rank, rank, true), kernel[kernel.rank() - rank..].into());
            if self.transpose && self.sliding.strides.len() < rank && Shape::is_size(image[0]) {
                sliding.strides[0] = image[0];
            }
        }
        sliding
            .attributes()
            .with("dilation", Shape::from(sliding.dilation))
            .with("sharing", reversed(&sharing))
            .with("kernelShape", filter)
            .with("groups", self.groups)
            .with("sequential", false)
            .with("transpose", self.transpose)
            .with("outputShape", self.output_shape.clone().unwrap_or(0.into()))
            .with("maxTempMemSizeInSamples", self.max_temp_mem_size_in_samples)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let [kernel, image] = inputs else { unreachable!("inference has counted the operands") };
        let (rank, groups) = (image.rank(), self.groups);
        let fits = rank > 0 && (rank..=rank + 1).contains(&kernel.rank());
        ensure!(fits, "the kernel needs an axis for each of the operand's, channels included, and one for the filters");
        let filters = if kernel.rank() > rank { kernel[0] } else { 1 };
        let divides = groups > 0 && filters > 0 && (!Shape::is_size(filters) || filters.is_multiple_of(groups));
        require!(divides, "{filters} filters cannot be split into {groups} groups");
        let shape = if self.transpose {
            self.transposed_shape(kernel, image)
        } else {
            self.forward_shape(kernel, image, filters)
        };
        Ok(vec![shape?])
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let (given, result) = (&b.shape(inputs[1]), &outputs[0].shape);
        let (pass, large, small) =
            if self.transpose { (ConvPass::Input, result, given) } else { (ConvPass::Output, given, result) };
        let rank = given.rank();
        let kernel = b.with_rank(inputs[0], rank + 1);
        let (shape, slides) = (b.shape(kernel), self.slides(&b.shape(kernel), rank)?);
        require!(b.space(kernel) == Space::Single, "the kernel cannot have dynamic axes");
        require!(
            slides[0].size == large[0],
            "the kernel takes {} channels, but there are {}",
            slides[0].size,
            large[0]
        );
        require!(small[0] == shape[0], "the channel axis is padded: set its auto_padding, the first, to false");
        let sharing = spread(&self.sharing, rank, rank, true);
        let is_shared = (1..rank).all(|axis| sharing[sharing.len() - rank + axis] || small[axis] == 1);
        require!(is_shared, "the kernel holds one set of filters, so every position must share it");

        let taps_first = b.permute(kernel, &(2..=rank).chain([1, 0]).collect::<Vec<_>>());
        let args = [channels_last(b, inputs[1]), taps_first];
        let window = window(&slides[1..], &large[1..])?;
        let image = b.conv(pass, &window, self.groups, args, Shape::from(&result[1..]).append(&result[..1]));
        Ok(vec![channels_first(b, image)])
    }
}
