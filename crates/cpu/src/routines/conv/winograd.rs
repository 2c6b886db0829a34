//! 3 x 3 convolution by Winograd's method: tiles become 36 points each, and each point is one small product.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{SMALL_KERNEL, View};
use cinetik_ir::{ConvPass, Reduction};
use cinetik_kernels::winograd::{Convolution, POINTS, TILE, Tiling};
use cinetik_kernels::{Kernels, Packed, Real, Span, TILE_ROWS};

use super::Conv;
use crate::context::{Context, Frame, Part};
use crate::routines::{Cost, Preparation, Routine};

/// Few channels leave the transforms more work than they save, and a small image does not fill its tiles.
pub fn suits(conv: &Conv, lanes: usize) -> bool {
    let (window, one) = (&conv.window, Dims([1; 3]));
    (window.size, window.stride, window.dilation, conv.groups) == (Dims([1, 3, 3]), one, one, 1)
        && (window.input[0], window.output[0], window.origin[0]) == (1, 1, 0)
        && conv.channels.min(conv.filters) >= lanes.max(8)
        && window.output[1].min(window.output[2]) >= TILE
        && 5 * window.output.size()
            >= 2 * window.output[1].next_multiple_of(TILE) * window.output[2].next_multiple_of(TILE)
}

/// The input's gradient is the output's convolved with the flipped kernel, so every pass goes from a source to a
/// target. The kernel's gradient goes the same way as the input's, and can share its transform of the source.
#[derive(Clone)]
pub struct Winograd {
    /// The pass that computes the output or the input.
    images: Option<Conv>,
    /// The pass that computes the kernel.
    kernel: Option<Conv>,
    tiling: Tiling,
}

impl Winograd {
    pub fn new(conv: Conv) -> Self {
        let [input, output] = [conv.window.input, conv.window.output].map(Dims::drop_outermost);
        let corner = [conv.window.origin[1], conv.window.origin[2]];
        let (source, target, corner, channels) = match conv.pass {
            ConvPass::Output => (input, output, corner, Dims([conv.channels, conv.filters])),
            _ => (output, input, corner.map(|at| -at - 2), Dims([conv.filters, conv.channels])),
        };
        // Enough tiles to be worth reading the weights, or reading and writing the sums.
        let least = if conv.pass == ConvPass::Kernel { 6 * TILE_ROWS } else { 4 * TILE_ROWS };
        let block = (channels[0].min(channels[1]) / 4).clamp(least, 10 * TILE_ROWS) / TILE_ROWS * TILE_ROWS;
        let tiling = Tiling { source, target, corner, channels, block };
        match conv.pass {
            ConvPass::Kernel => Self { images: None, kernel: Some(conv), tiling },
            _ => Self { images: Some(conv), kernel: None, tiling },
        }
    }

    /// Both gradients of one convolution, if these are they.
    pub fn both(kernel: Conv, input: Conv, lanes: usize) -> Option<Self> {
        let same = |conv: &Conv| (conv.window.clone(), conv.output.clone(), conv.channels);
        let passes = (kernel.pass, input.pass) == (ConvPass::Kernel, ConvPass::Input);
        (passes && suits(&kernel, lanes) && suits(&input, lanes) && same(&kernel) == same(&input))
            .then(|| Self { images: Some(input), ..Self::new(kernel) })
    }

    fn passes(&self) -> impl Iterator<Item = &Conv> {
        self.images.iter().chain(&self.kernel)
    }

    fn tiles_per_row(&self) -> usize {
        let images = self.passes().map(|conv| conv.pixels() / conv.window.output.size()).max();
        images.unwrap_or(0) * self.tiling.tiles().size()
    }

    /// This part's tiles, in whole lines of them, and its channels of the target.
    fn share<T: Real>(&self, context: &Context<T>) -> [Range<usize>; 2] {
        let (count, width) = (context.rows.len() * self.tiles_per_row(), self.tiling.channels[1]);
        // With few tiles it is the weights that take the time, so the threads share those.
        let unit = context.kernels().panel().max(16);
        if self.kernel.is_none() && count < width / 4 && width.is_multiple_of(unit * context.part.count) {
            return [0..count, context.part.share(width, unit)];
        }
        [context.part.share(count, self.tiling.tiles()[1]), 0..width]
    }

    /// The kernel's gradient, if it is too large for each thread to keep sums for all of it.
    fn large_gradient(&self) -> Option<&Conv> {
        self.kernel.as_ref().filter(|conv| conv.weights.width() > SMALL_KERNEL)
    }

