//! Runs stages, in one of two ways.
//!
//! *Apart*: each thread takes its own rows, or its own sequences, through all the kernels, and never waits for another.
//! *Together*: the threads share each kernel and meet after it. That serves few rows, and weights too large for one
//! core's cache. An estimate of the cycles picks between them.

use std::ops::Range;

use bytemuck::Pod;
use cinetik_core::{Dims, Error, Result};
use cinetik_ir::plan::{Home, Schedule, Stage};
use cinetik_ir::{Layout, Space};
use cinetik_kernels::{FlushDenormals, Real, Span, TILE_ROWS};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::context::{Context, Frame, Part};
use crate::memory::{Arena, Shared};
use crate::pool::Team;
use crate::routines::{Cost, Loaded, Preparations};

/// The cycles that it costs to start the threads and wait for them, with the cache lines that then change cores.
const MEETING: f64 = 2500.0;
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

struct Threads {
    team: Team,
    count: usize,
    /// Whether to split all work into `count` parts, however small.
    forced: bool,
}

impl Threads {
    /// The number of parts that work of so many cycles is worth.
    fn parts(&self, cycles: f64) -> usize {
        if self.forced { self.count } else { ((cycles / (2.0 * MEETING)) as usize).clamp(1, self.count) }
    }

    fn run<W>(&mut self, parts: usize, work: &W, job: fn(&W, Part) -> Result<()>) -> Result<()> {
        let (work, failure) = (Shared::by_plan(work), Mutex::new(None::<(usize, Error)>));
        self.team.run(parts, &|index| {
            let _flush = FlushDenormals::start();
            if let Err(error) = job(&work, Part { index, count: parts }) {
                let mut failure = failure.lock();
                if failure.as_ref().is_none_or(|first| first.0 > index) {
                    *failure = Some((index, error));
                }
            }
        });
        failure.into_inner().map_or(Ok(()), |(_, error)| Err(error))
    }

    fn each<F: Fn(Part) -> Result<()>>(&mut self, parts: usize, job: F) -> Result<()> {
        self.run(parts, &job, |job, part| job(part))
    }

    /// The cycles that `routines` take over `rows` rows when the threads share each.
    fn together<T: Real>(&self, routines: &[Loaded<T>], rows: f64) -> f64 {
        let time = |cycles: f64| match self.parts(cycles) {
            1 => cycles,
            // What one core has written, another now has to fetch.
            parts => 1.1 * cycles / parts as f64 + MEETING,
        };
        routines.iter().map(|routine| time(routine.cost.of(rows))).sum()
    }
}

/// The threads' own memory for some routines: for each thread a workspace and running totals, then the local buffers.
struct Bench<'a, T: Real> {
    frame: &'a Frame<'a, T>,
    routines: &'a [Loaded<T>],
    memory: Span<'a, T>,
    workspace: usize,
    per_thread: usize,
    local: Span<'a, T>,
    prepared: Span<'a, T>,
    ready: &'a [bool],
}

impl<'a, T: Real> Bench<'a, T> {
    /// Each routine, with where its running total lies in a thread's memory.
    fn placed(&self) -> impl Iterator<Item = (&'a Loaded<T>, usize)> + Clone + use<'a, T> {
        self.routines.iter().scan(self.workspace, |offset, routine| {
            *offset += routine.total_len;
            Some((routine, *offset - routine.total_len))
        })
    }

    /// A context for `thread`, with local buffers of `capacity` rows from `local` elements into their area.
    fn context(
        &self,
        thread: usize,
        rows: Range<usize>,
        step: Option<usize>,
        local: usize,
        capacity: usize,
    ) -> Context<'a, T> {
        let (frame, workspace) = (self.frame, self.memory.skip(thread * self.per_thread));
        let local = (self.local.skip(local), capacity);
        Context {
            frame,
            rows,
            next_rows: 0..0,
            needs: &[],
            part: Part::ALL,
            step,
            local,
            workspace,
            total: workspace,
            prepared: self.prepared,
        }
    }

