//! Records how long the parts of training take, for the whole process.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use cinetik_core::{Error, Result, ensure};
use parking_lot::Mutex;

static ENABLED: AtomicBool = AtomicBool::new(false);
static PROFILE: Mutex<Option<Profile>> = Mutex::new(None);

struct Profile {
    folder: PathBuf,
    started: Instant,
    statistics: BTreeMap<&'static str, Statistics>,
    events: Vec<Event>,
    most_events: usize,
}

struct Event {
    name: &'static str,
    thread: usize,
    start: Duration,
    length: Duration,
}

struct Statistics {
    count: u32,
    total: Duration,
    least: Duration,
    most: Duration,
}

/// Readies a profile that [`stop`] will write into `folder`. Its timeline takes at most `memory` bytes.
///
/// Nothing is recorded until [`set_enabled`] says so, so that the minibatches that compile can be left out.
pub fn start(folder: impl AsRef<Path>, memory: usize) -> Result<()> {
    let (folder, mut profile) = (folder.as_ref().to_owned(), PROFILE.lock());
    ensure!(profile.is_none(), "the profiler has already been started");
    fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
    let (statistics, events, most_events) = (BTreeMap::new(), Vec::new(), memory / size_of::<Event>());
    *profile = Some(Profile { folder, started: Instant::now(), statistics, events, most_events });
    Ok(())
}

/// Begins or pauses recording, if the profiler has been started.
pub fn set_enabled(enabled: bool) {
    ENABLED.store(enabled && PROFILE.lock().is_some(), Ordering::Relaxed);
}

/// Writes `<time>_summary.txt`, and `<time>_detail.json` for Perfetto or Chrome's tracing page.
pub fn stop() -> Result<()> {
    set_enabled(false);
    let Some(profile) = PROFILE.lock().take() else { return Ok(()) };
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    [("summary.txt", profile.summary()), ("detail.json", profile.timeline())].into_iter().try_for_each(
        |(name, text)| {
            let path = profile.folder.join(format!("{time}_{name}"));
            fs::write(&path, text).map_err(Error::io(path))
        },
    )
}

impl Profile {
    fn summary(&self) -> String {
        let mut text =
            format!("{:<24}{:>10}{:>14}{:>14}{:>14}{:>14}\n", "", "count", "mean ms", "min ms", "max ms", "total ms");
        for (name, &Statistics { count, total, least, most }) in &self.statistics {
            let times = [total / count, least, most, total].map(|time| format!("{:14.3}", time.as_secs_f64() * 1e3));
            _ = writeln!(text, "{name:<24}{count:>10}{}", times.concat());
        }
        text
    }

    fn timeline(&self) -> String {
        let line = |Event { name, thread, start, length }: &Event| {
            let (start, length) = (start.as_micros(), length.as_micros());
            format!(r#"{{"name":"{name}","ph":"X","pid":0,"tid":{thread},"ts":{start},"dur":{length}}}"#)
        };
        format!("[\n{}\n]\n", self.events.iter().map(line).collect::<Vec<_>>().join(",\n"))
    }
}

/// Is recorded when it is dropped.
pub(crate) struct Span(&'static str, Instant);

pub(crate) fn span(name: &'static str) -> Option<Span> {
    ENABLED.load(Ordering::Relaxed).then(|| Span(name, Instant::now()))
}

impl Drop for Span {
    fn drop(&mut self) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let (name, length) = (self.0, self.1.elapsed());
        let Some(profile) = &mut *PROFILE.lock() else { return };
        let first = Statistics { count: 0, total: Duration::ZERO, least: length, most: length };
        let all = profile.statistics.entry(name).or_insert(first);
        (all.count, all.total) = (all.count.saturating_add(1), all.total + length);
        (all.least, all.most) = (all.least.min(length), all.most.max(length));
        if profile.events.len() < profile.most_events {
            let start = self.1.duration_since(profile.started);
            profile.events.push(Event { name, thread: THREAD.with(|thread| *thread), start, length });
        }
    }
}
