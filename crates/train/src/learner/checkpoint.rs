//! A learner's state as CNTK's checkpoints hold it.

use cinetik_core::{Array, Dictionary, Result, Shape, ensure};
use cinetik_graph::Parameter;

use super::{Learner, Method, Position, Rule, check_rate};
use crate::{Rate, Seen};

const VERSION: usize = 3;
/// CNTK's spelling.
const RATE: &str = "learnig_rate_schedule";
const STATE: &str = "smoothed_gradients";

/// A checkpoint that has been found to fit its learner.
pub(crate) struct Restoration<'a> {
    learner: &'a Learner,
    position: Position,
    state: Vec<Array>,
}

impl Learner {
    /// All that the learner needs to go on from here: its counts, its rate and its averages.
    pub fn checkpoint(&self) -> Result<Dictionary> {
        let mut state = self.0.state.lock().clone();
        let position = self.0.position.lock().clone();
        let (mut stored, count) = match &self.0.method {
            Method::User(user) => (user.checkpoint()?, 0),
            Method::Formula(formula) => {
                if state.is_empty() {
                    state = formula.fresh_state()?;
                }
                let count = formula.rule.counts().then_some(("smoothed_count", position.count));
                (count.into_iter().collect(), formula.rule.state_count())
            }
        };
        let join = |(index, parameter)| joined(parameter, &state[index * count..][..count]);
        let own = Dictionary::new()
            .with("version", VERSION)
            .with("type", "Learner")
            .with("sample_count", position.seen.samples)
            .with("minibatchCount", position.seen.minibatches)
            .with("sweepCount", position.seen.sweeps)
            .with("noise_injection_seed", position.noise_seed as usize)
            .with(RATE, position.rate.to_dictionary())
            .with(STATE, self.parameters().iter().enumerate().map(join).collect::<Result<Vec<_>>>()?);
        for (key, value) in own.iter() {
            stored.entry(key.clone()).or_insert_with(|| value.clone());
        }
        Ok(stored)
    }

    /// Goes on from a checkpoint, with the learning rate that it holds. A failure changes nothing.
    pub fn restore(&self, checkpoint: &Dictionary) -> Result<()> {
        let restoration = self.restoration(checkpoint)?;
        self.restore_user(checkpoint)?;
        restoration.apply();
        Ok(())
    }

    /// The part of restoring that the user wrote, which cannot be checked beforehand.
    pub(crate) fn restore_user(&self, checkpoint: &Dictionary) -> Result<()> {
        if let Method::User(user) = &self.0.method { user.restore(checkpoint) } else { Ok(()) }
    }

    pub(crate) fn restoration(&self, stored: &Dictionary) -> Result<Restoration<'_>> {
        let mut position = self.0.position.lock().clone();
        let rule = self.formula().map(|formula| &formula.rule);
        // Of a user's learner CNTK keeps only what the user gives it.
        if rule.is_some() || stored.contains_key(RATE) {
            let version: usize = stored.required("version")?;
            ensure!(
                version <= VERSION,
                "the learner's checkpoint has version {version}, and {VERSION} is the latest known"
            );
            position.seen = Seen {
                samples: stored.required("sample_count")?,
                minibatches: stored.required("minibatchCount")?,
                sweeps: stored.optional("sweepCount")?.unwrap_or(0),
            };
            position.rate = Rate::from_dictionary(stored.required(RATE)?)?;
            position.count = stored.optional("smoothed_count")?.unwrap_or(position.seen.minibatches as f64);
            position.noise_seed =
                stored.optional::<usize>("noise_injection_seed")?.map_or(position.noise_seed, |it| it as u64);
            check_rate(&position.rate)?;
        }
        let state = rule.map_or(Ok(Vec::new()), |rule| self.stored_state(rule, stored))?;
        Ok(Restoration { learner: self, position, state })
    }

    fn stored_state(&self, rule: &Rule, stored: &Dictionary) -> Result<Vec<Array>> {
        let parameters = self.parameters();
        // The first version has an entry for each parameter's uid.
        let by_uid = || parameters.iter().map(|parameter| stored.required(&parameter.uid())).collect();
        let arrays: Vec<Array> = stored.optional(STATE)?.map_or_else(by_uid, Ok)?;
        let (found, wanted) = (arrays.len(), parameters.len());
        ensure!(found == wanted, "the checkpoint has the state of {found} parameters, but the learner has {wanted}");
        let parts = parameters.iter().zip(&arrays).map(|(parameter, array)| split(rule, parameter, array));
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    }
}

impl Restoration<'_> {
    pub fn apply(self) {
        let mut state = self.learner.0.state.lock();
        *state = self.state;
        *self.learner.0.position.lock() = self.position;
    }
}

/// A parameter's state in one array: a scalar for none, and the rows of several one after another.
fn joined(parameter: &Parameter, state: &[Array]) -> Result<Array> {
    let matrix = |array: &Array| {
        let line = array.shape().last().map_or(1, |&line| line.max(1));
        array.to_dense()?.reshape([array.size() / line, line])
    };
    match state {
        [] => Array::filled(Shape::scalar(), parameter.data_type().unwrap_or_default().computed_as(), 0.0),
        [only] => only.to_dense(),
        _ => {
            let matrices = state.iter().map(matrix).collect::<Result<Vec<_>>>()?;
            Array::stack(&matrices.iter().map(|matrix| (matrix, 0..matrix.shape()[0])).collect::<Vec<_>>())
        }
    }
}

/// The inverse of [`joined`].
fn split(rule: &Rule, parameter: &Parameter, stored: &Array) -> Result<Vec<Array>> {
    let (value, count) = (parameter.value()?, rule.state_count());
    // On a GPU, CNTK keeps scratch space after the state of the rules that normalise.
    let has_scratch = matches!(rule, Rule::AdaGrad { normalize: true } | Rule::RmsProp { normalize: true, .. });
    let holds = |parts: usize| stored.size() == parts * value.size();
    let fits = holds(count) || has_scratch && holds(count + 1) || count == 0 && (stored.size() == 1 || holds(1));
    ensure!(fits, "the state of shape {} is not what this learner keeps for {parameter}", stored.shape());
    let flat = stored.cast(value.data_type().computed_as())?.reshape(stored.size())?;
    (0..count).map(|part| flat.items(part * value.size()..(part + 1) * value.size())?.reshape(value.shape())).collect()
}
