//! Files that several threads read at once, whole or line by line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use cinetik_core::{Error, Result, try_reserve};

use crate::fault::{in_file, in_line, quoted};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
const MAX_LINE_BYTES: usize = 256 << 20;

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

    pub fn into_file(self) -> File {
        self.file
    }

    /// Replaces what `buffer` holds with the bytes in `range`.
    pub fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> Result<()> {
        if range.start > range.end || range.end > self.size {
            let cause = format!("is cut short or damaged: it has {} bytes, but refers to bytes {range:?}", self.size);
            return Err(in_file(&self.path, cause));
        }
        let length = (range.end - range.start) as usize;
        try_reserve(buffer, length.saturating_sub(buffer.len()))?;
        buffer.resize(length, 0);
        ReadAt { file: &self.file, offset: range.start }.read_exact(buffer).map_err(Error::io(&self.path))
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(range, &mut bytes).map(|()| bytes)
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0..self.size)
    }

    /// Calls `visit` with each line that is not blank, trimmed. Its error becomes one that names the line.
    pub fn each_line(&self, mut visit: impl FnMut(&str, &Line) -> Result<(), String>) -> Result<()> {
        let mut lines = self.lines(0);
        while let Some(line) = lines.next()? {
            let text = str::from_utf8(line.text).ok().filter(|text| !text.contains('\0')).map(str::trim);
            let text = text.ok_or_else(|| format!("{} is not UTF-8 text", quoted(line.text)));
            text.and_then(|text| if text.is_empty() { Ok(()) } else { visit(text, &line) })
                .map_err(|cause| in_line(&self.path, line.number, cause))?;
        }
        Ok(())
    }

    /// A path that this file lists. Either slash separates folders, and a leading `...` is this file's folder.
    pub fn resolve(&self, listed: &str) -> PathBuf {
        let listed = listed.replace('\\', "/");
        match (listed.strip_prefix(".../"), self.path.parent()) {
            (Some(rest), Some(folder)) => folder.join(rest),
            _ => listed.into(),
        }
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
        if self.text.len() > MAX_LINE_BYTES {
            let limit = MAX_LINE_BYTES >> 20;
            return Err(in_file(self.path, format_args!("the line at byte {start} is over the limit of {limit} MiB")));
        }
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
            if end.is_some() || used == 0 || self.text.len() > MAX_LINE_BYTES {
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

/// `text` without the quotes around it, if it has any.
pub(crate) fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

/// A whole number that is not negative, however it is spelled: `3`, `+3`, `3.0`, `3e+000`.
pub(crate) fn natural(text: &str) -> Option<u64> {
    let is_exact = |x: &f64| x.fract() == 0.0 && (0.0..9e15).contains(x);
    text.parse().ok().or_else(|| text.parse().ok().filter(is_exact).map(|x| x as u64))
}
