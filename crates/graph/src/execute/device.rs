//! Which device runs the plans.

use std::cell::Cell;

use cinetik_core::{Device, Result, invalid};
use cinetik_cpu::Cpu;
use cinetik_ir::Backend;
use parking_lot::RwLock;

static DEFAULT: RwLock<Option<Device>> = RwLock::new(None);

thread_local! {
    static CHOSEN: Cell<Option<Device>> = const { Cell::new(None) };
}

/// Every device that can run a plan, the best first.
pub fn all_devices() -> Vec<Device> {
    vec![Device::Cpu]
}

pub(super) fn backend(device: Device) -> Result<&'static dyn Backend> {
    static CPU: Cpu = Cpu::new();
    match device {
        Device::Cpu => Ok(&CPU),
        Device::Gpu(_) => Err(invalid!("there is no device {device}")),
    }
}

/// The device that has been set, or else the best one.
pub fn default_device() -> Device {
    let set = *DEFAULT.read();
    set.unwrap_or_else(|| *DEFAULT.write().get_or_insert_with(|| all_devices()[0]))
}

/// Makes `device` the default, and tells whether there is such a device. It may change at any time.
pub fn try_set_default_device(device: Device) -> bool {
    backend(device).is_ok_and(|_| {
        *DEFAULT.write() = Some(device);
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