    /// Takes all the tiles through this part's share of the input's channels.
    fn run_large<T: Real>(&self, context: &Context<T>, conv: &Conv) {
        let (kernels, (images, x, y)) = (context.kernels(), conv.images(context));
        let all = (conv.channels / 16).max(1);
        let groups = context.part.share(all, 1);
        if groups.is_empty() {
            return;
        }
        let own = 16 * groups.start..if groups.end == all { conv.channels } else { 16 * groups.end };
        let (tiling, workspace) = (self.tiling, context.workspace);
        let sums = workspace.skip(tiling.workspace()).take(tiling.sums_len(own.len()));
        kernels.fill(&sums.dense(1, sums.len()), T::default());
        let (tiles, share) = (0..images * tiling.tiles().size(), Some((x.columns(own.clone()), sums)));
        kernels.winograd(&Convolution { tiling, tiles, source: y, target: None, sums: share, workspace, ahead: &[] });
        let taps = context.frame.memory(&conv.weights).dense(9, tiling.channels.size());
        kernels.winograd_gradient(&taps.columns(own.start * conv.filters..own.end * conv.filters), sums);
    }

    fn sums_len(&self) -> usize {
        self.tiling.sums_len(self.tiling.channels[1])
    }

    /// The dimensions of the transformed kernel.
    fn dims(&self) -> Dims<2> {
        Dims([POINTS * self.tiling.channels[0], self.tiling.channels[1]])
    }

    /// Where the sums begin in the running total, after the room for the gradient that they become.
    fn sums_at(&self) -> usize {
        (9 * self.tiling.channels.size()).next_multiple_of(16)
    }
}

impl<T: Real> Routine<T> for Winograd {
    fn run(&self, context: &Context<T>) -> Result<()> {
        if let Some(conv) = self.large_gradient() {
            self.run_large(context, conv);
            return Ok(());
        }
        let (kernels, [tiles, columns]) = (context.kernels(), self.share(context));
        let sides = |conv: &Conv| {
            let (_, x, y) = conv.images(context);
            if conv.pass == ConvPass::Output { (x, y) } else { (y, x) }
        };
        let Some((source, _)) = self.passes().next().map(sides) else { return Ok(()) };
        let weights = || kernels.packed(context.prepared, self.dims()).columns(columns.clone());
        kernels.winograd(&Convolution {
            tiling: self.tiling,
            tiles,
            source,
            target: self.images.as_ref().map(|conv| (sides(conv).1.columns(columns.clone()), weights())),
            sums: self.kernel.as_ref().map(|conv| (sides(conv).1, context.total.skip(self.sums_at()))),
            workspace: context.workspace,
            ahead: &context.ahead(),
        });
        Ok(())
    }

    fn block(&self, context: &Context<T>) -> Option<[Range<usize>; 2]> {
        let ([tiles, columns], image, each) = (self.share(context), self.tiling.target, self.tiling.tiles());
        let pixel = |tile: usize| tile / each.size() * image.size() + tile % each.size() / each[1] * TILE * image[1];
        self.kernel.is_none().then(|| [pixel(tiles.start)..pixel(tiles.end), columns])
    }

    fn cost(&self, lanes: usize) -> Cost {
        let Cost { fixed, per_row } = self.passes().map(|conv| conv.cost(lanes)).sum();
        Cost { fixed: 4.0 * fixed, per_row: per_row / 2.5 }
    }

    fn workspace(&self) -> usize {
        self.tiling.workspace() + self.large_gradient().map_or(0, |_| self.sums_len())
    }

    fn least_rows(&self) -> usize {
        (self.tiling.block / self.tiles_per_row().max(1)).max(1)
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        self.kernel.as_ref().filter(|_| self.large_gradient().is_none())?.total()
    }

    fn total_len(&self) -> usize {
        Routine::<T>::total(self).map_or(0, |_| self.sums_at() + self.sums_len())
    }

    fn finish_total(&self, kernels: &dyn Kernels<T>, total: Span<T>) {
        kernels.winograd_gradient(&total.dense(9, self.tiling.channels.size()), total.skip(self.sums_at()));
    }

    fn preparation(&self) -> Option<Box<dyn Preparation<T>>> {
        Some(Box::new(Transformed { conv: self.images.clone()?, dims: self.dims() }))
    }
}

/// The kernel's points, packed.
struct Transformed {
    conv: Conv,
    dims: Dims<2>,
}

impl<T: Real> Preparation<T> for Transformed {
    fn key(&self) -> (View, String) {
        self.conv.key("winograd")
    }

    fn size(&self, kernels: &(dyn Kernels<T> + 'static)) -> usize {
        kernels.packed_len(self.dims)
    }

    fn make(&self, frame: &Frame<T>, out: Span<T>, part: Part) {
        let (conv, kernels, depth) = (&self.conv, frame.kernels, self.dims[0] / POINTS);
        let columns = part.share(self.dims[1], kernels.panel());
        let points: Packed<T> = kernels.packed(out, self.dims).columns(columns.clone());
        let taps = frame.memory(&conv.weights).dense(9 * conv.channels, conv.filters);
        let weights = |tap: usize| taps.rows(tap * conv.channels..(tap + 1) * conv.channels);
        for tap in 0..9 {
            let weights = if conv.pass == ConvPass::Output { weights(tap) } else { weights(8 - tap).transposed() };
            let first = Tiling::point_of_tap(tap / 3, tap % 3) * depth;
            kernels.pack(&points.rows(first..first + depth), &weights.columns(columns.clone()));
        }
        kernels.winograd_kernel(&points);
    }
}
