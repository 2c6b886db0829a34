//! Writes a plan's kernels as CUDA C++, with every static size a constant. It needs no GPU.

mod alone;
mod elements;
mod fused;
mod map;
mod recurrence;
mod residence;
mod source;

use cinetik_core::{Error, Result};
use cinetik_ir::plan::{Buffer, Home, Kernel, Plan, Schedule, Task};
use cinetik_ir::{Op, Space};

pub use elements::{is_picking, window_type};
pub use source::{Arg, Field, Launch};

use crate::capacity::{Bound, Capacity};
use crate::driver::Properties;
use crate::jobs::{self, Job};

/// The threads of every block.
pub const THREADS: usize = 256;
/// Outputs of at most this many bytes come back to the host with the call's report.
const REPORTED_BYTES: usize = 1 << 16;

/// What kernels are made for.
pub struct Target<'a> {
    pub gpu: &'a Properties,
    /// Asked only about a large product, as cuBLAS takes a while to load.
    pub has_blas: fn() -> bool,
    pub tf32: bool,
}

/// All that the making of a kernel depends on.
pub struct Setting<'a> {
    pub plan: &'a Plan,
    pub capacity: &'a Capacity,
    pub target: &'a Target<'a>,
    /// The plan's buffers, and then those that jobs have added.
    pub buffers: Vec<Buffer>,
    /// Whether the kernel at hand is launched once per time step.
    pub stepwise: bool,
    /// Whether a kernel can find an index out of range.
    pub can_fail: bool,
}

impl Setting<'_> {
    pub fn element_size(&self) -> usize {
        self.plan.signature.data_type.size()
    }

    /// The rows that one launch goes through.
    pub fn bound(&self, space: Space) -> Bound {
        let bound = self.capacity.bound(space);
        if self.stepwise && space != Space::Single {
            Bound { typical: bound.sequences, rows: bound.sequences, ..bound }
        } else {
            bound
        }
    }

    fn elements(&self, buffer: &Buffer) -> usize {
        self.capacity.bound(buffer.space).rows.saturating_mul(buffer.width)
    }

    /// The field of the packet that has the address of a buffer, if that changes from call to call.
    pub fn field(&self, buffer: usize) -> Option<Field> {
        match self.buffers[buffer].home {
            Home::Input(index) => Some(Field::Input(index)),
            Home::Output(index) if !self.is_reported(index) => Some(Field::Output(index)),
            _ => None,
        }
    }

    fn is_reported(&self, output: usize) -> bool {
        let ty = &self.plan.outputs[output];
        self.capacity.bound(ty.space).rows.saturating_mul(ty.width()) <= REPORTED_BYTES / self.element_size()
    }
}

pub enum Action {
    Launch(Launch),
    Library(Kernel),
    Host(Kernel),
}

impl Action {
    pub fn launch(&self) -> Option<&Launch> {
        if let Self::Launch(launch) = self { Some(launch) } else { None }
    }
}

/// When a unit runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    Once,
    WhenWeightsChange,
    /// The loop of this stage, launched step by step.
    EachStep {
        stage: usize,
        steps: Space,
        forward: bool,
    },
}

/// Actions that run in order, and what they touch. Units that touch different things can run side by side.
pub struct Unit {
    pub timing: Timing,
    pub actions: Vec<Action>,
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
    /// Whether it can record a fault.
    pub can_fail: bool,
}

/// A plan as a GPU runs it.
pub struct Work {
    pub buffers: Vec<Buffer>,
    pub units: Vec<Unit>,
    /// For each output, whether it comes back with the report.
    pub reported: Vec<bool>,
    /// The kernels that bring the packet in and send the report out.
    pub transfers: [Launch; 2],
}

fn can_fail(kernel: &Kernel) -> bool {
    matches!(kernel.task, Task::Primitive(Op::Gather | Op::Scatter))
}

