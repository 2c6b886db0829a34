use std::fmt;
use std::ops::{Deref, DerefMut, RangeBounds};

use smallvec::SmallVec;

use crate::{Result, ensure, invalid};

/// The dimensions of a tensor, outermost first. It reads and indexes as a slice.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shape(SmallVec<[usize; 4]>);

impl Shape {
    /// A dimension that is settled once, when the graph around it tells its size.
    pub const INFERRED: usize = usize::MAX;
    /// A dimension that each minibatch may set anew.
    pub const FREE: usize = usize::MAX - 2;
    const UNKNOWN: usize = usize::MAX - 1;
    /// The most elements that a tensor may have, so that its size in bytes fits an `isize`.
    pub const MAX_SIZE: usize = isize::MAX as usize / 8;
    /// The most dimensions that a variable may have.
    pub const MAX_RANK: usize = 32;

    /// The shape of one number.
    pub fn scalar() -> Self {
        Self::default()
    }

    /// The shape of a placeholder whose rank is not known yet.
    pub fn unknown() -> Self {
        [Self::UNKNOWN].into()
    }

    /// Reads CNTK's signed dimensions: -1 is inferred, -2 unknown and -3 free.
    pub fn from_signed(dims: &[i64]) -> Result<Self> {
        ensure!(dims.iter().all(|&dim| dim >= -3), "shape {dims:?} has a negative dimension");
        Ok(dims.iter().map(|&dim| dim as usize).collect())
    }

    /// The inverse of [`Shape::from_signed`].
    pub fn to_signed(&self) -> Vec<i64> {
        self.iter().map(|&dim| dim as isize as i64).collect()
    }

    /// Whether `dim` is a size rather than a stand-in for one.
    pub fn is_size(dim: usize) -> bool {
        dim < Self::FREE
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    pub fn is_scalar(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_unknown(&self) -> bool {
        self[..] == [Self::UNKNOWN]
    }

    pub fn has_inferred_dimension(&self) -> bool {
        self.contains(&Self::INFERRED)
    }

    pub fn has_free_dimension(&self) -> bool {
        self.contains(&Self::FREE)
    }

    /// Whether every dimension is a size.
    #[inline]
    pub fn is_concrete(&self) -> bool {
        self.iter().copied().all(Self::is_size)
    }

    /// The number of elements. Fails if a dimension is not settled or the product is too large.
    #[inline]
    pub fn total_size(&self) -> Result<usize> {
        ensure!(self.is_concrete(), "shape {self} has no size, as a dimension is not settled");
        // Zeros are skipped so that no partial product, such as a stride, can overflow either.
        self.iter()
            .try_fold(1usize, |size, &dim| size.checked_mul(dim.max(1)).filter(|&size| size <= Self::MAX_SIZE))
            .map(|size| if self.contains(&0) { 0 } else { size })
            .ok_or_else(|| invalid!("shape {self} has too many elements: the limit is {}", Self::MAX_SIZE))
    }

    /// This shape followed by `inner`.
    #[inline]
    pub fn append(&self, inner: &[usize]) -> Self {
        let mut joined = self.clone();
        inner.iter().for_each(|&dim| joined.0.push(dim));
        joined
    }

    /// The dimensions in `range`.
    pub fn sub_shape(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        self.get(bounds).map(Self::from).ok_or_else(|| invalid!("shape {self} has no dimensions {bounds:?}"))
    }

    /// A copy with dimension `axis` set to `size`.
    pub fn with_dim(&self, axis: usize, size: usize) -> Self {
        let mut shape = self.clone();
        shape[axis] = size;
        shape
    }

    /// Reads `item`, of a batch, as a sequence of samples of this shape or as one sample. Gives the number of steps
    /// and the shape of each. A sparse matrix has only two axes, so its rows may hold all the outer ones.
    pub fn split_steps(&self, item: &Self, is_sparse: bool) -> Result<(usize, Self)> {
        let same = |(&wanted, &given): (&usize, &usize)| wanted == given || !Self::is_size(wanted);
        let fits = |sample: &[usize]| sample.len() == self.rank() && self.iter().zip(sample).all(same);
        let size = self.total_size().unwrap_or(0);
        let folds = |rows: usize, columns: usize| {
            columns == size || self.last() == Some(&columns) && (rows * columns).is_multiple_of(size)
        };
        Ok(match item[..] {
            [steps, ref sample @ ..] if fits(sample) => (steps, sample.into()),
            ref sample if fits(sample) => (1, item.clone()),
            [steps] if size == 1 || steps == 0 && size > 0 => (steps, self.clone()),
            [rows, columns] if is_sparse && size > 0 && folds(rows, columns) => (rows * columns / size, self.clone()),
            _ => return Err(invalid!("shape {item} is neither a sample of shape {self} nor a sequence of them")),
        })
    }

    /// The dimensions in row-major order.
    pub fn to_vec(&self) -> Vec<usize> {
        self.0.to_vec()
    }

    /// The dimensions in the order of CNTK's files and C++ API, innermost first.
    pub fn to_vec_reversed(&self) -> Vec<usize> {
        self.iter().rev().copied().collect()
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl DerefMut for Shape {
    #[inline]
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.0
    }
}

impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(dims: I) -> Self {
        Self(dims.into_iter().collect())
    }
}

impl From<&[usize]> for Shape {
    fn from(dims: &[usize]) -> Self {
        Self(SmallVec::from_slice(dims))
    }
}

impl<const N: usize> From<[usize; N]> for Shape {
    fn from(dims: [usize; N]) -> Self {
        dims[..].into()
    }
}

impl From<Vec<usize>> for Shape {
    fn from(dims: Vec<usize>) -> Self {
        Self(dims.into())
    }
}

impl From<usize> for Shape {
    fn from(dim: usize) -> Self {
        [dim].into()
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |&dim: &usize| match dim {
            Self::INFERRED => "?".into(),
            Self::UNKNOWN => "???".into(),
            Self::FREE => "*".into(),
            size => size.to_string(),
        };
        write!(f, "({})", self.iter().map(name).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_and_orders() {
        let shape = Shape::from([2, 3]).append(&[4]);
        assert_eq!((shape.rank(), shape[1], shape.total_size().unwrap()), (3, 3, 24));
        assert_eq!(shape.sub_shape(1..).unwrap(), Shape::from([3, 4]));
        assert_eq!(shape.to_vec_reversed(), [4, 3, 2]);
        assert!(shape.sub_shape(2..5).is_err());
        assert_eq!(Shape::scalar().total_size().unwrap(), 1);
    }

    #[test]
    fn unsettled_and_huge_shapes_have_no_size() {
        let shape = Shape::from_signed(&[-1, -3, 5]).unwrap();
        assert_eq!(shape.to_string(), "(?, *, 5)");
        assert_eq!(shape.to_signed(), [-1, -3, 5]);
        assert!(shape.total_size().is_err());
        assert!(Shape::from([1 << 32, 1 << 32]).total_size().unwrap_err().to_string().contains("too many"));
        assert!(Shape::from([0, 1 << 32, 1 << 32]).total_size().is_err());
    }
}
