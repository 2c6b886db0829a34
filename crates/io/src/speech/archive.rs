//! HTK feature files: a header of 12 bytes, then frames of `f32`, or of `i16` if compressed.

use std::ops::Range;
use std::path::Path;

use cinetik_core::Result;

use crate::fault::in_file;
use crate::file::DataFile;

const HEADER_BYTES: u64 = 12;
const COMPRESSED: u16 = 0o2000;

pub(super) struct Archive {
    pub file: DataFile,
    pub frames: usize,
    pub width: usize,
    is_big_endian: bool,
    /// If compressed: each dimension's scale, then each one's offset.
    compression: Option<Vec<f32>>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let file = DataFile::open(path)?;
        let header = file.read(0..HEADER_BYTES)?;
        let (words, halves) = (header.as_chunks::<4>().0, header.as_chunks::<2>().0);
        // HTK writes big-endian unless told otherwise, and nothing marks which. The frame period is small if read right.
        let is_big_endian = u32::from_be_bytes(words[1]) <= u32::from_le_bytes(words[1]);
        let count = u32::from_be_bytes(ordered(words[0], is_big_endian)) as usize;
        let [frame_bytes, kind] = [4, 5].map(|i| u16::from_be_bytes(ordered(halves[i], is_big_endian)));
        let (is_compressed, frame_bytes) = (kind & COMPRESSED != 0, usize::from(frame_bytes));
        let value_bytes = if is_compressed { 2 } else { 4 };
        let size = HEADER_BYTES + (count * frame_bytes) as u64;
        if frame_bytes == 0 || frame_bytes % value_bytes != 0 || size > file.size || is_compressed && count < 4 {
            let cause =
                format!("is cut short or not HTK features: its header says {count} frames of {frame_bytes} bytes");
            return Err(in_file(path, cause));
        }
        let mut archive =
            Self { file, frames: count, width: frame_bytes / value_bytes, is_big_endian, compression: None };
        if is_compressed {
            // The two vectors of `f32` take the place of four frames.
            (archive.compression, archive.frames) = (Some(archive.read(0..2)?), count - 4);
        }
        Ok(archive)
    }

    pub fn read(&self, frames: Range<usize>) -> Result<Vec<f32>> {
        let (skipped, value_bytes) = if self.compression.is_some() { (4, 2) } else { (0, 4) };
        let offset = |frame: usize| HEADER_BYTES + ((skipped + frame) * self.width * value_bytes) as u64;
        let bytes = self.file.read(offset(frames.start)..offset(frames.end))?;
        let Some(compression) = &self.compression else {
            return Ok(bytes
                .as_chunks()
                .0
                .iter()
                .map(|&x| f32::from_be_bytes(ordered(x, self.is_big_endian)))
                .collect());
        };
        let (scales, offsets) = compression.split_at(self.width);
        let stored = bytes.as_chunks().0.iter().map(|&x| f32::from(i16::from_be_bytes(ordered(x, self.is_big_endian))));
        Ok(stored.zip(scales.iter().zip(offsets).cycle()).map(|(x, (scale, offset))| (x + offset) / scale).collect())
    }
}

/// `bytes` in big-endian order.
fn ordered<const N: usize>(mut bytes: [u8; N], is_big_endian: bool) -> [u8; N] {
    if !is_big_endian {
        bytes.reverse();
    }
    bytes
}
