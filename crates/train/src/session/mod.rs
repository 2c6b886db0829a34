//! A whole run of training, with its summaries, validation, checkpoints and test.

mod checkpoints;
mod data;

use std::ops::ControlFlow;

use cinetik_core::{Result, ensure};
use cinetik_graph::execute::Arguments;

pub use checkpoints::Checkpoints;
pub use data::Data;

use crate::progress::{Phase, Totals};
use crate::{Learner, Seen, Trainer, profiler};

/// How often something is done. It is also done at the end, if anything has been learned since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Every {
    Samples(usize),
    Minibatches(usize),
    Sweeps(usize),
}

impl Every {
    /// At the end alone.
    pub const RUN: Self = Self::Samples(usize::MAX);

    /// The number of periods that have passed, unless they have no length.
    fn periods(self, seen: Seen) -> Option<usize> {
        match self {
            Self::Samples(period) => seen.samples.checked_div(period),
            Self::Minibatches(period) => seen.minibatches.checked_div(period),
            Self::Sweeps(period) => seen.sweeps.checked_div(period),
        }
    }
}

/// Tells when something is due.
struct Timer {
    every: Option<Every>,
    last: Seen,
}

impl Timer {
    /// The number of the period that has just ended, counted from 0.
    fn due(&mut self, seen: Seen, is_end: bool) -> Option<usize> {
        let (before, now) = (self.every?.periods(self.last)?, self.every?.periods(seen)?);
        (now != before || is_end && seen != self.last).then(|| {
            self.last = seen;
            before
        })
    }
}

/// A point in a session. Each number counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    MinibatchStart,
    MinibatchEnd,
    Summary(usize),
    ValidationStart(usize),
    CheckpointStart(usize),
    CheckpointEnd(usize),
}

type Observer<'a> = Box<dyn FnMut(Event) -> Result<()> + 'a>;
type Callback<'a> = Box<dyn FnMut(usize, Totals) -> Result<ControlFlow<()>> + 'a>;

/// Measures the metric now and then while training goes on.
pub struct Validation<'a> {
    every: Every,
    data: Option<Data<'a>>,
    callback: Option<Callback<'a>>,
}

impl<'a> Validation<'a> {
    /// Goes through `data`, from the same place each time. Without data only the callback runs.
    pub fn new(data: impl Into<Option<Data<'a>>>, every: Every) -> Self {
        Self { every, data: data.into(), callback: None }
    }

    /// Calls `callback` with each validation's number and result. It may change learning rates, or end the training.
    pub fn then(self, callback: impl FnMut(usize, Totals) -> Result<ControlFlow<()>> + 'a) -> Self {
        Self { callback: Some(Box::new(callback)), ..self }
    }

    fn run(&mut self, number: usize, trainer: &Trainer) -> Result<ControlFlow<()>> {
        let _span = profiler::span("Validation");
        let mut totals = Totals::default();
        trainer.synchronize()?;
        if let Some(data) = &mut self.data {
            let start = data.source.checkpoint()?;
            totals = trainer.evaluator()?.test_among(data, trainer.communicator())?;
            data.source.restore(&start)?;
        }
        let flow = self.callback.as_mut().map_or(Ok(ControlFlow::Continue(())), |callback| callback(number, totals))?;
        let Some(workers) = trainer.communicator() else { return Ok(flow) };
        let stops = workers.announce("validating", &[flow.is_break().into()])?.concat().contains(&1);
        Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

/// Trains until the data ends, every learning rate is zero, or validation says so.
///
/// With distributed learners each worker reads its share of every minibatch, in validation and the test too.
pub struct Session<'a> {
    trainer: &'a Trainer,
    data: Data<'a>,
    summaries: Option<Every>,
    validation: Option<Validation<'a>>,
    checkpoints: Option<Checkpoints>,
    test: Option<Data<'a>>,
    observer: Observer<'a>,
}

impl<'a> Session<'a> {
    pub fn new(trainer: &'a Trainer, data: Data<'a>) -> Self {
        let observer = Box::new(|_| Ok(()));
        Self { trainer, data, summaries: None, validation: None, checkpoints: None, test: None, observer }
    }

