//! Regroups a plan's kernels for a GPU, where a launch costs more than most of them do.
//!
//! Nearly every kernel becomes a [`Map`]: a fused kernel, some of whose operands it computes itself.

mod merge;
mod product;
mod tiling;

use cinetik_ir::plan::{Buffer, Fused, Home, Instruction, Kernel, Step, Task, View};
use cinetik_ir::{ConvPass, Op, Reduction, Scalar, Space, Type, reduced_run};

pub use merge::merge;
pub use product::{Count, Operand, Product, as_matrix};
pub use tiling::{STAGES, Tile, Tiling};

use crate::generate::{Setting, THREADS};

/// From this many multiplications on, cuBLAS gains more than the fusion and overlap that it forgoes.
const LARGE_PRODUCT: usize = 1 << 30;
const LARGE_TF32_PRODUCT: usize = 1 << 26;
/// The longest reduction that one thread does alone.
const SHORT_REDUCTION: usize = 32;

pub enum Job {
    Map(Map),
    /// `Scatter`, `TopK`, `Assign` or `Host`.
    Alone(Kernel),
    /// A product for cuBLAS.
    Library(Kernel),
}

pub struct Map {
    pub space: Space,
    pub fused: Fused,
    pub reads: Vec<Read>,
    pub writes: Vec<View>,
    /// The shares into which its core's sums are cut. Each has a copy of the result to itself, within each row.
    pub shares: usize,
}

#[derive(Clone)]
pub enum Read {
    Memory(View),
    /// The result of a primitive that one thread can compute an element of.
    Element(Kernel),
    /// The result of a primitive that takes whole blocks, and so sets the kernel's shape. A map has at most one.
    Core(Kernel, Core),
}

#[derive(Clone)]
pub enum Core {
    Product(Box<Product>, Tile),
    Reduce(Reduction, Run),
}

/// A reduction as one over the middle of (outer, length, inner), where a row has `outer` or the rows are in `length`.
#[derive(Clone, Copy)]
pub struct Run {
    pub outer: Count,
    pub length: Count,
    pub inner: usize,
}

impl Run {
    pub fn of(kernel: &Kernel, setting: &Setting) -> Self {
        let [outer, length, inner] = reduced_run(&kernel.reads[0].shape, &kernel.writes[0].shape).0;
        if setting.buffers[kernel.writes[0].buffer].space == kernel.space {
            Self { outer: Count::PerRow(outer), length: Count::Fixed(length), inner }
        } else {
            Self { outer: Count::Fixed(1), length: Count::PerRow(length), inner }
        }
    }

    /// The adjacent results that one block takes.
    pub fn columns(&self) -> usize {
        self.inner.next_power_of_two().min(32)
    }
}

impl Job {
    /// All that it reads from memory.
    pub fn reads(&self) -> Vec<&View> {
        match self {
            Self::Map(map) => map.reads.iter().flat_map(Read::views).collect(),
            Self::Alone(kernel) | Self::Library(kernel) => kernel.reads.iter().collect(),
        }
    }

    pub fn writes(&self) -> &[View] {
        match self {
            Self::Map(map) => &map.writes,
            Self::Alone(kernel) | Self::Library(kernel) => &kernel.writes,
        }
    }
}

impl Read {
    fn views(&self) -> &[View] {
        match self {
            Self::Memory(view) => std::slice::from_ref(view),
            Self::Element(kernel) | Self::Core(kernel, _) => &kernel.reads,
        }
    }
}

impl Map {
    /// The map that only stores what `read` computes.
    fn storing(read: Read, write: View, setting: &Setting) -> Self {
        let (width, _) = write.line();
        let steps = [Instruction::Load(0), Instruction::Store { write: 0, value: 0 }];
        let steps = steps.map(|instruction| Step { instruction, wide: true }).into();
        let (space, fused) =
            (setting.buffers[write.buffer].space, Fused { lines: write.width() / width, width, steps });
        Self { space, fused, reads: vec![read], writes: vec![write], shares: 1 }
    }

    pub fn of(kernel: &Kernel, fused: &Fused) -> Self {
        let reads = kernel.reads.iter().cloned().map(Read::Memory).collect();
        Self { space: kernel.space, fused: fused.clone(), reads, writes: kernel.writes.clone(), shares: 1 }
    }

    /// Whether the threads of a line must meet: to reduce it, or to read a value for the line before one overwrites it.
    pub fn needs_teams(&self) -> bool {
        let is_read = |buffer| self.reads.iter().flat_map(Read::views).any(|view| view.buffer == buffer);
        self.fused.steps.iter().any(|step| match step.instruction {
            Instruction::Reduce(..) => true,
            Instruction::Store { write, .. } => {
                !step.wide && self.fused.width != 1 && is_read(self.writes[write].buffer)
            }
            _ => false,
        })
    }

    pub fn core(&self) -> Option<(&Kernel, &Core)> {
        self.reads.iter().find_map(|read| if let Read::Core(kernel, core) = read { Some((kernel, core)) } else { None })
    }
}

