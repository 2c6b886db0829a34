//! Picks the routines for a stage's kernels, and works out how neighbours can help one another.

use cinetik_core::Dims;
use cinetik_ir::plan::{Home, Kernel, Plan, Schedule, Stage, Task, View};
use cinetik_ir::{Op, Space};
use cinetik_kernels::{Kernels, Real};
use rustc_hash::FxHashSet;

use super::{
    Cost, Preparations, Routine, conv, copy, fused, host, lookup, pooling, product, reduce, rows, sparse_operand,
    update,
};
use crate::context::Need;

/// A routine, with what the schedule needs to know of it.
pub struct Loaded<T: Real> {
    pub routine: Box<dyn Routine<T>>,
    pub space: Space,
    pub cost: Cost,
    pub on_host: bool,
    /// The next kernel, if it is elementwise over this one's result, and so can follow on each [`Routine::block`].
    pub epilogue: Option<fused::FusedRoutine>,
    /// See [`Context::needs`].
    pub needs: Vec<Need>,
    /// The room that a thread's running total takes.
    pub total_len: usize,
    /// The preparation that it needs, and the one that it makes for the next call.
    pub preparation: Option<usize>,
    pub renews: Option<usize>,
    /// Where its preparation lies among the others.
    pub prepared_at: usize,
}

