//! What a checkpoint holds of each worker, and how any number of workers take that up.

use cinetik_core::{Array, Dictionary, Result, ensure, failed, with_element};

use super::Team;
use crate::Learner;

/// CNTK's name for the state of the learner within a distributed one.
pub(crate) const LOCAL: &str = "localLearners";
const VELOCITY: &str = "block_velocity";
const RESIDUALS: &str = "residuals";

impl Learner {
    /// The entry of a trainer's checkpoint: what all workers have in common.
    pub(crate) fn shared_checkpoint(&self) -> Result<Dictionary> {
        if self.distribution().is_none() {
            return self.checkpoint();
        }
        let mut shared = Dictionary::new().with(LOCAL, self.checkpoint()?);
        shared.extend(self.blocks().map(|blocks| (VELOCITY.into(), blocks.velocity().into())));
        Ok(shared.with("totalNumberOfSamplesSeen", self.seen().samples))
    }

    /// What this worker alone knows: its residuals, or averages that outlast a block.
    pub(crate) fn own_checkpoint(&self) -> Result<Dictionary> {
        let mut own = Dictionary::new();
        if let Some(residuals) =
            self.exchange().and_then(|it| it.residuals.lock().iter().cloned().collect::<Option<Vec<_>>>())
        {
            own.set(RESIDUALS, residuals);
        }
        if self.blocks().is_some_and(|blocks| !blocks.settings.reset_momentum) {
            own.set(LOCAL, self.checkpoint()?);
        }
        Ok(own)
    }

    /// Checks the `shared` entry and those of the `workers` who saved it, and gives what takes them up.
    ///
    /// Residuals are owed by the workers together, so those of workers who are gone are dealt out among the rest.
    pub(crate) fn distributed_restoration<'a>(
        &'a self,
        shared: &Dictionary,
        workers: &[&Dictionary],
    ) -> Result<impl FnOnce() + use<'a>> {
        let arrays = |stored: &Dictionary, key| {
            let arrays: Vec<Array> = stored.optional(key)?.unwrap_or_default();
            let shapes = self.parameters().iter().map(|parameter| parameter.shape());
            let fits = arrays.is_empty() || arrays.iter().map(|array| array.shape().clone()).eq(shapes);
            ensure!(fits, "entry '{key}' does not have the shapes of the learner's parameters");
            Result::<_>::Ok(arrays)
        };
        let (rank, size) = self.communicator().map_or((0, 1), |it| (it.rank(), it.size()));
        let mut residuals = vec![None; self.parameters().len()];
        for worker in workers.iter().skip(rank).step_by(size) {
            for (sum, term) in residuals.iter_mut().zip(arrays(worker, RESIDUALS)?) {
                *sum = Some(sum.take().map_or_else(|| term.to_dense(), |sum| added(sum, &term))?);
            }
        }
        let velocity = arrays(shared, VELOCITY)?;
        Ok(move || {
            self.blocks().into_iter().for_each(|blocks| blocks.restore(velocity.clone()));
            if let Some(exchange) = self.exchange() {
                *exchange.residuals.lock() = residuals;
            }
        })
    }
}

fn added(mut sum: Array, term: &Array) -> Result<Array> {
    with_element!(sum.data_type(), T => {
        sum.values_mut::<T>()?.iter_mut().zip(term.values::<T>()?.iter()).for_each(|(sum, term)| *sum += term);
    });
    Ok(sum)
}

impl Team {
    /// Has the main worker `write` every worker's `own` state. All return once it has, and with its error.
    pub fn save(&self, own: &Dictionary, write: impl FnOnce(Vec<Dictionary>) -> Result<()>) -> Result<()> {
        self.communicator.announce("saving a checkpoint", &[])?;
        let workers = self.communicator.gather(own)?;
        let written = if self.communicator.is_main() { write(workers) } else { Ok(()) };
        let cause = written.as_ref().err().map(ToString::to_string).unwrap_or_default();
        let causes = self.communicator.announce("saving a checkpoint", cause.as_bytes())?;
        written?;
        match String::from_utf8_lossy(&causes[0]) {
            cause if cause.is_empty() => Ok(()),
            cause => Err(failed!("the main worker could not save the checkpoint: {cause}")),
        }
    }
}
