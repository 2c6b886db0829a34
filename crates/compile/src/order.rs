//! Puts the nodes in one line, with each loop's nodes together.
//!
//! Maps keep the order in which they were built, and all else waits until something needs it. So as little as
//! possible comes between maps that could fuse.

use cinetik_core::{Result, ensure};
use cinetik_ir::{ConvPass, Op, Scalar};
use rustc_hash::FxHashMap;

use crate::work::Graph;

pub fn order(graph: &Graph) -> Result<Vec<usize>> {
    let mut preferred: Vec<usize> = (0..graph.nodes.len()).collect();
    // A host op follows what it reads, so that a gradient sets out for the other workers before the next is made.
    preferred
        .sort_by_key(|&id| if let Op::Host(_) = graph.nodes[id].op { graph.nodes[id].needs().max() } else { Some(id) });
    preferred.sort_by_key(|&id| match &graph.nodes[id] {
        work if work.copy_of.is_some() => usize::MAX,
        // A copy follows its source, which can then store straight to where the copy would.
        work if work.op == Op::Map(Scalar::Copy) => {
            Some(work.reads[0].buffer).filter(|&source| graph.fused_width(source).is_some()).unwrap_or(usize::MAX)
        }
        _ => graph.fused_width(id).map_or(usize::MAX, |_| id),
    });
    let mut members = vec![Vec::new(); graph.cycles.len()];
    preferred.iter().for_each(|&id| graph.nodes[id].cycle.into_iter().for_each(|cycle| members[cycle].push(id)));

    // Seen from outside, a loop is its first member.
    let head = |id: usize| graph.nodes[id].cycle.map_or(id, |cycle| members[cycle][0]);
    let outside = |id: usize| match graph.nodes[id].cycle {
        Some(cycle) => {
            let needs = members[cycle].iter().flat_map(|&member| graph.nodes[member].needs());
            needs.map(head).filter(|&need| need != id).collect()
        }
        None => graph.nodes[id].needs().map(head).collect(),
    };
    let inside = |id: usize| {
        let this_turn =
            |need: &usize| graph.nodes[*need].cycle == graph.nodes[id].cycle && !graph.is_delayed(id, *need);
        graph.nodes[id].needs().filter(this_turn).collect()
    };

    let (mut order, mut marks) = (Vec::new(), vec![Mark::New; graph.nodes.len()]);
    for id in needs_first(preferred.iter().map(|&id| head(id)), outside, &mut marks.clone())? {
        match graph.nodes[id].cycle {
            Some(cycle) => order.extend(needs_first(members[cycle].iter().copied(), inside, &mut marks)?),
            None => order.push(id),
        }
    }
    hoist_sums(graph, &mut order);
    Ok(order)
}

/// A layer's gradient goes into a product, for the layer before, and into sums, for its own weights. The sums would
/// wait for the update. They go right before the product instead, while the gradient is in the cache.
fn hoist_sums(graph: &Graph, order: &mut [usize]) {
    let mut keys = vec![(0, 0); graph.nodes.len()];
    order.iter().enumerate().for_each(|(position, &id)| keys[id] = (position, 2));
    let mut products = FxHashMap::default();
    for &id in order.iter().filter(|&&id| graph.nodes[id].cycle.is_none()) {
        let work = &graph.nodes[id];
        let is_small_sum = graph.space(id) != work.ty.space && !graph.is_large_sum(id);
        let rank = match work.op {
            Op::MatMul | Op::Conv { pass: ConvPass::Input, .. } => {
                products.entry(work.reads[0].buffer).or_insert(keys[id].0);
                continue;
            }
            Op::Reduce(_) if is_small_sum => 0,
            Op::Outer | Op::Conv { .. } if is_small_sum => 1,
            _ => continue,
        };
        let Some(&position) = products.get(&work.reads[rank].buffer) else { continue };
        // Maps that are computed again for the sum move with it.
        let (mut moved, mut next) = (vec![id], 0);
        while let Some(&user) = moved.get(next).filter(|&&it| it == id || graph.nodes[it].copy_of.is_some()) {
            moved.extend(
                graph.nodes[user]
                    .needs()
                    .filter(|&need| keys[need] > (position, rank) && !graph.nodes[need].is_given()),
            );
            next += 1;
        }
        if next == moved.len() && moved.iter().all(|&it| graph.nodes[it].cycle.is_none()) {
            moved.into_iter().for_each(|it| keys[it] = (position, if it == id { rank } else { 0 }));
        }
    }
    order.sort_by_key(|&id| keys[id]);
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Done,
}

/// The `roots` in order, each after all that it `needs`.
fn needs_first(
    roots: impl Iterator<Item = usize>,
    needs: impl Fn(usize) -> Vec<usize>,
    marks: &mut [Mark],
) -> Result<Vec<usize>> {
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for root in roots {
        stack.push((root, Mark::Open));
        while let Some((id, mark)) = stack.pop() {
            match (marks[id], mark) {
                (Mark::Done, _) => continue,
                (_, Mark::Done) => order.push(id),
                (before, _) => {
                    ensure!(before == Mark::New, "the graph has a cycle without a delay");
                    stack.push((id, Mark::Done));
                    stack.extend(needs(id).into_iter().rev().map(|need| (need, Mark::Open)));
                }
            }
            marks[id] = mark;
        }
    }
    Ok(order)
}
