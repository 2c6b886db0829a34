use cinetik_core::{Array, Result};

use crate::plan::Plan;
use crate::{Extent, Memo, RowMatrix};

/// A device that runs plans.
pub trait Backend: Send + Sync {
    /// Readies a plan for running.
    fn load(&self, plan: Plan) -> Result<Box<dyn Executable>>;

    /// Whether it takes blocks of rows through whole stages, so that values which stay within one cost no memory traffic.
    fn works_in_blocks(&self) -> bool {
        false
    }

    /// The array in the memory that this back end reads fastest. Sparse arrays stay on the host.
    fn adopt(&self, array: &Array) -> Result<Array>;
}

/// A loaded plan. Each call has scratch space of its own, so threads can share one.
pub trait Executable: Send + Sync {
    /// Gives the program's outputs, each shaped as [`crate::Type::array_shape`] says.
    fn run(&self, call: &mut Call) -> Result<Vec<Array>>;

    fn plan(&self) -> &Plan;

    /// Frees what it keeps from call to call, such as packed weights. The next call makes that again.
    fn rest(&self) {}
}

/// What a program is run on.
pub struct Call<'a> {
    /// One array for each input, on any device and of any shape with the right number of elements.
    ///
    /// An input that the program assigns is changed here: in place unless a clone shares its numbers. A call that
    /// fails on its data (a host op, an index out of range) has assigned nothing.
    pub inputs: &'a mut [Array],
    /// The rows of each [`crate::Space::Given`].
    pub extents: &'a [Extent],
    /// The matrix of each [`crate::RowMap::Given`].
    pub maps: &'a [RowMatrix],
    pub scalars: &'a [f64],
    /// The seed of each [`crate::Op::Random`].
    pub seeds: &'a [u64],
    pub memo: &'a Memo,
}
