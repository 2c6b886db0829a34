//! The numbers that CNTK's protobuf schema assigns.

use cinetik_core::{Axis, DataType, Result, invalid};

/// Opens a file whose arrays follow the message, because together they would pass protobuf's limit of 2 GB.
pub const DETACHED: &[u8] = b"ktnc";
pub const MAX_MESSAGE: u64 = i32::MAX as u64;
pub const MAX_DEPTH: usize = 100;
pub const FORMAT_VERSION: u64 = 2;

/// A field's number and wire type, as the file has them.
pub type Key = u64;

const fn varint(field: u64) -> Key {
    field << 3
}

const fn fixed64(field: u64) -> Key {
    field << 3 | 1
}

const fn nested(field: u64) -> Key {
    field << 3 | 2
}

const fn fixed32(field: u64) -> Key {
    field << 3 | 5
}

/// Of a dictionary and of a value.
pub const VERSION: Key = varint(1);
/// The only field of a shape, of a vector and of an array's values.
pub const ITEMS: Key = nested(1);

pub mod dictionary {
    use super::*;

    pub const ENTRY: Key = nested(2);
    pub const KEY: Key = nested(1);
    pub const VALUE: Key = nested(2);
    /// Ours, and skipped by CNTK: the file's size comes first, and the CRC-32 of all before it comes last.
    pub const FILE_SIZE: Key = fixed64(14);
    pub const CHECKSUM: Key = fixed32(15);
}

pub mod value {
    use super::*;

    /// Two less than the number of the field that holds the value, or 0 if none does.
    pub const TYPE: Key = varint(2);
    pub const BOOL: Key = varint(3);
    pub const INT: Key = varint(4);
    pub const SIZE: Key = varint(5);
    pub const FLOAT: Key = fixed32(6);
    pub const DOUBLE: Key = fixed64(7);
    pub const STRING: Key = nested(8);
    pub const SHAPE: Key = nested(9);
    pub const AXIS: Key = nested(10);
    pub const VECTOR: Key = nested(11);
    pub const DICTIONARY: Key = nested(12);
    pub const ARRAY: Key = nested(13);

    pub fn type_of(key: Key) -> u64 {
        (key >> 3) - 2
    }
}

pub mod axis {
    use super::*;

    pub const INDEX: Key = varint(1);
    pub const NAME: Key = nested(2);
    pub const ORDERED: Key = varint(3);
}

pub mod array {
    use super::*;

    pub const DATA_TYPE: Key = varint(1);
    pub const STORAGE: Key = varint(2);
    pub const SHAPE: Key = nested(3);
    /// `Float16` is stored as `f32` too.
    pub const FLOATS: Key = nested(4);
    pub const DOUBLES: Key = nested(5);
    pub const BYTES: Key = nested(6);
    pub const ZIGZAGS: Key = nested(7);
}

const DYNAMIC: i32 = i32::MAX;

/// The axes that have an index and a name of their own.
const SPECIAL_AXES: [(Axis, i32, &str); 4] = [
    (Axis::AllStatic, i32::MAX - 1, "AllStaticAxes"),
    (Axis::Unknown, i32::MAX - 2, "UnknownAxes"),
    (Axis::NewLeading, i32::MAX - 3, "EndStaticAxis"),
    (Axis::All, i32::MAX - 4, "AllAxes"),
];

/// Files count static axes from the innermost, so their 0 is our -1 and their -1 our 0.
pub fn axis_of(index: i32, name: &str) -> Axis {
    match SPECIAL_AXES.iter().find(|special| special.1 == index) {
        Some((axis, ..)) => axis.clone(),
        None if index == DYNAMIC => Axis::named(name),
        None => Axis::from(!index),
    }
}

pub fn axis_index_and_name(axis: &Axis) -> (i32, String) {
    match (axis, SPECIAL_AXES.iter().find(|special| special.0 == *axis)) {
        (_, Some(&(_, index, name))) => (index, name.into()),
        (Axis::Static(index), _) => (!*index as i32, format!("staticAxisIdx={}", !index)),
        _ => (DYNAMIC, axis.name().unwrap_or_default().into()),
    }
}

pub fn data_type_code(data_type: DataType) -> usize {
    match data_type {
        DataType::Float32 => 1,
        DataType::Float64 => 2,
        DataType::Float16 => 4,
        DataType::Int8 => 5,
        DataType::Int16 => 6,
    }
}

pub fn data_type_of(code: usize) -> Result<DataType> {
    [DataType::Float32, DataType::Float64, DataType::Float16, DataType::Int8, DataType::Int16]
        .into_iter()
        .find(|&data_type| data_type_code(data_type) == code)
        .ok_or_else(|| invalid!("{code} is not the code of a data type"))
}
