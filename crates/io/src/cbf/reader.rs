use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cinetik_core::{DataType, Result, invalid};

use super::{MAGIC, VERSION};
use crate::bytes::Bytes;
use crate::chunk::{Column, Rows, Values};
use crate::fault::in_file;
use crate::file::DataFile;
use crate::{Chunk, Deserializer, Key, StreamInformation, Table};

/// Reads a file in the CNTK binary format. The file says what streams it has, and in which precision.
pub struct CbfDeserializer {
    file: DataFile,
    streams: Vec<StreamInformation>,
    /// Each stream's type in the file.
    stored: Vec<DataType>,
    chunks: Vec<Extent>,
}

struct Extent {
    bytes: Range<u64>,
    sequences: usize,
}

impl CbfDeserializer {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let file = DataFile::open(path.as_ref())?;
        let damaged = |cause| in_file(&file.path, cause);
        let start = file.read(0..file.size.min(12))?;
        let version = start.strip_prefix(MAGIC).ok_or_else(|| damaged("is not in the CNTK binary format".into()))?;
        let version = Bytes(version).u32().map_err(damaged)?;
        if version != VERSION {
            return Err(damaged(format!("has version {version} of the CNTK binary format, not {VERSION}")));
        }
        let end = file.size - 8;
        let header = Bytes(&file.read(end..file.size)?).u64().map_err(damaged)?;
        if header.saturating_add(8) > end || file.read(header..header + 8)? != MAGIC {
            return Err(damaged("is cut short or damaged: the header is not where the file's end says".into()));
        }
        let (streams, chunks) = parse_header(Bytes(&file.read(header + 8..end)?), header)
            .map_err(|cause| damaged(format!("header: {cause}")))?;
        Ok(Self { file, stored: streams.iter().map(|stream| stream.data_type).collect(), streams, chunks })
    }

    /// Delivers all streams in `data_type`, whatever the file holds.
    pub fn data_type(mut self, data_type: DataType) -> Self {
        self.streams.iter_mut().for_each(|stream| stream.data_type = data_type);
        self
    }

    /// Delivers the stream that the file calls `field` as `name`.
    pub fn rename(mut self, field: &str, name: &str) -> Result<Self> {
        let stream = self.find(field)?;
        (stream.field, stream.name) = (Some(field.into()), name.into());
        Ok(self)
    }

    /// Makes minibatch sizes count the samples of the stream that the file calls `field`.
    pub fn defines_minibatch_size(mut self, field: &str) -> Result<Self> {
        self.find(field)?.defines_minibatch_size = true;
        Ok(self)
    }

    fn find(&mut self, field: &str) -> Result<&mut StreamInformation> {
        let fields: Vec<_> = self.streams.iter().map(StreamInformation::name_in_file).collect();
        let found = fields.iter().position(|&other| other == field);
        let index =
            found.ok_or_else(|| invalid!("{} has no stream '{field}', only {fields:?}", self.file.path.display()))?;
        Ok(&mut self.streams[index])
    }

    fn parse_chunk(&self, mut bytes: Bytes, sequences: usize) -> Result<Table, String> {
        bytes.items::<4>(sequences)?;
        let mut table = Table::empty(self.streams.len());
        for ((stream, &stored), column) in self.streams.iter().zip(&self.stored).zip(&mut table.columns) {
            column.rows.values.widen(stored);
            for sequence in 0..sequences {
                parse_sequence(&mut bytes, stream, column)
                    .map_err(|cause| format!("stream '{}', sequence {sequence}: {cause}", stream.name))?;
            }
            column.rows.shrink_to_fit();
        }
        if bytes.0.is_empty() { Ok(table) } else { Err(format!("{} bytes follow the last sequence", bytes.0.len())) }
    }
}

fn parse_header(mut bytes: Bytes, data_end: u64) -> Result<(Vec<StreamInformation>, Vec<Extent>), String> {
    let (chunk_count, stream_count) = (bytes.u32()?, bytes.u32()?);
    let streams = (0..stream_count).map(|_| parse_stream(&mut bytes)).collect::<Result<_, _>>()?;
    let mut chunks: Vec<Extent> = Vec::new();
    for index in 0..chunk_count {
        let (start, sequences, _samples) = (bytes.u64()?, bytes.u32()?, bytes.u32()?);
        let is_next = chunks.last().map_or(start == 12, |last| start >= last.bytes.start);
        if !is_next || start > data_end || sequences as u64 * 4 > data_end - start {
            return Err(format!("chunk {index} cannot have {sequences} sequences from byte {start} on"));
        }
        if let Some(last) = chunks.last_mut() {
            last.bytes.end = start;
        }
        chunks.push(Extent { bytes: start..data_end, sequences });
    }
    if chunks.is_empty() || !bytes.0.is_empty() {
        return Err(format!("it lists {chunk_count} chunks, and {} bytes follow them", bytes.0.len()));
    }
    Ok((streams, chunks))
}

fn parse_stream(bytes: &mut Bytes) -> Result<StreamInformation, String> {
    let (storage, name_length) = (bytes.u8()?, bytes.u32()?);
    let name = String::from_utf8_lossy(bytes.take(name_length)?);
    let (precision, width) = (bytes.u8()?, bytes.u32()?);
    if storage > 1 || precision > 1 || width == 0 {
        return Err(format!(
            "stream '{name}' has storage {storage}, precision {precision} and {width} values a sample"
        ));
    }
    let data_type = if precision == 1 { DataType::Float64 } else { DataType::Float32 };
    Ok(StreamInformation { is_sparse: storage == 1, data_type, ..StreamInformation::dense(name, width) })
}

fn parse_sequence(bytes: &mut Bytes, stream: &StreamInformation, column: &mut Column) -> Result<(), String> {
    let (Rows { offsets, indices, values }, width) = (&mut column.rows, stream.shape[0]);
    let (samples, mut end) = (bytes.u32()?, values.len());
    if samples == 0 {
        return Err("it has no samples".into());
    }
    let count = if stream.is_sparse { bytes.u32()? } else { samples.saturating_mul(width) };
    match values {
        Values::F64(values) => values.extend(bytes.items(count)?.iter().map(|&x| f64::from_le_bytes(x))),
        Values::F32(values) => values.extend(bytes.items(count)?.iter().map(|&x| f32::from_le_bytes(x))),
        Values::Bytes(_) => unreachable!("the values were widened"),
    }
    if stream.is_sparse {
        indices.extend(bytes.items(count)?.iter().map(|&x| u32::from_le_bytes(x)));
        if let Some(index) = indices[end..].iter().find(|&&index| index as usize >= width) {
            return Err(format!("index {index} is out of range for size {width}"));
        }
    }
    for _ in 0..samples {
        end += if stream.is_sparse { bytes.u32()? } else { width };
        offsets.push(end);
    }
    if end != values.len() {
        return Err(format!("its samples do not add up to its {count} values"));
    }
    column.end_sequence();
    Ok(())
}

impl Deserializer for CbfDeserializer {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        let Extent { bytes, sequences } = &self.chunks[index];
        let table = self.parse_chunk(Bytes(&self.file.read(bytes.clone())?), *sequences);
        Ok(Arc::new(table.map_err(|cause| in_file(&self.file.path, format_args!("chunk {index}: {cause}")))?))
    }

    fn keys(&self, index: usize) -> Result<Vec<Option<Key>>> {
        Ok(vec![None; self.chunks[index].sequences])
    }
}
