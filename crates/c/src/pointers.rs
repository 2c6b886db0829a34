//! C's pointers as references, or as errors that name the argument.

use std::mem::MaybeUninit;

use cinetik_core::{Result, ensure, invalid};

/// Where a function writes a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| invalid!("'{name}' is null"))
}

/// Writes what `make` gives to the argument called `name`.
pub fn give<T>(out: Out<T>, name: &str, make: impl FnOnce() -> Result<T>) -> Result<()> {
    required(out, name)?.write(make()?);
    Ok(())
}

fn check<T>(pointer: *const T, count: usize, name: &str) -> Result<()> {
    ensure!(!pointer.is_null(), "'{name}' is null");
    ensure!(pointer.is_aligned(), "'{name}' is not aligned for its type");
    ensure!(count <= isize::MAX as usize / size_of::<T>(), "'{name}' cannot have {count} items");
    Ok(())
}

/// The `count` items at `pointer`, which may be null if there are none.
pub unsafe fn items<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check(pointer, count, name)?;
    // SAFETY: the caller vouches for the items, and the rest has been checked.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// The room for `count` items at `pointer`, which may be null if there are none.
pub unsafe fn room<'a, T>(pointer: *mut T, count: usize, name: &str) -> Result<&'a mut [MaybeUninit<T>]> {
    if count == 0 {
        return Ok(&mut []);
    }
    check(pointer, count, name)?;
    // SAFETY: the caller vouches for the room, and the rest has been checked.
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), count) })
}
