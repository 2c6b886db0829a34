//! Convolution, by the method that suits its window.

mod depthwise;
mod patches;
mod winograd;

use cinetik_ir::plan::{Kernel, View};
use cinetik_ir::{ConvPass, Reduction, Window};
use cinetik_kernels::{Matrix, Real};

use super::{Cost, Routine, product};
use crate::context::Context;

pub fn routine<T: Real>(kernel: Kernel, window: &Window, groups: usize, pass: ConvPass) -> Box<dyn Routine<T>> {
    let [a, b, out] = [&kernel.reads[0], &kernel.reads[1], &kernel.writes[0]].map(View::clone);
    let [input, weights, output] = match pass {
        ConvPass::Output => [a, b, out],
        ConvPass::Input => [out, b, a],
        ConvPass::Kernel => [a, out, b],
    };
    let (channels, filters) = (input.line().0, output.line().0);
    let conv = Conv { window: window.clone(), groups, pass, channels, filters, input, weights, output };
    if groups > 1 && groups == channels && groups == filters {
        Box::new(depthwise::Depthwise(conv))
    } else if winograd::suits(&conv) {
        Box::new(winograd::Winograd::new(conv))
    } else {
        Box::new(patches::Patches(conv))
    }
}

#[derive(Clone, Debug)]
struct Conv {
    window: Window,
    groups: usize,
    pass: ConvPass,
    channels: usize,
    filters: usize,
    input: View,
    weights: View,
    output: View,
}

impl Conv {
    /// The weights of one filter.
    fn patch(&self) -> usize {
        self.window.size.size() * self.channels / self.groups
    }

    /// The output pixels in one row.
    fn pixels(&self) -> usize {
        self.output.width() / self.filters.max(1)
    }

    /// The number of images at hand, and all their input and output pixels.
    fn images<'a, T: Real>(&self, context: &Context<'a, T>) -> (usize, Matrix<'a, T>, Matrix<'a, T>) {
        let count = context.rows.len() * self.pixels() / self.window.output.size();
        let input = context.at(&self.input).dense(count * self.window.input.size(), self.channels);
        (count, input, context.at(&self.output).dense(count * self.window.output.size(), self.filters))
    }

    fn cost(&self, lanes: usize) -> Cost {
        product::cost(self.pixels(), self.weights.width(), lanes)
    }

    fn total(&self) -> Option<(Reduction, &View)> {
        (self.pass == ConvPass::Kernel).then_some((Reduction::Sum, &self.weights))
    }

    /// Tells apart the preparations of one kernel tensor.
    fn key(&self, method: &str) -> (View, String) {
        (self.weights.clone(), format!("{method} {:?} {} {}", self.pass, self.groups, self.filters))
    }
}
