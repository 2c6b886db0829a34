//! Maxima and means over windows of an image.

use cinetik_core::{Result, Shape};

use super::parts::{block, per_axis};
use super::table::layers;
use crate::primitives::PoolingType;
use crate::{Function, ops};

layers! {
    /// The maximum of each `window`, which spans the last axes of the input.
    pub struct MaxPooling(
        window: Shape;
        /// How far the window moves, along all its axes or along each. 1 by default.
        strides: Vec<usize> = 1,
        /// Lets the window reach over the edges, along all its axes or along each.
        pad: Vec<bool> = false,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        pool("MaxPooling", PoolingType::Max, window, strides, pad, &name)
    }

    /// The mean of each `window`, which spans the last axes of the input. Padding does not count.
    pub struct AveragePooling(
        window: Shape;
        /// How far the window moves, along all its axes or along each. 1 by default.
        strides: Vec<usize> = 1,
        /// Lets the window reach over the edges, along all its axes or along each.
        pad: Vec<bool> = false,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        pool("AveragePooling", PoolingType::Average, window, strides, pad, &name)
    }

    /// The maximum of each channel. The other axes stay, with size 1.
    pub struct GlobalMaxPooling(;
        /// The name by which a search finds the layer.
        name: String,
    ) {
        pool("GlobalMaxPooling", PoolingType::Max, Shape::unknown(), vec![1], vec![false], &name)
    }

    /// The mean of each channel. The other axes stay, with size 1.
    pub struct GlobalAveragePooling(;
        /// The name by which a search finds the layer.
        name: String,
    ) {
        pool("GlobalAveragePooling", PoolingType::Average, Shape::unknown(), vec![1], vec![false], &name)
    }

    /// `(x, y) ->` zeros of the shape of `y`, with each element of `x` where [`MaxPooling`] of `y` finds that maximum.
    pub struct MaxUnpooling(
        window: Shape;
        /// How far the window moves, along all its axes or along each. 1 by default.
        strides: Vec<usize> = 1,
        /// Lets the window reach over the edges, along all its axes or along each.
        pad: Vec<bool> = false,
        /// The name by which a search finds the layer.
        name: String,
    ) {
        block("MaxUnpooling", ["x", "y"], &name, |[x, y]| {
            let (strides, pad) = (per_axis("strides", strides, window.rank())?, per_axis("pad", pad, window.rank())?);
            ops::unpooling::with().strides(strides).auto_padding(pad).of(x, y, PoolingType::Max as usize, window)
        })
    }
}

fn pool(
    op_name: &str,
    kind: PoolingType,
    window: Shape,
    strides: Vec<usize>,
    pad: Vec<bool>,
    name: &str,
) -> Result<Function> {
    block(op_name, ["x"], name, |[x]| {
        let (strides, pad) = (per_axis("strides", strides, window.rank())?, per_axis("pad", pad, window.rank())?);
        ops::pooling::with().strides(strides).auto_padding(pad).of(x, kind as usize, window)
    })
}
