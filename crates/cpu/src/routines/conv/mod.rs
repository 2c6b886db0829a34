//! Convolution, by the method that suits its window.

mod depthwise;
mod patches;
mod winograd;

use cinetik_ir::plan::{Kernel, Task, View};
use cinetik_ir::{ConvPass, Op, Reduction, Window};
use cinetik_kernels::{Matrix, Real};

use super::{Cost, Routine, product};
use crate::context::Context;

pub fn routine<T: Real>(kernel: &Kernel, lanes: usize) -> Option<Box<dyn Routine<T>>> {
    let conv = Conv::of(kernel)?;
    Some(if conv.groups > 1 && conv.groups == conv.channels && conv.groups == conv.filters {
        Box::new(depthwise::Depthwise(conv))
    } else if winograd::suits(&conv, lanes) {
        Box::new(winograd::Winograd::new(conv))
    } else {
        Box::new(patches::Patches(conv))
    })
}

/// One routine for a convolution's two gradients, where they share work.
pub fn both_gradients<T: Real>([kernel, input]: [&Kernel; 2], lanes: usize) -> Option<Box<dyn Routine<T>>> {
    Some(Box::new(winograd::Winograd::both(Conv::of(kernel)?, Conv::of(input)?, lanes)?))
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
    fn of(kernel: &Kernel) -> Option<Self> {
        let Task::Primitive(Op::Conv { ref window, groups, pass }) = kernel.task else { return None };
        let [a, b, out] = [&kernel.reads[0], &kernel.reads[1], &kernel.writes[0]].map(View::clone);
        let [input, weights, output] = match pass {
            ConvPass::Output => [a, b, out],
            ConvPass::Input => [out, b, a],
            ConvPass::Kernel => [a, out, b],
        };
        let (channels, filters) = (input.line().0, output.line().0);
        Some(Self { window: (**window).clone(), groups, pass, channels, filters, input, weights, output })
    }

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
