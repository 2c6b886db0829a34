//! Runs stages, in one of two ways.
//!
//! *Apart*: each thread takes its own rows, or its own sequences, through all the kernels, and never waits for another.
//! *Together*: the threads share each kernel and meet after it. That serves few rows, and weights too large for one
//! core's cache. An estimate of the cycles picks between them.

mod bench;
mod threads;

use bytemuck::Pod;
use cinetik_core::Result;
use cinetik_ir::plan::{Home, Schedule, Stage};
use cinetik_ir::{Layout, Space};
use cinetik_kernels::{Real, Span, TILE_ROWS};
use smallvec::SmallVec;

use self::bench::Bench;
use self::threads::{MEETING, Threads};
use crate::context::{Frame, Part};
use crate::memory::Arena;
use crate::pool::Team;
use crate::routines::{Cost, Loaded, Preparations};

/// The bytes that a block of rows should take: a part of the second-level cache.
const BLOCK_BYTES: usize = 192 << 10;

pub struct Runner<'a, T: Real> {
    frame: &'a Frame<'a, T>,
    threads: Threads,
    private: &'a mut Arena,
    preparations: &'a Preparations<T>,
    prepared: Span<'a, T>,
    /// Which preparations are up to date.
    pub ready: SmallVec<[bool; 64]>,
}

/// How often routines will go through their weights.
#[derive(Clone, Copy, PartialEq)]
enum Passes {
    One,
    Many,
}

impl<'a, T: Real + Pod> Runner<'a, T> {
    pub fn new(
        frame: &'a Frame<'a, T>,
        forced_parts: Option<usize>,
        private: &'a mut Arena,
        preparations: &'a Preparations<T>,
        prepared: Span<'a, T>,
    ) -> Self {
        let count = forced_parts.unwrap_or_else(crate::threads);
        let threads = Threads { team: Team::default(), count, forced: forced_parts.is_some() };
        Self { frame, threads, private, preparations, prepared, ready: SmallVec::new() }
    }

    pub fn stage(&mut self, stage: &Stage, routines: &[Loaded<T>]) -> Result<()> {
        match stage.schedule {
            Schedule::Weights | Schedule::Whole => routines.iter().try_for_each(|routine| {
                let rows = self.frame.rows.count(routine.space);
                let (bench, threads) = self.bench(std::slice::from_ref(routine), 0, Passes::One)?;
                bench.together(threads, 0..rows, None)
            }),
            Schedule::Rows(space) => self.rows(stage, routines, space),
            Schedule::Loop { steps, forward } => self.steps(stage, routines, self.frame.rows.layout(steps), forward),
        }
    }

