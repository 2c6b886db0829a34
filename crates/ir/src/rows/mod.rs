//! Rows: the part of a value's size that each call sets, and the maps that move rows about.
//!
//! A row map is a sparse matrix. Delays, sequence reductions, packing, embeddings and their gradients are all a
//! product with one, and the adjoint is the product with its transpose. Every map is known before a call's first
//! kernel runs.

mod bind;
mod layout;
mod matrix;

pub use bind::Rows;
pub use layout::{Extent, Layout};
pub use matrix::RowMatrix;

/// What a value has one row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    /// One row, whatever the minibatch.
    Single,
    /// One of the call's extents: the items of a batch, or the steps of its sequences in packed order.
    Given(usize),
    /// The rows of a table that the call's sparse inputs use.
    Touched(usize),
}

impl Space {
    /// The space of a result whose arguments are in these two, of which one is single if they differ.
    pub fn join(self, other: Self) -> Self {
        if self == Self::Single { other } else { self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MapId(pub usize);

/// How to make a row map from a call. Each line says what a result row takes; one that has no source is zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RowMap {
    /// Step `t` takes step `t - offset` of its sequence. The only map that may lie on a loop.
    Shift {
        steps: Space,
        offset: isize,
    },
    /// A packed step takes the same step of sequences that follow one another, as a `Value` holds them.
    Pack(Space),
    /// A step takes its sequence's row of the batch. The transpose sums each sequence.
    Owner(Space),
    /// A sequence's row of the batch takes its first step.
    First(Space),
    /// A sequence's row of the batch takes its last step.
    Last(Space),
    /// Row `sequence * length + t` takes step `t` of that sequence.
    Pad {
        steps: Space,
        length: usize,
    },
    /// Each of as many rows as the space has takes the row of the same number.
    Identity(Space),
    /// One of the call's maps.
    Given(usize),
    /// A sparse input, cut into rows of `columns`.
    Sparse {
        input: usize,
        columns: usize,
    },
    /// Each element of a dense input takes the row that it names, if that is one of `columns`.
    OneHot {
        input: usize,
        columns: usize,
    },
    /// The elements of another map, cut into rows of `columns`.
    Recut {
        map: MapId,
        columns: usize,
    },
    Transposed(MapId),
    /// The matrix product: the second map is applied first.
    Product(MapId, MapId),
    /// A row of this [`Space::Touched`] takes its row of the table.
    Touched(usize),
    /// One of the maps that make up a [`Space::Touched`], taking rows of that space instead of the table's.
    Compact {
        map: MapId,
        touched: usize,
    },
}

impl RowMap {
    /// The maps that this one is made from, given those of each touched space.
    pub fn parts(&self, touched: &[Vec<MapId>]) -> Vec<MapId> {
        match *self {
            Self::Recut { map, .. } | Self::Transposed(map) => vec![map],
            Self::Product(outer, inner) => vec![outer, inner],
            Self::Touched(space) | Self::Compact { touched: space, .. } => touched[space].clone(),
            _ => Vec::new(),
        }
    }
}