impl<T: Real> Loaded<T> {
    /// The routines for a stage's kernels.
    pub fn stage(
        plan: &Plan,
        stage: &Stage,
        kernels: &(dyn Kernels<T> + 'static),
        all: &mut Preparations<T>,
    ) -> Vec<Self> {
        let (mut loaded, mut groups, mut rest) = (Vec::new(), Vec::new(), &stage.kernels[..]);
        while let [kernel, after @ ..] = rest {
            let pair =
                after.first().and_then(|next| joined(plan, stage.schedule, [kernel, next], kernels.lanes(), all));
            let group;
            (group, rest) = rest.split_at(1 + usize::from(pair.is_some()));
            loaded.push(Self::new(
                kernel,
                pair.unwrap_or_else(|| routine(plan, kernel, kernels.lanes())),
                kernels,
                all,
            ));
            groups.push(group);
        }
        if stage.schedule.rows().is_some() {
            assign_fetching(plan, &groups, &mut loaded);
            for (pair, first) in groups.windows(2).zip(&mut loaded) {
                if let [[product], [next]] = pair {
                    first.epilogue = epilogue(product, next, size_of::<T>());
                }
            }
        }
        loaded
    }

    fn new(
        kernel: &Kernel,
        routine: Box<dyn Routine<T>>,
        kernels: &(dyn Kernels<T> + 'static),
        all: &mut Preparations<T>,
    ) -> Self {
        let preparation = routine.preparation().map(|preparation| all.add(preparation, kernels));
        let renews = routine.repacks().and_then(|weights| all.packed(weights));
        Self {
            space: kernel.space,
            needs: Vec::new(),
            epilogue: None,
            cost: routine.cost(kernels.lanes()),
            on_host: matches!(kernel.task, Task::Primitive(Op::Host(_))),
            total_len: routine.total_len().next_multiple_of(Home::ALIGNMENT),
            preparation,
            renews,
            prepared_at: preparation.or(renews).map_or(0, |index| all.offset(index)),
            routine,
        }
    }
}

fn epilogue(product: &Kernel, next: &Kernel, element_bytes: usize) -> Option<fused::FusedRoutine> {
    let (Task::Primitive(Op::MatMul | Op::Conv { .. }), Task::Fused(steps)) = (&product.task, &next.task) else {
        return None;
    };
    let (result, fused) = (&product.writes[0], fused::FusedRoutine::new(steps, next, element_bytes));
    let (line, reads_in_place) = (result.line().0, |view: &View| view.buffer != result.buffer || view == result);
    let spares_operands = |view: &View| product.reads.iter().all(|operand| operand.buffer != view.buffer);
    let follows = next.reads.iter().all(reads_in_place) && next.writes.iter().all(spares_operands);
    (follows && fused.is_elementwise_over(Dims([result.width() / line.max(1), line]))).then_some(fused)
}

/// Has each product fetch the rows that the kernels up to the next product are the first to touch.
fn assign_fetching<T: Real>(plan: &Plan, groups: &[&[Kernel]], loaded: &mut [Loaded<T>]) {
    let is_product = |kernel: &Kernel| matches!(kernel.task, Task::Primitive(Op::MatMul | Op::Outer | Op::Conv { .. }));
    let Some(last) = groups.iter().rposition(|group| is_product(&group[0])) else { return };
    let (mut fetcher, mut seen) = ((last, true), FxHashSet::default());
    for (index, kernel) in groups.iter().enumerate().flat_map(|(index, group)| group.iter().map(move |it| (index, it)))
    {
        let reads = if matches!(kernel.task, Task::Primitive(Op::Rows { .. })) { &[] } else { &kernel.reads[..] };
        for (view, written) in
            reads.iter().map(|view| (view, false)).chain(kernel.writes.iter().map(|view| (view, true)))
        {
            let buffer = &plan.buffers[view.buffer];
            if buffer.space == kernel.space && !matches!(buffer.home, Home::Local { .. }) && seen.insert(view.buffer) {
                loaded[fetcher.0].needs.push(Need { buffer: view.buffer, next: fetcher.1, written });
            }
        }
        if is_product(kernel) {
            fetcher = (index, false);
        }
    }
}

/// One routine for two kernels, where that saves a trip through memory.
fn joined<T: Real>(
    plan: &Plan,
    schedule: Schedule,
    pair: [&Kernel; 2],
    lanes: usize,
    all: &Preparations<T>,
) -> Option<Box<dyn Routine<T>>> {
    Some(match schedule {
        Schedule::Whole => {
            Box::new(update::Update::new(plan, pair, size_of::<T>(), |view| all.packed(view).is_some())?)
        }
        _ => match conv::both_gradients(pair, lanes) {
            Some(both) => both,
            None => Box::new(sparse_operand::SparseOperand::new(plan, pair, size_of::<T>())?),
        },
    })
}

fn routine<T: Real>(plan: &Plan, kernel: &Kernel, lanes: usize) -> Box<dyn Routine<T>> {
    if let Some(convolution) = conv::routine(kernel, lanes) {
        return convolution;
    }
    let op = match &kernel.task {
        Task::Fused(steps) => match copy::Copies::new(steps, kernel) {
            Some(copies) => return Box::new(copies),
            None => return Box::new(fused::FusedRoutine::new(steps, kernel, size_of::<T>())),
        },
        Task::Primitive(op) => op,
    };
    let sums = kernel.writes.first().is_some_and(|view| plan.buffers[view.buffer].space != kernel.space);
    let kernel = kernel.clone();
    match *op {
        Op::MatMul => Box::new(product::MatMul::new(plan, kernel)),
        Op::Outer => Box::new(product::Outer::new(plan, kernel)),
        Op::BatchMatMul => Box::new(product::BatchMatMul(kernel)),
        Op::Reduce(kind) => Box::new(reduce::Reduce::new(kernel, kind, sums)),
        Op::Rows { map, width } => Box::new(rows::Take::new(plan, kernel, map, width)),
        Op::Assign { rows: Some(map), .. } => Box::new(rows::Put { kernel, map }),
        Op::SubtractRows { map, width } => Box::new(rows::Subtract { kernel, map, width }),
        Op::Dense(map) => Box::new(rows::Dense { kernel, map }),
        Op::Random(seed) => Box::new(rows::Random { kernel, seed }),
        Op::Gather => Box::new(lookup::Gather(kernel)),
        Op::Scatter => Box::new(lookup::Scatter { kernel, sums }),
        Op::TopK => Box::new(lookup::TopK(kernel)),

        Op::Pool { ref window, kind } => Box::new(pooling::Pool { kernel, window: (**window).clone(), kind }),
        Op::Host(index) => Box::new(host::Host { kernel, index }),
        _ => unreachable!("the compiler makes no kernel of {op:?}"),
    }
}
