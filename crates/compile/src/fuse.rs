//! Fusion: sums go into the products before them, and maps and line reductions gather into kernels.

use cinetik_ir::plan::{Fused, Instruction, Kernel, Step, Task, View};
use cinetik_ir::{Op, Scalar, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::work::Graph;

/// Bounds a kernel's registers, and the time that a GPU's compiler takes over it.
const MOST_MEMBERS: usize = 160;

/// Nodes that run as one kernel. Concatenations and the results of host ops need none.
pub struct Group {
    pub members: Vec<usize>,
    pub kernel: Option<Kernel>,
}

/// Turns `x W + y` into one product that starts from `y`.
pub fn addends(graph: &mut Graph) {
    let users = graph.users();
    for id in 0..graph.nodes.len() {
        let sum = &graph.nodes[id];
        if sum.op != Op::Map(Scalar::Add) {
            continue;
        }
        let folds = |side: &usize| {
            let (view, addend, space) = (&sum.reads[*side], &sum.reads[1 - side], sum.ty.space);
            let product = &graph.nodes[view.buffer];
            (&product.op, product.reads.len(), product.cycle) == (&Op::MatMul, 2, sum.cycle)
                && users[view.buffer].iter().filter(|&&user| graph.reads(user, view.buffer)).count() == 1
                && !graph.outputs.contains(&view.buffer)
                && graph.is_whole(view, space)
                && product.ty.width() == sum.ty.width()
                && (addend.line() == (sum.ty.line(), 1) || sum.ty.line() == 1)
                && addend.matrix(space).is_some()
        };
        if let Some(side) = (0..2).rev().find(folds) {
            let (product, addend) = (sum.reads[side].buffer, sum.reads[1 - side].clone());
            let mut reads = graph.remove(product).reads;
            reads.push(addend);
            (graph.nodes[id].op, graph.nodes[id].reads) = (Op::MatMul, reads);
            for &user in &users[product] {
                graph.nodes[user].after.iter_mut().filter(|need| **need == product).for_each(|need| *need = id);
            }
        }
    }
}

/// The lines that a fused kernel goes through, but for their width.
type Lines = (Option<usize>, Space, usize);

/// A group while it grows, from its last member backwards. It runs where that member stands in the order.
struct Open {
    members: Vec<usize>,
    lines: Option<Lines>,
    width: usize,
    reads: FxHashSet<usize>,
}

impl Open {
    fn admits(&self, lines: Lines, width: usize) -> bool {
        let widths_agree = width == self.width || width == 1 || self.width == 1;
        self.lines == Some(lines) && widths_agree && self.members.len() < MOST_MEMBERS
    }
}

/// Groups the nodes, in an order in which the groups can run.
///
/// Going backwards, each map moves down into the first group that uses it, or failing that into the nearest group
/// with the same lines. It never passes a user, so no cycle of groups can form.
pub fn groups(graph: &Graph, order: &[usize]) -> Vec<Group> {
    let users = graph.users();
    let (spans, mut open) = (spans(graph, order), Vec::<Open>::new());
    let mut group_of: Vec<Option<usize>> = vec![None; graph.nodes.len()];
    let mut nearest: FxHashMap<(Lines, usize), usize> = FxHashMap::default();
    for &id in order.iter().rev().filter(|&&id| !graph.nodes[id].is_given()) {
        let work = &graph.nodes[id];
        let (lines, width) = ((work.cycle, work.ty.space, work.ty.lines()), graph.fused_width(id));
        let home = width.and_then(|width| {
            let users = || users[id].iter().copied().filter(|&user| !graph.is_delayed(user, id));
            let first = users().filter_map(|user| group_of[user]).max();
            let with_user = first.filter(|&group| {
                let mut there = users().filter(|&user| group_of[user] == Some(group));
                open[group].admits(lines, width) && there.all(|user| can_share(graph, id, user))
            });
            // Unrelated single values, such as two parameters, stay apart, each to run when it is ready.
            let related = |group: usize| work.reads.iter().any(|view| open[group].reads.contains(&view.buffer));
            let beside = nearest.get(&(lines, spans[id])).copied().filter(|&group| {
                Some(group) > first && open[group].admits(lines, width) && (lines.1 != Space::Single || related(group))
            });
            with_user.or(beside)
        });
        let group = home.unwrap_or_else(|| {
            open.push(Open { members: Vec::new(), lines: width.map(|_| lines), width: 1, reads: FxHashSet::default() });
            open.len() - 1
        });
        group_of[id] = Some(group);
        open[group].members.push(id);
        if let Some(width) = width {
            let it = &mut open[group];
            it.width = if width == 1 { it.width } else { width };
            let is_tensor = |buffer: &usize| !matches!(graph.nodes[*buffer].op, Op::Const(_) | Op::Scalar(_));
            it.reads.extend(work.reads.iter().map(|view| view.buffer).filter(is_tensor));
            let known = nearest.entry((lines, it.width)).or_insert(group);
            *known = group.max(*known);
        }
    }

    let outputs: FxHashSet<usize> = graph.outputs.iter().copied().collect();
    let escapes = |id: usize| {
        outputs.contains(&id) || users[id].iter().any(|&user| group_of[user] != group_of[id] && graph.reads(user, id))
    };
    let close = |mut group: Open| {
        group.members.reverse();
        let kernel = match group.lines {
            Some(_) => Some(fused(graph, &group.members, group.width, &escapes)),
            None => primitive(graph, group.members[0], &users),
        };
        Group { members: group.members, kernel }
    };
    open.into_iter().rev().map(close).collect()
}

/// For each node, the width of the lines that it works on, or that it has one value for because a reduction did.
fn spans(graph: &Graph, order: &[usize]) -> Vec<usize> {
    let mut spans = vec![1; graph.nodes.len()];
    for &id in order {
        let inherited =
            || graph.nodes[id].needs().filter(|&need| can_share(graph, need, id)).map(|need| spans[need]).max();
        spans[id] = match graph.fused_width(id) {
            Some(1) => inherited().unwrap_or(1),
            width => width.unwrap_or(1),
        };
    }
    spans
}

/// Whether `user` depends on `need` only line by line, so that both can be in one kernel.
fn can_share(graph: &Graph, need: usize, user: usize) -> bool {
    let (first, second) = (&graph.nodes[need], &graph.nodes[user]);
    let overwritten = second.target.as_ref().map(|view| view.buffer);
    let values = second.reads.iter().filter(|view| view.buffer == need);
    let mut views = values.chain(first.reads.iter().filter(|view| Some(view.buffer) == overwritten));
    views.all(|view| graph.is_whole(view, second.ty.space))
}

fn written(graph: &Graph, id: usize) -> View {
    graph.nodes[id].target.clone().unwrap_or_else(|| View::dense(id, &graph.nodes[id].ty))
}

fn primitive(graph: &Graph, id: usize, users: &[Vec<usize>]) -> Option<Kernel> {
    let work = &graph.nodes[id];
    let results = match work.op {
        Op::Concat { .. } | Op::Result(_) => return None,
        Op::Host(_) => {
            users[id].iter().copied().filter(|&user| matches!(graph.nodes[user].op, Op::Result(_))).collect()
        }
        _ => vec![id],
    };
    let writes = results.into_iter().map(|result| written(graph, result)).collect();
    Some(Kernel { space: graph.space(id), task: Task::Primitive(work.op.clone()), reads: work.reads.clone(), writes })
}

fn fused(graph: &Graph, members: &[usize], width: usize, escapes: &dyn Fn(usize) -> bool) -> Kernel {
    let (mut steps, mut reads, mut writes) = (Vec::<Step>::new(), Vec::<View>::new(), Vec::new());
    let (mut values, mut last) = (FxHashMap::<usize, usize>::default(), Vec::new());
    let add = |steps: &mut Vec<Step>, instruction, wide| {
        let step = Step { instruction, wide };
        steps.iter().position(|known| *known == step).unwrap_or_else(|| {
            steps.push(step);
            steps.len() - 1
        })
    };
    for &id in members {
        let work = &graph.nodes[id];
        let operand = |view: &View| match (values.get(&view.buffer), &graph.nodes[view.buffer].op, &work.op) {
            (Some(&value), ..) => value,
            (_, &Op::Const(bits), Op::Map(_)) => add(&mut steps, Instruction::Const(bits), false),
            _ => {
                let read = reads.iter().position(|known| known == view).unwrap_or(reads.len());
                reads.extend((read == reads.len()).then(|| view.clone()));
                add(&mut steps, Instruction::Load(read), view.line().0 != 1)
            }
        };
        let operands: Vec<usize> = work.reads.iter().map(operand).collect();
        let (first, wide) = (steps[operands[0]], work.ty.line() != 1);
        let value = match work.op {
            Op::Map(Scalar::Copy) if first.wide == wide && !matches!(first.instruction, Instruction::Load(_)) => {
                operands[0]
            }
            Op::Map(function) => {
                let operands = [0, 1, 2].map(|i| *operands.get(i).unwrap_or(&operands[0]));
                add(&mut steps, Instruction::Apply(function, operands), wide)
            }
            Op::Reduce(kind) => add(&mut steps, Instruction::Reduce(kind, operands[0]), false),
            _ => unreachable!("only maps and reductions are fused"),
        };
        values.insert(id, value);
        if work.target.is_some() || escapes(id) {
            writes.push(written(graph, id));
            let store = Step { instruction: Instruction::Store { write: writes.len() - 1, value }, wide };
            // A store over an input waits for the end, as later steps may still read what was there.
            if work.after.is_empty() { steps.push(store) } else { last.push(store) }
        }
    }
    steps.extend(last);
    let ty = &graph.nodes[members[0]].ty;
    Kernel { space: ty.space, task: Task::Fused(Fused { lines: ty.lines(), width, steps }), reads, writes }
}
