//! How many threads a piece of work is worth, and the running of it on them.

use cinetik_core::{Error, Result};
use cinetik_kernels::{FlushDenormals, Real};
use parking_lot::Mutex;

use crate::context::Part;
use crate::memory::Shared;
use crate::pool::Team;
use crate::routines::Loaded;

/// The cycles that it costs to start the threads and wait for them, with the cache lines that then change cores.
pub const MEETING: f64 = 2500.0;

pub struct Threads {
    pub team: Team,
    pub count: usize,
    /// Whether to split all work into `count` parts, however small.
    pub forced: bool,
}

impl Threads {
    /// The number of parts that work of so many cycles is worth.
    pub fn parts(&self, cycles: f64) -> usize {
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

    pub fn each<F: Fn(Part) -> Result<()>>(&mut self, parts: usize, job: F) -> Result<()> {
        self.run(parts, &job, |job, part| job(part))
    }

    /// The cycles that `routines` take over `rows` rows when the threads share each.
    pub fn together<T: Real>(&self, routines: &[Loaded<T>], rows: f64) -> f64 {
        let time = |cycles: f64| match self.parts(cycles) {
            1 => cycles,
            // What one core has written, another now has to fetch.
            parts => 1.1 * cycles / parts as f64 + MEETING,
        };
        routines.iter().map(|routine| time(routine.cost.of(rows))).sum()
    }
}
