//! A weight's gradient, its update and its packing in one: each block goes through all three while it is in the cache.

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::{Home, Kernel, Plan, Task, View};
use cinetik_ir::{Op, Space};
use cinetik_kernels::{PRODUCT_WORKSPACE, Product, Real, TILE_ROWS, Upcoming};

use super::fused::FusedRoutine;
use super::product::Outer;
use super::{Cost, Routine};
use crate::context::{Context, pieces};

/// The most elements of the gradient's right side that are packed at a time.
const PACKED: usize = 1 << 17;
const BLOCK: Dims<2> = Dims([4 * TILE_ROWS, 512]);

pub struct Update {
    gradient: Outer,
    update: FusedRoutine,
    /// The weights, if products have a packed copy of them.
    packed: Option<View>,
}

impl Update {
    /// Joins two kernels if the first makes a large gradient that only the second, an update in place, reads.
    pub fn new(
        plan: &Plan,
        [first, second]: [&Kernel; 2],
        element_bytes: usize,
        is_packed: impl Fn(&View) -> bool,
    ) -> Option<Self> {
        let (Task::Primitive(Op::Outer), Task::Fused(steps), Space::Single) = (&first.task, &second.task, second.space)
        else {
            return None;
        };
        let (result, home) = (&first.writes[0], |view: &View| plan.buffers[view.buffer].home);
        let is_operand = |written: &View| first.reads.iter().any(|view| view.buffer == written.buffer);
        let joinable = matches!(home(result), Home::Scratch { .. })
            && second.reads.contains(result)
            && second.writes.iter().all(|view| matches!(home(view), Home::Input(_)) && !is_operand(view))
            && plan.readings(result.buffer) == 1;
        let (gradient, update) = (Outer::new(plan, first.clone()), FusedRoutine::new(steps, second, element_bytes));
        let packed = second.writes.iter().find(|view| is_packed(view)).cloned();
        (joinable && !gradient.by_rows && update.is_elementwise_over(gradient.dims())).then_some(Self {
            gradient,
            update,
            packed,
        })
    }
}

impl<T: Real> Routine<T> for Update {
    fn run(&self, context: &Context<T>) -> Result<()> {
        let (kernels, result, dims) = (context.kernels(), &self.gradient.result, self.gradient.dims());
        let (left, right) = self.gradient.operands(context);
        // Whole rows of the weights are one stream of memory, which is worth some packing done twice.
        let unit = if dims[0] >= 8 * BLOCK[0] * context.part.count { dims[1] } else { kernels.panel() };
        let [own_rows, own_columns] = context.part.block(dims, Dims([TILE_ROWS, unit]));
        let shallow = context.workspace.skip(PRODUCT_WORKSPACE);
        let updating = Context { rows: 0..1, workspace: shallow.skip(PACKED + BLOCK.size()), ..context.clone() };

        for columns in pieces(&own_columns, BLOCK[1]) {
            let right = right.columns(columns.clone());
            // A gradient too deep for the cache is made first. Beside that, its trip through memory hardly counts.
            let packed_right =
                (kernels.packed_len(right.dims()) <= PACKED).then(|| kernels.packed(shallow, right.dims()));
            let whole = context.at(result).dense(dims[0], dims[1]).columns(columns.clone());
            match &packed_right {
                Some(packed) => kernels.pack(packed, &right),
                None => {
                    kernels.multiply_once(&Product::new(whole, left, context.workspace).rows(own_rows.clone()), &right)
                }
            }
            for rows in pieces(&own_rows, BLOCK[0]) {
                let copy = self.packed.as_ref().map(|weights| {
                    let source =
                        context.at(weights).dense(dims[0], dims[1]).rows(rows.clone()).columns(columns.clone());
                    (kernels.packed(context.prepared, dims).columns(columns.clone()).rows(rows.clone()), source)
                });
                let mut gradient = whole.rows(rows.clone());
                if let Some(right) = &packed_right {
                    gradient = shallow.skip(PACKED).dense(rows.len(), columns.len());
                    let mut ahead = self.update.blocks(&updating, [rows.clone(), columns.clone()], result.buffer);
                    ahead.extend(copy.iter().map(|(packed, _)| Upcoming { matrix: packed.panels(), written: true }));
                    ahead.push(Upcoming::read(left.rows(rows.end..own_rows.end.min(rows.end + BLOCK[0]))));
                    let product = Product::new(gradient, left.rows(rows.clone()), context.workspace);
                    kernels.multiply(&Product { ahead: &ahead, ..product }, right);
                }
                self.update.run_block(&updating, [rows, columns.clone()], Some((result.buffer, gradient)));
                copy.iter().for_each(|(packed, weights)| kernels.pack(packed, weights));
            }
        }
        Ok(())
    }

    fn cost(&self, lanes: usize) -> Cost {
        let Cost { fixed, per_row } = Routine::<T>::cost(&self.gradient, lanes);
        Cost { fixed: fixed + Routine::<T>::cost(&self.update, lanes).of(1.0), per_row }
    }

    fn workspace(&self) -> usize {
        PRODUCT_WORKSPACE + PACKED + BLOCK.size() + Routine::<T>::workspace(&self.update)
    }

    fn repacks(&self) -> Option<&View> {
        self.packed.as_ref()
    }
}
