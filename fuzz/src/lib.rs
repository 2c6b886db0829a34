//! What the fuzz targets share. Any input may be refused; none may panic, hang or take memory without bound.

pub mod model;
pub mod protobuf;
pub mod reader;

use std::path::PathBuf;
use std::sync::LazyLock;

/// Writes a file into this process's scratch folder.
pub fn file(name: &str, contents: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let path = FOLDER.path().join(name);
    std::fs::write(&path, contents).unwrap();
    path
}

/// An input that stands for several files has them one after another, with `<FILE>` between.
pub fn parts<const N: usize>(mut data: &[u8]) -> [&[u8]; N] {
    std::array::from_fn(|_| {
        let end = data.windows(6).position(|window| window == b"<FILE>").unwrap_or(data.len());
        let part = &data[..end];
        data = data.get(end + 6..).unwrap_or_default();
        part
    })
}
