//! Keeps the workers of one trainer in step: they hear of each other's samples after each minibatch.

use cinetik_core::{Array, Result, ensure, failed};
use cinetik_distributed::{Communicator, abort};
use cinetik_graph::{Function, Variable};
use parking_lot::Mutex;

use super::gradients::Outlet;
use super::roll_call::Report;
use super::{Distribution, Stage};
use crate::progress::{Totals, Writers};
use crate::{Learner, Seen, Step, Sums};

const TRAINING: &str = "in a step of training";

pub(crate) struct Team {
    pub communicator: Communicator,
    pub(super) learners: Vec<Learner>,
    /// The whole graph, and its loss. A learner that is updated by hand has none.
    pub(super) model: Option<(Function, Variable)>,
    writers: Writers,
    /// Held through a step.
    turn: Mutex<()>,
}

impl Team {
    /// The team of these learners, if they are distributed.
    pub fn of(learners: &[Learner], model: Option<(&Function, &Variable)>, writers: Writers) -> Result<Option<Self>> {
        let Some(first) = learners.iter().find_map(Learner::distribution) else { return Ok(None) };
        for learner in learners {
            let other = learner.distribution();
            ensure!(other.is_some(), "a trainer's learners must all be distributed, or none of them");
            let is_alike = |it: &Distribution| {
                it.after == first.after && it.communicator.workers() == first.communicator.workers()
            };
            ensure!(
                other.is_some_and(is_alike),
                "a trainer's learners must have the same workers and distributed_after"
            );
        }
        let (communicator, learners) = (first.communicator.clone(), learners.to_vec());
        let model = model.map(|(function, loss)| (function.clone(), loss.clone()));
        Ok(Some(Self { communicator, learners, model, writers, turn: Mutex::default() }))
    }

    pub(super) fn distributions(&self) -> impl Iterator<Item = &Distribution> {
        self.learners.iter().filter_map(Learner::distribution)
    }

    /// Whether the warm start is over.
    pub fn is_due(&self) -> bool {
        self.learners.iter().any(|learner| learner.distributed_after() <= Some(learner.seen().samples))
    }

    pub fn has_joined(&self) -> bool {
        self.distributions().all(|it| *it.stage.lock() == Stage::Sharing)
    }

    pub(super) fn enter(&self, stage: Stage) {
        self.distributions().for_each(|it| *it.stage.lock() = stage);
    }

    /// Notes that this worker has learned alone.
    pub fn warm(&self) {
        self.enter(Stage::Warm);
    }

    /// Has the workers join again before their next step, as after a restore.
    pub fn part(&self) {
        self.enter(Stage::New);
    }

    /// One step of all workers. `work` does this worker's part, and sends off its gradients if it has samples.
    pub fn step(&self, ends_sweep: bool, work: impl FnOnce() -> Result<Step>) -> Result<Step> {
        let _turn = self.turn.lock();
        let before = self.positions();
        let outlets = || Outlet::all(&self.learners).flatten();
        let has_begun = || outlets().any(|outlet| !outlet.widths().is_empty());
        let own = work().inspect_err(|error| {
            if has_begun() {
                abort(&error.to_string())
            }
        })?;
        let own_totals = own.sums.totals()?;
        let shared =
            self.conclude(Report { is_stepping: true, ends_sweep, totals: own_totals, layout: Vec::new() }, &before);
        let (all, updated) = shared.inspect_err(|error| abort(&error.to_string()))?;
        let Totals { samples, loss, metric, .. } = all.totals;
        let sums = Sums { samples, loss: Some(loss.into()), metric: Some(metric.into()) };
        Ok(Step { updated: updated || own.updated, sums, outputs: own.outputs })
    }

    /// What each learner has seen, unless its rate is zero.
    fn positions(&self) -> Vec<Option<Seen>> {
        self.learners.iter().map(|learner| (!learner.is_resting()).then(|| learner.seen())).collect()
    }

