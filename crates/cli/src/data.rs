//! Values from and to CSV and `.npy` files.

use std::io::Write;
use std::path::Path;

use cinetik_core::{Array, DataType, Error, Result, Sequences, Shape, Value, ensure, invalid};
use cinetik_formats::raw::{self, Encoding};
use cinetik_graph::{DynamicAxes, Variable};

const NPY_MAGIC: &[u8] = b"\x93NUMPY";

#[rustfmt::skip]
const NPY_TYPES: [(&str, Encoding); 12] = [
    ("<f2", Encoding::F16), ("<f4", Encoding::F32), ("<f8", Encoding::F64), ("|i1", Encoding::I8),
    ("<i2", Encoding::I16), ("<i4", Encoding::I32), ("<i8", Encoding::I64), ("|u1", Encoding::U8),
    ("<u2", Encoding::U16), ("<u4", Encoding::U32), ("<u8", Encoding::U64), ("|b1", Encoding::U8),
];

/// The value of `input` that the file at `path` holds.
pub fn read(path: &Path, input: &Variable, has_header: bool) -> Result<Value> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    let value = match bytes.strip_prefix(NPY_MAGIC) {
        Some(rest) => npy(rest).and_then(|array| with_axes(array, input)),
        None => csv(&String::from_utf8_lossy(&bytes), input, has_header),
    };
    value.map_err(|error| error.within(path.display()))
}

fn npy(bytes: &[u8]) -> Result<Array> {
    let (length, rest) = match *bytes {
        [1, _, low, high, ref rest @ ..] => (u16::from_le_bytes([low, high]).into(), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => (usize::MAX, bytes),
    };
    let (header, numbers) = rest.split_at_checked(length).ok_or_else(|| invalid!("it is cut short"))?;
    let header = String::from_utf8_lossy(header);
    let between = |start, end| Some(header.split_once(start)?.1.split_once(end)?.0);
    ensure!(header.contains("'fortran_order': False"), "its array must be in C order");
    let name = between("'descr': '", '\'').unwrap_or_default();
    let encoding =
        NPY_TYPES.iter().find(|known| known.0 == name).ok_or_else(|| invalid!("type '{name}' is not supported"))?;
    let dims = between("'shape': (", ')').unwrap_or("?").split(',').map(str::trim).filter(|dim| !dim.is_empty());
    let shape = dims.map(str::parse).collect::<Result<Shape, _>>().map_err(|_| invalid!("its shape is damaged"))?;
    raw::decode(encoding.1, shape, numbers)
}

/// An array has the batch axis first, then any sequence axis. Without that, each sequence has one step.
fn with_axes(array: Array, input: &Variable) -> Result<Value> {
    let (array, rank) = (array.cast(input.data_type().unwrap_or_default())?, input.shape().rank());
    ensure!(array.size() > 0, "it has no samples");
    match (&array.shape()[..], input.dynamic_axes().is_sequence()) {
        (&[count, steps, ref sample @ ..], true) if sample.len() == rank => {
            Value::packed(array.reshape(Shape::from(count * steps).append(sample))?, Sequences::new(vec![steps; count]))
        }
        (&[count, ..], true) => Value::packed(array, Sequences::new(vec![1; count])),
        _ => Ok(array.into()),
    }
}

/// A line is a sample, and a blank line ends a sequence.
fn csv(text: &str, input: &Variable, has_header: bool) -> Result<Value> {
    let shape = input.shape();
    let sample =
        if input.dynamic_axes() == DynamicAxes::None { shape.sub_shape(1..).unwrap_or_default() } else { shape };
    let (mut numbers, mut lengths, mut width) = (Vec::new(), vec![0], sample.total_size().ok());
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (index, line) in lines.enumerate().skip(has_header.into()) {
        let row = csv_row(line, width).map_err(|error| error.within(format_args!("line {}", index + 1)))?;
        if row.is_empty() {
            lengths.push(0);
            continue;
        }
        let wanted = *width.get_or_insert(row.len());
        ensure!(row.len() == wanted, "line {}: it has {} numbers, but {input} takes {wanted}", index + 1, row.len());
        numbers.extend(row);
        lengths.last_mut().into_iter().for_each(|length| *length += 1);
    }
    lengths.retain(|&length| length > 0);
    ensure!(!lengths.is_empty(), "it has no samples");
    let sample = if sample.is_concrete() { sample } else { width.into_iter().collect() };
    let samples = Array::new(Shape::from(lengths.iter().sum::<usize>()).append(&sample), numbers)?;
    let samples = samples.cast(input.data_type().unwrap_or_default())?;
    if input.dynamic_axes().is_sequence() {
        Value::packed(samples, Sequences::new(lengths))
    } else {
        Ok(samples.into())
    }
}

/// The numbers of a line, as a spreadsheet may have saved them.
fn csv_row(line: &str, width: Option<usize>) -> Result<Vec<f64>> {
    let separator = [';', ','].into_iter().find(|&separator| line.contains(separator)).unwrap_or('\t');
    let mut cells: Vec<_> = line.split(separator).map(|cell| cell.trim().trim_matches('"')).collect();
    if cells.iter().all(|cell| cell.is_empty()) {
        return Ok(Vec::new());
    }
    if Some(cells.len()) != width {
        cells.pop_if(|last| last.is_empty());
    }
    let number = |cell: &str| {
        let hint = if cell.contains(',') { ": write decimals with a point, and no thousands separator" } else { "" };
        cell.parse().map_err(|_| invalid!("'{cell}' is no number{hint}"))
    };
    cells.into_iter().map(number).collect()
}

/// A line for each sample, and a blank one after each sequence if any has several steps.
pub fn write_csv(value: &Value, out: &mut dyn Write) -> std::io::Result<()> {
    let (data, layout) = (value.data(), value.layout().filter(|layout| layout.longest() > 1));
    let numbers = data.values::<f64>().map_err(std::io::Error::other)?;
    let text = |&number: &f64| {
        if data.data_type() == DataType::Float64 { number.to_string() } else { (number as f32).to_string() }
    };
    let mut rows = numbers.chunks(data.shape().iter().skip(1).product::<usize>().max(1));
    for &length in layout.map_or(&[usize::MAX][..], |layout| layout.lengths()) {
        rows.by_ref()
            .take(length)
            .try_for_each(|row| writeln!(out, "{}", row.iter().map(text).collect::<Vec<_>>().join(",")))?;
        layout.map(|_| writeln!(out)).transpose()?;
    }
    Ok(())
}

pub fn write_npy(array: &Array, out: &mut dyn Write) -> std::io::Result<()> {
    let name = NPY_TYPES.iter().find(|known| known.1 == array.data_type().into()).map_or("", |known| known.0);
    let dims: String = array.shape().iter().map(|dim| format!("{dim},")).collect();
    let header = format!("{{'descr': '{name}', 'fortran_order': False, 'shape': ({dims}), }}");
    // The numbers start at a multiple of 64 bytes.
    let length = (header.len() + 11).next_multiple_of(64) - 10;
    out.write_all(&[NPY_MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    writeln!(out, "{header:0$}", length - 1)?;
    out.write_all(&raw::encode(array).map_err(std::io::Error::other)?)
}
