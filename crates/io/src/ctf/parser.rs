//! Turns whole sequences of text into a table.

use cinetik_core::{DataType, Result, ensure};

use super::numbers::{self, is_blank};
use super::small::SmallNumbers;
use crate::chunk::{Column, Values};
use crate::fault::quoted;
use crate::file::without_mark;
use crate::{Key, StreamInformation, Table};

/// A stream as the parser needs it.
pub(super) struct Field {
    name: String,
    /// How messages call the stream.
    label: String,
    width: usize,
    is_sparse: bool,
    data_type: DataType,
}

impl Field {
    pub fn new(stream: &StreamInformation) -> Result<Self> {
        let name = stream.name_in_file().to_owned();
        let is_writable = !name.is_empty() && !name.starts_with('#') && !name.contains(['|', ' ', '\t', '\r', '\n']);
        ensure!(is_writable, "stream '{}': '{name}' cannot be the name of a field in a text file", stream.name);
        let alias = if name == stream.name { String::new() } else { format!(" (|{name})") };
        let label = format!("stream '{}'{alias}", stream.name);
        Ok(Self { name, label, width: stream.width()?, is_sparse: stream.is_sparse, data_type: stream.data_type })
    }
}

/// What kind of line this is.
pub(super) enum Head {
    /// Nothing, or comments alone.
    Blank,
    /// Samples, and their sequence id if one stands before them.
    Row(Option<Key>),
}

impl Head {
    pub fn of_line(line: &[u8]) -> Result<Self, String> {
        let mut parts = parts(without_mark(line));
        let id = parts.next().unwrap_or_default().trim_ascii();
        let has_fields = parts.any(|field| !is_comment(field));
        if id.starts_with(b"#") || id.is_empty() && !has_fields {
            return Ok(Self::Blank);
        }
        match str::from_utf8(id) {
            Ok("") => Ok(Self::Row(None)),
            Ok(word) if line.contains(&b'|') && !word.contains(|c: char| c.is_whitespace() || c.is_control()) => {
                Ok(if has_fields { Self::Row(Some(word.into())) } else { Self::Blank })
            }
            _ => {
                Err(format!("expected an optional sequence id, then '|' and a field's name, but found {}", quoted(id)))
            }
        }
    }
}

/// What stands before, between and after the bars of a line.
fn parts(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr_iter(b'|', line).chain([line.len()]);
    ends.scan(0, |start, end| Some(&line[std::mem::replace(start, end + 1)..end]))
}

/// `|#` opens a comment and is also how a bar is escaped within one, so both are passed over alike.
fn is_comment(field: &[u8]) -> bool {
    field.trim_ascii().first().is_none_or(|&first| first == b'#')
}

pub(super) struct Fault {
    pub line_start: usize,
    pub cause: String,
}

pub(super) struct Block {
    pub table: Table,
    /// Why sequences were left out of the table.
    pub faults: Vec<Fault>,
    /// The first dense sample that had to be filled up with zeros.
    pub short_row: Option<Fault>,
    /// The first line of a sequence that gave no stream a sample.
    pub unused_row: Option<Fault>,
}

/// The sequence being read.
struct Open {
    key: Option<Key>,
    line_start: usize,
    is_sound: bool,
}

pub(super) struct Parser<'a> {
    fields: &'a [Field],
    has_ids: bool,
    fault_limit: usize,
    block: Block,
    open: Option<Open>,
    /// For each field, the start of the last line that had it.
    seen_on: Vec<Option<usize>>,
    small: SmallNumbers,
}

impl<'a> Parser<'a> {
    pub fn new(fields: &'a [Field], has_ids: bool, fault_limit: usize) -> Self {
        let block = Block { table: Table::empty(fields.len()), faults: Vec::new(), short_row: None, unused_row: None };
        let seen_on = vec![None; fields.len()];
        Self { fields, has_ids, fault_limit, block, open: None, seen_on, small: SmallNumbers::new() }
    }

