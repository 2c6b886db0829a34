//! Gives every value a home, and lets values that are never alive together share one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use cinetik_core::Array;
use cinetik_ir::plan::{Buffer, Home, Plan, Schedule, Stage, Task};
use cinetik_ir::{MapId, Op, Signature, Space};
use rustc_hash::FxHashMap;

use crate::work::Graph;

/// When a buffer is first and last used, as (stage, kernel).
struct Life {
    node: usize,
    span: RangeInclusive<(usize, usize)>,
    /// Whether a kernel reads rows other than the one at hand.
    read_across: bool,
}

/// Memory that buffers share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Area {
    Kept,
    Scratch(Space),
    Local(usize),
}

pub fn place(graph: Graph, mut stages: Vec<Stage>) -> Plan {
    let lives = number(&graph, &mut stages);
    let (users, steps_of) = (graph.users(), |offset: Option<isize>| offset.unwrap_or(0).max(0) as usize);
    let idle_steps = |&Life { node, .. }: &Life| {
        let unread = users[node].iter().map(|&user| steps_of(graph.shift(user).map(|offset| -offset))).min();
        (steps_of(graph.shift(node)), unread.filter(|_| !graph.outputs.contains(&node)).unwrap_or(0))
    };
    let idle_steps: Vec<(usize, usize)> = lives.iter().map(idle_steps).collect();
    let Graph { mut signature, nodes, outputs, .. } = graph;
    let mut areas: BTreeMap<Area, Allocator> = BTreeMap::new();
    let mut buffers = Vec::new();
    for (life, (zero_steps, unread_steps)) in lives.iter().zip(idle_steps) {
        let ty = &nodes[life.node].ty;
        let home = match (&nodes[life.node].op, outputs.iter().position(|&output| output == life.node)) {
            (&Op::Input(index), _) => Home::Input(index),
            (&Op::Literal(index), _) => Home::Literal(index),
            (Op::Scalar(_), _) => Home::Scalars,
            (&Op::Const(bits), _) => {
                signature.literals.push(Array::from(f64::from_bits(bits)));
                Home::Literal(signature.literals.len() - 1)
            }
            (_, Some(index)) => Home::Output(index),
            (_, None) => {
                let (area, span) = area(life, ty.space, &stages);
                let offset = areas.entry(area).or_default().take(ty.width(), span);
                match area {
                    Area::Kept => Home::Kept { offset },
                    Area::Scratch(_) => Home::Scratch { offset },
                    Area::Local(_) => Home::Local { offset },
                }
            }
        };
        buffers.push(Buffer { space: ty.space, width: ty.width(), home, zero_steps, unread_steps });
    }

    let (mut kept, mut scratch) = (0, Vec::new());
    for (area, Allocator { size, .. }) in areas {
        match area {
            Area::Kept => kept = size,
            Area::Scratch(space) => scratch.push((space, size)),
            Area::Local(stage) => stages[stage].local = size,
        }
    }
    let writes = stages.iter().flat_map(|stage| &stage.kernels).flat_map(|kernel| &kernel.writes);
    let input = |buffer: usize| if let Home::Input(index) = buffers[buffer].home { Some(index) } else { None };
    let mut assigned: Vec<usize> = writes.filter_map(|view| input(view.buffer)).collect();
    assigned.sort_unstable();
    let (maps, outputs) = (used_maps(&signature, &stages), outputs.iter().map(|&id| nodes[id].ty.clone()).collect());
    let mut readings = vec![0; buffers.len()];
    let reads = stages.iter().flat_map(|stage| &stage.kernels).flat_map(|kernel| &kernel.reads);
    reads.for_each(|view| readings[view.buffer] += 1);
    Plan { signature, outputs, assigned, maps, buffers, readings, scratch, kept, stages }
}

