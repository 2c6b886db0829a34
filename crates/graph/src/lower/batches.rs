//! Finds the batches that `to_batch` makes apart from the minibatch, which may therefore have another size.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::flat::Flat;
use crate::DynamicAxes;
use crate::primitives::OpCode;

/// For each slot that no op ties to an argument's batch or to a sequence, the number of the batch that it lies in.
pub(super) fn own_batches(flat: &Flat) -> FxHashMap<usize, usize> {
    if !flat.steps.iter().any(|step| step.code() == Some(OpCode::ToBatchAxis)) {
        return FxHashMap::default();
    }
    let (axes, minibatch) = (|slot: usize| &flat.slots[slot].ty.axes, flat.slots.len());
    let mut tied = UnionFind::new(minibatch + 1);
    for step in &flat.steps {
        let slots = step.inputs.iter().copied().chain(step.outputs.clone());
        let slots: Vec<_> = slots.filter(|&slot| *axes(slot) != DynamicAxes::None).collect();
        slots.iter().for_each(|&slot| _ = tied.union(slots[0], slot));
    }
    let batched = || (0..minibatch).filter(|&slot| *axes(slot) != DynamicAxes::None);
    let is_given = |slot: &usize| flat.slots[*slot].step.is_none() || axes(*slot).is_sequence();
    batched().filter(is_given).for_each(|slot| _ = tied.union(minibatch, slot));
    let mut numbers = FxHashMap::default();
    let number = |slot: usize| {
        let next = numbers.len();
        (slot, *numbers.entry(tied.find(slot)).or_insert(next))
    };
    batched().filter(|&slot| !tied.equiv(slot, minibatch)).map(number).collect()
}
