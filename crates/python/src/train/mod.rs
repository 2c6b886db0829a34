//! What `cntk.learners`, `cntk.train`, `cntk.eval` and the progress writers are made of.

mod distributed;
mod learner;
mod progress;
mod schedule;
mod session;
mod trainer;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    distributed::register(module)?;
    learner::register(module)?;
    progress::register(module)?;
    schedule::register(module)?;
    session::register(module)?;
    trainer::register(module)
}
