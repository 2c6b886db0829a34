//! Reports on training and testing as they go on.

mod bar;
mod events;
mod meter;
mod printer;
mod tensorboard;

use std::ops::{Add, Sub};
use std::sync::Arc;
use std::time::Duration;

use cinetik_core::Result;

pub use bar::ProgressBar;
pub use meter::{Cadence, Meters};
pub use printer::{ProgressLines, ProgressPrinter};
pub use tensorboard::{EventFile, TensorBoardWriter};

use crate::Sums;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Training,
    Test,
}

/// Sums over a run of minibatches. A loss or metric that was not computed is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub samples: usize,
    pub minibatches: usize,
    pub loss: f64,
    pub metric: f64,
}

impl Totals {
    pub fn mean_loss(&self) -> f64 {
        self.loss / self.samples.max(1) as f64
    }

    pub fn mean_metric(&self) -> f64 {
        self.metric / self.samples.max(1) as f64
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (samples, minibatches) = (self.samples + other.samples, self.minibatches + other.minibatches);
        Self { samples, minibatches, loss: self.loss + other.loss, metric: self.metric + other.metric }
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let samples = self.samples.saturating_sub(other.samples);
        let minibatches = self.minibatches.saturating_sub(other.minibatches);
        Self { samples, minibatches, loss: self.loss - other.loss, metric: self.metric - other.metric }
    }
}

/// A report between two summaries. Both totals count from the last summary.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// As of the update before.
    pub before: Totals,
    pub now: Totals,
}

impl Update {
    /// The minibatches since the update before.
    pub fn recent(&self) -> Totals {
        self.now - self.before
    }
}

/// A report on all since the summary before: an epoch, or a pass over test data.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// Counts from 1.
    pub number: usize,
    pub totals: Totals,
    pub elapsed: Duration,
}

/// Is told how training and testing go. An error from any method ends the call that led to it.
#[allow(unused_variables)]
pub trait ProgressWriter: Send + Sync {
    /// Where this writer's minibatches are added up, which also sets when it gets an update.
    fn meters(&self) -> &Meters;

    fn update(&self, phase: Phase, update: &Update) -> Result<()> {
        Ok(())
    }

    fn summary(&self, phase: Phase, summary: &Summary) -> Result<()> {
        Ok(())
    }

    /// A learning rate or a momentum has a new value.
    fn value(&self, name: &str, value: f64) -> Result<()> {
        Ok(())
    }

    /// Block momentum has merged the workers' models, after so many samples of them all.
    fn block_merged(&self, samples: usize) -> Result<()> {
        Ok(())
    }

    /// Follows every minibatch of training.
    fn minibatch_done(&self) -> Result<()> {
        Ok(())
    }
}

/// All who are told of one trainer's or evaluator's progress.
#[derive(Clone, Default)]
pub(crate) struct Writers(pub Vec<Arc<dyn ProgressWriter>>);

impl Writers {
    pub fn record(&self, phase: Phase, sums: &Sums) -> Result<()> {
        for writer in &self.0 {
            if let Some(update) = writer.meters().record(phase, sums)? {
                writer.update(phase, &update)?;
            }
            if phase == Phase::Training {
                writer.minibatch_done()?;
            }
        }
        Ok(())
    }

    pub fn summarize(&self, phase: Phase) -> Result<()> {
        self.0.iter().try_for_each(|writer| writer.summary(phase, &writer.meters().summarize(phase)?))
    }

    pub fn value(&self, name: &str, value: f64) -> Result<()> {
        self.0.iter().try_for_each(|writer| writer.value(name, value))
    }
}
