//! Adds up minibatches for a progress writer, and knows when it is due an update.

use std::time::Instant;

use cinetik_core::Result;
use parking_lot::Mutex;

use super::{Phase, Summary, Totals, Update};
use crate::Sums;

/// After which minibatches a writer gets an update. They are counted from the last summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cadence {
    #[default]
    Never,
    /// After minibatches 1, 3, 7, 15 and so on.
    Doubling,
    /// After each of the `first` minibatches, and after every `period`.
    Every { period: usize, first: usize },
}

impl Cadence {
    pub fn every(period: usize) -> Self {
        Self::Every { period, first: 0 }
    }

    pub fn is_due(self, minibatches: usize) -> bool {
        match self {
            Self::Never => false,
            Self::Doubling => (minibatches + 1).is_power_of_two(),
            Self::Every { period, first } => minibatches <= first || minibatches.is_multiple_of(period),
        }
    }
}

/// A progress writer's running totals, for training and for testing.
pub struct Meters([Mutex<Meter>; 2]);

struct Meter {
    cadence: Cadence,
    reported: Totals,
    totals: Totals,
    /// Reading a sum waits for the device, so it is put off until a report needs it.
    unread: Vec<Sums>,
    minibatches: usize,
    summaries: usize,
    started: Instant,
}

const MOST_UNREAD: usize = 64;

impl Meters {
    pub fn new(training: Cadence, test: Cadence) -> Self {
        Self([training, test].map(|cadence| {
            let (reported, totals, unread) = Default::default();
            Meter { cadence, reported, totals, unread, minibatches: 0, summaries: 0, started: Instant::now() }.into()
        }))
    }

    pub fn cadence(&self, phase: Phase) -> Cadence {
        self.0[phase as usize].lock().cadence
    }

    /// The number of minibatches ever recorded.
    pub fn minibatches(&self, phase: Phase) -> usize {
        self.0[phase as usize].lock().minibatches
    }

    pub(super) fn record(&self, phase: Phase, sums: &Sums) -> Result<Option<Update>> {
        let meter = &mut *self.0[phase as usize].lock();
        meter.minibatches += 1;
        meter.unread.push(sums.clone());
        let is_due = meter.cadence.is_due(meter.totals.minibatches + meter.unread.len());
        if is_due || meter.unread.len() == MOST_UNREAD {
            meter.read()?;
        }
        Ok(is_due.then(|| Update { before: std::mem::replace(&mut meter.reported, meter.totals), now: meter.totals }))
    }

    pub(super) fn summarize(&self, phase: Phase) -> Result<Summary> {
        let meter = &mut *self.0[phase as usize].lock();
        meter.read()?;
        meter.summaries += 1;
        let summary = Summary { number: meter.summaries, totals: meter.totals, elapsed: meter.started.elapsed() };
        (meter.reported, meter.totals, meter.started) = (Totals::default(), Totals::default(), Instant::now());
        Ok(summary)
    }
}

impl Meter {
    fn read(&mut self) -> Result<()> {
        for sums in self.unread.drain(..) {
            self.totals = self.totals + sums.totals()?;
        }
        Ok(())
    }
}
