//! Progress as a bar on a terminal.

use std::sync::atomic::{AtomicUsize, Ordering};

use cinetik_core::Result;
use indicatif::{ProgressFinish, ProgressStyle};

use super::{Cadence, Meters, Phase, ProgressLines, ProgressWriter, Summary, Update};

/// Shows samples done, loss, metric, speed and time left on standard error, and each summary above them.
///
/// It shows nothing unless standard error is a terminal.
pub struct ProgressBar {
    bar: indicatif::ProgressBar,
    meters: Meters,
    /// The samples since the last summary that the bar has counted.
    counted: AtomicUsize,
}

/// Enough to steady the loss shown, and to spare a GPU a wait after each minibatch.
const MINIBATCHES_PER_UPDATE: usize = 16;

impl ProgressBar {
    /// A bar for training on this many samples in all. Without a number it is a spinner.
    pub fn new(samples: impl Into<Option<usize>>) -> Self {
        let (bar, template) = match samples.into() {
            Some(samples) => (
                indicatif::ProgressBar::new(samples as u64),
                "{bar:24.cyan/blue} {percent:>3}%  {msg}  {speed} samples/s  {eta} left",
            ),
            None => (indicatif::ProgressBar::new_spinner(), "{spinner} {human_pos} samples  {msg}  {speed} samples/s"),
        };
        let speed = |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
            _ = write!(out, "{}", indicatif::HumanCount(state.per_sec() as u64));
        };
        let style = ProgressStyle::with_template(template).expect("both templates are valid").with_key("speed", speed);
        let cadence = Cadence::Every { period: MINIBATCHES_PER_UPDATE, first: MINIBATCHES_PER_UPDATE };
        let bar = bar.with_style(style).with_finish(ProgressFinish::Abandon);
        Self { bar, meters: Meters::new(cadence, Cadence::Never), counted: 0.into() }
    }

    /// Leaves the bar as it stands, and moves the cursor past it. Dropping the bar does the same.
    pub fn finish(&self) {
        self.bar.abandon();
    }
}

impl ProgressWriter for ProgressBar {
    fn meters(&self) -> &Meters {
        &self.meters
    }

    fn update(&self, _: Phase, update: &Update) -> Result<()> {
        let recent = update.recent();
        self.counted.store(update.now.samples, Ordering::Relaxed);
        self.bar.inc(recent.samples as u64);
        self.bar.set_message(format!("loss {:.4}  metric {:.4}", recent.mean_loss(), recent.mean_metric()));
        Ok(())
    }

    fn summary(&self, phase: Phase, summary: &Summary) -> Result<()> {
        if phase == Phase::Training {
            self.bar.inc(summary.totals.samples.saturating_sub(self.counted.swap(0, Ordering::Relaxed)) as u64);
        }
        let lines = ProgressLines { metric_is_percentage: false, ..Default::default() };
        self.bar.println(lines.summary(phase, summary, true));
        Ok(())
    }
}
