//! Settings of the whole process.

use cinetik_core::Device;
use cinetik_graph::execute;

use crate::define::{Modules, methods};
use crate::error::Result;
use crate::lock::compute;

pub fn define(Modules { cntk, native }: Modules) -> Result<()> {
    methods! { self in cntk;
        set_max_num_cpu_threads(count: usize) => cinetik_cpu::set_threads(count),
        get_max_num_cpu_threads() => cinetik_cpu::threads(),
        reset_random_seed(seed: u64) => cinetik_graph::reset_random_seed(seed),
    }
    methods! { self in native;
        all_devices() => compute(|| Ok(execute::all_devices()))?,
        default_device() => execute::default_device(),
        try_set_default_device(device: Device) => compute(|| Ok(execute::try_set_default_device(device)))?,
        check_gpu(id: usize) => compute(|| execute::gpu_properties(id).map(drop))?,
    }
    Ok(())
}
