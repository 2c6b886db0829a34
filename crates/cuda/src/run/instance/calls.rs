//! What the host does between launches: it calls cuBLAS, and host ops.

use cinetik_core::{Array, Result, ensure, with_element};
use cinetik_ir::plan::{Home, Kernel, Task, View};
use cinetik_ir::{Call, HostContext, Op, Space, Type};

use super::{Bound, Instance};
use crate::array;
use crate::driver::{Gemm, Matrix};
use crate::jobs::as_matrix;
use crate::run::storage::Region;

impl Instance {
    /// The address of a row of a view.
    fn address(&self, view: &View, row: usize, bound: &Bound) -> u64 {
        let start = match (self.storage.regions[view.buffer], self.work.buffers[view.buffer].home) {
            (_, Home::Input(index)) => bound.inputs[index],
            (Region::Given(_), Home::Output(index)) => bound.outputs[index],
            _ => self.fixed_address(bound.loaded, view.buffer),
        };
        start + ((view.offset + row * view.row_stride) * bound.loaded.plan.signature.data_type.size()) as u64
    }

    pub(super) fn multiply(&self, kernel: &Kernel, bound: &Bound) -> Result<()> {
        let (loaded, [left, right]) = (bound.loaded, [0, 1].map(|i| &kernel.reads[i]));
        let matrix = |view: &View, flip: bool| {
            let (pitch, transposed) = as_matrix(view, kernel.space, &self.work.buffers).unwrap_or_default();
            Matrix { address: self.address(view, 0, bound), pitch, transposed: transposed != flip }
        };
        let (columns, is_outer) = (left.line().0, matches!(kernel.task, Task::Primitive(Op::Outer)));
        let lines = bound.rows.count(kernel.space) * left.width() / columns;
        loaded.context.multiply(&Gemm {
            size: if is_outer { [columns, right.line().0, lines] } else { [lines, right.line().0, columns] },
            left: matrix(left, is_outer),
            right: matrix(right, false),
            result: self.address(&kernel.writes[0], 0, bound),
            data_type: loaded.plan.signature.data_type,
            tf32: self.tf32,
        })
    }

    pub(super) fn call_host(&self, kernel: &Kernel, step: Option<usize>, call: &Call, bound: &Bound) -> Result<()> {
        let (Task::Primitive(Op::Host(index)), Bound { loaded, rows, .. }) = (&kernel.task, bound) else {
            return Ok(());
        };
        let (op, data_type) = (&loaded.plan.signature.hosts[*index], loaded.plan.signature.data_type);
        if step.is_some_and(|step| step >= rows.layout(kernel.space).steps()) {
            return Ok(());
        }
        // The address and the shape of a view's rows at hand.
        let locate = |view: &View| {
            let space = self.work.buffers[view.buffer].space;
            let range = step
                .filter(|_| space != Space::Single)
                .map_or(0..rows.count(space), |step| rows.layout(space).rows_at(step));
            (self.address(view, range.start, bound), Type::new(space, &view.shape).array_shape(range.len()))
        };
        let argument = |view| {
            let (address, shape) = locate(view);
            Array::new(&shape, array::download(loaded.context, address, shape.total_size()?, data_type)?)
        };
        let args = kernel.reads.iter().map(argument).collect::<Result<Vec<_>>>()?;
        let results = op.run(&args, &HostContext { rows, step, seeds: call.seeds, memo: call.memo })?;
        ensure!(
            results.len() == kernel.writes.len(),
            "{} gave {} results, not {}",
            op.name(),
            results.len(),
            kernel.writes.len()
        );
        results.iter().zip(&kernel.writes).try_for_each(|(result, view)| {
            let (address, shape) = locate(view);
            ensure!(
                result.size() == shape.total_size()?,
                "{} gave a result of shape {}, not {shape}",
                op.name(),
                result.shape()
            );
            with_element!(data_type, T => loaded.context.upload(address, &result.values::<T>()?))
        })
    }
}
