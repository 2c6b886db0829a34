//! Has the workers start alike: with one model, the main worker's weights, and random numbers of their own.

use std::hash::{DefaultHasher, Hasher};

use cinetik_core::{Array, Dictionary, Result, with_element};
use cinetik_graph::{Item, Parameter, Variable, as_composite};

use super::{Stage, Team};
use crate::Learner;
use crate::trainer::checkpoint::random_ops;

/// Each worker's random ops count their draws from its rank times this, so that no two drop out the same units.
const DRAWS_EACH: u64 = 1 << 40;

impl Team {
    fn parameters(&self) -> Vec<Parameter> {
        let learned = || self.learners.iter().flat_map(Learner::parameters).cloned().collect();
        self.model.as_ref().map_or_else(learned, |(function, _)| function.parameters())
    }

    /// Checks that all workers have the same model, and gives them the main worker's weights. It does nothing once
    /// the workers are under way.
    pub fn align(&self) -> Result<()> {
        let parameters = self.parameters();
        if self.communicator.size() == 1 || self.has_joined() {
            return Ok(());
        }
        self.communicator.agree("models or learners", &self.facts(&parameters))?;
        let known: Vec<_> = parameters.iter().filter(|parameter| parameter.shape().is_concrete()).collect();
        let own = known.iter().map(|parameter| digest(&parameter.value()?)).collect::<Result<Vec<_>>>()?;
        let digests = self.communicator.announce("comparing weights", own.as_flattened())?;
        let differs = |index: usize| digests.iter().any(|theirs| theirs.as_chunks().0[index] != own[index]);
        for (_, parameter) in known.iter().enumerate().filter(|(index, _)| differs(*index)) {
            let main = self.communicator.broadcast(&Dictionary::new().with("value", parameter.value()?))?;
            if !self.communicator.is_main() {
                parameter.set_value(main.required::<Array>("value")?)?;
            }
        }
        Ok(())
    }

    fn facts(&self, parameters: &[Parameter]) -> Vec<String> {
        let described = |it: &Variable| format!("{} {}", it.data_type().unwrap_or_default().name(), it.shape());
        let mut facts = vec![format!("{} parameters", parameters.len())];
        facts.extend(parameters.iter().enumerate().map(|(i, it)| format!("parameter {i} of {}", described(it))));
        let loss = self.model.as_ref().and_then(|(_, loss)| loss.owner());
        facts.extend(loss.iter().flat_map(|loss| as_composite(loss, "").search(usize::MAX)).filter_map(
            |item| match item {
                Item::Function(op) => Some(format!("the op {}", op.op_name())),
                Item::Variable(it) if it.is_input() => {
                    Some(format!("a {} input of {}", if it.is_sparse() { "sparse" } else { "dense" }, described(&it)))
                }
                Item::Variable(_) => None,
            },
        ));
        let places: rustc_hash::FxHashMap<_, _> = parameters.iter().enumerate().map(|(i, it)| (it.id(), i)).collect();
        for (learner, distribution) in self.learners.iter().zip(self.distributions()) {
            let scheme = match (learner.blocks(), distribution.communicator.quantization()) {
                (Some(blocks), _) => format!("{:?}", blocks.settings),
                (None, quantization) => quantization.map_or("exact gradients".into(), |it| format!("{it:?}")),
            };
            facts.push(format!("{scheme} after {} samples", distribution.after));
            facts.extend(
                learner.parameters().iter().map(|it| format!("parameter {} next in a learner", places[&it.id()])),
            );
        }
        facts
    }

    /// Brings the workers together before their first shared step.
    pub fn join(&self) -> Result<()> {
        if self.has_joined() {
            return Ok(());
        }
        self.align()?;
        let is_warm = self.distributions().any(|it| *it.stage.lock() == Stage::Warm);
        let seen: Vec<_> = self.learners.iter().map(Learner::seen).collect();
        let histories = self.communicator.announce("starting to train", format!("{is_warm} {seen:?}").as_bytes())?;
        if self.communicator.size() > 1 && (is_warm || histories.iter().any(|history| *history != histories[0])) {
            for learner in &self.learners {
                learner.restore(&self.communicator.broadcast(&learner.checkpoint()?)?)?;
            }
        }
        let offset = self.communicator.rank() as u64 * DRAWS_EACH;
        let random = self.model.iter().flat_map(|(function, _)| random_ops(function));
        random.for_each(|op| op.set_draws(op.draws() % DRAWS_EACH + offset));
        self.learners.iter().try_for_each(|learner| learner.blocks().map_or(Ok(()), |blocks| blocks.begin(learner)))?;
        self.enter(Stage::Sharing);
        Ok(())
    }
}

fn digest(array: &Array) -> Result<[u8; 8]> {
    let mut hasher = DefaultHasher::new();
    with_element!(array.data_type(), T => hasher.write(bytemuck::cast_slice(&array.values::<T>()?)));
    Ok(hasher.finish().to_le_bytes())
}
