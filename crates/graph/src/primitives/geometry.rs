//! Sums on axes and dimensions that several families share.

use cinetik_core::{Axis, Result, Shape, ensure, invalid, try_filled};
use cinetik_ir::{Builder, Id};

use crate::Type;

/// Like [`ensure!`], for the mistakes that CNTK reports as a `RuntimeError`.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(cinetik_core::failed!($($message)+));
        }
    };
}

pub(crate) use require;

/// The rank of the first of `inputs`, if it is known.
pub(super) fn known_rank(inputs: &[Type]) -> Option<usize> {
    inputs.first().filter(|input| !input.shape.is_unknown()).map(|input| input.shape.rank())
}

/// A static `axis` counted from the innermost, as CNTK stores it once the rank is known.
pub(super) fn from_innermost(axis: &Axis, rank: Option<usize>) -> Axis {
    match (axis, rank) {
        (&Axis::Static(index @ 0..), Some(rank)) if (index as usize) < rank => Axis::Static(index - rank as isize),
        (Axis::NewLeading, Some(rank)) => Axis::Static(-1 - rank as isize),
        _ => axis.clone(),
    }
}

/// The number of axes up to and including `axis`, which may also be the one before the outermost.
pub(crate) fn count_through(axis: &Axis, rank: usize) -> Result<usize> {
    match *axis {
        Axis::NewLeading => Some(0),
        Axis::Static(index @ 0..) => Some(index as usize + 1),
        Axis::Static(index) => (rank + 1).checked_add_signed(index),
        _ => None,
    }
    .filter(|&count| count <= rank)
    .ok_or_else(|| invalid!("{axis} does not bound a part of a shape of rank {rank}"))
}

/// Makes two dimensions agree: an inferred one becomes the other, and a free one is checked once it has a size.
pub(super) fn unify(one: &mut usize, other: &mut usize) -> Result<()> {
    match (*one, *other) {
        (size, Shape::INFERRED) => *other = size,
        (Shape::INFERRED, size) => *one = size,
        (Shape::FREE, _) | (_, Shape::FREE) => {}
        _ => {
            ensure!(one == other, "size {one} meets size {other}, but they must be equal");
        }
    }
    Ok(())
}

/// Makes two shapes agree, dimension by dimension.
pub(super) fn unify_shapes(one: &mut Shape, other: &mut Shape) -> Result<()> {
    ensure!(one.rank() == other.rank(), "shapes {one} and {other} must be equal");
    one.iter_mut().zip(other.iter_mut()).try_for_each(|(one, other)| unify(one, other))
}

/// What stands for a size that follows from `dims`, if one of them is not settled.
pub(super) fn unsettled<'a>(dims: impl IntoIterator<Item = &'a usize>) -> Option<usize> {
    dims.into_iter().copied().filter(|&dim| !Shape::is_size(dim)).min()
}

/// A size that was worked out with checked arithmetic.
pub(super) fn checked(size: Option<usize>) -> Result<usize> {
    size.filter(|&size| size <= Shape::MAX_SIZE).ok_or_else(|| invalid!("the result would be too large"))
}

/// `x` with its first axis moved to the end.
pub(super) fn channels_last(b: &Builder, x: Id) -> Id {
    b.permute(x, &(1..b.shape(x).rank()).chain([0]).collect::<Vec<_>>())
}

/// The inverse of [`channels_last`].
pub(super) fn channels_first(b: &Builder, x: Id) -> Id {
    let last = b.shape(x).rank() - 1;
    b.permute(x, &[last].into_iter().chain(0..last).collect::<Vec<_>>())
}

/// A vector of `count` positions, or an error if memory cannot hold it.
fn listed(b: &Builder, count: usize, positions: impl Iterator<Item = usize>) -> Result<Id> {
    let mut numbers = try_filled(count, 0.0)?;
    numbers.iter_mut().zip(positions).for_each(|(number, at)| *number = at as f64);
    Ok(b.literal(numbers.into()))
}

/// The vector 0, 1, .. `count` - 1.
pub(super) fn iota(b: &Builder, count: usize) -> Result<Id> {
    listed(b, count, 0..count)
}

/// The items at `positions` along `axis`. The iterator must know its length.
pub(super) fn take(b: &Builder, x: Id, axis: usize, positions: impl Iterator<Item = usize> + Clone) -> Result<Id> {
    /// Up to this many runs of neighbours are copied as slices, which needs no indices.
    const MOST_RUNS: usize = 9;
    let mut runs: Vec<std::ops::Range<usize>> = Vec::new();
    let has_few_runs = positions.clone().all(|at| {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
        runs.len() <= MOST_RUNS
    });
    if has_few_runs && !runs.is_empty() {
        return Ok(b.concat(&runs.into_iter().map(|run| b.slice(x, axis, run)).collect::<Vec<_>>(), axis));
    }
    let (shape, (count, _)) = (b.shape(x), positions.size_hint());
    let (outer, inner) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
    let indices = b.broadcast(listed(b, count, positions)?, &cinetik_ir::Type::single([outer, count]));
    Ok(b.reshape(b.gather(b.reshape(x, [outer, shape[axis], inner]), indices), shape.with_dim(axis, count)))
}
