use std::ops::{Index, IndexMut, Range};

use crate::{Error, Result, Shape, invalid};

/// A shape whose rank is fixed at compile time: `Copy`, and free of allocation, for kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dims<const N: usize>(pub [usize; N]);

impl<const N: usize> Dims<N> {
    /// The number of dimensions.
    pub const RANK: usize = N;
    /// The number of dimensions after the outermost.
    pub const SUB_RANK: usize = N.saturating_sub(1);

    /// The number of elements.
    #[inline]
    pub fn size(self) -> usize {
        self.product(0..N)
    }

    /// The product of the dimensions in `range`.
    ///
    /// # Panics
    /// On overflow, which dimensions taken from a [`Shape`] cannot cause.
    #[inline]
    pub fn product(self, range: Range<usize>) -> usize {
        self.0[range].iter().try_fold(1usize, |size, &dim| size.checked_mul(dim)).expect("a size overflowed")
    }

    pub fn flatten_1d(self) -> Dims<1> {
        Dims([self.size()])
    }

    /// Keeps the innermost dimension and merges the others.
    pub fn flatten_2d(self) -> Dims<2> {
        Dims([self.product(0..Self::SUB_RANK), self.product(Self::SUB_RANK..N)])
    }

    /// All but the outermost dimension; `M` must be `N - 1`.
    pub fn drop_outermost<const M: usize>(self) -> Dims<M> {
        const { assert!(M + 1 == N) };
        self.slice::<1, M>()
    }

    /// The `M` dimensions from `START` on.
    pub fn slice<const START: usize, const M: usize>(self) -> Dims<M> {
        const { assert!(START + M <= N) };
        Dims(std::array::from_fn(|i| self.0[START + i]))
    }
}

impl<const N: usize> Index<usize> for Dims<N> {
    type Output = usize;

    #[inline]
    fn index(&self, axis: usize) -> &usize {
        &self.0[axis]
    }
}

impl<const N: usize> IndexMut<usize> for Dims<N> {
    #[inline]
    fn index_mut(&mut self, axis: usize) -> &mut usize {
        &mut self.0[axis]
    }
}

impl<const N: usize> From<Dims<N>> for Shape {
    fn from(dims: Dims<N>) -> Self {
        dims.0.into()
    }
}

impl<const N: usize> TryFrom<&Shape> for Dims<N> {
    type Error = Error;

    fn try_from(shape: &Shape) -> Result<Self> {
        shape.total_size()?;
        shape[..].try_into().map(Self).map_err(|_| invalid!("shape {shape} does not have rank {N}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_parts() {
        let mut dims = Dims::<3>::try_from(&Shape::from([2, 3, 5])).unwrap();
        dims[2] = 4;
        assert_eq!((dims.size(), dims.product(1..3), Dims::<3>::SUB_RANK), (24, 12, 2));
        assert_eq!((dims.flatten_1d(), dims.flatten_2d()), (Dims([24]), Dims([6, 4])));
        assert_eq!((dims.drop_outermost(), dims.slice::<0, 2>()), (Dims([3, 4]), Dims([2, 3])));
        assert!(Dims::<2>::try_from(&Shape::from([1 << 40, 1 << 40])).is_err());
    }
}