/// Renumbers the views' buffers, from nodes to the order of first use, and gives the life of each.
fn number(graph: &Graph, stages: &mut [Stage]) -> Vec<Life> {
    let (mut lives, mut numbers) = (Vec::<Life>::new(), FxHashMap::default());
    for (s, stage) in stages.iter_mut().enumerate() {
        let in_blocks = stage.schedule.rows().is_some();
        for (k, kernel) in stage.kernels.iter_mut().enumerate() {
            let across = matches!(kernel.task, Task::Primitive(Op::Rows { .. }));
            // A thread may go on to the next kernel with its part of a product, while others still read the operands.
            let lingers = in_blocks && matches!(kernel.task, Task::Primitive(Op::MatMul | Op::Conv { .. }));
            let reads = kernel.reads.iter_mut().map(|view| (view, across, k + usize::from(lingers)));
            for (view, across, until) in reads.chain(kernel.writes.iter_mut().map(|view| (view, false, k))) {
                let node = view.buffer;
                if let Op::Scalar(index) = graph.nodes[node].op {
                    view.offset = index;
                }
                view.buffer = *numbers.entry(node).or_insert_with(|| {
                    lives.push(Life { node, span: (s, k)..=(s, k), read_across: false });
                    lives.len() - 1
                });
                let life = &mut lives[view.buffer];
                life.span = *life.span.start()..=(s, until).max(*life.span.end());
                life.read_across |= across;
            }
        }
    }
    lives
}

/// The area for a buffer, and the time for which it holds its place there.
fn area(life: &Life, space: Space, stages: &[Stage]) -> (Area, RangeInclusive<(usize, usize)>) {
    let (first, last) = (*life.span.start(), *life.span.end());
    let rows_of = |stage: usize| stages[stage].schedule.rows();
    if first.0 == last.0 && rows_of(first.0) == Some(space) && !life.read_across {
        return (Area::Local(first.0), life.span.clone());
    }
    if first.0 != last.0 && stages[first.0].schedule == Schedule::Weights {
        return (Area::Kept, (0, 0)..=(stages.len(), 0));
    }
    // Blocks and time steps are at different kernels of a stage at once, so there a life takes in the whole stage.
    let moment = |(stage, kernel): (usize, usize)| (stage, if rows_of(stage).is_some() { 0 } else { kernel });
    (Area::Scratch(space), moment(first)..=moment(last))
}

/// Hands out the lowest offset that is free for a span of time. Spans come in the order of their starts.
#[derive(Default)]
struct Allocator {
    /// The end, and the last moment, of the buffer at each offset.
    taken: BTreeMap<usize, (usize, (usize, usize))>,
    size: usize,
}

impl Allocator {
    fn take(&mut self, width: usize, span: RangeInclusive<(usize, usize)>) -> usize {
        let width = width.max(1).next_multiple_of(Home::ALIGNMENT);
        self.taken.retain(|_, (_, last)| *last >= *span.start());
        let mut offset = 0;
        for (&start, &(end, _)) in &self.taken {
            if start - offset >= width {
                break;
            }
            offset = end;
        }
        let end = offset.saturating_add(width);
        self.taken.insert(offset, (end, *span.end()));
        self.size = self.size.max(end);
        offset
    }
}

fn used_maps(signature: &Signature, stages: &[Stage]) -> Vec<MapId> {
    let mut used = vec![false; signature.maps.len()];
    for kernel in stages.iter().flat_map(|stage| &stage.kernels) {
        if let Task::Primitive(
            Op::Rows { map, .. } | Op::SubtractRows { map, .. } | Op::Dense(map) | Op::Assign { rows: Some(map), .. },
        ) = kernel.task
        {
            used[map.0] = true;
        }
    }
    for index in (0..used.len()).rev() {
        if used[index] {
            signature.maps[index].parts(&signature.touched).into_iter().for_each(|part| used[part.0] = true);
        }
    }
    (0..used.len()).filter(|&index| used[index]).map(MapId).collect()
}