    fn run(&self, (routine, total): (&Loaded<T>, usize), context: &mut Context<'a, T>) -> Result<()> {
        let ready = routine.renews.is_some() || routine.preparation.is_some_and(|index| self.ready[index]);
        context.total = context.workspace.skip(total);
        context.prepared = if ready { self.prepared.skip(routine.prepared_at) } else { self.prepared.take(0) };
        routine.routine.run(context)
    }

    /// Takes the context's rows through all the routines on this thread.
    fn apart(&self, mut context: Context<'a, T>, next_rows: Range<usize>) -> Result<()> {
        context.next_rows = next_rows;
        self.placed().try_for_each(|placed| {
            context.needs = &placed.0.needs;
            self.run(placed, &mut context)
        })
    }

    /// Runs `work` with this thread's totals for some routines, which begin empty and end ready to be added up.
    fn with_totals(
        &self,
        placed: impl Iterator<Item = (&'a Loaded<T>, usize)> + Clone,
        thread: usize,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let totals = placed.filter_map(|(routine, at)| {
            let total = self.memory.skip(thread * self.per_thread + at).take(routine.total_len);
            Some((&routine.routine, routine.routine.total()?.0, total))
        });
        for (_, kind, total) in totals.clone() {
            self.frame.kernels.fill(&total.dense(1, total.len()), T::from_f64(kind.identity()));
        }
        work()?;
        totals.for_each(|(routine, _, total)| routine.finish_total(self.frame.kernels, total));
        Ok(())
    }

    /// Combines the totals that `parts` threads have for some routines.
    fn add_up(
        &self,
        threads: &mut Threads,
        placed: impl Iterator<Item = (&'a Loaded<T>, usize)> + Clone,
        parts: usize,
    ) -> Result<()> {
        let elements: usize = placed.clone().map(|(routine, _)| routine.total_len).sum();
        if elements == 0 {
            return Ok(());
        }
        threads.each(threads.parts((elements * parts) as f64 / 2.0), |part| {
            for ((kind, view), total) in
                placed.clone().filter_map(|(routine, total)| Some((routine.routine.total()?, total)))
            {
                let totals = self.memory.skip(total).matrix(Dims([parts, view.width()]), [self.per_thread, 1]);
                let (result, own) =
                    (self.frame.memory(view).dense(1, view.width()), part.share(view.width(), Home::ALIGNMENT));
                self.frame.kernels.reduce_columns(kind, &result.columns(own.clone()), &totals.columns(own), false);
            }
            Ok(())
        })
    }

    fn together(&self, threads: &mut Threads, rows: Range<usize>, step: Option<usize>) -> Result<()> {
        let mut all = self.placed();
        while let Some(placed @ (routine, _)) = all.next() {
            let context = |thread| self.context(thread, rows.clone(), step, 0, rows.len());
            if routine.on_host {
                threads.team.release();
                self.run(placed, &mut context(0))?;
                continue;
            }
            let parts = threads.parts(routine.cost.of(rows.len() as f64));
            let epilogue = routine.epilogue.as_ref().filter(|_| routine.routine.block(&context(0)).is_some());
            if let Some(epilogue) = epilogue {
                all.next();
                threads.each(parts, |part| {
                    let mut context = Context { part, ..context(part.index) };
                    self.run(placed, &mut context)?;
                    routine
                        .routine
                        .block(&context)
                        .into_iter()
                        .for_each(|block| epilogue.run_block(&context, block, None));
                    Ok(())
                })?;
                continue;
            }
            threads.each(parts, |part| {
                let run = || self.run(placed, &mut Context { part, ..context(part.index) });
                self.with_totals([placed].into_iter(), part.index, run)
            })?;
            self.add_up(threads, [placed].into_iter(), parts)?;
        }
        Ok(())
    }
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
