//! Hands rows to a host op, and takes its results back.

use cinetik_core::{Array, Result, ensure, try_collect};
use cinetik_ir::plan::{Kernel, View};
use cinetik_ir::{HostContext, Type};
use cinetik_kernels::{Real, Span};

use super::{Cost, Routine};
use crate::context::Context;

pub struct Host {
    pub kernel: Kernel,
    pub index: usize,
}

impl<T: Real> Routine<T> for Host {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let frame = context.frame;
        // Arguments and results may be in other spaces than the one that a loop steps through.
        let place = |view: &View| {
            let ty = Type::new(frame.plan.buffers[view.buffer].space, &view.shape);
            let (span, rows) = match ty.space == self.kernel.space {
                true => (context.at(view), context.rows.len()),
                false => (context.frame.memory(view), frame.rows.count(ty.space)),
            };
            (ty.array_shape(rows), span.take(rows * ty.width()))
        };
        let copy = |span: Span<T>| try_collect((0..span.len()).map(|i| span.get(i)));
        let args = self.kernel.reads.iter().map(place).map(|(shape, span)| Array::new(shape, copy(span)?));
        let op = &frame.plan.signature.hosts[self.index];
        let known = HostContext { rows: frame.rows, step: context.step, seeds: frame.seeds, memo: frame.memo };
        let (results, wanted) = (op.run(&args.collect::<Result<Vec<_>>>()?, &known)?, self.kernel.writes.len());
        ensure!(results.len() == wanted, "{} gave {} results instead of {wanted}", op.name(), results.len());
        for (result, (shape, span)) in results.iter().zip(self.kernel.writes.iter().map(place)) {
            ensure!(result.size() == span.len(), "{} gave shape {} instead of {shape}", op.name(), result.shape());
            span.copy_from(&result.values()?);
        }
        Ok(())
    }

    fn cost(&self, _: usize) -> Cost {
        Cost::default()
    }
}