/// The jobs that do one kernel's work. They may need buffers of their own, which are added to the setting.
pub fn jobs(kernel: &Kernel, setting: &mut Setting) -> Vec<Job> {
    let op = match &kernel.task {
        Task::Fused(fused) => return vec![Job::Map(Map::of(kernel, fused))],
        Task::Primitive(op) => op,
    };
    match *op {
        Op::Scatter | Op::TopK | Op::Assign { .. } | Op::Host(_) => vec![Job::Alone(kernel.clone())],
        Op::MatMul | Op::Outer if is_for_library(kernel, setting) => in_library(kernel, setting),
        Op::MatMul | Op::Outer | Op::BatchMatMul | Op::Conv { .. } => {
            let product = Product::of(kernel, setting);
            let is_long_sum = matches!(op, Op::MatMul | Op::Outer | Op::Conv { pass: ConvPass::Kernel, .. });
            let Tiling { tile, shares } = Tiling::choose(&product, kernel.space, is_long_sum, setting);
            in_shares(kernel, Core::Product(Box::new(product), tile), Reduction::Sum, shares, setting)
        }
        Op::Reduce(kind) => match Run::of(kernel, setting) {
            Run { length: Count::Fixed(..=SHORT_REDUCTION), .. } => vec![by_element(kernel.clone(), setting)],
            run => {
                let rows = setting.bound(kernel.space).typical;
                let blocks = run.outer.at(rows).max(1) * run.inner.div_ceil(run.columns());
                let turns = run.length.at(rows) * run.columns() / THREADS;
                let shares =
                    if turns <= 128 { 1 } else { (turns / 16).min(2 * setting.target.gpu.multiprocessors / blocks) };
                in_shares(kernel, Core::Reduce(kind, run), kind, shares.max(1), setting)
            }
        },
        _ => vec![by_element(kernel.clone(), setting)],
    }
}

fn by_element(kernel: Kernel, setting: &Setting) -> Job {
    let write = kernel.writes[0].clone();
    Job::Map(Map::storing(Read::Element(kernel), write, setting))
}

/// A long sum with few results fills the GPU only if it is cut into shares. A second job adds them up, in one order.
fn in_shares(kernel: &Kernel, core: Core, kind: Reduction, shares: usize, setting: &mut Setting) -> Vec<Job> {
    let (read, result) = (Read::Core(kernel.clone(), core), &kernel.writes[0]);
    if shares == 1 {
        return vec![Job::Map(Map::storing(read, result.clone(), setting))];
    }
    let (space, width) = (setting.buffers[result.buffer].space, result.width());
    let all = temporary(&Type::new(space, [shares, width]), setting);
    let one = View { buffer: all.buffer, offset: 0, row_stride: all.row_stride, ..result.clone() };
    let first = Job::Map(Map { shares, ..Map::storing(read, one, setting) });
    let total = View { shape: [1, width].into(), strides: [width, 1].into(), ..result.clone() };
    let sum = Kernel { space, task: Task::Primitive(Op::Reduce(kind)), reads: vec![all], writes: vec![total] };
    std::iter::once(first).chain(jobs(&sum, setting)).collect()
}

fn temporary(ty: &Type, setting: &mut Setting) -> View {
    setting.buffers.push(Buffer::new(ty.space, ty.width(), Home::Scratch { offset: 0 }));
    View::dense(setting.buffers.len() - 1, ty)
}

fn is_for_library(kernel: &Kernel, setting: &Setting) -> bool {
    let (product, bound) = (Product::of(kernel, setting), setting.bound(kernel.space));
    let least = if setting.target.tf32 { LARGE_TF32_PRODUCT } else { LARGE_PRODUCT };
    let size = |rows| [product.rows.at(rows), product.columns, product.depth.at(rows)];
    let plain = |view| as_matrix(view, kernel.space, &setting.buffers).is_some();
    !setting.stepwise
        && !matches!(kernel.space, Space::Touched(_))
        && size(bound.typical).into_iter().fold(1, usize::saturating_mul) >= least
        && size(bound.rows).iter().all(|&size| i32::try_from(size).is_ok())
        && kernel.reads[..2].iter().all(plain)
        && (setting.target.has_blas)()
}

/// cuBLAS leaves the addend to an element op, which the next map can take in.
fn in_library(kernel: &Kernel, setting: &mut Setting) -> Vec<Job> {
    let [left, right, addend] = &kernel.reads[..] else { return vec![Job::Library(kernel.clone())] };
    let bare = temporary(&Type::new(kernel.space, &kernel.writes[0].shape), setting);
    let product = Kernel { reads: vec![left.clone(), right.clone()], writes: vec![bare.clone()], ..kernel.clone() };
    let sum =
        Kernel { task: Task::Primitive(Op::Map(Scalar::Add)), reads: vec![bare, addend.clone()], ..kernel.clone() };
    vec![Job::Library(product), by_element(sum, setting)]
}
