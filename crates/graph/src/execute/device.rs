//! Which device runs the plans.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use cinetik_core::{Array, Device, Result, invalid};
use cinetik_cpu::{Cpu, InstructionSet};
use cinetik_cuda::Cuda;
pub use cinetik_cuda::{
    Properties as GpuProperties, add_library_directory as add_cuda_directory, properties as gpu_properties,
};
use cinetik_ir::Backend;
use parking_lot::{Mutex, RwLock};

static DEFAULT: RwLock<Device> = RwLock::new(Device::Cpu);
static CPU: RwLock<&Cpu> = RwLock::new(&Cpu::new());
static GPUS: Mutex<Gpus> = Mutex::new(Gpus { open: BTreeMap::new(), tf32: false });

struct Gpus {
    open: BTreeMap<usize, &'static Cuda>,
    tf32: bool,
}

thread_local! {
    static CHOSEN: Cell<Option<Device>> = const { Cell::new(None) };
}

/// Every device that can run a plan, the best first: GPUs by their size, and then the CPU.
pub fn all_devices() -> Vec<Device> {
    let count = cinetik_cuda::devices().map_or(0, <[_]>::len);
    let mut gpus: Vec<_> = (0..count).filter_map(|index| gpu_properties(index).ok()).collect();
    gpus.sort_by_key(|gpu| Reverse(gpu.multiprocessors));
    gpus.iter().map(|gpu| Device::Gpu(gpu.index)).chain([Device::Cpu]).collect()
}

pub(super) fn backend(device: Device) -> Result<&'static dyn Backend> {
    match device {
        Device::Cpu => Ok(*CPU.read()),
        Device::Gpu(index) => Ok(gpu(index)?),
    }
}

fn gpu(index: usize) -> Result<&'static Cuda> {
    let mut gpus = GPUS.lock();
    if let Some(known) = gpus.open.get(&index) {
        return Ok(known);
    }
    let gpu = Box::leak(Box::new(Cuda::new(index)?));
    gpu.allow_tf32(gpus.tf32);
    Ok(gpus.open.entry(index).or_insert(gpu))
}

/// Holds the plans that are compiled from now on to one of the processor's instruction sets, such as `"AVX2"`.
pub fn set_cpu_instructions(name: &str) -> Result<()> {
    let all = InstructionSet::available();
    let names = || all.iter().map(|set| set.name).collect::<Vec<_>>().join(", ");
    let set = all.iter().find(|set| set.name == name);
    let set = set.ok_or_else(|| invalid!("this processor has no instruction set '{name}', only {}", names()))?;
    *CPU.write() = Box::leak(Box::new(Cpu::new().with_instructions(set)));
    Ok(())
}

/// Lets GPUs round the operands of large `f32` products to TF32, which is faster and keeps three decimal digits.
pub fn allow_tf32(allow: bool) {
    let mut gpus = GPUS.lock();
    gpus.tf32 = allow;
    gpus.open.values().for_each(|gpu| gpu.allow_tf32(allow));
}

/// The array in the memory of `device`. A sparse one stays on the host.
pub fn to_device(array: &Array, device: Device) -> Result<Array> {
    backend(device)?.adopt(array)
}

/// The device that has been set, or else the CPU: a GPU is used only when asked for.
pub fn default_device() -> Device {
    *DEFAULT.read()
}

/// Makes `device` the default, and tells whether there is such a device. It may change at any time.
pub fn try_set_default_device(device: Device) -> bool {
    backend(device).is_ok_and(|_| {
        *DEFAULT.write() = device;
        true
    })
}

/// Does `work`, which on this thread runs its plans on `device` instead of the default.
pub fn with_device<T>(device: Device, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Device>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CHOSEN.set(self.0);
        }
    }
    let _restore = Restore(CHOSEN.replace(Some(device)));
    work()
}

pub(super) fn current() -> Device {
    CHOSEN.get().unwrap_or_else(default_device)
}
