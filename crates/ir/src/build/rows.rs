//! Ops that move rows, and gradients that touch few rows of a table.

use crate::{Builder, Id, MapId, Op, Role, RowMap, Rows, Scalar, Space, Type};

/// A gradient that is zero but for some rows of its table.
#[derive(Clone, Debug)]
pub struct RowSparse {
    /// The rows that are not zero, in a [`Space::Touched`].
    pub values: Id,
    picked: MapId,
}

impl Builder {
    pub fn row_map(&self, map: RowMap) -> MapId {
        let state = &mut *self.0.borrow_mut();
        let maps = &mut state.program.signature.maps;
        *state.maps.entry(map).or_insert_with_key(|map| {
            maps.push(map.clone());
            MapId(maps.len() - 1)
        })
    }

    fn describe(&self, map: MapId) -> RowMap {
        self.program().signature.maps[map.0].clone()
    }

    /// The adjoint of a map.
    pub fn transposed(&self, map: MapId) -> MapId {
        match self.describe(map) {
            RowMap::Transposed(original) => original,
            RowMap::Shift { steps, offset } => self.row_map(RowMap::Shift { steps, offset: -offset }),
            RowMap::Identity(_) => map,
            _ => self.row_map(RowMap::Transposed(map)),
        }
    }

    /// The number of columns of a map that comes from a sparse input.
    fn sparse_columns(&self, map: MapId) -> Option<usize> {
        match self.describe(map) {
            RowMap::Sparse { columns, .. } | RowMap::OneHot { columns, .. } | RowMap::Recut { columns, .. } => {
                Some(columns)
            }
            RowMap::Product(_, inner) => self.sparse_columns(inner),
            _ => None,
        }
    }

    pub(super) fn recut(&self, map: MapId, columns: usize) -> MapId {
        if self.sparse_columns(map) == Some(columns) { map } else { self.row_map(RowMap::Recut { map, columns }) }
    }

    /// Applies a map to the rows of `x`, giving rows of `space`.
    pub fn rows(&self, map: MapId, x: Id, space: Space) -> Id {
        let ty = Type::new(space, self.shape(x));
        self.rows_as(map, x, ty.width(), ty)
    }

    /// Applies a map to `x` read as a flat list of rows of `width`, and reads the result as `ty`.
    pub fn rows_as(&self, map: MapId, x: Id, width: usize, ty: Type) -> Id {
        match self.node(x).op {
            _ if self.as_constant(x) == Some(0.0) || width == 0 => self.splat(0.0, &ty),
            Op::Dense(sparse) => {
                self.push(Op::Dense(self.row_map(RowMap::Product(map, self.recut(sparse, width)))), &[], ty)
            }
            _ => self.push(Op::Rows { map, width }, &[x], ty),
        }
    }

    /// Step `t` of the result is step `t - offset` of `x`, and `boundary` where the sequence has no such step.
    pub fn shift(&self, x: Id, offset: isize, boundary: Id) -> Id {
        let steps = self.space(x);
        let map = self.row_map(RowMap::Shift { steps, offset });
        let shifted = self.rows(map, x, steps);
        if self.as_constant(boundary) == Some(0.0) {
            return shifted;
        }
        let inside = self.rows(map, self.splat(1.0, &Type::new(steps, [])), steps);
        self.select(inside, shifted, boundary)
    }

    /// Whether `x` is a sparse input, perhaps with its rows moved.
    pub fn is_sparse(&self, x: Id) -> bool {
        matches!(self.node(x).op, Op::Dense(_))
    }

    /// A new last axis of `classes` with a one at each of `indices`, as a sparse value, if those are a call's data.
    pub fn sparse_one_hot(&self, indices: Id, classes: usize) -> Option<Id> {
        let node = self.node(indices);
        let ty = Type::new(node.ty.space, node.ty.shape.append(&[classes]));
        node.ty.width().checked_mul(classes).filter(|width| (1..=Rows::LIMIT).contains(width))?;
        match node.op {
            Op::Input(input) if self.program().signature.inputs[input].role == Role::Data => {
                Some(self.push(Op::Dense(self.row_map(RowMap::OneHot { input, columns: classes })), &[], ty))
            }
            Op::Reshape => Some(self.reshape(self.sparse_one_hot(node.args[0], classes)?, ty.shape)),
            Op::Rows { map, width } if matches!(self.describe(map), RowMap::Pack(_)) => {
                Some(self.rows_as(map, self.sparse_one_hot(node.args[0], classes)?, width * classes, ty))
            }
            _ => None,
        }
    }

    /// The rows of a gradient that can differ from zero, if it comes from products with sparse inputs alone.
    pub fn row_sparse(&self, gradient: Id) -> Option<RowSparse> {
        self.rows_reached(gradient, false)
    }

    /// The same, if it also comes from lookups whose indices are a call's data.
    pub fn rows_looked_up(&self, gradient: Id) -> Option<RowSparse> {
        self.rows_reached(gradient, true)
    }

    fn rows_reached(&self, gradient: Id, by_lookups: bool) -> Option<RowSparse> {
        let (mut pending, mut terms, mut widths) = (vec![gradient], Vec::new(), Vec::new());
        while let Some(id) = pending.pop() {
            let node = self.node(id);
            match node.op {
                Op::Reshape => pending.push(node.args[0]),
                Op::Map(Scalar::Add) if node.args.iter().all(|&arg| self.ty(arg) == node.ty) => {
                    pending.extend(node.args)
                }
                Op::Rows { map, width } => {
                    let RowMap::Transposed(sparse) = self.describe(map) else { return None };
                    self.sparse_columns(sparse)?;
                    terms.push((sparse, node.args[0]));
                    widths.push(width);
                }
                Op::Scatter if by_lookups && node.ty.space == Space::Single && node.ty.shape[0] == 1 => {
                    let entries = node.ty.shape[1];
                    let Op::Dense(map) = self.node(self.sparse_one_hot(node.args[1], entries)?).op else { return None };
                    terms.push((self.recut(map, entries), node.args[0]));
                    widths.push(node.ty.shape[2]);
                }
                _ => return None,
            }
        }
        let width = widths.iter().all(|&width| width == widths[0]).then_some(widths[0])?;
        let touched = self.touched_space(terms.iter().map(|&(map, _)| map).collect());
        let values = terms.iter().map(|&(map, rows)| {
            let compact = self.transposed(self.row_map(RowMap::Compact { map, touched }));
            self.rows_as(compact, rows, width, Type::new(Space::Touched(touched), width))
        });
        let values = values.reduce(|sum, term| self.add(sum, term))?;
        Some(RowSparse { values, picked: self.row_map(RowMap::Touched(touched)) })
    }

    fn touched_space(&self, maps: Vec<MapId>) -> usize {
        let spaces = &mut self.0.borrow_mut().program.signature.touched;
        spaces.iter().position(|known| *known == maps).unwrap_or_else(|| {
            spaces.push(maps);
            spaces.len() - 1
        })
    }

    /// The rows of `table` that `gradient` touches.
    pub fn touched_rows(&self, gradient: &RowSparse, table: Id) -> Id {
        let ty = self.ty(gradient.values);
        self.rows_as(gradient.picked, table, ty.width(), ty)
    }

    /// Like [`Builder::assign`], for the rows that `gradient` touches. The others stay as they are.
    pub fn assign_touched_rows(&self, gradient: &RowSparse, target: Id, rows: Id) {
        self.push_assign(target, Some(gradient.picked), self.broadcast(rows, &self.ty(gradient.values)));
    }
}