    /// Trades reports, and learns from the others. Gives the report of all, and whether any learner goes on learning.
    fn conclude(&self, mut own: Report, before: &[Option<Seen>]) -> Result<(Report, bool)> {
        let learners = || self.learners.iter().zip(Outlet::all(&self.learners)).zip(before);
        let active = || learners().filter_map(|((learner, outlet), seen)| Some((learner, outlet, (*seen)?)));
        own.layout = before.iter().map(|seen| u32::from(seen.is_some())).collect();
        let widths = active().filter_map(|(_, outlet, _)| outlet).flat_map(|outlet| outlet.widths());
        own.layout.extend(widths.map(|width| width as u32));
        let all = own.with_others(&self.communicator, TRAINING)?;
        if all.totals.samples == 0 {
            return self.merge_blocks().map(|()| (all, false));
        }
        if own.totals.samples == 0 {
            let mut widths = all
                .layout
                .strip_prefix(&own.layout[..])
                .ok_or_else(|| failed!("the workers differ in which learning rates are zero"))?
                .iter();
            for (learner, outlet) in active().filter_map(|(learner, outlet, _)| Some((learner, outlet?))) {
                let own: Vec<_> = widths.by_ref().take(learner.parameters().len()).map(|&it| it as usize).collect();
                outlet.send_zeros(&own)?;
            }
        }
        let (samples, mut updated) = (all.totals.samples, false);
        for (learner, outlet, mut seen) in active() {
            if let Some(outlet) = outlet {
                updated |= learner.apply(outlet.receive()?, samples, all.ends_sweep)?;
                continue;
            }
            // It has learned from this worker's samples alone, but schedules follow those of all.
            seen.advance(samples, all.ends_sweep);
            learner.set_seen(seen);
            updated |= learner.blocks().is_some();
            if learner.blocks().is_some_and(|blocks| blocks.add(samples)) {
                self.merge_block(learner)?;
            }
        }
        Ok((all, updated))
    }

    fn merge_block(&self, learner: &Learner) -> Result<()> {
        let samples = learner.blocks().map_or(Ok(0), |blocks| blocks.merge(learner, &self.communicator))?;
        self.writers.0.iter().filter(|_| samples > 0).try_for_each(|writer| writer.block_merged(samples))
    }

    fn merge_blocks(&self) -> Result<()> {
        self.learners.iter().try_for_each(|learner| self.merge_block(learner))
    }

    /// Leaves all workers with the same weights.
    ///
    /// With block momentum alone, others may still have minibatches to do. This worker stands by for them.
    pub fn settle(&self) -> Result<()> {
        let _turn = self.turn.lock();
        if !self.has_joined() || self.learners.iter().any(|learner| learner.blocks().is_none()) {
            return self.merge_blocks();
        }
        while self.conclude(Report::default(), &self.positions())?.0.is_stepping {}
        Ok(())
    }

    /// [`Learner::update`] of a distributed learner, whose worker has no `gradients` if it has no samples.
    pub fn update(learner: &Learner, gradients: Vec<Array>, samples: usize, ends_sweep: bool) -> Result<bool> {
        let learners = std::slice::from_ref(learner);
        let alone =
            |gradients: Vec<Array>| learner.apply(gradients.into_iter().map(Into::into).collect(), samples, ends_sweep);
        let team = Self::of(learners, None, Writers::default())?.expect("the learner is distributed");
        if !team.is_due() {
            team.warm();
            return Ok(samples > 0 && alone(gradients)?);
        }
        team.join()?;
        let work = || {
            let updated = match Outlet::all(learners).flatten().next() {
                _ if samples == 0 || learner.is_resting() => false,
                Some(outlet) => outlet.send_all(&gradients).map(|()| false)?,
                None => alone(gradients)?,
            };
            Ok(Step { updated, sums: Sums { samples, ..Sums::default() }, outputs: Vec::new() })
        };
        Ok(team.step(ends_sweep, work)?.updated)
    }
}
