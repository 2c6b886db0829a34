use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Result, invalid};

/// An axis of a variable: one of its shape's, or a dynamic one whose length each minibatch sets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Axis {
    /// A dimension of the shape, in row-major order; negative ones count from the innermost.
    Static(isize),
    /// A dimension yet to be added before the outermost.
    NewLeading,
    /// Every dimension of the shape.
    AllStatic,
    /// Every dimension of the shape and every dynamic axis.
    All,
    /// The samples or sequences of a minibatch.
    Batch,
    /// The steps of a sequence. Variables that share the name have equal lengths.
    Sequence(Arc<str>),
    /// Stands for the dynamic axes of a placeholder until they are known.
    Unknown,
}

impl Axis {
    const BATCH: &str = "defaultBatchAxis";
    const UNKNOWN: &str = "UnknownAxes";

    /// The sequence axis that inputs have unless they name another.
    pub fn default_sequence() -> Self {
        Self::named("defaultDynamicAxis")
    }

    /// The dynamic axis called `name`.
    pub fn named(name: &str) -> Self {
        match name {
            Self::BATCH => Self::Batch,
            Self::UNKNOWN => Self::Unknown,
            _ => Self::Sequence(name.into()),
        }
    }

    /// A sequence axis that differs from every other one made this way.
    pub fn unique_sequence(prefix: &str) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        Self::Sequence(format!("{prefix}_{}", MADE.fetch_add(1, Ordering::Relaxed)).into())
    }

    /// The name that CNTK gives a dynamic axis.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Batch => Some(Self::BATCH),
            Self::Sequence(name) => Some(name),
            Self::Unknown => Some(Self::UNKNOWN),
            _ => None,
        }
    }

    pub fn is_dynamic(&self) -> bool {
        self.name().is_some()
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Sequence(_))
    }

    /// Where this static axis lies in a shape of `rank` dimensions.
    pub fn position(&self, rank: usize) -> Result<usize> {
        match *self {
            Self::Static(index) if index >= 0 => Some(index as usize),
            Self::Static(index) => rank.checked_add_signed(index),
            _ => None,
        }
        .filter(|&position| position < rank)
        .ok_or_else(|| invalid!("{self} is not an axis of a shape of rank {rank}"))
    }
}

impl From<i32> for Axis {
    fn from(index: i32) -> Self {
        Self::Static(index as isize)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Static(index) => write!(f, "axis {index}"),
            Self::NewLeading => f.write_str("a new leading axis"),
            Self::AllStatic => f.write_str("all static axes"),
            Self::All => f.write_str("all axes"),
            Self::Batch => f.write_str("the batch axis"),
            Self::Sequence(name) => write!(f, "sequence axis '{name}'"),
            Self::Unknown => f.write_str("unknown dynamic axes"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_from_either_end() {
        assert_eq!([0, -1, -3].map(|i| Axis::from(i).position(3).unwrap()), [0, 2, 0]);
        assert!([Axis::from(3), Axis::from(-4), Axis::Batch].iter().all(|axis| axis.position(3).is_err()));
    }
}