    /// Calls `observer` at each [`Event`]. Its error ends the session.
    pub fn observe(self, observer: impl FnMut(Event) -> Result<()> + 'a) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Has the trainer's progress writers sum up this often.
    pub fn summaries(self, every: impl Into<Option<Every>>) -> Self {
        Self { summaries: every.into(), ..self }
    }

    pub fn validation(self, validation: impl Into<Option<Validation<'a>>>) -> Self {
        Self { validation: validation.into(), ..self }
    }

    pub fn checkpoints(self, checkpoints: impl Into<Option<Checkpoints>>) -> Self {
        Self { checkpoints: checkpoints.into(), ..self }
    }

    /// Measures the metric on `data` once training is over.
    pub fn test(self, data: impl Into<Option<Data<'a>>>) -> Self {
        Self { test: data.into(), ..self }
    }

    /// Runs the session, and returns the result of the test if there is one.
    pub fn run(mut self) -> Result<Option<Totals>> {
        self.check()?;
        let trainer = self.trainer;
        if let Some(checkpoints) = &self.checkpoints {
            checkpoints.restore(trainer, self.data.source)?;
        }
        if let Some(workers) = trainer.communicator() {
            // A checkpoint that only some hosts can see would have them read different data.
            workers.agree("starting points", &[format!("seen {} samples", trainer.seen().samples)])?;
        }
        let scale = trainer.learners().iter().map(Learner::minibatch_scale).max().unwrap_or(1);
        let mut timers = self.periods().map(|every| Timer { every, last: trainer.seen() });
        loop {
            let workers = trainer.sharing().map(|team| &team.communicator);
            let train = |arguments: &Arguments, ends_sweep| {
                (self.observer)(Event::MinibatchStart)?;
                let step = trainer.step(arguments, ends_sweep, &[])?;
                (self.observer)(Event::MinibatchEnd).map(|()| step)
            };
            let step = self.data.next(trainer.seen(), workers, workers.map_or(1, |_| scale), train)?;
            if !step.is_some_and(|step| step.updated) || self.do_what_is_due(&mut timers, false)?.is_break() {
                break;
            }
        }
        trainer.synchronize()?;
        _ = self.do_what_is_due(&mut timers, true)?;
        if let Some(checkpoints) = &self.checkpoints {
            checkpoints.finish(trainer, self.data.source)?;
        }
        self.test.as_mut().map(|data| trainer.evaluator()?.test_among(data, trainer.communicator())).transpose()
    }

    fn periods(&self) -> [Option<Every>; 3] {
        [self.summaries, self.validation.as_ref().map(|it| it.every), self.checkpoints.as_ref().and_then(|it| it.every)]
    }

    /// Finds now what would otherwise fail after hours.
    fn check(&self) -> Result<()> {
        self.data.check("Train")?;
        let validation = self.validation.as_ref().and_then(|validation| validation.data.as_ref());
        for (purpose, data) in [("Cross validation", validation), ("Test", self.test.as_ref())] {
            data.map_or(Ok(()), |data| data.check(purpose).and(self.trainer.evaluator().map(drop)))?;
        }
        for every in self.periods().into_iter().flatten() {
            ensure!(every.periods(Seen::default()).is_some(), "nothing can be done every {every:?}");
        }
        Ok(())
    }

    /// The checkpoint comes last, so that it holds whatever the validation's callback has changed.
    fn do_what_is_due(&mut self, timers: &mut [Timer; 3], is_end: bool) -> Result<ControlFlow<()>> {
        let (seen, mut flow) = (self.trainer.seen(), ControlFlow::Continue(()));
        let [summary, validation, checkpoint] = timers.each_mut().map(|timer| timer.due(seen, is_end));
        if let Some(number) = summary {
            self.trainer.summarize(Phase::Training)?;
            (self.observer)(Event::Summary(number))?;
        }
        if let Some((number, validation)) = validation.zip(self.validation.as_mut()) {
            (self.observer)(Event::ValidationStart(number))?;
            flow = validation.run(number, self.trainer)?;
        }
        if let Some((number, checkpoints)) = checkpoint.zip(self.checkpoints.as_ref()) {
            (self.observer)(Event::CheckpointStart(number))?;
            checkpoints.save(number, self.trainer, self.data.source)?;
            (self.observer)(Event::CheckpointEnd(number))?;
            // As in CNTK, a profiler that has been started leaves out the warm-up before the first checkpoint.
            profiler::set_enabled(true);
        }
        Ok(flow)
    }
}
