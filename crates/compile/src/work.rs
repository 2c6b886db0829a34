//! The graph that the passes share: only nodes that hold or compute something, reading one another through views.

use cinetik_ir::plan::{SMALL_KERNEL, SMALL_SUM, View};
use cinetik_ir::{ConvPass, Op, RowMap, Signature, Space, Type};

/// A node. Its position in the graph also names the buffer that holds its value.
#[derive(Clone, Debug)]
pub struct Work {
    pub op: Op,
    pub ty: Type,
    pub reads: Vec<View>,
    /// Where the value goes, if not to the node's own buffer: into a concatenation, or over an input.
    pub target: Option<View>,
    /// Nodes that must run first, although their values are not read.
    pub after: Vec<usize>,
    /// The loop that it runs in.
    pub cycle: Option<usize>,
    /// The node whose value it computes again, for a later stage.
    pub copy_of: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cycle {
    pub steps: Space,
    pub forward: bool,
}

pub struct Graph {
    pub signature: Signature,
    pub nodes: Vec<Work>,
    pub outputs: Vec<usize>,
    pub cycles: Vec<Cycle>,
}

impl Work {
    pub fn new(op: Op, ty: Type, reads: Vec<View>) -> Self {
        Self { op, ty, reads, target: None, after: Vec::new(), cycle: None, copy_of: None }
    }

    /// The nodes that must run first.
    pub fn needs(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        self.reads.iter().map(|view| view.buffer).chain(self.after.iter().copied())
    }

    /// Whether the value is there before the first kernel runs.
    pub fn is_given(&self) -> bool {
        matches!(self.op, Op::Input(_) | Op::Scalar(_) | Op::Literal(_) | Op::Const(_))
    }
}

impl Graph {
    pub fn push(&mut self, work: Work) -> usize {
        self.nodes.push(work);
        self.nodes.len() - 1
    }

    /// Takes out a node that nothing reads any more. The others keep their positions.
    pub fn remove(&mut self, id: usize) -> Work {
        let unused = Work::new(Op::Const(0), self.nodes[id].ty.clone(), Vec::new());
        std::mem::replace(&mut self.nodes[id], unused)
    }

    /// For each node, those that need it, once per need.
    pub fn users(&self) -> Vec<Vec<usize>> {
        let mut users = vec![Vec::new(); self.nodes.len()];
        self.nodes.iter().enumerate().for_each(|(id, work)| work.needs().for_each(|need| users[need].push(id)));
        users
    }

    pub fn reads(&self, user: usize, need: usize) -> bool {
        self.nodes[user].reads.iter().any(|view| view.buffer == need)
    }

    /// The offset of a shift.
    pub fn shift(&self, id: usize) -> Option<isize> {
        let Op::Rows { map, .. } = self.nodes[id].op else { return None };
        if let RowMap::Shift { offset, .. } = self.signature.maps[map.0] { Some(offset) } else { None }
    }

    /// Whether `user` reads `need` from an earlier turn of the loop that both are in.
    pub fn is_delayed(&self, user: usize, need: usize) -> bool {
        let cycle = self.nodes[user].cycle;
        cycle.is_some() && cycle == self.nodes[need].cycle && self.shift(user).is_some_and(|offset| offset != 0)
    }

    /// The space whose rows a node goes through: its arguments' if it sums over them.
    pub fn space(&self, id: usize) -> Space {
        let work = &self.nodes[id];
        match work.op {
            Op::Reduce(_)
            | Op::Outer
            | Op::Scatter
            | Op::SubtractRows { .. }
            | Op::Conv { pass: ConvPass::Kernel, .. } => {
                work.reads.iter().fold(work.ty.space, |space, view| space.join(self.nodes[view.buffer].ty.space))
            }
            _ => work.ty.space,
        }
    }

    /// Whether a node's sum over rows is too large for each thread to keep one of its own.
    pub fn is_large_sum(&self, id: usize) -> bool {
        let work = &self.nodes[id];
        match work.op {
            Op::Outer => work.ty.width() > SMALL_SUM,

            Op::Conv { pass: ConvPass::Kernel, .. } => work.ty.width() > SMALL_KERNEL,
            Op::Scatter | Op::SubtractRows { .. } => self.space(id) != work.ty.space,
            _ => false,
        }
    }

    /// The length of the lines that a node works on, if it can be part of a fused kernel.
    pub fn fused_width(&self, id: usize) -> Option<usize> {
        let work = &self.nodes[id];
        match work.op {
            Op::Map(_) => Some(work.ty.line()),
            Op::Reduce(_) => {
                let (length, _) = work.reads[0].line();
                let on_lines = work.ty.line() == 1 && work.reads[0].width() == work.ty.width() * length;
                (on_lines && self.space(id) == work.ty.space).then_some(length)
            }
            _ => None,
        }
    }

    /// Whether `view`, read for the rows of `space`, is all of its node's value, line for line.
    pub fn is_whole(&self, view: &View, space: Space) -> bool {
        let ty = &self.nodes[view.buffer].ty;
        ty.space == space && view.is_dense(space) && view.width() == ty.width() && view.line().0 == ty.line()
    }
}
