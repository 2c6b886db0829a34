//! A loop is a strongly connected component of the graph.
//!
//! What lies on no cycle, such as an input's projection or a weight's gradient, is thereby outside every loop, and
//! runs once for the whole minibatch.

use cinetik_core::{Result, ensure, invalid};
use cinetik_ir::{Op, Scalar};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::work::{Cycle, Graph};

/// Marks the nodes on cycles, and checks that each cycle can run one time step after another.
pub fn find(graph: &mut Graph) -> Result<()> {
    let mut edges = DiGraph::<(), ()>::new();
    graph.nodes.iter().for_each(|_| _ = edges.add_node(()));
    for (id, work) in graph.nodes.iter().enumerate() {
        work.needs().for_each(|need| _ = edges.add_edge(NodeIndex::new(need), NodeIndex::new(id), ()));
    }
    for component in petgraph::algo::kosaraju_scc(&edges) {
        let members: Vec<usize> = component.into_iter().map(NodeIndex::index).collect();
        if members.len() > 1 || graph.nodes[members[0]].needs().any(|need| need == members[0]) {
            graph.cycles.push(check(graph, &members)?);
            members.into_iter().for_each(|id| graph.nodes[id].cycle = Some(graph.cycles.len() - 1));
        }
    }
    Ok(())
}

fn check(graph: &Graph, members: &[usize]) -> Result<Cycle> {
    let mut shifts = members.iter().filter_map(|&id| Some((id, graph.shift(id).filter(|&offset| offset != 0)?)));
    let (first, offset) = shifts.next().ok_or_else(|| invalid!("the graph has a cycle without a delay"))?;
    let cycle = Cycle { steps: graph.nodes[first].ty.space, forward: offset > 0 };
    let one_way = shifts.all(|(_, offset)| (offset > 0) == cycle.forward);
    ensure!(one_way, "a loop goes through both past_value and future_value");
    let moves_rows =
        |id: usize| matches!(graph.nodes[id].op, Op::Rows { .. }) && graph.shift(id).is_none_or(|by| by == 0);
    let stepwise = members.iter().all(|&id| graph.nodes[id].ty.space == cycle.steps && !moves_rows(id));
    ensure!(stepwise, "a loop goes through an op that needs whole sequences, such as a reduction over one");
    Ok(cycle)
}

/// Takes into a loop the maps that only it uses, and the copies of what it computes. They fuse with its other maps,
/// and no buffer has to hold all their steps.
pub fn widen(graph: &mut Graph) {
    let users = graph.users();
    let mut pending: Vec<usize> = (0..graph.nodes.len()).collect();
    while let Some(id) = pending.pop() {
        let work = &graph.nodes[id];
        if work.cycle.is_some() || !matches!(work.op, Op::Map(_)) {
            continue;
        }
        let cycle_of = |id: &usize| graph.nodes[*id].cycle;
        let only_user =
            users[id].first().and_then(cycle_of).filter(|&it| users[id].iter().all(|u| cycle_of(u) == Some(it)));
        let is_piece = work.op == Op::Map(Scalar::Copy) && work.target.is_some() && work.after.is_empty();
        let source = is_piece.then(|| cycle_of(&work.reads[0].buffer)).flatten();
        if let Some(cycle) = source.or(only_user).filter(|&cycle| graph.cycles[cycle].steps == work.ty.space) {
            pending.extend(work.needs());
            graph.nodes[id].cycle = Some(cycle);
        }
    }
}
