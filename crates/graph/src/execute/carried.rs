//! The state that recurrences take from one minibatch to the next, in a form that outlives a computation.

use std::sync::Arc;

use cinetik_core::{Dictionary, Result};
use parking_lot::Mutex;

use super::call::Histories;
use super::history::History;
use crate::primitives::Primitive;
use crate::{Function, Item, Operation};

/// What the delays of a graph have seen last. Clones share it.
#[derive(Clone, Default)]
pub struct Carried(pub(super) Arc<Mutex<Histories>>);

/// The id of each delay that looks back, and how far it does.
fn delays(function: &Function) -> Vec<(usize, usize)> {
    let delay = |item| {
        let Item::Function(op) = item else { return None };
        let Operation::Primitive(Primitive::Delay(delay)) = op.operation() else { return None };
        Some((op.id(), delay.offset.try_into().ok()?))
    };
    function.search(usize::MAX).into_iter().filter_map(delay).collect()
}

impl Carried {
    /// A dictionary for each delay of `function`.
    pub fn checkpoint(&self, function: &Function) -> Result<Vec<Dictionary>> {
        let histories = self.0.lock().clone();
        let stored = |(id, offset)| histories.get(&id).map_or(Ok(Dictionary::new()), |it| it.checkpoint(offset));
        delays(function).into_iter().map(stored).collect()
    }

    /// The inverse of [`Carried::checkpoint`]. What was saved for a graph with other delays is left out.
    pub fn restored(function: &Function, stored: &[&Dictionary]) -> Result<Self> {
        let delays = delays(function);
        let known = delays.iter().zip(stored).filter(|(_, it)| delays.len() == stored.len() && !it.is_empty());
        let histories = known.map(|(&(id, _), stored)| Ok((id, History::restored(stored)?))).collect::<Result<_>>()?;
        Ok(Self(Arc::new(Mutex::new(histories))))
    }

    /// Takes the state of `other`.
    pub fn set(&self, other: &Self) {
        let histories = other.0.lock().clone();
        *self.0.lock() = histories;
    }
}
