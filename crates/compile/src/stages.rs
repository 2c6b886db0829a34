//! Sorts kernels into stages, so that a block of rows can go through many kernels while it is in the cache, and
//! threads meet only between stages.

use cinetik_ir::plan::{Kernel, Schedule, Stage};
use cinetik_ir::{Op, Role, Space};
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;

use crate::fuse::Group;
use crate::work::Graph;

/// A kernel, or all those of a loop.
struct Unit {
    schedule: Schedule,
    members: Vec<usize>,
    kernels: Vec<Kernel>,
    /// The units that come first, and for each whether a row needs no more of it than the same row.
    needs: Vec<(usize, bool)>,
}

/// The stage that a node runs in, and its schedule.
pub type Place = Option<(usize, Schedule)>;

/// The stages, and the place of each node.
pub fn schedule(graph: &Graph, groups: Vec<Group>) -> (Vec<Stage>, Vec<Place>) {
    let mut places = vec![None; graph.nodes.len()];
    let mut units = units(graph, groups);
    let (mut stages, mut done) = (Vec::<Stage>::new(), vec![false; units.len()]);
    let mut run = |units: &mut [Unit], done: &mut [bool], chosen: &[usize]| {
        chosen.iter().for_each(|&unit| done[unit] = true);
        let schedule = units[chosen[0]].schedule;
        let kernels = chosen.iter().flat_map(|&unit| std::mem::take(&mut units[unit].kernels));
        match stages.last_mut() {
            Some(last) if last.schedule == schedule && matches!(schedule, Schedule::Weights | Schedule::Whole) => {
                last.kernels.extend(kernels);
            }
            _ => stages.push(Stage { schedule, kernels: kernels.collect(), local: 0 }),
        }
        chosen
            .iter()
            .flat_map(|&unit| &units[unit].members)
            .for_each(|&id| places[id] = Some((stages.len(), schedule)));
    };
    let mut pending: Vec<usize> = (0..units.len()).collect();
    while !pending.is_empty() {
        // Whole kernels go as soon as they can: they turn large values, which then are free, into small ones.
        for schedule in [Schedule::Weights, Schedule::Whole] {
            for &unit in &pending {
                if units[unit].schedule == schedule && units[unit].needs.iter().all(|need| done[need.0]) {
                    run(&mut units, &mut done, &[unit]);
                }
            }
        }
        if let Some(&first) = pending.iter().find(|&&unit| !done[unit]) {
            let chosen = match units[first].schedule {
                Schedule::Rows(_) => companions(&units, &done, &pending, first),
                _ => vec![first],
            };
            run(&mut units, &mut done, &chosen);
        }
        pending.retain(|&unit| !done[unit]);
    }
    stages.retain(|stage| !stage.kernels.is_empty());
    (stages, places)
}

/// The units that can run on a block of rows together with `first`, and that share values with it.
fn companions(units: &[Unit], done: &[bool], pending: &[usize], first: usize) -> Vec<usize> {
    let (mut possible, mut linked) = (vec![false; units.len()], UnionFind::new(units.len()));
    for &unit in pending.iter().filter(|&&unit| !done[unit] && units[unit].schedule == units[first].schedule) {
        let waits = || units[unit].needs.iter().filter(|need| !done[need.0]);
        if waits().all(|&(need, same_row)| same_row && possible[need]) {
            possible[unit] = true;
            waits().for_each(|need| _ = linked.union(unit, need.0));
        }
    }
    pending.iter().copied().filter(|&unit| possible[unit] && linked.equiv(unit, first)).collect()
}

fn units(graph: &Graph, groups: Vec<Group>) -> Vec<Unit> {
    let changing = changing(graph);
    let mut units: Vec<Unit> = Vec::new();
    let (mut unit_of, mut last_cycle) = (vec![None; graph.nodes.len()], None);
    for Group { members, kernel } in groups {
        let cycle = graph.nodes[members[0]].cycle;
        if cycle.is_none() || cycle != last_cycle {
            let schedule = schedule_of(graph, members[0]);
            units.push(Unit { schedule, members: Vec::new(), kernels: Vec::new(), needs: Vec::new() });
        }
        last_cycle = cycle;
        let this = units.len() - 1;
        let mut on_weights = units[this].schedule == Schedule::Whole;
        members.iter().for_each(|&id| unit_of[id] = Some(this));
        for &id in &members {
            on_weights &= !changing.contains(&id) && graph.space(id) == Space::Single;
            for need in graph.nodes[id].needs() {
                on_weights &= !changing.contains(&need);
                if let Some(unit) = unit_of[need].filter(|&unit| unit != this) {
                    on_weights &= units[unit].schedule == Schedule::Weights;
                    units[this].needs.push((unit, needs_same_row(graph, id, need)));
                }
            }
        }
        units[this].members.extend(members);
        if on_weights {
            units[this].schedule = Schedule::Weights;
        }
        let is_empty =
            |kernel: &Kernel| !kernel.writes.is_empty() && kernel.writes.iter().all(|view| view.width() == 0);
        units[this].kernels.extend(kernel.filter(|kernel| !is_empty(kernel)));
    }
    units
}

/// The nodes that must be read or run anew in each call, whatever they need.
fn changing(graph: &Graph) -> FxHashSet<usize> {
    let mut changing: FxHashSet<usize> = graph.outputs.iter().copied().collect();
    for (id, work) in graph.nodes.iter().enumerate() {
        match work.op {
            Op::Input(index) if graph.signature.inputs[index].role == Role::Weight => {}
            Op::Input(_) | Op::Scalar(_) | Op::Random(_) | Op::Host(_) | Op::Dense(_) | Op::Rows { .. } => {
                changing.insert(id);
            }
            _ => {}
        }
        let target = work.target.as_ref().map(|view| view.buffer);
        if let Some(target) = target.filter(|&it| graph.nodes[it].is_given() || graph.outputs.contains(&it)) {
            changing.extend([id, target]);
        }
    }
    changing
}

fn schedule_of(graph: &Graph, id: usize) -> Schedule {
    let work = &graph.nodes[id];
    match (work.cycle.map(|cycle| graph.cycles[cycle]), &work.op, graph.space(id)) {
        (Some(cycle), ..) => Schedule::Loop { steps: cycle.steps, forward: cycle.forward },
        (_, _, Space::Single) | (_, Op::Host(_), _) => Schedule::Whole,
        _ if graph.is_large_sum(id) => Schedule::Whole,
        (.., space) => Schedule::Rows(space),
    }
}

fn needs_same_row(graph: &Graph, user: usize, need: usize) -> bool {
    let (first, second) = (&graph.nodes[need], &graph.nodes[user]);
    let is_read = graph.reads(user, need);
    let same_row = match (&first.op, &second.op) {
        (_, Op::Rows { .. }) => false,
        // Rows of a table may be put back while others are still being taken through the same map.
        (Op::Rows { map, .. }, Op::Assign { rows, .. }) if !is_read => *rows == Some(*map),
        (_, Op::Concat { .. }) => true,
        _ => is_read,
    };
    same_row && first.ty.space == graph.space(user)
}
