//! Frees loops, whose members keep one another's reference counts above zero.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::node::{Node, NodeRef};
use crate::Variable;

/// The nodes of a loop, each with the number of references that the loop itself holds to it. Empty once broken.
pub(super) struct Ring(Mutex<Vec<(Weak<Node>, usize)>>);

impl Ring {
    /// Records a strongly connected set of nodes. It supersedes the rings of any smaller loops inside.
    pub fn record(members: &[NodeRef]) {
        let mut edges: FxHashMap<usize, usize> = FxHashMap::default();
        for member in members {
            let inputs = member.inputs.read();
            inputs.iter().filter_map(Variable::node).for_each(|input| *edges.entry(input.id()).or_default() += 1);
        }
        let counts = members.iter().map(|member| (member.downgrade(), edges[&member.id()]));
        let ring = Arc::new(Self(Mutex::new(counts.collect())));
        members.iter().for_each(|member| *member.ring.lock() = Some(ring.clone()));
    }

    pub fn is_whole(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Gives up a reference to a member, and returns the node if it was the last. If none is left from outside the
    /// loop, the members' inputs move to `edges` for the caller to drop.
    pub fn release(&self, member: Arc<Node>, edges: &mut Vec<Variable>) -> Option<Node> {
        // Counts fall only under this lock, so a thread that holds any member is seen to hold one.
        let mut members = self.0.lock();
        let last = Arc::into_inner(member);
        match members.iter().position(|(member, inside)| member.strong_count() > *inside) {
            // The member that is held now is likely to be held next time, which ends that search at once.
            Some(held) => members.swap(0, held),
            None => {
                members.drain(..).filter_map(|(member, _)| member.upgrade()).for_each(|member| {
                    edges.append(&mut member.inputs.write());
                });
            }
        }
        last
    }
}
