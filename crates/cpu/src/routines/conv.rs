//! Convolution as a matrix product: each output pixel's patch is a row, laid out a cache-sized block at a time.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Kernel, View};
use cinetik_ir::{ConvPass, Reduction, Window};
use cinetik_kernels::{Matrix, PRODUCT_WORKSPACE, Real, Span};

use super::{Cost, Routine, product};
use crate::context::Context;

pub fn routine<T: Real>(kernel: Kernel, window: &Window, groups: usize, pass: ConvPass) -> Box<dyn Routine<T>> {
    let [a, b, out] = [&kernel.reads[0], &kernel.reads[1], &kernel.writes[0]].map(View::clone);
    let [input, weights, output] = match pass {
        ConvPass::Output => [a, b, out],
        ConvPass::Input => [out, b, a],
        ConvPass::Kernel => [a, out, b],
    };
    Box::new(Conv { window: window.clone(), groups, pass, input, weights, output })
}

struct Conv {
    window: Window,
    groups: usize,
    pass: ConvPass,
    input: View,
    weights: View,
    output: View,
}

impl Conv {
    fn patch(&self) -> usize {
        self.window.size.size() * self.input.line().0 / self.groups
    }

    fn block(&self) -> usize {
        (32768 / self.patch().max(1)).max(48)
    }

    fn each_tap<T: Real>(
        &self,
        image: &Matrix<T>,
        patches: Span<T>,
        pixels: Range<usize>,
        each: impl Fn(&Matrix<T>, &Matrix<T>),
    ) {
        let depth = image.dims()[1];
        for (row, pixel) in pixels.enumerate() {
            for (tap, source) in self.window.taps(pixel) {
                each(&image.rows(source..source + 1), &patches.skip(row * self.patch() + tap * depth).dense(1, depth));
            }
        }
    }
}

impl<T: Real> Routine<T> for Conv {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (kernels, channels, filters) = (context.kernels(), self.input.line().0, self.output.line().0);
        let (inputs, outputs, patch) = (self.window.input.size(), self.window.output.size(), self.patch());
        let (workspace, patches) = (context.workspace, context.workspace.skip(PRODUCT_WORKSPACE));
        let weights = if self.pass == ConvPass::Kernel { context.total } else { context.at(&self.weights) };
        let images = context.rows.len() * self.output.width() / filters / outputs;
        for image in context.part.share(images, 1) {
            let x = context.at(&self.input).skip(image * inputs * channels).dense(inputs, channels);
            let y = context.at(&self.output).skip(image * outputs * filters).dense(outputs, filters);
            if self.pass == ConvPass::Input {
                kernels.fill(&x, T::default());
            }
            for group in 0..self.groups {
                let share = |len: usize| group * len / self.groups..(group + 1) * len / self.groups;
                let (x, w) = (x.columns(share(channels)), weights.dense(patch, filters).columns(share(filters)));
                for start in (0..outputs).step_by(self.block()) {
                    let pixels = start..outputs.min(start + self.block());
                    let y = y.rows(pixels.clone()).columns(share(filters));
                    let rows = patches.matrix(Dims([pixels.len(), patch]), [patch, 1]);
                    if self.pass == ConvPass::Input {
                        kernels.multiply_once(&rows, &y, &w.transposed(), None, workspace);
                        self.each_tap(&x, patches, pixels, |x, tap| {
                            kernels.reduce_columns(Reduction::Sum, x, tap, true)
                        });
                        continue;
                    }
                    kernels.fill(&rows, T::default());
                    self.each_tap(&x, patches, pixels, |x, tap| kernels.copy(tap, x));
                    match self.pass {
                        ConvPass::Output => kernels.multiply_once(&y, &rows, &w, None, workspace),
                        _ => kernels.multiply_once(&w, &rows.transposed(), &y, Some(&w), workspace),
                    }
                }
            }
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        product::cost(self.output.width() / self.output.line().0.max(1), self.weights.width(), lanes)
    }

    fn workspace(&self) -> usize {
        PRODUCT_WORKSPACE + self.block() * self.patch()
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        (self.pass == ConvPass::Kernel).then_some((Reduction::Sum, &self.weights))
    }
}
