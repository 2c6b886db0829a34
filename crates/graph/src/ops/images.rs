//! Convolution, pooling and cropping. Images have their channels first.

use cinetik_core::{Result, Shape, ensure};

use super::composite::rank_of;
use super::shapes::regroup;
use super::{sequence, stop_gradient, swapaxes, to_sequence};
use crate::primitives::{Convolution, ConvolvedLengths, Crop, Pool, PoolingType, RegionPool, Sliding, require};
use crate::table::ops;
use crate::{Function, Operand, Variable};

ops! {
    /// Slides the filters of `convolution_map`, (filters, channels / groups, ..), over `operand`, (channels, ..).
    ///
    /// `strides`, `sharing`, `auto_padding` and `dilation` end at the last axis, and their first item serves the axes
    /// before it. The channels count as an axis, so with more than one give `auto_padding` as `[False, True, True]`.
    /// With `reduction_rank` 0, neither operand has an axis of channels. If `sequential` is set, the filters have an
    /// axis after the channels that slides along the sequence.
    pub fn convolution(
        convolution_map: Variable, operand: Variable;
        strides: Vec<usize> = 1, sharing: Vec<bool> = true, auto_padding: Vec<bool> = true, sequential: bool,
        dilation: Vec<usize> = 1, reduction_rank: usize = 1, groups: usize = 1, max_temp_mem_size_in_samples: usize,
        name: String
    ) {
        let sliding = Sliding { dilation, ..Sliding::new(strides, auto_padding) };
        let op = Convolution { sharing, groups, max_temp_mem_size_in_samples, ..Convolution::new(sliding) };
        let apply = if sequential { convolve_steps } else { convolve };
        apply(op, [convolution_map, operand], reduction_rank, &name)
    }

    /// The adjoint of `convolution`, which enlarges an image. `convolution_map` is (channels, output channels, ..).
    ///
    /// With strides, several shapes convolve to that of `operand`: `output_shape` picks one, by default the smallest.
    pub fn convolution_transpose(
        convolution_map: Variable, operand: Variable;
        strides: Vec<usize> = 1, sharing: Vec<bool> = true, auto_padding: Vec<bool> = true, output_shape: Option<Shape>,
        dilation: Vec<usize> = 1, reduction_rank: usize = 1, max_temp_mem_size_in_samples: usize, name: String
    ) {
        let sliding = Sliding { dilation, ..Sliding::new(strides, auto_padding) };
        let output_shape = output_shape.filter(|shape| !shape.contains(&0));
        let plain = Convolution::new(sliding);
        let op = Convolution { sharing, transpose: true, output_shape, max_temp_mem_size_in_samples, ..plain };
        convolve(op, [convolution_map, operand], reduction_rank, &name)
    }

    /// The maximum (`pooling_type` 0) or average (1) of each window over the last axes.
    ///
    /// An unknown window shape spans all axes but the first. `ceil_out_dim` keeps a last window that does not fit, and
    /// `include_pad` makes an average count the padding.
    pub fn pooling(
        operand: Variable, pooling_type: usize, pooling_window_shape: Shape;
        strides: Vec<usize> = 1, auto_padding: Vec<bool> = false, ceil_out_dim: bool, include_pad: bool, name: String
    ) {
        let (kind, window) = (PoolingType::from_number(pooling_type)?, pooling_window_shape);
        let sliding = Sliding { round_up: ceil_out_dim, ..Sliding::new(strides, auto_padding) };
        Function::primitive(Pool { kind, window, sliding, include_pad, unpool: false }, [operand], &name)
    }

    /// Undoes the max pooling of `pooling_input`: each value of `operand` goes where its window's maximum is.
    pub fn unpooling(
        operand: Variable, pooling_input: Variable, unpooling_type: usize, unpooling_window_shape: Shape;
        strides: Vec<usize> = 1, auto_padding: Vec<bool> = false, name: String
    ) {
        let (kind, window) = (PoolingType::from_number(unpooling_type)?, unpooling_window_shape);
        let op = Pool { kind, window, sliding: Sliding::new(strides, auto_padding), include_pad: false, unpool: true };
        Function::primitive(op, [operand, pooling_input], &name)
    }

    /// Cuts each region of an image into a grid of `roi_output_shape`, and pools each cell as `pooling` does.
    ///
    /// `rois` has a row (left, top, right, bottom) for each region, in pixels once multiplied by `spatial_scale`.
    pub fn roipooling(
        operand: Variable, rois: Variable, pooling_type: usize, roi_output_shape: Shape, spatial_scale: f64; name: String
    ) {
        let op = RegionPool { kind: PoolingType::from_number(pooling_type)?, grid: roi_output_shape, scale: spatial_scale };
        Function::primitive(op, [operand, rois], &name)
    }

    /// Cuts `node_input` to the height and width of `node_referent`, from column `offset_x` and row `offset_y` on.
    pub fn crop_manual(node_input: Variable, node_referent: Variable, offset_x: usize, offset_y: usize; name: String) {
        Function::primitive(Crop::At([offset_y, offset_x]), [node_input, node_referent], &name)
    }

    /// Cuts `node_input` to the height and width of `node_referent`, lined up on an image that both come from.
    pub fn crop_automatic(node_input: Variable, node_referent: Variable; name: String) {
        Function::primitive(Crop::Aligned(None), [node_input, node_referent], &name)
    }

    /// Like `crop_automatic`, for images that come from two ancestors whose pixels correspond.
    pub fn crop_automatic_with_ancestors(
        node_input: Variable, node_referent: Variable, ancestor_input: Variable, ancestor_referent: Variable; name: String
    ) {
        Function::primitive(Crop::Aligned(None), [node_input, node_referent, ancestor_input, ancestor_referent], &name)
    }
}

