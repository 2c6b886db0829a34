//! Progress as lines of text, word for word those of CNTK, which people's scripts parse.

use std::io::{self, Write};

use cinetik_core::{Result, failed};
use parking_lot::Mutex;

use super::{Cadence, Meters, Phase, ProgressWriter, Summary, Totals, Update};

/// The wording of reports.
#[derive(Clone, Debug)]
pub struct ProgressLines {
    /// Shown in each epoch's summary.
    pub tag: String,
    /// The number of epochs to come, if known.
    pub epochs: Option<usize>,
    pub metric_is_percentage: bool,
}

impl Default for ProgressLines {
    fn default() -> Self {
        Self { tag: String::new(), epochs: None, metric_is_percentage: true }
    }
}

impl ProgressLines {
    /// What stands over the rows of [`ProgressLines::table_row`].
    pub const TABLE_HEAD: &str = " average      since    average      since      examples\n    \
        loss       last     metric       last              \n ------------------------------------------------------";

    /// An update as means since the last summary and since the last update.
    pub fn table_row(&self, phase: Phase, update: &Update, with_metric: bool) -> String {
        let cell = |shown: bool, mean: f64| if shown { three_digits(mean) } else { String::new() };
        let [loss, recent_loss] = [update.now, update.recent()].map(|t| cell(phase == Phase::Training, t.mean_loss()));
        let [metric, recent_metric] = [update.now, update.recent()].map(|t| cell(with_metric, t.mean_metric()));
        format!(" {loss:>8}   {recent_loss:>8}   {metric:>8}   {recent_metric:>8}    {:10}", update.now.samples)
    }

    pub fn update(&self, phase: Phase, update: &Update, with_metric: bool) -> String {
        let (first, last) = (update.before.minibatches + 1, update.now.minibatches);
        let title = if phase == Phase::Test { " Evaluation" } else { "" };
        format!("{title} Minibatch[{first:4}-{last:4}]: {};", self.means(phase, update.recent(), with_metric))
    }

    pub fn summary(&self, phase: Phase, &Summary { number, totals, elapsed }: &Summary, with_metric: bool) -> String {
        let means = self.means(phase, totals, with_metric);
        if phase == Phase::Test {
            return format!("Finished Evaluation [{number}]: Minibatch[1-{}]: {means};", totals.minibatches);
        }
        let of = self.epochs.map_or_else(String::new, |epochs| format!(" of {epochs}"));
        let tag = if self.tag.is_empty() { String::new() } else { format!("[{}] ", self.tag) };
        let seconds = elapsed.as_secs_f64();
        let speed = if seconds > 0.0 { totals.samples as f64 / seconds } else { 0.0 };
        format!("Finished Epoch[{number}{of}]: {tag}{means} {seconds:.3}s ({speed:5.1} samples/s);")
    }

    fn means(&self, phase: Phase, totals: Totals, with_metric: bool) -> String {
        let loss = (phase == Phase::Training).then(|| format!("loss = {:.6}", totals.mean_loss()));
        let metric = with_metric.then(|| match self.metric_is_percentage {
            true => format!("metric = {:.2}%", totals.mean_metric() * 100.0),
            false => format!("metric = {:.6}", totals.mean_metric()),
        });
        let parts = loss.into_iter().chain(metric).map(|mean| format!("{} * {}", mean.to_lowercase(), totals.samples));
        parts.collect::<Vec<_>>().join(", ")
    }
}

/// C's `%.3g`.
fn three_digits(x: f64) -> String {
    let scientific = format!("{x:.2e}");
    let parts = scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    let Some((digits, power)) = parts else { return scientific.to_lowercase() };
    let shortest = |number: &str| number.parse::<f64>().unwrap_or(x);
    if (-4..3).contains(&power) {
        shortest(&scientific).to_string()
    } else {
        format!("{}e{power:+03}", shortest(digits))
    }
}

/// Writes progress as lines of text.
pub struct ProgressPrinter {
    meters: Meters,
    lines: ProgressLines,
    out: Mutex<Box<dyn Write + Send>>,
}

impl ProgressPrinter {
    /// Prints to standard output: summaries, and updates on training. [`Cadence::Doubling`] makes them a table.
    pub fn new(training: Cadence) -> Self {
        let out: Box<dyn Write + Send> = Box::new(io::stdout());
        Self { meters: Meters::new(training, Cadence::Never), lines: ProgressLines::default(), out: out.into() }
    }

    /// Also prints updates on testing.
    pub fn with_test_updates(self, test: Cadence) -> Self {
        Self { meters: Meters::new(self.meters.cadence(Phase::Training), test), ..self }
    }

    pub fn with_lines(self, lines: ProgressLines) -> Self {
        Self { lines, ..self }
    }

    /// Writes to `out` instead.
    pub fn with_output(self, out: impl Write + Send + 'static) -> Self {
        Self { out: Mutex::new(Box::new(out)), ..self }
    }

    fn print(&self, line: &str) -> Result<()> {
        writeln!(self.out.lock(), "{line}").map_err(|error| failed!("progress cannot be printed: {error}"))
    }
}

impl ProgressWriter for ProgressPrinter {
    fn meters(&self) -> &Meters {
        &self.meters
    }

    fn update(&self, phase: Phase, update: &Update) -> Result<()> {
        if self.meters.cadence(phase) != Cadence::Doubling {
            return self.print(&self.lines.update(phase, update, true));
        }
        if self.meters.minibatches(phase) == 1 {
            self.print(ProgressLines::TABLE_HEAD)?;
        }
        self.print(&self.lines.table_row(phase, update, true))
    }

    fn summary(&self, phase: Phase, summary: &Summary) -> Result<()> {
        let in_table = phase == Phase::Training && self.meters.cadence(phase) == Cadence::Doubling;
        if in_table { Ok(()) } else { self.print(&self.lines.summary(phase, summary, true)) }
    }

    fn value(&self, name: &str, value: f64) -> Result<()> {
        self.print(&format!("{name}: {value:?}"))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn lines_are_those_of_cntk() {
        let lines = ProgressLines { tag: "T".into(), epochs: Some(3), ..Default::default() };
        let before = Totals { samples: 4, minibatches: 1, loss: 3.92, metric: 2.0 };
        let update = Update { before, now: Totals { samples: 12, minibatches: 3, loss: 11.716, metric: 6.0 } };
        assert_eq!(
            lines.update(Phase::Training, &update, true),
            " Minibatch[   2-   3]: loss = 0.974500 * 8, metric = 50.00% * 8;"
        );
        assert_eq!(
            lines.table_row(Phase::Test, &update, true),
            "                            0.5        0.5            12"
        );
        let summary = Summary { number: 1, totals: before, elapsed: Duration::from_millis(2) };
        assert_eq!(
            lines.summary(Phase::Training, &summary, false),
            "Finished Epoch[1 of 3]: [T] loss = 0.980000 * 4 0.002s (2000.0 samples/s);"
        );
    }

    #[test]
    fn table_cells_have_three_digits() {
        let cells = [0.0, 0.97631, 3.0, 999.7, 0.00001234, f64::NAN].map(three_digits);
        assert_eq!(cells, ["0", "0.976", "3", "1e+03", "1.23e-05", "nan"]);
    }
}
