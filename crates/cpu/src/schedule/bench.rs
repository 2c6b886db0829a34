//! Routines with the memory that threads need to run them.

use std::ops::Range;

use cinetik_core::{Dims, Result};
use cinetik_ir::plan::Home;
use cinetik_kernels::{Real, Span};

use super::threads::Threads;
use crate::context::{Context, Frame, Part};
use crate::routines::{Cost, Loaded};

/// The threads' own memory for some routines: for each thread a workspace and running totals, then the local buffers.
pub struct Bench<'a, T: Real> {
    pub frame: &'a Frame<'a, T>,
    pub routines: &'a [Loaded<T>],
    pub memory: Span<'a, T>,
    pub workspace: usize,
    pub per_thread: usize,
    pub local: Span<'a, T>,
    pub prepared: Span<'a, T>,
    pub ready: &'a [bool],
}

impl<'a, T: Real> Bench<'a, T> {
    /// Each routine, with where its running total lies in a thread's memory.
    pub fn placed(&self) -> impl Iterator<Item = (&'a Loaded<T>, usize)> + Clone + use<'a, T> {
        self.routines.iter().scan(self.workspace, |offset, routine| {
            *offset += routine.total_len;
            Some((routine, *offset - routine.total_len))
        })
    }

    /// A context for `thread`, with local buffers of `capacity` rows from `local` elements into their area.
    pub fn context(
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
    pub fn apart(&self, mut context: Context<'a, T>, next_rows: Range<usize>) -> Result<()> {
        context.next_rows = next_rows;
        self.placed().try_for_each(|placed| {
            context.needs = &placed.0.needs;
            self.run(placed, &mut context)
        })
    }

    /// Runs `work` with this thread's totals for some routines, which begin empty and end ready to be added up.
    pub fn with_totals(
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
    pub fn add_up(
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

    pub fn together(&self, threads: &mut Threads, rows: Range<usize>, step: Option<usize>) -> Result<()> {
        let mut all = self.placed();
        while let Some(placed @ (routine, _)) = all.next() {
            let context = |thread| self.context(thread, rows.clone(), step, 0, rows.len());
            if routine.on_host {
                threads.team.release();
                self.run(placed, &mut context(0))?;
                continue;
            }
            let epilogue = routine.epilogue.as_ref().filter(|_| routine.routine.block(&context(0)).is_some());
            let next = epilogue.and_then(|_| all.next()).map(|(next, _)| next.cost);
            let parts = threads.parts(next.into_iter().chain([routine.cost]).sum::<Cost>().of(rows.len() as f64));
            threads.each(parts, |part| {
                let mut context = Context { part, ..context(part.index) };
                self.with_totals([placed].into_iter(), part.index, || self.run(placed, &mut context))?;
                if let Some((epilogue, block)) = epilogue.and_then(|it| Some((it, routine.routine.block(&context)?))) {
                    epilogue.run_block(&context, block, None);
                }
                Ok(())
            })?;
            self.add_up(threads, [placed].into_iter(), parts)?;
        }
        Ok(())
    }
}
