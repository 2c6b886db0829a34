//! The memory of one call, and the promise that lets threads share it.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Deref;

use cinetik_core::{Device, Error, Result};
use cinetik_kernels::{Real, Span};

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

/// Zeros whose pages the system provides only when they are touched.
pub fn zeros<T: bytemuck::Zeroable>(len: u128) -> Result<Vec<T>> {
    let zeros = usize::try_from(len).ok().and_then(|len| bytemuck::allocation::try_zeroed_vec(len).ok());
    zeros.ok_or(Error::OutOfMemory { device: Device::Cpu, bytes: len.saturating_mul(size_of::<T>() as u128) })
}

/// Memory that starts at a cache line, and only ever grows.
#[derive(Default)]
pub struct Arena(Vec<u64>);

impl Arena {
    /// The first `len` elements. They keep their values unless the arena has to grow.
    pub fn span<T: Real + bytemuck::Pod>(&mut self, len: u128) -> Result<Span<'_, T>> {
        const LINE: usize = 64;
        let words = len.saturating_mul(size_of::<T>() as u128).saturating_add(LINE as u128).div_ceil(8);
        if words > self.0.len() as u128 {
            self.0 = Vec::new();
            self.0 = zeros(words.saturating_add(words / 4)).or_else(|_| zeros(words))?;
        }
        let start = self.0.as_ptr().align_offset(LINE);
        Ok(Span::from(&mut bytemuck::cast_slice_mut(&mut self.0[start..])[..len as usize]))
    }
}

/// Lends `work` the calling thread's scratch memory, which all plans share. A host op's own call gets other memory.
pub fn with_scratch<R>(work: impl FnOnce(&mut [Arena; 2]) -> R) -> R {
    thread_local!(static SPARE: RefCell<Vec<[Arena; 2]>> = const { RefCell::new(Vec::new()) });
    let mut arenas = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(&mut arenas);
    SPARE.with_borrow_mut(|spare| spare.push(arenas));
    result
}
