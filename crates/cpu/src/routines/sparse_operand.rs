//! A fused kernel with a sparse operand, such as a loss over many classes with its labels. The operand's rows are made
//! dense a few at a time, in memory that stays zero but for their entries.

use cinetik_core::Result;
use cinetik_ir::plan::{Home, Kernel, Plan, Task, View};
use cinetik_ir::{MapId, Op};
use cinetik_kernels::Real;

use super::fused::FusedRoutine;
use super::{Cost, Routine};
use crate::context::Context;

/// The fewest elements that are made dense at a time.
const BLOCK: usize = 4096;

pub struct SparseOperand {
    map: MapId,
    operand: View,
    fused: FusedRoutine,
}

impl SparseOperand {
    /// Joins two kernels if the first makes a vector for each row dense, and only the second reads it.
    pub fn new(plan: &Plan, [first, second]: [&Kernel; 2], element_bytes: usize) -> Option<Self> {
        let (&Task::Primitive(Op::Dense(map)), Task::Fused(steps)) = (&first.task, &second.task) else { return None };
        let operand = &first.writes[0];
        let joinable = matches!(plan.buffers[operand.buffer].home, Home::Local { .. })
            && (steps.lines, steps.width) == (1, operand.width())
            && second.reads.contains(operand)
            && plan.readings(operand.buffer) == 1;
        joinable.then(|| Self { map, operand: operand.clone(), fused: FusedRoutine::new(steps, second, element_bytes) })
    }

    fn block_rows(&self) -> usize {
        BLOCK.div_ceil(self.operand.width())
    }
}

impl<T: Real> Routine<T> for SparseOperand {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (map, width, own) =
            (context.frame.rows.matrix(self.map), self.operand.width(), context.part.share(context.rows.len(), 1));
        let (dense, per_row) = (context.workspace.skip(Routine::<T>::workspace(&self.fused)), width / map.columns());
        context.kernels().fill(&dense.dense(self.block_rows().min(own.len()), width), T::default());
        for first in own.clone().step_by(self.block_rows()) {
            let lines = first..own.end.min(first + self.block_rows());
            let start = (context.rows.start + first) * per_row;
            let row = |i: usize| map.row(start + i).map(move |(column, weight)| (i * map.columns() + column, weight));
            let entries = || (0..lines.len() * per_row).flat_map(row);
            entries().for_each(|(at, weight)| dense.set(at, dense.get(at) + T::from_f64(weight)));
            self.fused.run_block(
                context,
                [lines.clone(), 0..width],
                Some((self.operand.buffer, dense.dense(lines.len(), width))),
            );
            entries().for_each(|(at, _)| dense.set(at, T::default()));
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        Routine::<T>::cost(&self.fused, lanes)
    }

    fn workspace(&self) -> usize {
        Routine::<T>::workspace(&self.fused) + self.block_rows() * self.operand.width()
    }
}
