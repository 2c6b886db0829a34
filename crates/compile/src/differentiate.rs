//! Reverse-mode differentiation, for every op and for loops.
//!
//! A loop needs no rule of its own. The adjoint of a shift is the opposite shift, and the adjoint of a value that was
//! used before it was defined is another such value, so the gradient of a cycle comes out as a cycle.

use std::collections::BTreeMap;

use cinetik_ir::{Builder, ConvPass, HostSite, Id, Node, Op, Pooling, Program, Reduction, Type};

/// Builds the gradient of each of `targets`, given a (value, its gradient) pair for each root.
pub fn differentiate(b: &Builder, roots: &[(Id, Id)], targets: &[Id]) -> Vec<Id> {
    let active = between(&b.program(), roots, targets);
    let count = active.len();
    let mut pass = Backward { b, active, parts: vec![Parts::default(); count], gradients: vec![None; count] };
    for &(root, gradient) in roots {
        pass.add(root, || Some(b.broadcast(gradient, &b.ty(root))));
    }
    let mut declared = BTreeMap::new();
    for id in (0..count).map(Id) {
        let node = b.node(id);
        if let (true, Op::Later, &[definition]) = (pass.active[id.0], node.op, &node.args[..]) {
            let gradient = b.declare(node.ty);
            pass.add(definition, || Some(gradient));
            declared.insert(id, gradient);
        }
    }
    for id in (0..count).rev().map(Id) {
        pass.visit(id);
    }
    let gradient = |id: Id| pass.gradients[id.0].unwrap_or_else(|| b.constant(0.0));
    declared.into_iter().for_each(|(id, later)| b.define(later, gradient(id)));
    targets.iter().map(|&id| b.broadcast(gradient(id), &b.ty(id))).collect()
}

/// Which nodes lie on a path from a target to a root.
fn between(program: &Program, roots: &[(Id, Id)], targets: &[Id]) -> Vec<bool> {
    let (needed, users) = (program.needed_by(roots.iter().map(|root| root.0)), program.users());
    let (mut active, mut pending) = (vec![false; needed.len()], targets.to_vec());
    while let Some(id) = pending.pop() {
        if needed[id.0] && !std::mem::replace(&mut active[id.0], true) {
            let passes = |user: &&Id| program[**user].op != Op::Proxy || program[**user].args.get(1) == Some(&id);
            pending.extend(users[id.0].iter().filter(passes));
        }
    }
    active
}

/// What has reached a value's gradient so far. Slices wait, so that they can be joined instead of padded and added.
#[derive(Clone, Default)]
struct Parts {
    whole: Option<Id>,
    /// For each axis, the starts and gradients of slices along it.
    slices: BTreeMap<usize, Vec<(usize, Id)>>,
}

struct Backward<'a> {
    b: &'a Builder,
    active: Vec<bool>,
    parts: Vec<Parts>,
    gradients: Vec<Option<Id>>,
}

impl Backward<'_> {
    fn add(&mut self, to: Id, gradient: impl FnOnce() -> Option<Id>) {
        if let Some(gradient) = self.active[to.0].then(gradient).flatten() {
            let whole = &mut self.parts[to.0].whole;
            *whole = Some(whole.map_or(gradient, |sum| self.b.add(sum, gradient)));
        }
    }

    fn visit(&mut self, id: Id) {
        if !self.active[id.0] {
            return;
        }
        let (b, node) = (self.b, self.b.node(id));
        let Parts { whole, slices } = std::mem::take(&mut self.parts[id.0]);
        let joined = slices.into_iter().map(|(axis, slices)| join(b, &node.ty, axis, &slices));
        self.gradients[id.0] = whole.into_iter().chain(joined).reduce(|sum, part| b.add(sum, part));
        match (&node.op, self.gradients[id.0]) {
            (&Op::Host(index), _) => self.visit_host(id, index, &node.args),
            (Op::Later | Op::Result(_), _) | (_, None) => {}
            (&Op::Slice { axis, start }, Some(g)) => {
                self.parts[node.args[0].0].slices.entry(axis).or_default().push((start, g));
            }
            (&Op::Concat { axis }, Some(g)) => {
                let mut end = 0;
                for &piece in &node.args {
                    let start = end;
                    end += b.shape(piece)[axis];
                    self.add(piece, || Some(b.slice(g, axis, start..end)));
                }
            }
            (_, Some(g)) => (0..node.args.len()).for_each(|i| self.add(node.args[i], || adjoint(b, id, &node, i, g))),
        }
    }

    fn visit_host(&mut self, id: Id, index: usize, args: &[Id]) {
        let is_result = |result: &Id| matches!(self.b.node(*result).op, Op::Result(_));
        let results: Vec<Id> = (id.0 + 1..self.active.len()).map(Id).take_while(is_result).collect();
        let gradients: Vec<_> = results.iter().map(|result| self.gradients[result.0]).collect();
        let wanted: Vec<bool> = args.iter().map(|arg| self.active[arg.0]).collect();
        if gradients.iter().any(Option::is_some) {
            let op = self.b.program().signature.hosts[index].clone();
            let site = HostSite { args, wanted: &wanted, results: &results, gradients: &gradients };
            args.iter().zip(op.gradient(self.b, &site)).for_each(|(&arg, gradient)| self.add(arg, || gradient));
        }
    }
}

