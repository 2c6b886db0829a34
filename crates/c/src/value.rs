//! Batches of data, on their way in and out.

use std::mem::MaybeUninit;

use cinetik_core::{Array, Csr, DataType, Element, Result, Sequences, Shape, ensure, invalid};

use crate::pointers::{Out, give, items, required, room};
use crate::status::{Status, guarded};

/// The data of one input or output for one batch. It holds a copy of its numbers, and never changes.
pub struct Value(pub cinetik_core::Value);

/// What a value holds. Its pointers are valid until the value is freed.
#[repr(C)]
pub struct ValueInfo {
    /// `rank` dimensions: the number of samples, then those of one. For sequences, the samples are all their steps.
    pub shape: *const usize,
    pub rank: usize,
    /// The number of elements, the zeros of a sparse value included.
    pub size: usize,
    /// The number of steps in each of `sequence_count` sequences, or null if the value is not made of sequences.
    pub lengths: *const usize,
    pub sequence_count: usize,
    pub is_sparse: bool,
    pub is_double: bool,
}

fn give_value<V: Into<cinetik_core::Value>>(out: Out<Box<Value>>, make: impl FnOnce() -> Result<V>) -> Status {
    guarded(|| give(out, "value", || Ok(Box::new(Value(make()?.into())))))
}

unsafe fn dense<T: Element>(elements: *const T, size: usize, shape: *const usize, rank: usize) -> Result<Array> {
    // SAFETY: the caller vouches for the dimensions.
    let shape = Shape::from(unsafe { items(shape, rank, "shape")? });
    let wanted = shape.total_size()?;
    ensure!(size == wanted, "'size' is {size}, but shape {shape} has {wanted} elements");
    // SAFETY: the caller vouches for the elements.
    Array::new(shape, unsafe { items(elements, size, "elements")? }.to_vec())
}

unsafe fn read<T: Element>(value: Option<&Value>, elements: *mut T, size: usize) -> Result<()> {
    let data = required(value, "value")?.0.data();
    ensure!(size == data.size(), "'size' is {size}, but the value has {} elements", data.size());
    // SAFETY: the caller vouches for the room.
    for (place, &element) in unsafe { room(elements, size, "elements")? }.iter_mut().zip(&*data.values()?) {
        place.write(element);
    }
    Ok(())
}

/// Makes a batch from `size` elements in row-major order. `shape` is the number of samples, then the shape of one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_value_dense(
    elements: *const f32,
    size: usize,
    shape: *const usize,
    rank: usize,
    value: Option<&mut MaybeUninit<Box<Value>>>,
) -> Status {
    // SAFETY: the caller vouches for both arrays.
    give_value(value, || unsafe { dense(elements, size, shape, rank) })
}

/// The same from `double`s. A model takes either type, and converts it to its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_value_dense_double(
    elements: *const f64,
    size: usize,
    shape: *const usize,
    rank: usize,
    value: Option<&mut MaybeUninit<Box<Value>>>,
) -> Status {
    // SAFETY: the caller vouches for both arrays.
    give_value(value, || unsafe { dense(elements, size, shape, rank) })
}

/// Makes a batch of sparse vectors of `dimension`, from compressed rows. There are `samples + 1` offsets, and `count`
/// elements and indices: sample `i` has those from `offsets[i]` up to `offsets[i + 1]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_value_sparse(
    elements: *const f32,
    indices: *const u32,
    count: usize,
    offsets: *const usize,
    samples: usize,
    dimension: usize,
    value: Option<&mut MaybeUninit<Box<Value>>>,
) -> Status {
    give_value(value, || {
        // SAFETY: the caller vouches for the three arrays.
        let (elements, indices, offsets) = unsafe {
            (
                items(elements, count, "elements")?,
                items(indices, count, "indices")?,
                items(offsets, samples.saturating_add(1), "offsets")?,
            )
        };
        Array::sparse([samples, dimension], Csr::new(dimension, offsets.to_vec(), indices.to_vec(), elements.to_vec())?)
    })
}

/// Makes a batch of sparse vectors of `dimension`, each with a one at its index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_value_one_hot(
    indices: *const u32,
    samples: usize,
    dimension: usize,
    value: Option<&mut MaybeUninit<Box<Value>>>,
) -> Status {
    give_value(value, || {
        // SAFETY: the caller vouches for the indices.
        let indices = unsafe { items(indices, samples, "indices")? }.iter().map(|&index| Some(index as usize));
        Array::sparse([samples, dimension], Csr::one_hot::<f32>(dimension, indices)?)
    })
}

/// Makes `count` sequences of these `lengths` from the samples of `steps`, which is not copied and may be freed.
///
/// `starts` is null, or has a flag for each sequence: false if it goes on from a stream's last batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_value_sequences(
    steps: Option<&Value>,
    lengths: *const usize,
    starts: *const bool,
    count: usize,
    value: Option<&mut MaybeUninit<Box<Value>>>,
) -> Status {
    give_value(value, || {
        // SAFETY: the caller vouches for the lengths.
        let (steps, lengths) = (required(steps, "steps")?.0.data(), unsafe { items(lengths, count, "lengths")? });
        let total = lengths.iter().try_fold(0usize, |sum, &length| sum.checked_add(length));
        total.ok_or_else(|| invalid!("'lengths' add up to more steps than a batch can have"))?;
        let whole = cinetik_core::Value::packed(steps.clone(), Sequences::new(lengths))?;
        if starts.is_null() {
            return Ok(whole);
        }
        // SAFETY: the caller vouches for the flags. Other languages may write any byte for true.
        let flags = unsafe { items(starts.cast::<u8>(), count, "starts")? };
        whole.with_begins(&flags.iter().map(|&flag| flag != 0).collect::<Vec<_>>())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cinetik_value_describe(value: Option<&Value>, info: Option<&mut MaybeUninit<ValueInfo>>) -> Status {
    let describe = || {
        let Value(value) = required(value, "value")?;
        let (data, lengths) = (value.data(), value.layout().map(Sequences::lengths));
        Ok(ValueInfo {
            shape: data.shape().as_ptr(),
            rank: data.shape().rank(),
            size: data.size(),
            lengths: lengths.map_or(std::ptr::null(), <[_]>::as_ptr),
            sequence_count: lengths.map_or(0, <[_]>::len),
            is_sparse: data.is_sparse(),
            is_double: data.data_type() == DataType::Float64,
        })
    };
    guarded(|| give(info, "info", describe))
}

/// Copies every element in row-major order, with sequences one after another. `size` must be the value's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_value_read(value: Option<&Value>, elements: *mut f32, size: usize) -> Status {
    // SAFETY: the caller vouches for the room.
    guarded(|| unsafe { read(value, elements, size) })
}

/// The same as `double`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cinetik_value_read_double(value: Option<&Value>, elements: *mut f64, size: usize) -> Status {
    // SAFETY: the caller vouches for the room.
    guarded(|| unsafe { read(value, elements, size) })
}

/// Frees a value, or does nothing if it is null.
#[unsafe(no_mangle)]
pub extern "C" fn cinetik_value_free(value: Option<Box<Value>>) {
    drop(value);
}
