//! The memory of one call, and the promise that lets threads share it.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Deref;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cinetik_core::{Device, Error, Result};
use cinetik_kernels::{Real, Span};
use memmap2::MmapMut;

/// A value with spans in it, on its way to the workers.
pub struct Shared<T>(T);

impl<T> Shared<T> {
    /// The plan orders the stages so, and the schedule splits each so, that no thread writes what another uses.
    pub fn by_plan(value: T) -> Self {
        Self(value)
    }
}

// SAFETY: see `by_plan`. The crate wraps nothing else, and besides spans these values hold only `Sync` data.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A span over numbers that the plan only reads.
pub fn read_only<T: Real>(values: &[T]) -> Span<'_, T> {
    // SAFETY: only inputs that are not assigned, literals and scalars come here, and no kernel writes those.
    unsafe { Span::from_raw(values.as_ptr().cast_mut(), values.len()) }
}

/// The numbers of an input, for the length of a call.
pub enum Held<'a, T: Real> {
    Read(Cow<'a, [T]>),
    Assigned(Span<'a, T>),
}

impl<T: Real> Held<'_, T> {
    pub fn span(&self) -> Span<'_, T> {
        match self {
            Self::Read(values) => read_only(values),
            Self::Assigned(span) => *span,
        }
    }
}

/// Room for an output. Clearing it first would take as long as a simple kernel does, and on one thread.
pub struct Blank<T> {
    values: Vec<T>,
    len: usize,
}

impl<T: Real> Blank<T> {
    pub fn new(len: u128) -> Result<Self> {
        let mut values = Vec::new();
        let too_large =
            || Error::OutOfMemory { device: Device::Cpu, bytes: len.saturating_mul(size_of::<T>() as u128) };
        let len =
            usize::try_from(len).ok().filter(|&len| values.try_reserve_exact(len).is_ok()).ok_or_else(too_large)?;
        // Tests then see any element that no kernel has written.
        if cfg!(debug_assertions) {
            values.resize(len, T::from_f64(f64::NAN));
        }
        Ok(Self { values, len })
    }

    pub fn span(&mut self) -> Span<'_, T> {
        // SAFETY: the vector has this much room, and a plan writes each element of a buffer before it reads it.
        unsafe { Span::from_raw(self.values.as_mut_ptr(), self.len) }
    }

    /// The numbers, once the whole plan has run.
    pub fn written(mut self) -> Vec<T> {
        // SAFETY: a plan writes every element of its outputs.
        unsafe { self.values.set_len(self.len) };
        self.values
    }
}

/// Has the allocator keep the pages of outputs that take `bytes` together, which the next call will want again.
///
/// glibc gives back what is free beyond twice the largest block that it has unmapped, counting blocks under 32 MiB.
pub fn expect_outputs(bytes: u128) {
    static MOST: AtomicUsize = AtomicUsize::new(128 << 10);
    let bytes = bytes.min(31 << 20) as usize;
    if bytes > MOST.load(Relaxed) {
        MOST.store(bytes, Relaxed);
        let mut untouched = Vec::<u8>::new();
        untouched.try_reserve_exact(bytes).ok();
        std::hint::black_box(untouched);
    }
}

/// Memory that starts at a page, and only ever grows.
#[derive(Default)]
pub struct Arena(Option<MmapMut>);

impl Arena {
    /// The first `len` elements. They keep their values unless the arena has to grow.
    pub fn span<T: Real + bytemuck::Pod>(&mut self, len: u128) -> Result<Span<'_, T>> {
        let bytes = len.saturating_mul(size_of::<T>() as u128);
        if bytes > self.0.as_ref().map_or(0, |map| map.len() as u128) {
            self.0 = None;
            // The room to spare costs nothing until a longer minibatch touches it.
            let map = pages(bytes.saturating_add(bytes / 4)).or_else(|| pages(bytes));
            self.0 = Some(map.ok_or(Error::OutOfMemory { device: Device::Cpu, bytes })?);
        }
        Ok(self.0.as_mut().map_or(&mut [][..], |map| bytemuck::cast_slice_mut(&mut map[..bytes as usize])).into())
    }
}

fn pages(bytes: u128) -> Option<MmapMut> {
    const HUGE_PAGE: usize = 2 << 20;
    let bytes = usize::try_from(bytes).ok()?;
    let huge = bytes >= HUGE_PAGE;
    let map = MmapMut::map_anon(if huge { bytes.checked_next_multiple_of(HUGE_PAGE)? } else { bytes }).ok()?;
    // With small pages, every row of a wide matrix would need an address translation of its own.
    #[cfg(target_os = "linux")]
    let _ = huge.then(|| map.advise(memmap2::Advice::HugePage));
    Some(map)
}

/// Lends `work` the calling thread's scratch memory, which all plans share. A host op's own call gets other memory.
pub fn with_scratch<R>(work: impl FnOnce(&mut [Arena; 2]) -> R) -> R {
    thread_local!(static SPARE: RefCell<Vec<[Arena; 2]>> = const { RefCell::new(Vec::new()) });
    let mut arenas = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(&mut arenas);
    SPARE.with_borrow_mut(|spare| spare.push(arenas));
    result
}