fn convolve(op: Convolution, operands: [Variable; 2], reduction_rank: usize, name: &str) -> Result<Function> {
    require!(reduction_rank <= 1, "a convolution's reduction rank is 0 or 1, not {reduction_rank}");
    if reduction_rank == 1 {
        return Function::primitive(op, operands, name);
    }
    ensure!(op.groups == 1, "a convolution without an axis of channels cannot have groups");
    let op_name = if op.transpose { "ConvolutionTranspose" } else { "Convolution" };
    Function::block_of(op_name, operands, name, |[kernel, image]| {
        let ranks = rank_of(kernel).zip(rank_of(image));
        let fits = ranks.is_none_or(|(kernel, image)| (image..=image + 1).contains(&kernel));
        require!(fits, "{kernel} needs an axis for each of {image}, and may have one for the filters");
        let has_filters = ranks.is_none_or(|(kernel, image)| kernel > image);
        let channels = i32::from(has_filters && !op.transpose);
        let operands =
            [regroup(kernel, 1, channels, channels).into_variable()?, regroup(image, 1, 0, 0).into_variable()?];
        Function::primitive(op, operands, "")
    })
}

/// Convolves the padded sequences as images, and cuts each result to the length that its own sequence gives.
fn convolve_steps(op: Convolution, [kernel, x]: [Variable; 2], reduction_rank: usize, name: &str) -> Result<Function> {
    require!(reduction_rank <= 1, "a convolution's reduction rank is 0 or 1, not {reduction_rank}");
    let [kernel, x] = match reduction_rank {
        0 => [regroup(kernel, 1, 1, 1).into_variable()?, regroup(x, 1, 0, 0).into_variable()?],
        _ => [kernel, x],
    };
    let image = swapaxes(sequence::unpack::with().no_mask_output(true).of(&x, 0.0)).into_variable()?;
    let convolved = swapaxes(Function::primitive(op.clone(), [kernel.clone(), image], ""))?;
    let lengths = stop_gradient(Function::primitive(ConvolvedLengths(op), [kernel, x], ""));
    to_sequence::with()
        .sequence_lengths(lengths)
        .sequence_axis_name_prefix("ConvOverSequenceAxisPrefix")
        .name(name)
        .of(convolved)
}
