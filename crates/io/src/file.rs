//! Files that several threads read at once, whole or line by line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use cinetik_core::{Error, Result};

use crate::fault::in_file;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(crate) struct DataFile {
    file: File,
    pub path: PathBuf,
    pub size: u64,
}

impl DataFile {
    pub fn open(path: &Path) -> Result<Self> {
        // Asked before opening, which would wait for ever on a pipe.
        if !path.metadata().map_err(Error::io(path))?.is_file() {
            return Err(in_file(path, "is not a regular file"));
        }
        let file = File::open(path).map_err(Error::io(path))?;
        Ok(Self { size: file.metadata().map_err(Error::io(path))?.len(), file, path: path.into() })
    }

    /// Replaces what `buffer` holds with the bytes in `range`.
    pub fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        if range.start > range.end || range.end > self.size {
            let cause = format!("is cut short or damaged: it has {} bytes, but refers to bytes {range:?}", self.size);
            return Err(in_file(&self.path, cause));
        }
        buffer.resize((range.end - range.start) as usize, 0);
        ReadAt { file: &self.file, offset: range.start }.read_exact(buffer).map_err(Error::io(&self.path))
    }

    /// The lines from `offset` on.
    pub fn lines(&self, offset: u64) -> Lines<'_> {
        let rest = ReadAt { file: &self.file, offset }.take(self.size.saturating_sub(offset));
        Lines { reader: BufReader::new(rest), path: &self.path, offset, number: 0, text: Vec::new() }
    }
}

struct ReadAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// Reads lines that end in LF, CRLF or CR.
pub(crate) struct Lines<'a> {
    reader: BufReader<io::Take<ReadAt<'a>>>,
    path: &'a Path,
    offset: u64,
    number: usize,
    text: Vec<u8>,
}

pub(crate) struct Line<'a> {
    /// Without the line's ending or a byte order mark.
    pub text: &'a [u8],
    /// From the line's first byte to the next line's.
    pub bytes: Range<u64>,
    /// Counted from 1, where the reading began.
    pub number: usize,
}

impl Lines<'_> {
    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        let start = self.offset;
        self.read_line().map_err(Error::io(self.path))?;
        self.number += 1;
        let line = Line { text: without_mark(&self.text), bytes: start..self.offset, number: self.number };
        Ok((self.offset > start).then_some(line))
    }

    fn read_line(&mut self) -> io::Result<()> {
        self.text.clear();
        loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let is_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.text.extend_from_slice(&buffer[..end.unwrap_or(used)]);
            self.skip(used);
            if is_return && self.reader.fill_buf()?.first() == Some(&b'\n') {
                self.skip(1);
            }
            if end.is_some() || used == 0 {
                return Ok(());
            }
        }
    }

    fn skip(&mut self, count: usize) {
        self.reader.consume(count);
        self.offset += count as u64;
    }
}

/// Any line may begin with a byte order mark, as files get concatenated.
pub(crate) fn without_mark(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)
}