    pub fn parse(mut self, text: &[u8]) -> Block {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]) {
            self.line(&text[start..end], start);
            start = end + 1;
            if self.block.faults.len() > self.fault_limit {
                return self.block;
            }
        }
        self.close();
        self.block.table.columns.iter_mut().for_each(|column| column.rows.shrink_to_fit());
        self.block
    }

    fn line(&mut self, line: &[u8], line_start: usize) {
        let key = match Head::of_line(line) {
            Ok(Head::Blank) => return,
            Ok(Head::Row(key)) => key,
            Err(cause) => return self.block.faults.push(Fault { line_start, cause }),
        };
        if !self.has_ids || self.open.as_ref().is_none_or(|open| key.is_some() && key != open.key) {
            self.close();
            self.open = Some(Open { key: key.filter(|_| self.has_ids), line_start, is_sound: true });
        }
        if self.open.as_ref().is_some_and(|open| open.is_sound)
            && let Err(cause) = parts(line).skip(1).try_for_each(|field| self.field(field, line_start))
        {
            self.block.faults.push(Fault { line_start, cause });
            self.open.iter_mut().for_each(|open| open.is_sound = false);
        }
        if self.block.unused_row.is_none() && self.block.faults.is_empty() && !self.seen_on.contains(&Some(line_start))
        {
            let cause = format!("{} has no field that a stream asks for; such lines are passed over", quoted(line));
            self.block.unused_row = Some(Fault { line_start, cause });
        }
    }

    fn field(&mut self, text: &[u8], line_start: usize) -> Result<(), String> {
        let text = text.trim_ascii();
        let (name, values) = text.split_at(text.iter().position(is_blank).unwrap_or(text.len()));
        for (i, field) in self.fields.iter().enumerate().filter(|(_, field)| field.name.as_bytes() == name) {
            let label = &field.label;
            if self.seen_on[i].replace(line_start) == Some(line_start) {
                return Err(format!("{label} occurs twice on the line"));
            }
            let count = self.sample(i, values).map_err(|cause| format!("{label}: {cause}"))?;
            if !field.is_sparse && count > field.width {
                return Err(format!("{label}: the sample has {count} values, but its shape holds {}", field.width));
            }
            if !field.is_sparse && count < field.width && self.block.short_row.is_none() {
                let cause =
                    format!("{label}: the sample has {count} of {} values; zeros fill up such rows", field.width);
                self.block.short_row = Some(Fault { line_start, cause });
            }
        }
        Ok(())
    }

    /// Appends a sample, and tells how many values it has.
    fn sample(&mut self, stream: usize, text: &[u8]) -> Result<usize, String> {
        let (field, rows) = (&self.fields[stream], &mut self.block.table.columns[stream].rows);
        if let (false, Values::Bytes(bytes)) = (field.is_sparse, &mut rows.values)
            && let Some(numbers) = self.small.parse(text)
        {
            bytes.extend_from_slice(numbers);
            return Ok(rows.end_row());
        }
        rows.values.widen(field.data_type);
        match (&mut rows.values, field.is_sparse) {
            (Values::F32(values), false) => numbers::dense(text, values)?,
            (Values::F64(values), false) => numbers::dense(text, values)?,
            (Values::F32(values), true) => numbers::sparse(text, field.width, &mut rows.indices, values)?,
            (Values::F64(values), true) => numbers::sparse(text, field.width, &mut rows.indices, values)?,
            (Values::Bytes(_), _) => unreachable!("the values were just widened"),
        }
        Ok(rows.end_row())
    }

    fn close(&mut self) {
        let Some(Open { key, line_start, is_sound }) = self.open.take() else { return };
        let Table { columns, keys } = &mut self.block.table;
        let absent = columns.iter().position(|column| column.pending() == 0);
        if is_sound && absent.is_none() {
            columns.iter_mut().for_each(Column::end_sequence);
            return keys.extend(key);
        }
        columns.iter_mut().for_each(Column::discard_pending);
        if let Some(stream) = absent.filter(|_| is_sound) {
            let place = key.map_or("on the line".into(), |key| format!("in sequence {key}, which begins here"));
            let cause = format!("{} has no sample {place}", self.fields[stream].label);
            self.block.faults.push(Fault { line_start, cause });
        }
    }
}
