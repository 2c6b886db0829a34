//! Cinetik's back end for NVIDIA GPUs. It needs no CUDA to build, and loads NVIDIA's libraries when a GPU is opened.
//!
//! For the sizes that calls bring, a plan's kernels are regrouped (`jobs`), written as CUDA C++ (`generate`, on the
//! templates in `kernels`), compiled, and replayed as a graph (`run`).

mod array;
mod capacity;
mod driver;
mod generate;
mod jobs;
mod run;
mod touched;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cinetik_core::{Array, DataType, Result, Shape};
use cinetik_ir::plan::Plan;
use cinetik_ir::{Backend, Call, Executable, Rows};
use rayon::prelude::*;

use capacity::Capacity;
use driver::{Context, Library};
pub use driver::{Properties, add_library_directory, devices, properties};
use generate::{Action, Target};
use touched::Sorting;

/// One GPU.
#[derive(Clone)]
pub struct Cuda {
    context: &'static Context,
    tf32: Arc<AtomicBool>,
}

impl Cuda {
    /// Opens the GPU with this index. The error says what is missing, if the driver, NVRTC or the GPU is.
    pub fn new(index: usize) -> Result<Self> {
        Ok(Self { context: Context::open(index)?, tf32: Arc::default() })
    }

    /// Lets large `f32` products round their operands to ten bits of mantissa, for the tensor cores. It holds from the
    /// next call on, also for plans that are loaded already.
    pub fn allow_tf32(&self, allow: bool) {
        self.tf32.store(allow, Ordering::Relaxed);
    }

    fn target(&self) -> Target<'static> {
        Target {
            gpu: self.context.properties,
            has_blas: || Library::Blas.load().is_ok(),
            tf32: self.tf32.load(Ordering::Relaxed),
        }
    }

    /// Waits for all of the process's work on this GPU. A call returns once its small results are known, while its
    /// updates may still run.
    pub fn synchronize(&self) -> Result<()> {
        self.context.synchronize_all()
    }

    /// A copy of `array` for another library, complete by the time this returns, and the address of its numbers.
    pub fn copy_out(&self, array: &Array) -> Result<(Array, u64)> {
        let copy = array::upload(self.context, array, array.data_type())?;
        let address = array::address(self.context, &copy, copy.data_type()).unwrap_or(0);
        self.synchronize().map(|()| (copy, address))
    }

    /// A copy of the numbers that another library has at `address` on this GPU, once its work so far is done.
    pub fn copy_in(&self, address: u64, shape: Shape, data_type: DataType) -> Result<Array> {
        self.synchronize()?;
        let (array, to) = array::allocate(self.context, shape, data_type)?;
        self.context.copy(to, address, array.size() * data_type.computed_as().size())?;
        self.synchronize().map(|()| array)
    }
}

impl Backend for Cuda {
    fn load(&self, plan: Plan) -> Result<Box<dyn Executable>> {
        Ok(Box::new(run::Loaded::new(self.clone(), plan)?))
    }

    fn adopt(&self, array: &Array) -> Result<Array> {
        if array.is_sparse() || array.device() == self.context.device() {
            return Ok(array.clone());
        }
        array::upload(self.context, array, array.data_type())
    }
}

/// Whether NVRTC is installed.
pub fn has_compiler() -> bool {
    Library::Compiler.load().is_ok()
}

/// Compiles the kernels that `call` would need on a GPU with these properties, and names them. It needs NVRTC alone.
pub fn compile_for(gpu: &Properties, plan: &Plan, call: &Call) -> Result<Vec<String>> {
    let (sorting, target) = (Sorting::new(plan, gpu), Target { gpu, has_blas: || true, tf32: false });
    let capacity = Capacity::bind(plan, sorting.as_ref(), &mut Rows::default(), call)?.with_room();
    let work = generate::work(plan, &capacity, &target)?;
    let launches = work.units.iter().flat_map(|unit| &unit.actions).filter_map(Action::launch).chain(&work.transfers);
    let launches = launches.collect::<Vec<_>>().into_par_iter();
    launches.map(|launch| driver::compile(&launch.source, gpu.version).map(|_| launch.name.clone())).collect()
}
