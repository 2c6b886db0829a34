//! 3 x 3 convolution by Winograd's method: tiles become 36 points each, and each point is one small product.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::View;
use cinetik_ir::{ConvPass, Reduction};
use cinetik_kernels::winograd::{POINTS, Placement, TILE, Transform};
use cinetik_kernels::{Kernels, Matrix, PRODUCT_WORKSPACE, Packed, Product, Real, Span, TILE_ROWS};

use super::Conv;
use crate::context::{Context, Frame, Part};
use crate::routines::{Cost, Preparation, Routine};

/// The kernel, as an image whose pixels are its taps.
const TAPS: Placement = Placement { image: Dims([3, 3]), corner: [0, 0] };

/// Few channels leave the transforms more work than they save, and a small image does not fill its tiles.
pub fn suits(conv: &Conv) -> bool {
    let (window, one) = (&conv.window, Dims([1; 3]));
    (window.size, window.stride, window.dilation, conv.groups) == (Dims([1, 3, 3]), one, one, 1)
        && (window.input[0], window.output[0], window.origin[0]) == (1, 1, 0)
        && conv.channels.min(conv.filters) >= 16
        && window.output[1].min(window.output[2]) >= TILE
}

/// The input's gradient is the output's convolved with the flipped kernel, so both passes go from a source to a target.
#[derive(Clone)]
pub struct Winograd {
    conv: Conv,
    /// The source's first tile, and the target's.
    corners: [Placement; 2],
    /// The source's channels and the target's.
    channels: Dims<2>,
    /// The tiles down and across one image.
    tiles: Dims<2>,
    /// The tiles that are transformed at a time.
    block: usize,
}

impl Winograd {
    pub fn new(conv: Conv) -> Self {
        let [input, output] = [conv.window.input, conv.window.output].map(Dims::drop_outermost);
        let corner = [conv.window.origin[1], conv.window.origin[2]];
        let (source, target, corner, channels) = match conv.pass {
            ConvPass::Input => (output, input, corner.map(|at| -at - 2), Dims([conv.filters, conv.channels])),
            _ => (input, output, corner, Dims([conv.channels, conv.filters])),
        };
        let corners = [Placement { image: source, corner }, Placement { image: target, corner: [0, 0] }];
        let least = if conv.pass == ConvPass::Kernel { 48 } else { 24 };
        let block = (1536 / (channels[0] + channels[1])).max(least) / TILE_ROWS * TILE_ROWS;
        Self { conv, corners, channels, tiles: Dims(target.0.map(|side| side.div_ceil(TILE))), block }
    }

    /// The distance between tiles in a block of one side. The gap keeps them off one another's cache sets.
    fn pitch(&self, side: usize) -> usize {
        POINTS * self.channels[side] + 16
    }

    /// Moves `tiles` of one side's images to or from a block of points.
    fn transform<T: Real>(
        &self,
        context: &Context<T>,
        kind: Transform,
        side: usize,
        images: &Matrix<T>,
        tiles: Range<usize>,
        block: Span<T>,
    ) {
        let Placement { image, corner } = self.corners[side];
        for (i, tile) in tiles.enumerate() {
            let (first, at) =
                (tile / self.tiles.size() * image.size(), [tile / self.tiles[1] % self.tiles[0], tile % self.tiles[1]]);
            let placement = Placement { image, corner: [0, 1].map(|axis| corner[axis] + (at[axis] * TILE) as isize) };
            let points = block.skip(i * self.pitch(side)).dense(POINTS, self.channels[side]);
            context.kernels().winograd(kind, &points, &images.rows(first..first + image.size()), placement);
        }
    }

    fn packed<'a, T: Real>(
        &self,
        kernels: &(dyn Kernels<T> + 'static),
        all: Span<'a, T>,
        point: usize,
    ) -> Packed<'a, T> {
        kernels.packed(all.skip(point * kernels.packed_len(self.channels)), self.channels)
    }
}

