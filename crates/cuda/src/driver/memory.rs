//! Memory on the device and pinned memory on the host, both from a pool, as the driver's allocations are slow.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use cinetik_core::{Device, Error, Result, failed};
use cudarc::driver::sys::{self, CUresult};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Context, check, cuda};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Device,
    Host,
}

/// The addresses of free blocks, by size.
#[derive(Default)]
pub struct Pool(Mutex<FxHashMap<(Side, usize), Vec<u64>>>);

/// Rounds up to one of eight sizes per doubling, so that blocks of similar requests serve one another.
fn size_class(bytes: usize) -> Option<usize> {
    bytes.max(1).checked_next_multiple_of((bytes.checked_next_power_of_two()? / 16).max(512))
}

struct Block {
    context: &'static Context,
    class: (Side, usize),
    address: u64,
}

impl Drop for Block {
    fn drop(&mut self) {
        self.context.pool.0.lock().entry(self.class).or_default().push(self.address);
    }
}

impl Context {
    fn take(&'static self, side: Side, bytes: usize) -> Result<Block> {
        let device = if side == Side::Host { Device::Cpu } else { self.device() };
        let exhausted = || Error::OutOfMemory { device, bytes: bytes as u128 };
        let class = (side, size_class(bytes).ok_or_else(exhausted)?);
        let mut address = self.pool.0.lock().get_mut(&class).and_then(Vec::pop);
        if address.is_none() {
            address = self.reserve(class)?;
        }
        if address.is_none() {
            self.release_free_blocks()?;
            address = self.reserve(class)?;
        }
        Ok(Block { context: self, class, address: address.ok_or_else(exhausted)? })
    }

    /// Asks the driver for a block; `None` if it has no room.
    fn reserve(&self, (side, bytes): (Side, usize)) -> Result<Option<u64>> {
        self.enter()?;
        let (mut on_device, mut on_host) = (0, null_mut());
        // SAFETY: each call writes one local.
        let (status, address) = unsafe {
            match side {
                Side::Device => (sys::cuMemAlloc_v2(&mut on_device, bytes), on_device),
                Side::Host => {
                    (sys::cuMemHostAlloc(&mut on_host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP), on_host as u64)
                }
            }
        };
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Ok(None);
        }
        check(status, "allocation").map(|()| Some(address))
    }

    fn release_free_blocks(&self) -> Result<()> {
        let free = std::mem::take(&mut *self.pool.0.lock());
        self.synchronize()?;
        for ((side, _), addresses) in free {
            // SAFETY: the blocks have no owner, and the work that used them is done.
            addresses.into_iter().try_for_each(|address| unsafe {
                match side {
                    Side::Device => cuda!(cuMemFree_v2(address)),
                    Side::Host => cuda!(cuMemFreeHost(address as *mut _)),
                }
            })?;
        }
        Ok(())
    }

    pub fn allocate(&'static self, bytes: usize) -> Result<Memory> {
        self.take(Side::Device, bytes).map(Memory)
    }

    pub fn allocate_pinned(&'static self, bytes: usize) -> Result<Pinned> {
        self.take(Side::Host, bytes).map(Pinned)
    }

    pub fn upload<T: Pod>(&self, to: u64, values: &[T]) -> Result<()> {
        // SAFETY: the driver has read pageable memory by the time it returns.
        unsafe { cuda!(cuMemcpyHtoDAsync_v2(to, values.as_ptr().cast(), size_of_val(values), self.enter()?)) }
    }

    pub fn download<T: Pod>(&self, from: u64, values: &mut [T]) -> Result<()> {
        // SAFETY: the copy fills `values` exactly, and is waited for.
        unsafe { cuda!(cuMemcpyDtoHAsync_v2(values.as_mut_ptr().cast(), from, size_of_val(values), self.enter()?)) }?;
        self.synchronize()
    }

    pub fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: no memory of the host is involved.
        unsafe { cuda!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.enter()?)) }
    }
}

/// A block of the device's memory. It may be dropped while kernels use it, as its next user comes later in the stream.
pub struct Memory(Block);

impl Memory {
    pub fn address(&self) -> u64 {
        self.0.address
    }

    pub fn context(&self) -> &'static Context {
        self.0.context
    }
}

/// A block of the host's memory that kernels read and write too. Its owner takes turns with them: it leaves the block
/// alone from a launch until [`Pinned::wait_for_signal`] or [`Context::synchronize`] returns.
pub struct Pinned(Block);

impl Pinned {
    pub fn address(&self) -> u64 {
        self.0.address
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the block is this long and has one owner, whose turn it is.
        unsafe { std::slice::from_raw_parts_mut(self.0.address as *mut u8, self.0.class.1) }
    }

    /// Starts to copy the first `bytes` bytes to the device.
    pub fn send(&mut self, to: u64, bytes: usize) -> Result<()> {
        let from = self.bytes()[..bytes].as_ptr();
        // SAFETY: the block is that long, and it is the device's turn from here on.
        unsafe { cuda!(cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.0.context.enter()?)) }
    }

    /// Waits until a kernel makes the first word other than zero, which is seen sooner than the end of a stream.
    pub fn wait_for_signal(&mut self) -> Result<()> {
        // SAFETY: blocks are aligned, and longer than a word.
        let word = unsafe { AtomicU64::from_ptr(self.0.address as *mut u64) };
        let is_set = || word.load(Ordering::Acquire) != 0;
        loop {
            for _ in 0..4096 {
                if is_set() {
                    return Ok(());
                }
                std::hint::spin_loop();
            }
            if self.0.context.is_idle()? && !is_set() {
                return Err(failed!("internal error: {} ended a call without a report", self.0.context.device()));
            }
            std::thread::yield_now();
        }
    }
}
