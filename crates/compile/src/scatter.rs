//! Plain gradient descent on a table needs no gradient of the table: each use of a row can step that row itself.
//!
//! That spares a call the search for the touched rows, the transposing of the sparse input, and three passes.

use cinetik_ir::plan::View;
use cinetik_ir::{MapId, Op, RowMap, Scalar, Type};

use crate::work::{Graph, Work};

/// Turns each `table[touched] -= rate * gradient[touched]` into [`Op::SubtractRows`].
pub fn descents(graph: &mut Graph) {
    let users = graph.users();
    for id in 0..graph.nodes.len() {
        if let Some((work, replaced)) = descent(graph, &users, id) {
            graph.nodes[id] = work;
            replaced.into_iter().for_each(|node| _ = graph.remove(node));
        }
    }
}

/// The new node, and those that it makes needless.
fn descent(graph: &Graph, users: &[Vec<usize>], id: usize) -> Option<(Work, [usize; 4])> {
    let assign = &graph.nodes[id];
    let (Op::Assign { rows: Some(picked), .. }, Some(table)) = (&assign.op, &assign.target) else { return None };
    // The node that a view is all of, if only `user` and the assignment have to do with it.
    let own = |view: &View, user: usize| {
        let is_own = users[view.buffer].iter().all(|&it| it == user || !graph.reads(it, view.buffer))
            && !graph.outputs.contains(&view.buffer);
        (is_own && graph.is_whole(view, assign.ty.space)).then_some(view.buffer)
    };
    let with = |node: usize, function| (graph.nodes[node].op == Op::Map(function)).then(|| &graph.nodes[node].reads);
    let next = own(&assign.reads[0], id)?;
    let [old, step] = [0, 1].map(|i| own(&with(next, Scalar::Sub)?[i], next));
    let (old, step) = (old?, step?);
    let factors = with(step, Scalar::Mul)?;
    let rate = factors.iter().position(|view| matches!(graph.nodes[view.buffer].op, Op::Scalar(_)))?;
    let gradient = own(&factors[1 - rate], step)?;

    let (Op::Rows { map: taken, .. }, &Op::Rows { map, width }) = (&graph.nodes[old].op, &graph.nodes[gradient].op)
    else {
        return None;
    };
    let describe = |map: MapId| &graph.signature.maps[map.0];
    let RowMap::Transposed(compact) = *describe(map) else { return None };
    let RowMap::Compact { map, .. } = *describe(compact) else { return None };
    (taken == picked && graph.nodes[old].reads[0].buffer == table.buffer).then(|| {
        let rate = View::dense(factors[rate].buffer, &Type::single([]));
        let reads = vec![graph.nodes[gradient].reads[0].clone(), rate];
        let work = Work { op: Op::SubtractRows { map, width }, ty: Type::single([]), reads, ..assign.clone() };
        (work, [next, old, step, gradient])
    })
}