impl<T: Real> Routine<T> for Winograd {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (kernels, workspace, pass) = (context.kernels(), context.workspace, self.conv.pass);
        let (count, x, y) = self.conv.images(context);
        let (source, target) = if pass == ConvPass::Input { (y, x) } else { (x, y) };
        let sources = workspace.skip(PRODUCT_WORKSPACE);
        let targets = sources.skip(self.block * self.pitch(0));
        let (sums, weights) = (targets.skip(self.block * self.pitch(1)), self.channels.size());
        let own = context.part.share(count * self.tiles.size(), 1);
        let blocks = own.len().div_ceil(self.block);
        for index in 0..blocks {
            let tiles = Part { index, count: blocks }.share(own.len(), TILE_ROWS);
            let tiles = own.start + tiles.start..own.start + tiles.end;
            self.transform(context, Transform::FromInput, 0, &source, tiles.clone(), sources);
            if pass == ConvPass::Kernel {
                self.transform(context, Transform::FromOutput, 1, &target, tiles.clone(), targets);
            }
            for point in 0..POINTS {
                let [left, right] = [(0, sources), (1, targets)].map(|(side, block)| {
                    block
                        .skip(point * self.channels[side])
                        .matrix(Dims([tiles.len(), self.channels[side]]), [self.pitch(side), 1])
                });
                if pass == ConvPass::Kernel {
                    let sum = sums.skip(point * weights).dense(self.channels[0], self.channels[1]);
                    let product = Product::new(sum, left.transposed(), workspace);
                    kernels.multiply_once(&if index > 0 { product.onto() } else { product }, &right);
                } else {
                    kernels.multiply(
                        &Product::new(right, left, workspace),
                        &self.packed(kernels, context.prepared, point),
                    );
                }
            }
            if pass != ConvPass::Kernel {
                self.transform(context, Transform::ToOutput, 1, &target, tiles, targets);
            }
        }
        if pass == ConvPass::Kernel && blocks > 0 {
            kernels.winograd(Transform::ToKernel, &sums.dense(POINTS, weights), &context.total.dense(9, weights), TAPS);
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        let Cost { fixed, per_row } = self.conv.cost(lanes);
        Cost { fixed: 4.0 * fixed, per_row: per_row / 2.5 }
    }

    fn workspace(&self) -> usize {
        let sums = if self.conv.pass == ConvPass::Kernel { POINTS * self.channels.size() } else { 0 };
        PRODUCT_WORKSPACE + self.block * (self.pitch(0) + self.pitch(1)) + sums
    }

    fn least_rows(&self) -> usize {
        24usize.div_ceil((self.conv.pixels() / self.conv.window.output.size() * self.tiles.size()).max(1))
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        self.conv.total()
    }

    fn preparation(&self) -> Option<Box<dyn Preparation<T>>> {
        (self.conv.pass != ConvPass::Kernel).then(|| Box::new(self.clone()) as _)
    }
}

impl<T: Real> Preparation<T> for Winograd {
    fn key(&self) -> (View, String) {
        self.conv.key("winograd")
    }

    fn size(&self, kernels: &(dyn Kernels<T> + 'static)) -> usize {
        // The points, then the taps that they come from.
        (POINTS + 9) * kernels.packed_len(self.channels)
    }

    fn make(&self, frame: &Frame<T>, out: Span<T>, part: Part) {
        let (conv, kernels) = (&self.conv, frame.kernels);
        let (columns, len) = (part.share(self.channels[1], kernels.panel()), kernels.packed_len(self.channels));
        if columns.is_empty() {
            return;
        }
        for tap in 0..9 {
            let weights = |tap: usize| {
                frame.memory(&conv.weights).skip(tap * self.channels.size()).dense(conv.channels, conv.filters)
            };
            let weights = if conv.pass == ConvPass::Output { weights(tap) } else { weights(8 - tap).transposed() };
            kernels.pack(
                &self.packed(kernels, out, POINTS + tap).columns(columns.clone()),
                &weights.columns(columns.clone()),
            );
        }
        // The transform treats all weights alike, so it can work on them as they are packed.
        let own = [columns.start, columns.end].map(|edge| kernels.packed_len(Dims([self.channels[0], edge])));
        let all = out.dense(POINTS + 9, len).columns(own[0]..own[1]);
        kernels.winograd(Transform::FromKernel, &all.rows(0..POINTS), &all.rows(POINTS..POINTS + 9), TAPS);
    }
}
