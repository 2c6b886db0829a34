//! Reading a file from front to back, never trusting a length that it states.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use bytemuck::Pod;
use cinetik_core::{Device, Error, Result, ensure, invalid};

/// The bytes of a file or a buffer. Numbers go straight into the vectors that keep them.
pub(crate) struct Source<'a> {
    reader: Box<dyn BufRead + 'a>,
    position: u64,
    size: u64,
    checksum: crc32fast::Hasher,
}

/// What messages call a model that came as bytes.
pub(crate) const BUFFER: &str = "the buffer";

/// Runs `parse` on the file at `path`, whose name goes into any error.
pub(crate) fn parse_file<T>(path: &Path, parse: impl FnOnce(&mut Source) -> Result<T>) -> Result<T> {
    let file = File::open(path).map_err(Error::io(path))?;
    let size = file.metadata().map_err(Error::io(path))?.len();
    parse(&mut Source::new(BufReader::new(file), size)).map_err(damaged(path.display()))
}

pub(crate) fn parse_bytes<T>(bytes: &[u8], parse: impl FnOnce(&mut Source) -> Result<T>) -> Result<T> {
    parse(&mut Source::new(bytes, bytes.len() as u64)).map_err(damaged(BUFFER))
}

/// For `map_err`: blames `place` for whatever was found invalid in it.
pub(crate) fn damaged(place: impl ToString) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Invalid(cause) | Error::Failed(cause) => Error::Format { place: place.to_string(), cause },
        other => other,
    }
}

impl<'a> Source<'a> {
    fn new(reader: impl BufRead + 'a, size: u64) -> Self {
        Self { reader: Box::new(reader), position: 0, size, checksum: crc32fast::Hasher::new() }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn remaining(&self) -> u64 {
        self.size - self.position
    }

    /// The CRC-32 of all that was read.
    pub fn checksum(&self) -> u32 {
        self.checksum.clone().finalize()
    }

    /// Whether the file opens with `prefix`. Ask before reading.
    pub fn starts_with(&mut self, prefix: &[u8]) -> Result<bool> {
        Ok(self.reader.fill_buf().map_err(|error| invalid!("{error}"))?.starts_with(prefix))
    }

    /// Fails unless `bytes` more can be read.
    pub fn expect(&self, bytes: u64) -> Result<()> {
        let (position, size) = (self.position, self.size);
        ensure!(bytes <= self.remaining(), "cut short: {bytes} bytes are due at byte {position} of {size}");
        Ok(())
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.expect(bytes.len() as u64)?;
        // Each chunk is summed while it is still in the cache.
        for chunk in bytes.chunks_mut(1 << 18) {
            self.reader.read_exact(chunk).map_err(|error| invalid!("{error}"))?;
            self.checksum.update(chunk);
        }
        self.position += bytes.len() as u64;
        Ok(())
    }

    /// One little-endian number.
    pub fn number<T: Pod>(&mut self) -> Result<T> {
        let mut number = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut number))?;
        Ok(number)
    }

    /// `count` little-endian numbers.
    pub fn numbers<T: Pod>(&mut self, count: u64) -> Result<Vec<T>> {
        let bytes = count.saturating_mul(size_of::<T>() as u64);
        self.expect(bytes)?;
        let out_of_memory = |()| Error::OutOfMemory { device: Device::Cpu, bytes: bytes.into() };
        let mut numbers = bytemuck::try_zeroed_vec(count as usize).map_err(out_of_memory)?;
        self.fill(bytemuck::cast_slice_mut(&mut numbers))?;
        Ok(numbers)
    }

    /// One of protobuf's variable-length integers.
    pub fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte: u8 = self.number()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(invalid!("the integer before byte {} is too long", self.position))
    }
}
