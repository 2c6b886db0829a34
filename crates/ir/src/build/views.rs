//! Ops that rearrange elements.

use std::ops::Range;

use cinetik_core::Shape;
use smallvec::SmallVec;

use crate::{Builder, Id, Op, Space, Type};

impl Builder {
    pub fn reshape(&self, x: Id, shape: impl Into<Shape>) -> Id {
        let node = self.node(x);
        let ty = Type::new(node.ty.space, shape);
        match node.op {
            _ if ty == node.ty => x,
            Op::Reshape => self.reshape(node.args[0], ty.shape),
            Op::Dense(_) => self.push(node.op, &[], ty),
            Op::Broadcast if self.ty(node.args[0]).width() == 1 => self.broadcast(self.reshape(node.args[0], []), &ty),
            _ => self.push(Op::Reshape, &[x], ty),
        }
    }

    /// Adds outer axes of length one, up to `rank`.
    pub fn with_rank(&self, x: Id, rank: usize) -> Id {
        let shape = self.shape(x);
        self.reshape(x, Shape::from(vec![1; rank.saturating_sub(shape.rank())]).append(&shape))
    }

    /// Axis `i` of the result is axis `order[i]` of `x`.
    pub fn permute(&self, x: Id, order: &[usize]) -> Id {
        let node = self.node(x);
        let permuted = |shape: &Shape| order.iter().map(|&axis| shape[axis]).collect::<Shape>();
        let ty = Type::new(node.ty.space, permuted(&node.ty.shape));
        match &node.op {
            Op::Permute(first) => self.permute(node.args[0], &order.iter().map(|&i| first[i]).collect::<Vec<_>>()),
            Op::Outer if order == [1, 0] => self.outer(node.args[1], node.args[0]),
            Op::Broadcast => self.broadcast(self.permute(node.args[0], order), &ty),
            _ if order.iter().filter(|&&axis| node.ty.shape[axis] != 1).is_sorted() => self.reshape(x, ty.shape),
            _ => self.push(Op::Permute(order.into()), &[x], ty),
        }
    }

    /// Undoes [`Builder::permute`] with the same `order`.
    pub fn unpermute(&self, x: Id, order: &[usize]) -> Id {
        let mut inverse: SmallVec<[usize; 4]> = order.into();
        order.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
        self.permute(x, &inverse)
    }

    /// Swaps the two innermost axes.
    pub fn transpose(&self, x: Id) -> Id {
        let rank = self.shape(x).rank();
        self.permute(x, &(0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>())
    }

    pub fn slice(&self, x: Id, axis: usize, range: Range<usize>) -> Id {
        let node = self.node(x);
        let ty = Type::new(node.ty.space, node.ty.shape.with_dim(axis, range.len()));
        match node.op {
            _ if ty == node.ty => x,
            _ if range.is_empty() => self.splat(0.0, &ty),
            Op::Slice { axis: same, start } if same == axis => {
                self.slice(node.args[0], axis, start + range.start..start + range.end)
            }
            Op::Broadcast if self.shape(node.args[0])[axis] == 1 => self.broadcast(node.args[0], &ty),
            Op::Concat { axis: same } if same == axis => {
                let mut end = 0;
                for &piece in &node.args {
                    let start = end;
                    end += self.shape(piece)[axis];
                    if start <= range.start && range.end <= end {
                        return self.slice(piece, axis, range.start - start..range.end - start);
                    }
                }
                self.push(Op::Slice { axis, start: range.start }, &[x], ty)
            }
            _ => self.push(Op::Slice { axis, start: range.start }, &[x], ty),
        }
    }

    /// Repeats `x` to fill `ty`, with their innermost axes lined up.
    pub fn broadcast(&self, x: Id, ty: &Type) -> Id {
        if self.ty(x) == *ty {
            return x;
        }
        let x = self.with_rank(self.unbroadcast(x), ty.shape.rank());
        if self.ty(x) == *ty { x } else { self.push(Op::Broadcast, &[x], ty.clone()) }
    }

    pub(super) fn unbroadcast(&self, x: Id) -> Id {
        let node = &self.program()[x];
        if node.op == Op::Broadcast { node.args[0] } else { x }
    }

    /// The type to which all of `args` broadcast.
    pub fn common_type(&self, args: &[Id]) -> Type {
        let program = self.program();
        let rank = args.iter().map(|&arg| program[arg].ty.shape.rank()).max().unwrap_or(0);
        let mut common = Type::new(Space::Single, vec![1; rank]);
        for &arg in args {
            let ty = &program[arg].ty;
            common.space = common.space.join(ty.space);
            let dims = common.shape.iter_mut().rev().zip(ty.shape.iter().rev());
            dims.filter(|(_, dim)| **dim != 1).for_each(|(common, dim)| *common = *dim);
        }
        common
    }

    /// Joins `pieces`, which have one rank, along `axis`. They are broadcast along the other axes.
    pub fn concat(&self, pieces: &[Id], axis: usize) -> Id {
        let length = |piece| self.shape(piece)[axis];
        let common = self.common_type(pieces);
        let sized = |length| Type::new(common.space, common.shape.with_dim(axis, length));
        let pieces = pieces.iter().filter(|&&piece| length(piece) > 0);
        match &pieces.map(|&piece| self.broadcast(piece, &sized(length(piece)))).collect::<Vec<_>>()[..] {
            [] => self.splat(0.0, &sized(0)),
            [only] => *only,
            pieces => self.concat_before_permuting(pieces, axis).unwrap_or_else(|| {
                self.push(Op::Concat { axis }, pieces, sized(pieces.iter().map(|&piece| length(piece)).sum()))
            }),
        }
    }

    /// Moves a permutation that all pieces but constant ones share past their joining, as for a map.
    fn concat_before_permuting(&self, pieces: &[Id], axis: usize) -> Option<Id> {
        let mut ops = pieces.iter().filter(|&&it| self.as_constant(it).is_none()).map(|&it| self.node(it).op);
        let shared = ops.next()?;
        let Op::Permute(order) = &shared else { return None };
        ops.all(|op| op == shared).then(|| {
            let pieces: Vec<Id> = pieces.iter().map(|&piece| self.unpermute(piece, order)).collect();
            self.permute(self.concat(&pieces, order[axis]), order)
        })
    }

    /// Whether the elements of `x` lie in another order than its axes say.
    pub fn is_permuted(&self, x: Id) -> bool {
        matches!(self.program()[x].op, Op::Permute(_))
    }

    /// Puts `before` and `after` copies of `value` around `x` along `axis`.
    pub fn pad(&self, x: Id, axis: usize, before: usize, after: usize, value: f64) -> Id {
        let filler = |length| self.splat(value, &Type::single(self.shape(x).with_dim(axis, length)));
        self.concat(&[filler(before), x, filler(after)], axis)
    }
}
