//! CNTK's protobuf encoding of a [`Dictionary`], in which it keeps models and checkpoints.
//!
//! Shapes and axes are turned between the file's column-major order and ours here. Protobuf is streamed rather than
//! decoded into messages, so that weights are copied once, between the file and their arrays.

mod read;
mod schema;
mod write;

use std::path::Path;

use cinetik_core::{Dictionary, Result};

use crate::atomic::{self, Staged};
use crate::source::{parse_bytes, parse_file};

pub(crate) use read::read;
pub(crate) use schema::{data_type_code, data_type_of};
use write::Encoded;

pub fn load(path: impl AsRef<Path>) -> Result<Dictionary> {
    parse_file(path.as_ref(), read)
}

pub fn from_bytes(bytes: &[u8]) -> Result<Dictionary> {
    parse_bytes(bytes, read)
}

/// Replaces the file at `path` atomically.
pub fn save(dictionary: &Dictionary, path: impl AsRef<Path>) -> Result<()> {
    let encoded = Encoded::new(dictionary)?;
    atomic::write(path, |out| encoded.write(out))
}

/// Writes the file, but leaves `path` as it is until the result is committed.
pub fn stage(dictionary: &Dictionary, path: impl AsRef<Path>) -> Result<Staged> {
    let encoded = Encoded::new(dictionary)?;
    Staged::new(path, |out| encoded.write(out))
}

pub fn to_bytes(dictionary: &Dictionary) -> Result<Vec<u8>> {
    Encoded::new(dictionary)?.to_bytes()
}

#[cfg(test)]
mod tests {
    use cinetik_core::{Array, Axis, DataType, DictionaryValue, Shape};

    use super::*;

    fn everything() -> Dictionary {
        let array = Array::new([2, 3], vec![1.0f32, -2.0, 3.0, 0.0, 100.0, -128.0]).unwrap();
        let types = [DataType::Int8, DataType::Int16, DataType::Float16, DataType::Float32, DataType::Float64];
        let axes = [0.into(), (-2).into(), Axis::NewLeading, Axis::AllStatic, Axis::All, Axis::Batch, Axis::Unknown];
        Dictionary::new()
            .with("none", DictionaryValue::None)
            .with("numbers", vec![DictionaryValue::from(-3), usize::MAX.into(), 0.5f32.into(), 0.1.into(), true.into()])
            .with("", Dictionary::new().with("text", "é").with("empty", Dictionary::new()))
            .with("shapes", vec![Shape::scalar(), Shape::unknown(), [Shape::FREE, Shape::INFERRED, 300].into()])
            .with("axes", axes.to_vec())
            .with("sequence", Axis::default_sequence())
            .with("arrays", types.map(|data_type| array.cast(data_type).unwrap()).to_vec())
            .with("nothing", Array::new([0, 2], Vec::<f32>::new()).unwrap())
    }

    fn both_layouts() -> [Vec<u8>; 2] {
        [to_bytes(&everything()).unwrap(), Encoded::detached(&everything()).unwrap().to_bytes().unwrap()]
    }

    #[test]
    fn every_kind_of_value_comes_back() {
        for bytes in both_layouts() {
            assert_eq!(from_bytes(&bytes).unwrap(), everything());
        }
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_noticed() {
        for bytes in both_layouts() {
            for at in 0..bytes.len() {
                assert!(from_bytes(&bytes[..at]).is_err(), "cut at {at}");
                for bit in 0..8 {
                    let mut changed = bytes.clone();
                    changed[at] ^= 1 << bit;
                    assert!(from_bytes(&changed).is_err(), "bit {bit} of byte {at}");
                }
            }
        }
    }

    #[test]
    fn shapes_are_stored_innermost_first() {
        let file = b"\x08\x02\x12\x0f\x0a\x01s\x12\x0a\x08\x02\x10\x07\x4a\x04\x0a\x02\x04\x03";
        assert_eq!(from_bytes(file).unwrap(), Dictionary::new().with("s", Shape::from([3, 4])));
    }

    #[test]
    fn what_could_not_be_read_back_is_not_written() {
        let deep = (0..200).fold(Dictionary::new(), |inner, _| Dictionary::new().with("inner", inner));
        assert!(to_bytes(&deep).unwrap_err().to_string().contains("nested"));
    }

    #[test]
    fn errors_name_the_file() {
        let file = tempfile::NamedTempFile::with_suffix("notes.txt").unwrap();
        std::fs::write(&file, "hello, world").unwrap();
        assert!(load(&file).unwrap_err().to_string().contains("notes.txt: this is not a model"));
    }
}