    /// Makes the preparations that `routines` need, and sets out memory for them with `local` elements of buffers.
    fn bench<'b>(
        &'b mut self,
        routines: &'b [Loaded<T>],
        local: u128,
        passes: Passes,
    ) -> Result<(Bench<'b, T>, &'b mut Threads)> {
        let needed = routines
            .iter()
            .filter(|it| passes == Passes::Many || !it.routine.streams())
            .filter_map(|it| it.preparation);
        let stale: SmallVec<[usize; 16]> = needed.filter(|&it| !std::mem::replace(&mut self.ready[it], true)).collect();
        if !stale.is_empty() {
            let parts = self.threads.parts(stale.iter().map(|&index| self.preparations.cycles(index)).sum());
            let prepare = |part, &index: &usize| self.preparations.make(index, self.frame, self.prepared, part);
            self.threads.each(parts, |part| {
                stale.iter().for_each(|index| prepare(part, index));
                Ok(())
            })?;
        }
        let workspace =
            routines.iter().map(|it| it.routine.workspace()).max().unwrap_or(0).next_multiple_of(Home::ALIGNMENT);
        let per_thread = workspace + routines.iter().map(|routine| routine.total_len).sum::<usize>();
        let memory = self.private.span(per_thread as u128 * self.threads.count as u128 + local)?;
        let local = memory.skip(per_thread * self.threads.count);
        let (frame, prepared, ready) = (self.frame, self.prepared, &self.ready[..]);
        let bench = Bench { frame, routines, memory, workspace, per_thread, local, prepared, ready };
        Ok((bench, &mut self.threads))
    }

    fn rows(&mut self, stage: &Stage, routines: &[Loaded<T>], space: Space) -> Result<()> {
        let (rows, cost) = (self.frame.rows.count(space), routines.iter().map(|routine| routine.cost).sum::<Cost>());
        let parts = self.threads.parts(cost.of(rows as f64)).min(rows.max(1));
        let most = block_rows::<T>(stage, routines);
        let capacity = most.min(rows.div_ceil(parts)).max(1);
        let passes = if capacity * parts >= rows { Passes::One } else { Passes::Many };
        // Together the threads share the packing of weights. Apart each does all of it, or reads what others packed.
        let unpacked = routines
            .iter()
            .filter(|it| it.routine.streams())
            .filter_map(|it| it.preparation.filter(|&it| !self.ready[it]));
        let packing: f64 = unpacked.map(|index| self.preparations.cycles(index)).sum();
        let apart = packing + cost.of(rows.div_ceil(parts) as f64) + if parts > 1 { MEETING } else { 0.0 };
        let together = packing / self.threads.count as f64 + self.threads.together(routines, rows as f64);
        if together < apart && rows <= most * self.threads.count {
            let (bench, threads) = self.bench(routines, stage.local as u128 * rows as u128, Passes::One)?;
            return bench.together(threads, 0..rows, None);
        }
        let (bench, threads) = self.bench(routines, stage.local as u128 * (capacity * parts) as u128, passes)?;
        threads.each(parts, |part| {
            let own = part.share(rows, 1);
            let count = own.len().div_ceil(capacity);
            let block = |index: usize| {
                let block =
                    Part { index, count }.share(own.len(), if capacity % TILE_ROWS == 0 { TILE_ROWS } else { 1 });
                if index < count { own.start + block.start..own.start + block.end } else { 0..0 }
            };
            let run = |index| {
                let context =
                    bench.context(part.index, block(index), None, part.index * stage.local * capacity, capacity);
                bench.apart(context, block(index + 1))
            };
            bench.with_totals(bench.placed(), part.index, || (0..count).try_for_each(run))
        })?;
        bench.add_up(threads, bench.placed(), parts)
    }

    fn steps(&mut self, stage: &Stage, routines: &[Loaded<T>], layout: &Layout, forward: bool) -> Result<()> {
        let (count, sequences) = (layout.steps(), layout.order().len());
        let steps = || (0..count).map(|step| if forward { step } else { count - 1 - step });
        let (bench, threads) = self.bench(routines, stage.local as u128 * sequences as u128, Passes::Many)?;
        let cost = routines.iter().map(|routine| routine.cost).sum::<Cost>();
        let rows = layout.sequences().steps() as f64;
        let parts = threads.parts(cost.fixed * count as f64 + cost.per_row * rows).min(sequences.max(1));
        let (edges, apart) = share_sequences(layout, cost, parts);
        let together = count as f64 * threads.together(routines, rows / count.max(1) as f64);
        if together < apart || routines.iter().any(|routine| routine.on_host) {
            return steps().try_for_each(|step| bench.together(threads, layout.rows_at(step), Some(step)));
        }
        threads.each(parts, |part| {
            let ranks = edges[part.index]..edges[part.index + 1];
            let own = |step| {
                let all = layout.rows_at(step);
                all.start + ranks.start..all.end.min(all.start + ranks.end)
            };
            let mut steps = steps().filter(|&step| !own(step).is_empty()).peekable();
            while let Some(step) = steps.next() {
                let context = bench.context(part.index, own(step), Some(step), stage.local * ranks.start, ranks.len());
                bench.apart(context, steps.peek().map_or(0..0, |&next| own(next)))?;
            }
            Ok(())
        })
    }
}

/// The most rows in a block: few enough for its buffers to stay in the cache, and enough to be worth the weights.
fn block_rows<T: Real>(stage: &Stage, routines: &[Loaded<T>]) -> usize {
    let views =
        |kernel: &cinetik_ir::plan::Kernel| kernel.reads.iter().chain(&kernel.writes).map(|view| view.row_stride).max();
    let per_row = stage.local + stage.kernels.iter().filter_map(views).max().unwrap_or(0);
    let fitting = BLOCK_BYTES / size_of::<T>() / per_row.max(1);
    let rows = routines.iter().map(|routine| routine.routine.least_rows()).fold(fitting.max(1), usize::max);
    if rows > 2 * TILE_ROWS { rows / TILE_ROWS * TILE_ROWS } else { rows }
}

/// Cuts the sequences, longest first, into runs that take about equally long. Gives the edges and the longest time.
fn share_sequences(layout: &Layout, cost: Cost, parts: usize) -> (SmallVec<[usize; 17]>, f64) {
    let count = layout.order().len();
    let length = |rank: usize| layout.order().get(rank).map_or(0.0, |&one| layout.sequences().lengths()[one] as f64);
    let (mut edges, mut rank, mut longest) = (SmallVec::from_slice(&[0]), 0, 0.0f64);
    let mut rows_left = layout.sequences().steps() as f64;
    for left in (1..=parts).rev() {
        // Each thread pays the fixed cost at every step of its longest sequence.
        let later_steps: f64 = (1..left).map(|thread| length(rank + (count - rank) * thread / left)).sum();
        let fair = (cost.per_row * rows_left + cost.fixed * (length(rank) + later_steps)) / left as f64;
        let (first, mut time) = (rank, cost.fixed * length(rank));
        while rank < count && (left == 1 || rank == first || time + cost.per_row * length(rank) / 2.0 < fair) {
            time += cost.per_row * length(rank);
            rows_left -= length(rank);
            rank += 1;
        }
        edges.push(rank);
        longest = longest.max(time);
    }
    (edges, longest)
}
