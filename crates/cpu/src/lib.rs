//! The CPU back end: it runs a plan's stages on a pool of threads, with the widest vectors that the processor has.

mod context;
mod draws;
mod executor;
mod memory;
mod parallel;
mod pool;
mod routines;
mod schedule;

use cinetik_core::{Array, Device, Result, with_element};
use cinetik_ir::plan::Plan;
use cinetik_ir::{Backend, Executable};
pub use cinetik_kernels::InstructionSet;
pub use draws::{DRAWS, normal_draws, uniform_draws};
pub use parallel::map_in_parallel;

pub use pool::{set_threads, share_cores, threads};

/// The CPU as a [`Backend`]. The same inputs on the same number of threads give the same bits.
#[derive(Clone, Copy, Default)]
pub struct Cpu {
    instructions: Option<&'static InstructionSet>,
    threads: Option<usize>,
}

impl Cpu {
    /// Uses the widest vectors, and as many threads as [`threads`] says at each call.
    pub const fn new() -> Self {
        Self { instructions: None, threads: None }
    }

    /// Holds the back end to one of [`InstructionSet::available`].
    pub fn with_instructions(self, instructions: &'static InstructionSet) -> Self {
        Self { instructions: Some(instructions), ..self }
    }

    /// Splits all work into this many parts, however little there is. Tests reach the threaded paths this way.
    pub fn with_parts(self, parts: usize) -> Self {
        Self { threads: Some(parts.max(1)), ..self }
    }

    pub fn instructions(&self) -> &'static InstructionSet {
        self.instructions.unwrap_or(&InstructionSet::available()[0])
    }
}

impl Backend for Cpu {
    fn works_in_blocks(&self) -> bool {
        true
    }

    fn load(&self, plan: Plan) -> Result<Box<dyn Executable>> {
        with_element!(plan.signature.data_type, T => Ok(Box::new(executor::Executor::<T>::new(*self, plan)?)))
    }

    fn adopt(&self, array: &Array) -> Result<Array> {
        if array.device() == Device::Cpu { Ok(array.clone()) } else { array.to_dense() }
    }
}
