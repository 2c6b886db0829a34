//! `CNTK::Native::Tensor`: the numbers behind an `NDArrayView` or a `Value`. It never changes.

use cinetik_core::{
    Array, Csr, DataType, Device, Mask, MaskKind, Sequences, Shape, Value, ensure, invalid, try_reserve, with_element,
};
use cinetik_graph::execute::to_device;
use magnus::{Float, RArray, RString};

use crate::convert::{Bytes, FromRuby, converts, with_bytes};
use crate::define::{Modules, class, methods};
use crate::error::{Result, wrong_type};
use crate::lock::{compute, ruby};

/// Deeper than any tensor; it stops an Array that holds itself.
const MAX_RANK: usize = 64;

#[magnus::wrap(class = "CNTK::Native::Tensor", free_immediately)]
struct Tensor(Value);

converts! {
    Value: |object| {
        let tensor = <&Tensor as magnus::TryConvert>::try_convert(object);
        tensor.map_err(|_| wrong_type("numbers", object))?.0.clone()
    }, |value| {
        // Ruby would otherwise let gigabytes of minibatches pile up behind a few small objects.
        let held = value.data().csr().map_or(value.data().size(), |matrix| 2 * matrix.indices().len());
        ruby().gc_adjust_memory_usage((held * value.data_type().computed_as().size()) as isize);
        Tensor(value)
    };
    Array: |object| Value::from_ruby(object)?.padded()?, |array| Value::from(array).to_ruby()?;
}

/// The shape of nested Arrays, going by the first item at each depth.
fn nested_shape(mut object: magnus::Value) -> Result<Shape> {
    let mut dims = Vec::new();
    while let Some(array) = RArray::from_value(object) {
        ensure!(dims.len() < MAX_RANK, "the Arrays are nested more than {MAX_RANK} deep");
        dims.push(array.len());
        object = array.entry(0)?;
    }
    Ok(dims.into())
}

fn flatten(object: magnus::Value, shape: &[usize], numbers: &mut Vec<f64>) -> Result<()> {
    match (RArray::from_value(object), shape) {
        (None, []) => {
            numbers.push(Float::from_value(object).map_or_else(|| f64::from_ruby(object), |x| Ok(x.to_f64()))?)
        }
        (Some(array), [length, inner @ ..]) if array.len() == *length => {
            for index in 0..*length {
                let item = flatten(array.entry(index as isize)?, inner, numbers);
                item.map_err(|raised| raised.within(format_args!("item {index}")))?;
            }
        }
        _ => Err(invalid!("the Arrays are ragged: going by the first, this one has shape {}", Shape::from(shape)))?,
    }
    Ok(())
}

fn nested(object: magnus::Value, data_type: DataType) -> Result<Array> {
    let (shape, mut numbers) = (nested_shape(object)?, Vec::new());
    try_reserve(&mut numbers, shape.total_size()?)?;
    flatten(object, &shape, &mut numbers)?;
    Ok(Array::new(shape, numbers)?.cast(data_type)?)
}

/// A vector of the numbers in a String, which lie as `data_type` is held in memory.
fn packed(object: magnus::Value, data_type: DataType) -> Result<Array> {
    let string = RString::from_value(object).ok_or_else(|| wrong_type("a String", object))?;
    let (size, held) = (string.len(), data_type.computed_as());
    ensure!(size.is_multiple_of(held.size()), "a String of {size} bytes does not hold whole numbers of type {held}");
    let vector = with_element!(held, T => Array::from(with_bytes(string, bytemuck::pod_collect_to_vec::<u8, T>)));
    Ok(vector.cast(data_type)?)
}

fn sequences(items: Vec<Array>, sample: &Shape) -> Result<Value> {
    ensure!(!items.is_empty(), "the batch is empty");
    let sequence = |(place, item): (usize, Array)| {
        let split = sample.split_steps(item.shape(), item.is_sparse());
        let (steps, sample) = split.map_err(|error| error.within(format_args!("item {place} of the batch")))?;
        item.reshape(Shape::from(steps).append(&sample))
    };
    Ok(Value::from_arrays(&items.into_iter().enumerate().map(sequence).collect::<cinetik_core::Result<Vec<_>>>()?)?)
}

fn mask(rows: Vec<Vec<usize>>) -> Result<Mask> {
    let kind = |&number: &usize| [MaskKind::Invalid, MaskKind::Valid, MaskKind::SequenceBegin][number.min(2)];
    let (shape, kinds) = ((rows.len(), rows.first().map_or(0, Vec::len)), rows.iter().flatten().map(kind).collect());
    Ok(Mask::from_shape_vec(shape, kinds).map_err(|_| invalid!("the rows of a mask differ in length"))?)
}

pub fn define(modules: Modules) -> Result<()> {
    let tensor = class(modules.native, "Tensor")?;
    methods! { self in tensor;
        from_nested(data: magnus::Value, dtype: DataType) => nested(data, dtype)?,
        from_packed(data: magnus::Value, dtype: DataType) => packed(data, dtype)?,
        from_sequences(data: Vec<Array>, sample: Shape) => sequences(data, &sample)?,
        filled(shape: Shape, dtype: DataType, value: f64) => Array::filled(shape, dtype, value)?,
        one_hot(indices: Vec<Option<usize>>, classes: usize) => {
            Array::sparse([indices.len(), classes], Csr::one_hot::<f32>(classes, indices)?)?
        },
        from_rows(offsets: Vec<usize>, indices: Vec<usize>, values: Vec<f64>, dimension: usize) => {
            let narrow = |index| u32::try_from(index).map_err(|_| invalid!("sparse index {index} is out of range"));
            let indices = indices.into_iter().map(narrow).collect::<cinetik_core::Result<_>>()?;
            let matrix = Csr::new(dimension, offsets, indices, values)?;
            Array::sparse([matrix.rows(), dimension], matrix)?
        },
    }
    methods! { tensor;
        shape(this: Value) => this.shape(),
        data_type(this: Value) => this.data_type(),
        device(this: Value) => this.data().device(),
        is_sparse(this: Value) => this.data().is_sparse(),
        lengths(this: Value) => this.layout().map(|sequences| sequences.lengths().to_vec()),
        mask_rows(this: Value) => this.mask().map(|mask| {
            Vec::from_iter(mask.mapv(|kind| kind as usize).rows().into_iter().map(|row| row.to_vec()))
        }),
        padded(this: Array) => this,
        items(this: Value) => this.to_arrays()?,
        bytes(this: Value) => {
            with_element!(this.data_type(), T => Bytes(bytemuck::cast_slice(&this.data().values::<T>()?).to_vec()))
        },
        equals(this: Value, other: Value) => this == other,
        cast(this: Value, dtype: DataType) => this.cast(dtype)?,
        reshape(this: Array, shape: Shape) => this.reshape(shape)?,
        to_sparse(this: Array) => {
            Array::sparse(this.shape(), this.to_csr(this.shape().last().map_or(1, |&n| n))?.into_owned())?
        },
        with_lengths(this: Array, lengths: Vec<usize>) => Value::packed(this, Sequences::new(lengths))?,
        with_starts(this: Value, seq_starts: Vec<bool>) => this.with_begins(&seq_starts)?,
        with_mask(this: Array, rows: Vec<Vec<usize>>) => Value::from_padded(&this, &mask(rows)?)?,
        on(this: Value, device: Device) => {
            let data = compute(|| to_device(this.data(), device))?;
            if let Some(sequences) = this.layout() { Value::packed(data, sequences.clone())? } else { data.into() }
        },
    }
    Ok(())
}
