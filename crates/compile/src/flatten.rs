//! From a program to a [`Graph`]: drops what is not needed, turns view ops into strides, and adds a copy wherever a
//! kernel could not read or write in place.

use cinetik_core::{Result, invalid};
use cinetik_ir::plan::View;
use cinetik_ir::{Id, Op, Program, Scalar, Space, Type};
use rustc_hash::FxHashMap;

use crate::views;
use crate::work::{Graph, Work};

pub fn flatten(program: &Program) -> Result<Graph> {
    let graph =
        Graph { signature: program.signature.clone(), nodes: Vec::new(), outputs: Vec::new(), cycles: Vec::new() };
    let (needed, views) = (needed(program), vec![None; program.nodes.len()]);
    let (copies, inputs, inner) = (FxHashMap::default(), FxHashMap::default(), inner_concatenations(program));
    let mut pass = Flatten { program, graph, views, copies, inputs, inner: &inner };
    let real = program.ids().filter(|&id| needed[id.0] && !is_alias(&program[id].op) && !inner[id.0]);
    // Loops point ahead, so every node gets its place before any gets its operands.
    let places: Vec<(Id, usize)> = real.map(|id| (id, pass.declare(id))).collect();
    for (id, place) in places {
        pass.connect(id, place)?;
    }
    program.outputs.iter().try_for_each(|&id| pass.output(id))?;
    order_assignments(&mut pass.graph);
    Ok(pass.graph)
}

fn is_alias(op: &Op) -> bool {
    op.is_view() || matches!(op, Op::Later | Op::Proxy)
}

fn needed(program: &Program) -> Vec<bool> {
    let roots = program.outputs.iter().chain(&program.effects).copied();
    let mut needed =
        program.reached_from(roots, |node| if node.op == Op::Proxy { &node.args[..1] } else { &node.args });
    for id in program.ids() {
        match program[id].op {
            // A host op writes all its results, and an assignment needs its input's buffer.
            Op::Result(_) => needed[id.0] = needed[program[id].args[0].0],
            Op::Input(_) => needed[id.0] = true,
            _ => {}
        }
    }
    needed
}

/// Whether a large view would reach a fused kernel a few elements at a time, as a convolution's permuted gradient would.
fn has_short_runs(view: &View, space: Space) -> bool {
    let ((length, step), runs) = (view.line(), view.merged(0..view.shape.rank().saturating_sub(1)));
    let is_short = runs.last().is_some_and(|&(lines, _)| lines * length <= 64) && view.matrix(space).is_none();
    is_short && length > 1 && step > 1 && view.width() >= 4096 && runs.iter().all(|&(_, stride)| stride > 0)
}

/// For each node, whether it is a concatenation that only goes into another, to which its pieces can go instead.
fn inner_concatenations(program: &Program) -> Vec<bool> {
    let is_concat = |id: Id| matches!(program[id].op, Op::Concat { .. });
    let users = program.users();
    let is_inner = |id: Id| is_concat(id) && matches!(users[id.0][..], [user] if is_concat(user));
    let mut inner: Vec<bool> = program.ids().map(is_inner).collect();
    program.outputs.iter().chain(&program.effects).for_each(|id| inner[id.0] = false);
    inner
}

struct Flatten<'a> {
    program: &'a Program,
    graph: Graph,
    views: Vec<Option<View>>,
    copies: FxHashMap<(View, Space), View>,
    /// The place of each input.
    inputs: FxHashMap<usize, usize>,
    inner: &'a [bool],
}

