use cinetik_core::{DataType, Result, Value, ensure};

use super::{Rows, Values};
use crate::{Chunk, Key, Samples, Selection, StreamInformation};

/// One stream of a [`Table`]: its samples, and where each sequence starts among them.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub rows: Rows,
    pub starts: Vec<usize>,
}

impl Default for Column {
    fn default() -> Self {
        Self { rows: Rows::default(), starts: vec![0] }
    }
}

impl Column {
    /// The number of rows that no sequence has taken yet.
    pub fn pending(&self) -> usize {
        self.rows.count() - self.starts[self.starts.len() - 1]
    }

    pub fn end_sequence(&mut self) {
        self.starts.push(self.rows.count());
    }

    pub fn discard_pending(&mut self) {
        self.rows.truncate(self.rows.count() - self.pending());
    }

    fn from_value(stream: &StreamInformation, value: &Value) -> Result<Self> {
        let (data, width) = (value.data(), stream.width()?);
        let count = data.shape().first().copied().unwrap_or(0);
        ensure!(
            data.size() == count * width,
            "data of shape {} is not samples of shape {}",
            data.shape(),
            stream.shape
        );
        let rows = if stream.is_sparse {
            let matrix = data.to_csr(width)?;
            let values = match stream.data_type {
                DataType::Float64 => Values::F64(matrix.values().to().into_owned()),
                _ => Values::F32(matrix.values().to().into_owned()),
            };
            Rows { offsets: matrix.offsets().into(), indices: matrix.indices().into(), values }
        } else {
            let values = match stream.data_type {
                DataType::Float64 => Values::F64(data.to_vec()?),
                _ => Values::F32(data.to_vec()?),
            };
            Rows { offsets: (0..=count).map(|row| row * width).collect(), indices: Vec::new(), values }
        };
        let starts = match value.layout() {
            Some(layout) => layout.ranges().map(|steps| steps.start).chain([count]).collect(),
            None => (0..=count).collect(),
        };
        Ok(Self { rows, starts })
    }
}

/// A chunk that lies in memory.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    /// Empty if the sequences have no keys.
    pub(crate) keys: Vec<Key>,
}

impl Table {
    /// A chunk of one value for each stream: sequences, or a batch whose samples each stand alone.
    pub fn new(streams: &[StreamInformation], values: &[Value]) -> Result<Self> {
        ensure!(streams.len() == values.len(), "{} values came for {} streams", values.len(), streams.len());
        let mut columns: Vec<Column> = Vec::new();
        for (stream, value) in streams.iter().zip(values) {
            let name = &stream.name;
            let column =
                Column::from_value(stream, value).map_err(|error| error.within(format_args!("stream '{name}'")))?;
            let (count, first) = (column.starts.len() - 1, columns.first().unwrap_or(&column).starts.len() - 1);
            ensure!(count == first, "stream '{name}' has {count} sequences, but '{}' has {first}", streams[0].name);
            ensure!(column.starts.is_sorted_by(|a, b| a < b), "stream '{name}' has a sequence without samples");
            columns.push(column);
        }
        Ok(Self { columns, keys: Vec::new() })
    }

    pub(crate) fn empty(streams: usize) -> Self {
        Self { columns: vec![Column::default(); streams], keys: Vec::new() }
    }
}

impl Chunk for Table {
    fn sequence_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.starts.len() - 1)
    }

    fn length(&self, sequence: usize, stream: usize) -> usize {
        let starts = &self.columns[stream].starts;
        starts[sequence + 1] - starts[sequence]
    }

    fn key(&self, sequence: usize) -> Option<Key> {
        self.keys.get(sequence).cloned()
    }

    fn read(&self, Selection { sequence, stream, steps, .. }: Selection, out: &mut Samples) -> Result<()> {
        let Column { rows, starts } = &self.columns[stream];
        rows.read(starts[sequence] + steps.start..starts[sequence] + steps.end, out)
    }
}

/// Tables that were filled in parallel, as one chunk.
pub(crate) struct Tables {
    tables: Vec<Table>,
    /// Each sequence's table and its number there.
    places: Vec<(u32, u32)>,
}

impl Tables {
    pub fn new(tables: Vec<Table>) -> Self {
        let places = (0..).zip(&tables).flat_map(|(i, table)| (0..table.sequence_count() as u32).map(move |j| (i, j)));
        Self { places: places.collect(), tables }
    }

    fn find(&self, sequence: usize) -> (&Table, usize) {
        let (table, sequence) = self.places[sequence];
        (&self.tables[table as usize], sequence as usize)
    }
}

impl Chunk for Tables {
    fn sequence_count(&self) -> usize {
        self.places.len()
    }

    fn length(&self, sequence: usize, stream: usize) -> usize {
        let (table, sequence) = self.find(sequence);
        table.length(sequence, stream)
    }

    fn key(&self, sequence: usize) -> Option<Key> {
        let (table, sequence) = self.find(sequence);
        table.key(sequence)
    }

    fn read(&self, selection: Selection, out: &mut Samples) -> Result<()> {
        let (table, sequence) = self.find(selection.sequence);
        table.read(Selection { sequence, ..selection }, out)
    }
}
