//! Sizes that may not be known until a model runs.

use cinetik_core::{Result, Shape, ensure, failed};

/// An integer times a product of free dimensions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dim {
    pub factor: i64,
    /// In rising order.
    pub symbols: Vec<usize>,
}

impl Dim {
    /// Asks for a size to be read from a variable, or else to become a new symbol.
    pub const UNKNOWN: Self = Self { factor: -1, symbols: Vec::new() };
    pub const ONE: Self = Self { factor: 1, symbols: Vec::new() };

    pub fn int(&self) -> Option<i64> {
        self.symbols.is_empty().then_some(self.factor)
    }

    pub fn size(&self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    /// The size, where nothing else will do.
    pub fn fixed(&self) -> Result<usize> {
        self.size().ok_or_else(depends_on_free)
    }

    pub fn as_shape(&self) -> usize {
        self.size().unwrap_or(Shape::FREE)
    }

    pub fn times(&self, other: &Self) -> Self {
        let factor = self.factor.saturating_mul(other.factor);
        let mut symbols = if factor == 0 { Vec::new() } else { [&self.symbols[..], &other.symbols].concat() };
        symbols.sort_unstable();
        Self { factor, symbols }
    }

    /// The quotient, if it is exact.
    pub fn over(&self, other: &Self) -> Option<Self> {
        let mut symbols = self.symbols.clone();
        for symbol in &other.symbols {
            symbols.remove(symbols.binary_search(symbol).ok()?);
        }
        (self.factor.checked_rem(other.factor)? == 0).then(|| Self { factor: self.factor / other.factor, symbols })
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        let symbols = if self.factor == 0 { &other.symbols } else { &self.symbols };
        let alike = other.factor == 0 || *symbols == other.symbols;
        let sum = Self { factor: self.factor.checked_add(other.factor)?, symbols: symbols.clone() };
        alike.then(|| sum.times(&Self::ONE))
    }

    pub fn product(dims: &[Self]) -> Self {
        dims.iter().fold(Self::ONE, |product, dim| product.times(dim))
    }

    /// The dimensions to which `shapes` broadcast.
    pub fn broadcast<'a>(shapes: impl IntoIterator<Item = &'a [Self]>) -> Vec<Self> {
        let mut inward: Vec<Self> = Vec::new();
        for shape in shapes {
            inward.resize(inward.len().max(shape.len()), Self::ONE);
            for (known, dim) in inward.iter_mut().zip(shape.iter().rev()) {
                if *known == Self::ONE || *dim != Self::ONE && dim.int().is_some() {
                    *known = dim.clone();
                }
            }
        }
        inward.into_iter().rev().collect()
    }
}

/// Asked before any work that grows faster than the rank.
pub fn check_rank(rank: usize) -> Result<()> {
    ensure!(rank <= Shape::MAX_RANK, "a tensor of rank {rank} is over the limit of {}", Shape::MAX_RANK);
    Ok(())
}

pub fn depends_on_free() -> cinetik_core::Error {
    failed!("it needs a size that is free: give the inputs' named dimensions sizes when loading")
}

impl From<i64> for Dim {
    fn from(factor: i64) -> Self {
        Self { factor, symbols: Vec::new() }
    }
}

impl From<usize> for Dim {
    fn from(size: usize) -> Self {
        i64::try_from(size).unwrap_or(i64::MAX).into()
    }
}
