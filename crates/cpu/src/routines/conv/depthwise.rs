use cinetik_core::{Dims, Result};
use cinetik_ir::plan::View;
use cinetik_ir::{ConvPass, Reduction};
use cinetik_kernels::Real;

use super::Conv;
use crate::context::Context;
use crate::routines::{Cost, Routine};

pub struct Depthwise(pub Conv);

impl<T: Real> Routine<T> for Depthwise {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (conv, window) = (&self.0, &self.0.window);
        let (count, x, y) = conv.images(context);
        let [images, own] = context.part.block(Dims([count, conv.channels]), Dims([1, 16]));
        let pixels = |size: Dims<3>| images.start * size.size()..images.end * size.size();
        let w = if conv.pass == ConvPass::Kernel { context.total } else { context.at(&conv.weights) };
        let matrices =
            [x.rows(pixels(window.input)), w.dense(conv.patch(), conv.filters), y.rows(pixels(window.output))];
        let [x, w, y] = matrices.map(|matrix| matrix.columns(own.clone()));
        context.kernels().depthwise(conv.pass, window, &x, &w, &y);
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Cost::of_passes(2.0 * self.0.patch() as f64, self.0.output.width(), lanes)
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        self.0.total()
    }
}
