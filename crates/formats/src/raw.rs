//! Arrays as little-endian bytes, as ONNX, safetensors and NumPy keep them.

use std::borrow::Cow;

use bytemuck::Pod;
use cinetik_core::{Array, DataType, Result, Shape, ensure, try_collect};
use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    BF16,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl From<DataType> for Encoding {
    fn from(data_type: DataType) -> Self {
        match data_type {
            DataType::Int8 => Self::I8,
            DataType::Int16 => Self::I16,
            DataType::Float16 => Self::F16,
            DataType::Float32 => Self::F32,
            DataType::Float64 => Self::F64,
        }
    }
}

/// Integers become `f64`, which holds them best.
pub fn decode(encoding: Encoding, shape: Shape, bytes: &[u8]) -> Result<Array> {
    fn each<T: Pod, U>(bytes: &[u8], convert: impl Fn(T) -> U) -> Result<Vec<U>> {
        try_collect(numbers(bytes)?.into_iter().map(convert))
    }
    match encoding {
        Encoding::F32 => Array::new(shape, numbers::<f32>(bytes)?),
        Encoding::F64 => Array::new(shape, numbers::<f64>(bytes)?),
        Encoding::F16 => Array::new(shape, each(bytes, |bits| f16::from_bits(bits).to_f32())?)?.cast(DataType::Float16),
        Encoding::BF16 => Array::new(shape, each(bytes, |bits| bf16::from_bits(bits).to_f32())?),
        Encoding::I8 => Array::new(shape, each::<i8, _>(bytes, f64::from)?),
        Encoding::I16 => Array::new(shape, each::<i16, _>(bytes, f64::from)?),
        Encoding::I32 => Array::new(shape, each::<i32, _>(bytes, f64::from)?),
        Encoding::I64 => Array::new(shape, each(bytes, |n: i64| n as f64)?),
        Encoding::U8 => Array::new(shape, each::<u8, _>(bytes, f64::from)?),
        Encoding::U16 => Array::new(shape, each::<u16, _>(bytes, f64::from)?),
        Encoding::U32 => Array::new(shape, each::<u32, _>(bytes, f64::from)?),
        Encoding::U64 => Array::new(shape, each(bytes, |n: u64| n as f64)?),
    }
}

fn numbers<T: Pod>(bytes: &[u8]) -> Result<Vec<T>> {
    ensure!(bytes.len().is_multiple_of(size_of::<T>()), "{} bytes are no whole count of numbers", bytes.len());
    try_collect(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned))
}

/// The bytes of `array` in its own type, borrowed if it is held so.
pub fn encode(array: &Array) -> Result<Cow<'_, [u8]>> {
    fn bytes<T: Pod>(values: Cow<'_, [T]>) -> Cow<'_, [u8]> {
        match values {
            Cow::Borrowed(values) => bytemuck::cast_slice(values).into(),
            Cow::Owned(values) => bytemuck::cast_slice(&values).to_vec().into(),
        }
    }
    Ok(match array.data_type() {
        DataType::Float64 => bytes(array.values::<f64>()?),
        DataType::Float32 => bytes(array.values::<f32>()?),
        DataType::Float16 => array.values()?.iter().flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect(),
        DataType::Int16 => array.values::<f32>()?.iter().flat_map(|&x| (x as i16).to_le_bytes()).collect(),
        DataType::Int8 => array.values::<f32>()?.iter().map(|&x| x as i8 as u8).collect(),
    })
}
