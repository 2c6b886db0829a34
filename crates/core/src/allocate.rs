//! Vectors whose length the user sets. One that memory cannot hold is an error instead of an abort.

use std::borrow::Cow;

use crate::{Device, Error, Result};

/// Makes room for `more` items.
pub fn try_reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = (values.len() as u128 + more as u128) * size_of::<T>() as u128;
    values.try_reserve(more).map_err(|_| Error::OutOfMemory { device: Device::Cpu, bytes })
}

/// Like `vec![value; len]`.
pub fn try_filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    try_collect(std::iter::repeat_n(value, len))
}

/// Like `items.collect()`.
pub fn try_collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    try_reserve(&mut values, items.len())?;
    values.extend(items);
    Ok(values)
}

/// Like `values.into_owned()`.
pub fn try_owned<T: Copy>(values: Cow<[T]>) -> Result<Vec<T>> {
    let Cow::Borrowed(borrowed) = values else { return Ok(values.into_owned()) };
    let mut owned = Vec::new();
    try_reserve(&mut owned, borrowed.len())?;
    owned.extend_from_slice(borrowed);
    Ok(owned)
}