pub fn work(plan: &Plan, capacity: &Capacity, target: &Target) -> Result<Work> {
    let (buffers, can_fail) = (plan.buffers.clone(), plan.kernels().any(can_fail));
    let mut setting = Setting { plan, capacity, target, buffers, stepwise: false, can_fail };
    // Sizes that no GPU can hold would overflow the arithmetic below.
    let largest = plan.buffers.iter().map(|buffer| setting.elements(buffer)).max().unwrap_or(0);
    if largest > 1 << 44 {
        let bytes = largest as u128 * setting.element_size() as u128;
        return Err(Error::OutOfMemory { device: cinetik_core::Device::Gpu(target.gpu.index), bytes });
    }

    // A loop that is one kernel keeps its place among the jobs by its kernels, which nothing merges with.
    let (mut list, mut recurrences) = (Vec::new(), Vec::new());
    for (index, stage) in plan.stages.iter().enumerate() {
        let timing = match stage.schedule {
            Schedule::Weights if plan.assigned.is_empty() => Timing::WhenWeightsChange,
            Schedule::Loop { steps, forward } => Timing::EachStep { stage: index, steps, forward },
            _ => Timing::Once,
        };
        setting.stepwise = false;
        recurrences.push(recurrence::launch(index, &setting));
        setting.stepwise = matches!(timing, Timing::EachStep { .. });
        for kernel in &stage.kernels {
            let jobs = if recurrences[index].is_some() {
                vec![Job::Alone(kernel.clone())]
            } else {
                jobs::jobs(kernel, &mut setting)
            };
            list.extend(jobs.into_iter().map(|job| (timing, Some(job))));
        }
    }
    jobs::merge(&mut list, &setting.buffers);

    let list: Vec<(Timing, Job)> = list.into_iter().filter_map(|(timing, job)| Some((timing, job?))).collect();
    let unit = |jobs: &[(Timing, Job)]| {
        let (mut timing, jobs) = (jobs[0].0, || jobs.iter().map(|job| &job.1));
        setting.stepwise = matches!(timing, Timing::EachStep { .. });
        let whole = if let Timing::EachStep { stage, .. } = timing { recurrences[stage].take() } else { None };
        let actions: Vec<Action> = match whole {
            Some(launch) => {
                timing = Timing::Once;
                vec![Action::Launch(launch)]
            }
            None => jobs().map(|job| action(job, &setting)).collect(),
        };
        // Values that stay in a recurrence's shared memory get no buffer.
        let is_used = |buffer: &usize| {
            actions.iter().any(|action| action.launch().is_none_or(|launch| launch.buffers.contains(buffer)))
        };
        let reads = jobs().flat_map(Job::reads).map(|view| view.buffer).filter(is_used).collect();
        let writes = jobs().flat_map(Job::writes).map(|view| view.buffer).filter(is_used).collect();
        let can_fail = actions.iter().filter_map(Action::launch).any(|launch| launch.can_fail);
        Unit { timing, actions, reads, writes, can_fail }
    };
    let mut units: Vec<Unit> =
        list.chunk_by(|a, b| a.0 == b.0 && matches!(a.0, Timing::EachStep { .. })).map(unit).collect();
    add_sorts(&mut units, &mut setting);
    let reported = (0..plan.outputs.len()).map(|output| setting.is_reported(output)).collect();
    Ok(Work { transfers: alone::transfers(&setting), buffers: setting.buffers, units, reported })
}

/// Puts the kernel that works out a touched space before the units that go through that space.
fn add_sorts(units: &mut Vec<Unit>, setting: &mut Setting) {
    let Some(sorting) = &setting.capacity.sorting else { return };
    for sorted in &sorting.spaces {
        let (space, buffer) = (Space::Touched(sorted.space), setting.buffers.len());
        let entries = sorting.entries(setting.capacity.bound(space).rows);
        setting.buffers.push(Buffer::new(Space::Single, 5 * (entries + 1), Home::Scratch { offset: 0 }));
        for unit in units.iter_mut() {
            let mut launches = unit.actions.iter().filter_map(Action::launch);
            unit.reads.extend(launches.any(|it| it.args.contains(&Arg::Field(Field::Rows(space)))).then_some(buffer));
        }
        let actions = vec![Action::Launch(alone::sort(sorted, entries, buffer, setting))];
        units.insert(
            0,
            Unit { timing: Timing::Once, actions, reads: Vec::new(), writes: vec![buffer], can_fail: false },
        );
    }
}

fn action(job: &Job, setting: &Setting) -> Action {
    match job {
        Job::Map(map) => Action::Launch(map::launch(map, setting)),
        Job::Library(kernel) => Action::Library(kernel.clone()),
        Job::Alone(kernel) if matches!(kernel.task, Task::Primitive(Op::Host(_))) => Action::Host(kernel.clone()),
        Job::Alone(kernel) => Action::Launch(alone::launch(kernel, setting)),
    }
}
