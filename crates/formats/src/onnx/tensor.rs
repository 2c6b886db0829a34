//! ONNX's tensors from and to arrays.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use cinetik_core::{Array, DataType, Error, Result, Shape, ensure, invalid};
use prost::bytes::Bytes;

use super::proto::Tensor;
use crate::raw::{self, Encoding};

pub const INT32: i32 = 6;
pub const INT64: i32 = 7;
pub const BOOL: i32 = 9;

const ELEMENTS: [(i32, Encoding); 13] = [
    (1, Encoding::F32),
    (2, Encoding::U8),
    (3, Encoding::I8),
    (4, Encoding::U16),
    (5, Encoding::I16),
    (INT32, Encoding::I32),
    (INT64, Encoding::I64),
    (BOOL, Encoding::U8),
    (10, Encoding::F16),
    (11, Encoding::F64),
    (12, Encoding::U32),
    (13, Encoding::U64),
    (16, Encoding::BF16),
];

pub fn element_of(data_type: DataType) -> i32 {
    ELEMENTS.iter().find(|element| element.1 == data_type.into()).map_or(0, |element| element.0)
}

fn encoding_of(element: i32) -> Result<Encoding> {
    let found = ELEMENTS.iter().find(|known| known.0 == element);
    found.map(|known| known.1).ok_or_else(|| invalid!("ONNX's element type {element} is not supported"))
}

/// `None` for integers and booleans.
pub fn float_type_of(element: i32) -> Result<Option<DataType>> {
    Ok(match encoding_of(element)? {
        Encoding::F16 => Some(DataType::Float16),
        Encoding::F32 | Encoding::BF16 => Some(DataType::Float32),
        Encoding::F64 => Some(DataType::Float64),
        _ => None,
    })
}

impl Tensor {
    pub fn from_array(array: &Array) -> Result<Self> {
        let (dims, element) = (array.shape().to_signed(), element_of(array.data_type()));
        Ok(Self { dims, element, raw: Some(raw::encode(array)?.into_owned().into()), ..Self::default() })
    }

    pub fn from_ints(dims: Vec<i64>, ints: &[i64]) -> Self {
        Self { dims, element: INT64, int64s: ints.to_vec(), ..Self::default() }
    }

    /// The numbers. External ones are looked for in `folder`, and never outside it.
    pub fn to_array(&self, folder: Option<&Path>) -> Result<Array> {
        let (shape, encoding) = (Shape::from_signed(&self.dims)?, encoding_of(self.element)?);
        let bytes = match (&self.raw, encoding) {
            _ if self.is_external => self.external_bytes(folder)?,
            (Some(bytes), _) => bytes.clone(),
            (None, Encoding::F32) => return Array::new(shape, self.floats.clone()),
            (None, Encoding::F64) => return Array::new(shape, self.doubles.clone()),
            (None, Encoding::I64) => return raw::decode(encoding, shape, bytemuck::cast_slice(&self.int64s)),
            (None, Encoding::U32 | Encoding::U64) => {
                return raw::decode(Encoding::U64, shape, bytemuck::cast_slice(&self.uint64s));
            }
            (None, Encoding::F16 | Encoding::BF16) => {
                self.int32s.iter().flat_map(|&bits| (bits as u16).to_le_bytes()).collect()
            }
            (None, _) => return raw::decode(Encoding::I32, shape, bytemuck::cast_slice(&self.int32s)),
        };
        raw::decode(encoding, shape, &bytes)
    }

    fn external_bytes(&self, folder: Option<&Path>) -> Result<Bytes> {
        let entry = |key| self.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let size = |key| entry(key).map(str::parse::<u64>).transpose().map_err(|error| invalid!("its {key}: {error}"));
        let location = Path::new(entry("location").unwrap_or_default());
        let inside = location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(inside, "its numbers are said to be in {}, outside the model's folder", location.display());
        let folder =
            folder.ok_or_else(|| invalid!("its numbers are in {}: load the model by its path", location.display()))?;
        let (path, offset, length) = (folder.join(location), size("offset")?.unwrap_or(0), size("length")?);
        ensure!(path.is_file(), "its numbers are in {}, which is missing", path.display());
        let read = || {
            let (mut file, mut bytes) = (File::open(&path)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.take(length.unwrap_or(u64::MAX)).read_to_end(&mut bytes).map(|_| bytes.into())
        };
        read().map_err(Error::io(&path))
    }
}