/// The gradient of a value of type `ty` from those of its slices, which may overlap or leave gaps.
fn join(b: &Builder, ty: &Type, axis: usize, slices: &[(usize, Id)]) -> Id {
    let end = |&(start, g): &(usize, Id)| start + b.shape(g)[axis];
    let mut cuts: Vec<usize> =
        slices.iter().flat_map(|slice| [slice.0, end(slice)]).chain([0, ty.shape[axis]]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let zeros = |cut: &[usize]| b.splat(0.0, &Type::new(ty.space, ty.shape.with_dim(axis, cut[1] - cut[0])));
    let mut pieces: Vec<Id> = cuts.windows(2).map(zeros).collect();
    for slice @ &(start, g) in slices {
        for i in cuts.partition_point(|&cut| cut < start)..cuts.partition_point(|&cut| cut < end(slice)) {
            pieces[i] = b.add(pieces[i], b.slice(g, axis, cuts[i] - start..cuts[i + 1] - start));
        }
    }
    b.concat(&pieces, axis)
}

/// The gradient of argument `i` of `node`, whose value is `y` and whose gradient is `g`.
fn adjoint(b: &Builder, y: Id, node: &Node, i: usize, g: Id) -> Option<Id> {
    let (args, x) = (&node.args[..], node.args[i]);
    let ty = b.ty(x);
    // `Builder::matmul` would split a joined gradient, which is all one loop's.
    let matmul = |left, right| b.push(Op::MatMul, &[left, right], ty.clone());
    Some(match (&node.op, i) {
        (Op::Proxy, 1) => g,
        (Op::Reshape, _) => b.reshape(g, &ty.shape),
        (Op::Permute(order), _) => b.unpermute(g, order),
        (Op::Broadcast, _) | (Op::MatMul, 2) => b.sum_to(g, &ty),
        (Op::Map(function), _) => b.sum_to(function.gradient(b, i, args, y, g)?, &ty),
        (Op::Reduce(Reduction::Sum), _) => b.broadcast(g, &ty),
        (Op::Reduce(Reduction::Max | Reduction::Min), _) => b.select(b.equal(x, y), g, 0.0),
        (Op::Reduce(Reduction::Product), _) => {
            // The product of the other elements, without dividing by a zero.
            let is_zero = b.equal(x, 0.0);
            let (safe, other_zeros) = (b.add(x, is_zero), b.sub(b.sum_to(is_zero, &node.ty), is_zero));
            b.select(other_zeros, 0.0, b.div(b.mul(g, b.reduce_to(Reduction::Product, safe, &node.ty)), safe))
        }
        (Op::MatMul, 0) => matmul(g, b.transpose(args[1])),
        (Op::MatMul, _) => b.outer(args[0], g),
        (Op::Outer, 0) => matmul(args[1], b.transpose(g)),
        (Op::Outer, _) => matmul(args[0], g),
        (Op::BatchMatMul, 0) => b.batch_matmul(g, b.transpose(args[1])),
        (Op::BatchMatMul, _) => b.batch_matmul(b.transpose(args[0]), g),
        (&Op::Rows { map, width }, _) => b.rows_as(b.transposed(map), g, width, ty),
        (Op::Gather, 0) => b.scatter(g, args[1], ty),
        (Op::Scatter, 0) => b.gather(g, args[1]),
        (Op::Conv { window, groups, pass }, _) => {
            let (pass, args) = match (pass, i) {
                (ConvPass::Output, 0) => (ConvPass::Input, [g, args[1]]),
                (ConvPass::Output, _) => (ConvPass::Kernel, [args[0], g]),
                (ConvPass::Input, 0) => (ConvPass::Output, [g, args[1]]),
                (ConvPass::Input, _) => (ConvPass::Kernel, [g, args[0]]),
                (ConvPass::Kernel, 0) => (ConvPass::Input, [args[1], g]),
                (ConvPass::Kernel, _) => (ConvPass::Output, [args[0], g]),
            };
            b.conv(pass, window, *groups, args, ty.shape)
        }
        (Op::Pool { window, kind }, _) => match (kind, i) {
            (Pooling::Sum, _) => b.pool(Pooling::Spread, window, &[g], ty.shape),
            (Pooling::Spread, _) => b.pool(Pooling::Sum, window, &[g], ty.shape),
            (_, 0) => return None,
            (Pooling::Pick, _) => b.pool(Pooling::Place, window, &[args[0], g], ty.shape),
            (Pooling::Place, _) => b.pool(Pooling::Pick, window, &[args[0], g], ty.shape),
        },
        _ => return None,
    })
}
