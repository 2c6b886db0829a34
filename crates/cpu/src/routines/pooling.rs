//! Pooling, with vectors along the channels.

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::Kernel;
use cinetik_ir::{Pooling, Window};
use cinetik_kernels::Real;

use super::{Cost, Routine};
use crate::context::Context;

pub struct Pool {
    pub kernel: Kernel,
    pub window: Window,
    pub kind: Pooling,
}

impl<T: Real> Routine<T> for Pool {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (reads, out) = (&self.kernel.reads, &self.kernel.writes[0]);
        let channels = out.line().0;
        let (inputs, outputs) = (self.window.input.size(), self.window.output.size());
        let shrinks = matches!(self.kind, Pooling::Sum | Pooling::Pick);
        let pixels = |input_sized: bool| if input_sized { inputs } else { outputs };
        let images = context.rows.len() * out.width() / channels / pixels(!shrinks);
        let [images, own] = context.part.block(Dims([images, channels]), Dims([1, 16]));
        let part = |view, pixels: usize| {
            let all = context.at(view).dense(images.end * pixels, channels);
            all.rows(images.start * pixels..images.end * pixels).columns(own.clone())
        };
        let (x, out) = (part(&reads[0], pixels(self.kind != Pooling::Spread)), part(out, pixels(!shrinks)));
        if !shrinks {
            context.kernels().fill(&out, T::default());
        }
        context.kernels().pool(self.kind, &self.window, &out, &x, &part(&reads[reads.len() - 1], pixels(shrinks)));
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        let passes =
            self.window.size.size() as f64 * self.window.output.size() as f64 / self.window.input.size() as f64;
        Cost::of_passes(4.0 * passes, self.kernel.reads[0].width().max(self.kernel.writes[0].width()), lanes)
    }
}
