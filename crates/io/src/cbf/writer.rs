use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cinetik_core::{DataType, Error, Result, Value, ensure, invalid};
use tempfile::NamedTempFile;

use super::{MAGIC, VERSION};
use crate::chunk::{Column, Values};
use crate::stream::check_streams;
use crate::{Chunk, Source, StreamInformation, Table};

/// Writes a file in the CNTK binary format. It appears, whole, at [`CbfWriter::finish`]; an old one stays until then.
#[must_use]
pub struct CbfWriter {
    file: NamedTempFile,
    path: PathBuf,
    written: u64,
    streams: Vec<StreamInformation>,
    chunk_bytes: usize,
    /// The chunk being filled: its sequences' lengths, and each stream's bytes.
    lengths: Vec<usize>,
    sections: Vec<Vec<u8>>,
    /// The header's lines about the chunks so far.
    directory: Vec<u8>,
}

fn put(bytes: &mut Vec<u8>, count: usize) -> Result<()> {
    let count = i32::try_from(count).map_err(|_| invalid!("the CNTK binary format cannot count to {count}"))?;
    bytes.extend(count.to_le_bytes());
    Ok(())
}

impl CbfWriter {
    pub fn create(path: impl AsRef<Path>, streams: impl IntoIterator<Item = StreamInformation>) -> Result<Self> {
        let (path, streams): (_, Vec<_>) = (path.as_ref().to_owned(), streams.into_iter().collect());
        check_streams(&streams)?;
        // A temporary file's own permissions are those for secrets.
        let create = |name: &Path| std::fs::File::create_new(name);
        let file =
            tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create).map_err(Error::io(&path))?;
        let (sections, lengths, directory) = (vec![Vec::new(); streams.len()], Vec::new(), Vec::new());
        let mut writer = Self { file, path, written: 0, streams, chunk_bytes: 32 << 20, lengths, sections, directory };
        writer.emit(&[MAGIC, &(VERSION as u32).to_le_bytes()[..]].concat())?;
        Ok(writer)
    }

    /// Ends each chunk once it has this size, instead of 32 MiB.
    pub fn chunk_bytes(self, chunk_bytes: usize) -> Self {
        Self { chunk_bytes, ..self }
    }

    /// Appends one value for each stream: sequences, or a batch whose samples each stand alone.
    pub fn write(&mut self, values: &[Value]) -> Result<()> {
        let table = Table::new(&self.streams, values)?;
        for sequence in 0..table.sequence_count() {
            let length = |stream| table.length(sequence, stream);
            let defining = self.streams.iter().position(|stream| stream.defines_minibatch_size);
            self.lengths.push(defining.map_or_else(|| (0..self.streams.len()).map(length).max().unwrap_or(0), length));
            for ((stream, column), section) in self.streams.iter().zip(&table.columns).zip(&mut self.sections) {
                put_sequence(section, column, column.starts[sequence]..column.starts[sequence + 1], stream.is_sparse)?;
            }
            if self.sections.iter().map(Vec::len).sum::<usize>() >= self.chunk_bytes {
                self.end_chunk()?;
            }
        }
        Ok(())
    }

    /// Appends all that is left in `source`, and tells how many sequences that was.
    pub fn write_all(&mut self, source: &mut dyn Source) -> Result<usize> {
        ensure!(!source.is_infinite(), "a source that repeats for ever cannot be written to a file");
        let mut sequences = 0;
        while let Some(minibatch) = source.next_minibatch(1024)? {
            let data = self.streams.iter().map(|stream| minibatch.require(&stream.name)).collect::<Result<Vec<_>>>()?;
            sequences += data[0].sequences;
            self.write(&data.iter().map(|data| data.value.clone()).collect::<Vec<_>>())?;
        }
        Ok(sequences)
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_chunk()?;
        ensure!(!self.directory.is_empty(), "{}: there are no sequences to write", self.path.display());
        let mut header = MAGIC.to_vec();
        put(&mut header, self.directory.len() / 16)?;
        put(&mut header, self.streams.len())?;
        for stream in &self.streams {
            header.push(stream.is_sparse.into());
            put(&mut header, stream.name.len())?;
            header.extend(stream.name.bytes().chain([(stream.data_type == DataType::Float64).into()]));
            put(&mut header, stream.width()?)?;
        }
        header.extend(self.directory.iter().copied().chain(self.written.to_le_bytes()));
        self.emit(&header)?;
        self.file.as_file().sync_all().map_err(Error::io(&self.path))?;
        self.file.persist(&self.path).map(drop).map_err(|failure| Error::io(&self.path)(failure.error))
    }

    fn end_chunk(&mut self) -> Result<()> {
        if self.lengths.is_empty() {
            return Ok(());
        }
        self.directory.extend(self.written.to_le_bytes());
        put(&mut self.directory, self.lengths.len())?;
        put(&mut self.directory, self.lengths.iter().sum())?;
        let mut chunk = Vec::new();
        self.lengths.drain(..).try_for_each(|length| put(&mut chunk, length))?;
        self.sections.iter_mut().for_each(|section| chunk.append(section));
        self.emit(&chunk)
    }

    fn emit(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        self.file.write_all(bytes).map_err(Error::io(&self.path))
    }
}

fn put_sequence(out: &mut Vec<u8>, Column { rows, .. }: &Column, steps: Range<usize>, is_sparse: bool) -> Result<()> {
    let entries = rows.offsets[steps.start]..rows.offsets[steps.end];
    put(out, steps.len())?;
    if is_sparse {
        put(out, entries.len())?;
    }
    match &rows.values {
        Values::F32(values) => out.extend(values[entries.clone()].iter().flat_map(|x| x.to_le_bytes())),
        Values::F64(values) => out.extend(values[entries.clone()].iter().flat_map(|x| x.to_le_bytes())),
        Values::Bytes(_) => unreachable!("a table made of values holds them in their stream's type"),
    }
    if is_sparse {
        out.extend(rows.indices[entries].iter().flat_map(|index| index.to_le_bytes()));
        steps.into_iter().try_for_each(|step| put(out, rows.offsets[step + 1] - rows.offsets[step]))?;
    }
    Ok(())
}
