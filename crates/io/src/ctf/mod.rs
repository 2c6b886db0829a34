//! The CNTK text format: lines such as `7 |words 12:1 |label 0 1 |# a comment`.

mod numbers;
mod parser;
mod small;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cinetik_core::{Error, Result, ensure};
use parking_lot::Mutex;
use rayon::prelude::*;

use self::parser::{Block, Fault, Field, Head, Parser};
use crate::chunk::Tables;
use crate::fault::{in_file, in_line, warn};
use crate::file::DataFile;
use crate::pool::pool;
use crate::stream::check_streams;
use crate::{Chunk, Deserializer, StreamInformation, Tolerance};

/// The text that one thread parses at a time. It stays in the processor's cache between reading and parsing.
const BLOCK_BYTES: u64 = 512 << 10;

/// Reads a file in the CNTK text format.
///
/// Opening reads only a few lines at each chunk's edge, so a malformed line is found when its chunk is loaded.
pub struct CtfDeserializer {
    file: DataFile,
    streams: Vec<StreamInformation>,
    fields: Vec<Field>,
    /// As in CNTK, the first row decides. If it has no id, each line is a sequence.
    has_ids: bool,
    chunks: Vec<Range<u64>>,
    tolerance: Tolerance,
    /// Whether a short row has been reported, and an unused one.
    warned: [AtomicBool; 2],
    /// The number of lines before some line starts, so that many faults do not each count from the top.
    lines_before: Mutex<BTreeMap<u64, usize>>,
}

impl CtfDeserializer {
    pub const DEFAULT_CHUNK_BYTES: u64 = 32 << 20;

    /// Opens `path` for `streams`. Other fields in the file are passed over.
    pub fn open(path: impl AsRef<Path>, streams: impl IntoIterator<Item = StreamInformation>) -> Result<Self> {
        let streams: Vec<_> = streams.into_iter().collect();
        check_streams(&streams)?;
        let fields = streams.iter().map(Field::new).collect::<Result<_>>()?;
        let file = DataFile::open(path.as_ref())?;
        let has_ids = first_row_has_id(&file)?;
        let (chunks, tolerance, warned, lines_before) = Default::default();
        Self { file, streams, fields, has_ids, chunks, tolerance, warned, lines_before }
            .chunk_bytes(Self::DEFAULT_CHUNK_BYTES)
    }

    /// Cuts the file into chunks of about this size.
    pub fn chunk_bytes(self, bytes: u64) -> Result<Self> {
        ensure!(bytes > 0, "the size of a chunk must be positive");
        Ok(Self { chunks: self.cut(0..self.file.size, bytes)?, ..self })
    }

    /// Cuts `range` between sequences, into parts of at least `size` bytes.
    fn cut(&self, mut range: Range<u64>, size: u64) -> Result<Vec<Range<u64>>> {
        let mut parts = Vec::new();
        while !range.is_empty() {
            let end = self.sequence_start(range.start.saturating_add(size)..range.end)?;
            parts.push(range.start..end);
            range.start = end;
        }
        Ok(parts)
    }

    /// A place early in `range` where a sequence begins, or else the end of `range`.
    fn sequence_start(&self, range: Range<u64>) -> Result<u64> {
        let (mut lines, mut first_key) = (self.file.lines(range.start.min(range.end)), None);
        lines.next()?;
        while let Some(line) = lines.next()?.filter(|line| line.bytes.start < range.end) {
            if !self.has_ids {
                return Ok(line.bytes.start);
            }
            if let Ok(Head::Row(Some(key))) = Head::of_line(line.text)
                && *first_key.get_or_insert_with(|| key.clone()) != key
            {
                return Ok(line.bytes.start);
            }
        }
        Ok(range.end)
    }

    fn parse(&self, range: &Range<u64>, text: &mut Vec<u8>) -> Result<Block> {
        self.file.read_into(range.clone(), text)?;
        Ok(Parser::new(&self.fields, self.has_ids, self.tolerance.limit()).parse(text))
    }

    /// Lines are counted only once something is wrong.
    fn locate(&self, block_start: u64, fault: Fault) -> Result<Error> {
        let (mut known, offset) = (self.lines_before.lock(), block_start + fault.line_start as u64);
        let (start, mut before) = known.range(..=offset).next_back().map_or((0, 0), |(&start, &count)| (start, count));
        let mut lines = self.file.lines(start);
        while lines.next()?.is_some_and(|line| line.bytes.end <= offset) {
            before += 1;
        }
        known.insert(offset, before);
        Ok(in_line(&self.file.path, before + 1, fault.cause))
    }
}

fn first_row_has_id(file: &DataFile) -> Result<bool> {
    let (mut lines, mut first_fault) = (file.lines(0), None);
    while let Some(line) = lines.next()? {
        match Head::of_line(line.text) {
            Ok(Head::Row(key)) => return Ok(key.is_some()),
            Ok(Head::Blank) => {}
            Err(cause) => _ = first_fault.get_or_insert_with(|| in_line(&file.path, line.number, cause)),
        }
    }
    Err(first_fault.unwrap_or_else(|| in_file(&file.path, "has no rows of data")))
}

impl Deserializer for CtfDeserializer {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        let ranges = self.cut(self.chunks[index].clone(), BLOCK_BYTES)?;
        let blocks: Vec<_> =
            pool()?.install(|| ranges.par_iter().map_init(Vec::new, |text, range| self.parse(range, text)).collect());
        let mut tables = Vec::new();
        for (range, block) in ranges.iter().zip(blocks) {
            let Block { table, faults, short_row, unused_row } = block?;
            for fault in faults {
                self.tolerance.excuse(self.locate(range.start, fault)?)?;
            }
            for (row, warned) in [short_row, unused_row].into_iter().zip(&self.warned) {
                if let Some(row) = row.filter(|_| !warned.swap(true, Ordering::Relaxed)) {
                    warn(self.locate(range.start, row)?);
                }
            }
            tables.push(table);
        }
        Ok(Arc::new(Tables::new(tables)))
    }

    fn tolerate(&mut self, tolerance: &Tolerance) {
        self.tolerance = tolerance.clone();
    }
}
