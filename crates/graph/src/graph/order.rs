//! Puts the nodes of a graph with loops in the order in which their types can be inferred.

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

/// Node `to` reads node `from`, at another step of a sequence if `delayed`.
pub(crate) struct Edge {
    pub from: usize,
    pub to: usize,
    pub delayed: bool,
}

/// One node, or all the nodes of a loop in the order of one step.
pub(crate) struct Group {
    pub members: Vec<usize>,
    pub is_loop: bool,
}

/// Groups the nodes `0..count`, each group after those it reads. The error is a node on a cycle without a delay.
pub(crate) fn groups(count: usize, edges: &[Edge]) -> Result<Vec<Group>, usize> {
    let graph_of = |keep: &dyn Fn(&Edge) -> bool| {
        let mut graph = DiGraph::<(), (), usize>::with_capacity(count, edges.len());
        (0..count).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges.iter().filter(|edge| keep(edge)).map(|edge| (edge.from, edge.to)));
        graph
    };
    let whole = graph_of(&|_| true);
    let mut rank = vec![0; count];
    let step = toposort(&graph_of(&|edge| !edge.delayed), None).map_err(|cycle| cycle.node_id().index())?;
    step.into_iter().enumerate().for_each(|(place, node)| rank[node.index()] = place);
    let group = |nodes: Vec<NodeIndex<usize>>| {
        let is_loop = nodes.len() > 1 || whole.neighbors(nodes[0]).any(|reader| reader == nodes[0]);
        let mut members: Vec<_> = nodes.into_iter().map(NodeIndex::index).collect();
        members.sort_by_key(|&member| rank[member]);
        Group { members, is_loop }
    };
    Ok(kosaraju_scc(&whole).into_iter().rev().map(group).collect())
}