impl Flatten<'_> {
    fn declare(&mut self, id: Id) -> usize {
        let node = &self.program[id];
        let place = self.graph.push(Work::new(node.op.clone(), node.ty.clone(), Vec::new()));
        self.views[id.0] = Some(View::dense(place, &node.ty));
        if let Op::Input(input) = node.op {
            self.inputs.insert(input, place);
        }
        place
    }

    /// The view that holds the value of `id`.
    fn view(&mut self, id: Id) -> Result<View> {
        let (mut chain, mut source) = (Vec::new(), id);
        let mut view = loop {
            if let Some(view) = &self.views[source.0] {
                break view.clone();
            }
            if chain.len() > self.views.len() {
                return Err(invalid!("the graph has a cycle without a delay"));
            }
            chain.push(source);
            source = self.program[source].args[0];
        };
        for id in chain.into_iter().rev() {
            let node = &self.program[id];
            while node.op.is_view() {
                if let Some(next) = views::apply(&node.op, &node.ty.shape, &view) {
                    view = next;
                    break;
                }
                view = self.copy(view, node.ty.space);
            }
            self.views[id.0] = Some(view.clone());
        }
        Ok(view)
    }

    fn push_copy(&mut self, view: View, space: Space) -> usize {
        self.graph.push(Work::new(Op::Map(Scalar::Copy), Type::new(space, &view.shape), vec![view]))
    }

    /// A dense copy of `view` with the rows of `space`, shared by all who ask.
    fn copy(&mut self, view: View, space: Space) -> View {
        let key = (view, space);
        if let Some(copy) = self.copies.get(&key) {
            return copy.clone();
        }
        let copy = View::dense(self.push_copy(key.0.clone(), space), &Type::new(space, &key.0.shape));
        self.copies.insert(key, copy.clone());
        copy
    }

    /// The view through which a node with this `op` and `ty` can read `arg`.
    fn operand(&mut self, op: &Op, ty: &Type, arg: Id) -> Result<View> {
        let (view, space) = (self.view(arg)?, self.program[arg].ty.space);
        // Kernels tell the rows that they go through from the buffers that they read.
        let has_rows = self.graph.nodes[view.buffer].ty.space == space;
        let fits = match op {
            Op::Map(function) => {
                let view = if *function != Scalar::Copy && has_short_runs(&view, space) {
                    // With an axis added it shares no lines with the map, and so stays a kernel that only copies.
                    let apart = View { shape: view.shape.append(&[1]), strides: view.strides.append(&[0]), ..view };
                    View::dense(self.copy(apart, space).buffer, &self.program[arg].ty)
                } else {
                    view
                };
                let narrow = ty.shape.rank() > 0 && view.line().0 == 1;
                let shape = if narrow { ty.shape.with_dim(ty.shape.rank() - 1, 1) } else { ty.shape.clone() };
                return Ok(views::broadcast(&view, shape));
            }
            Op::Reduce(_) if ty.space == space && ty.line() == 1 && ty.lines() == self.program[arg].ty.lines() => true,
            Op::Assign { rows: None, .. } | Op::Result(_) | Op::BatchMatMul => true,
            Op::MatMul | Op::Outer => has_rows && view.matrix(space).is_some(),
            _ => has_rows && view.is_dense(space),
        };
        Ok(if fits { view } else { self.copy(view, space) })
    }

    fn connect(&mut self, id: Id, place: usize) -> Result<()> {
        let node = &self.program[id];
        if let Op::Concat { .. } = node.op {
            return self.copy_pieces(id, place);
        }
        let reads = node.args.iter().map(|&arg| self.operand(&node.op, &node.ty, arg));
        let mut reads = reads.collect::<Result<Vec<View>>>()?;
        if let Op::Assign { input, rows } = node.op {
            let table =
                *self.inputs.get(&input).ok_or_else(|| invalid!("input {input} is assigned but does not exist"))?;
            self.graph.nodes[place].target = Some(View::dense(table, &self.graph.nodes[table].ty));
            // Two inputs may swap their values.
            if let Op::Input(_) = self.graph.nodes[reads[0].buffer].op {
                reads[0] = self.copy(reads[0].clone(), node.ty.space);
            }
            if rows.is_none() {
                self.graph.nodes[place].op = Op::Map(Scalar::Copy);
            }
        }
        self.graph.nodes[place].reads = reads;
        Ok(())
    }

    fn copy_pieces(&mut self, whole: Id, place: usize) -> Result<()> {
        let (program, ty) = (self.program, &self.program[whole].ty);
        let mut pending = vec![(whole, View::dense(place, ty))];
        while let Some((id, mut target)) = pending.pop() {
            let Op::Concat { axis } = program[id].op else { unreachable!("only a concatenation has pieces") };
            for &piece in &program[id].args {
                target.shape = program[piece].ty.shape.clone();
                if self.inner[piece.0] {
                    pending.push((piece, target.clone()));
                } else {
                    let view = self.view(piece)?;
                    let copy = self.push_copy(view, ty.space);
                    self.graph.nodes[copy].target = Some(target.clone());
                    self.graph.nodes[place].after.push(copy);
                }
                target.offset += target.shape[axis] * target.strides[axis];
            }
        }
        Ok(())
    }

    fn output(&mut self, id: Id) -> Result<()> {
        let (view, ty) = (self.view(id)?, &self.program[id].ty);
        let source = &self.graph.nodes[view.buffer];
        let in_place = source.ty == *ty && self.graph.is_whole(&view, ty.space) && !source.is_given();
        let own = in_place && !self.graph.outputs.contains(&view.buffer);
        let place = if own { view.buffer } else { self.push_copy(view, ty.space) };
        self.graph.outputs.push(place);
        Ok(())
    }
}

/// An input is overwritten after all that reads it, and after all that could still fail the call.
fn order_assignments(graph: &mut Graph) {
    let users = graph.users();
    let can_fail = |id: &usize| matches!(graph.nodes[*id].op, Op::Host(_) | Op::Gather | Op::Scatter);
    let fallible: Vec<usize> = (0..graph.nodes.len()).filter(can_fail).collect();
    for id in 0..graph.nodes.len() {
        let target = graph.nodes[id].target.as_ref().map(|view| view.buffer);
        if let Some(input) = target.filter(|&buffer| graph.nodes[buffer].is_given()) {
            graph.nodes[id].after = users[input].iter().chain(&fallible).copied().collect();
        }
    }
}
