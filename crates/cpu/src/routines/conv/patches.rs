//! Convolution as a product: each output pixel's patch is a row, laid out a cache-sized block at a time.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::View;
use cinetik_ir::{ConvPass, Reduction};
use cinetik_kernels::{Kernels, PRODUCT_WORKSPACE, Packed, Product, Real, Span, TILE_ROWS};

use smallvec::SmallVec;

use super::Conv;
use crate::context::{Context, Frame, Part};
use crate::routines::{Cost, Preparation, Routine};

#[derive(Clone)]
pub struct Patches(pub Conv);

impl Patches {
    /// Enough pixels to be worth reading the weights, or reading and writing their gradient.
    fn least_pixels(&self) -> usize {
        if self.0.pass == ConvPass::Kernel { 128 } else { 48 }
    }

    /// The pixels in a block.
    fn block_pixels(&self) -> usize {
        (4096 / self.0.patch().max(1)).max(self.least_pixels()).next_multiple_of(TILE_ROWS)
    }

    fn share(&self, len: usize, group: usize) -> Range<usize> {
        Part { index: group, count: self.0.groups }.share(len, 1)
    }

    /// The right side of one group's product.
    fn dims(&self) -> Dims<2> {
        let (patch, filters) = (self.0.patch(), self.0.filters / self.0.groups);
        Dims(if self.0.pass == ConvPass::Output { [patch, filters] } else { [filters, patch] })
    }

    fn packed<'a, T: Real>(
        &self,
        kernels: &(dyn Kernels<T> + 'static),
        all: Span<'a, T>,
        group: usize,
    ) -> Packed<'a, T> {
        kernels.packed(all.skip(group * kernels.packed_len(self.dims())), self.dims())
    }
}

impl<T: Real> Routine<T> for Patches {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (conv, window, kernels, workspace) = (&self.0, &self.0.window, context.kernels(), context.workspace);
        let ((_, x, y), ahead) = (conv.images(context), context.ahead());
        // Patches overlap, so only whole images can be shared out when they are added up.
        let own = context
            .part
            .share(y.dims()[0], if conv.pass == ConvPass::Input { window.output.size() } else { TILE_ROWS });
        if conv.pass == ConvPass::Input {
            let input_pixel = |pixel: usize| pixel / window.output.size() * window.input.size();
            kernels.fill(&x.rows(input_pixel(own.start)..input_pixel(own.end)), T::default());
        }
        for first in own.clone().step_by(self.block_pixels()) {
            let y = y.rows(first..own.end.min(first + self.block_pixels()));
            let share = Part {
                index: (first - own.start) / self.block_pixels(),
                count: own.len().div_ceil(self.block_pixels()),
            };
            let ahead: SmallVec<[_; 8]> = ahead.iter().map(|all| share.of_upcoming(all)).collect();
            let product = |c, a| Product { ahead: &ahead, ..Product::new(c, a, workspace) };
            let patches = workspace.skip(PRODUCT_WORKSPACE).dense(y.dims()[0], conv.patch());
            for group in 0..conv.groups {
                let (x, y) = (x.columns(self.share(conv.channels, group)), y.columns(self.share(conv.filters, group)));
                match conv.pass {
                    ConvPass::Output => {
                        kernels.unfold(window, &patches, &x, first);
                        kernels.multiply(&product(y, patches), &self.packed(kernels, context.prepared, group));
                    }
                    ConvPass::Input => {
                        kernels.multiply(&product(patches, y), &self.packed(kernels, context.prepared, group));
                        kernels.fold(window, &patches, &x, first);
                    }
                    ConvPass::Kernel => {
                        let w =
                            context.total.dense(conv.patch(), conv.filters).columns(self.share(conv.filters, group));
                        kernels.unfold(window, &patches, &x, first);
                        kernels.multiply_once(&product(w, patches.transposed()).onto(), &y);
                    }
                }
            }
        }
        Ok(())
    }

    fn block(&self, context: &Context<T>) -> Option<[Range<usize>; 2]> {
        let pixels = context.part.share(context.rows.len() * self.0.pixels(), TILE_ROWS);
        (self.0.pass == ConvPass::Output).then_some([pixels, 0..self.0.filters])
    }

    fn cost(&self, lanes: usize) -> Cost {
        self.0.cost(lanes)
    }

    fn workspace(&self) -> usize {
        PRODUCT_WORKSPACE + self.block_pixels() * self.0.patch()
    }

    fn least_rows(&self) -> usize {
        self.least_pixels().div_ceil(self.0.pixels().max(1))
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        self.0.total()
    }

    fn preparation(&self) -> Option<Box<dyn Preparation<T>>> {
        (self.0.pass != ConvPass::Kernel).then(|| Box::new(self.clone()) as _)
    }
}

impl<T: Real> Preparation<T> for Patches {
    fn key(&self) -> (View, String) {
        self.0.key("patches")
    }

    fn size(&self, kernels: &(dyn Kernels<T> + 'static)) -> usize {
        self.0.groups * kernels.packed_len(self.dims())
    }

    fn make(&self, frame: &Frame<T>, out: Span<T>, part: Part) {
        let (conv, kernels) = (&self.0, frame.kernels);
        let weights = frame.memory(&conv.weights).dense(conv.patch(), conv.filters);
        let [groups, columns] = part.block(Dims([conv.groups, self.dims()[1]]), Dims([1, kernels.panel()]));
        for group in groups {
            let weights = weights.columns(self.share(conv.filters, group));
            let weights = if conv.pass == ConvPass::Output { weights } else { weights.transposed() };
            kernels.pack(&self.packed(kernels, out, group).columns(columns.clone()), &weights.columns(columns.clone()));
        }
    }
}
