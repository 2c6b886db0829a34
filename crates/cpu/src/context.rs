//! What a routine sees of a call: where its views lie, and which share of the work is its own.

use std::ops::Range;

use cinetik_core::Dims;
use cinetik_ir::plan::{Home, Plan, View};
use cinetik_ir::{Memo, Rows};
use cinetik_kernels::{Kernels, Real, Span, Upcoming};
use smallvec::SmallVec;

/// What stays the same through a call.
pub struct Frame<'a, T: Real> {
    pub plan: &'a Plan,
    pub kernels: &'a (dyn Kernels<T> + 'static),
    pub rows: &'a Rows,
    /// The memory of each buffer that is not local.
    pub buffers: &'a [Span<'a, T>],
    pub seeds: &'a [u64],
    pub memo: &'a Memo,
}

impl<'a, T: Real> Frame<'a, T> {
    /// The memory from a view's first element in row zero.
    pub fn memory(&self, view: &View) -> Span<'a, T> {
        self.buffers[view.buffer].skip(view.offset)
    }
}

/// One thread's share of a kernel.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: usize,
    pub count: usize,
}

impl Part {
    pub const ALL: Self = Self { index: 0, count: 1 };

    /// This part's share of `0..len`, cut at multiples of `unit`.
    pub fn share(self, len: usize, unit: usize) -> Range<usize> {
        if self.count == 1 {
            return 0..len;
        }
        let edge = |index: usize| len.min((len.div_ceil(unit) * index).div_ceil(self.count) * unit);
        edge(self.index)..edge(self.index + 1)
    }

    /// This part's share of one of the runs that [`Context::ahead`] gives.
    pub fn of_upcoming<'a, T: Real>(self, all: &Upcoming<'a, T>) -> Upcoming<'a, T> {
        Upcoming { matrix: all.matrix.columns(self.share(all.matrix.dims()[1], Home::ALIGNMENT)), ..*all }
    }

    /// This part's rows and columns of a matrix, cut at multiples of `units` into blocks that are even and square.
    pub fn block(self, dims: Dims<2>, units: Dims<2>) -> [Range<usize>; 2] {
        let burden = |down: &usize| {
            let longest = |axis: usize, count| Self { index: 0, count }.share(dims[axis], units[axis]).len();
            let (rows, columns) = (longest(0, *down), longest(1, self.count / down));
            rows * columns + 8 * (rows + columns)
        };
        let down = (1..=self.count).filter(|down| self.count.is_multiple_of(*down)).min_by_key(burden).unwrap_or(1);
        let across = self.count / down;
        let (row, column) =
            (Self { index: self.index / across, count: down }, Self { index: self.index % across, count: across });
        [row.share(dims[0], units[0]), column.share(dims[1], units[1])]
    }
}

/// Cuts a range into pieces of `size`, and what is left.
pub fn pieces(all: &Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let end = all.end;
    all.clone().step_by(size).map(move |start| start..end.min(start + size))
}

/// A buffer whose rows a kernel is the first of its stage to touch.
#[derive(Clone, Copy)]
pub struct Need {
    pub buffer: usize,
    /// Whether it is the next rows that are meant.
    pub next: bool,
    pub written: bool,
}

/// One run of a routine.
#[derive(Clone)]
pub struct Context<'a, T: Real> {
    pub frame: &'a Frame<'a, T>,
    /// The rows to compute.
    pub rows: Range<usize>,
    /// The rows that this thread will compute next.
    pub next_rows: Range<usize>,
    /// What later kernels will need.
    pub needs: &'a [Need],
    pub part: Part,
    /// The time step, inside a loop.
    pub step: Option<usize>,
    /// The local buffers, and the number of rows that each has room for. They start at the first of `rows`.
    pub local: (Span<'a, T>, usize),
    /// This thread's own memory: as much as the routine has asked for.
    pub workspace: Span<'a, T>,
    /// This thread's running total, if the routine sums over rows.
    pub total: Span<'a, T>,
    /// What the routine's preparation has made.
    pub prepared: Span<'a, T>,
}

impl<'a, T: Real> Context<'a, T> {
    pub fn kernels(&self) -> &'a (dyn Kernels<T> + 'static) {
        self.frame.kernels
    }

    /// The memory that a product should fetch for the kernels after it.
    pub fn ahead(&self) -> SmallVec<[Upcoming<'a, T>; 8]> {
        let memory = |&Need { buffer, next, written }: &Need| {
            let (rows, width) =
                (if next { &self.next_rows } else { &self.rows }, self.frame.plan.buffers[buffer].width);
            Upcoming {
                matrix: self.frame.buffers[buffer].skip(rows.start * width).dense(1, rows.len() * width),
                written,
            }
        };
        self.needs.iter().map(memory).collect()
    }

    /// The memory from a view's first element in the first of the rows.
    pub fn at(&self, view: &View) -> Span<'a, T> {
        match self.frame.plan.buffers[view.buffer].home {
            Home::Local { offset } => self.local.0.skip(offset * self.local.1 + view.offset),
            _ => self.frame.memory(view).skip(self.rows.start * view.row_stride),
        }
    }
}
