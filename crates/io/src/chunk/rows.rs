use std::ops::Range;

use cinetik_core::{DataType, Result};

use crate::Samples;

/// Numbers in the narrowest type that holds them. Pixels and one-hot labels take a quarter of the memory as bytes.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    Bytes(Vec<u8>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

macro_rules! with_values {
    ($values:expr, $name:ident => $body:expr) => {
        match $values {
            Values::Bytes($name) => $body,
            Values::F32($name) => $body,
            Values::F64($name) => $body,
        }
    };
}

impl Values {
    pub fn len(&self) -> usize {
        with_values!(self, values => values.len())
    }

    /// Makes bytes into numbers of `data_type`.
    pub fn widen(&mut self, data_type: DataType) {
        if let Self::Bytes(bytes) = self {
            *self = match data_type {
                DataType::Float64 => Self::F64(bytes.iter().map(|&byte| byte.into()).collect()),
                _ => Self::F32(bytes.iter().map(|&byte| byte.into()).collect()),
            };
        }
    }
}

/// Stored samples. A sparse one has an index for each value, and a dense one may leave off its trailing zeros.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub offsets: Vec<usize>,
    pub indices: Vec<u32>,
    pub values: Values,
}

impl Default for Rows {
    fn default() -> Self {
        Self { offsets: vec![0], indices: Vec::new(), values: Values::Bytes(Vec::new()) }
    }
}

impl Rows {
    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Makes a row of the values that were added since the last, and tells how many they are.
    pub fn end_row(&mut self) -> usize {
        self.offsets.push(self.values.len());
        self.values.len() - self.offsets[self.count() - 1]
    }

    pub fn truncate(&mut self, count: usize) {
        self.offsets.truncate(count + 1);
        self.indices.truncate(self.offsets[count]);
        with_values!(&mut self.values, values => values.truncate(self.offsets[count]));
    }

    pub fn shrink_to_fit(&mut self) {
        self.offsets.shrink_to_fit();
        self.indices.shrink_to_fit();
        with_values!(&mut self.values, values => values.shrink_to_fit());
    }

    pub fn read(&self, rows: Range<usize>, out: &mut Samples) -> Result<()> {
        rows.map(|row| self.offsets[row]..self.offsets[row + 1]).try_for_each(|row| {
            with_values!(&self.values, values => match out.is_sparse() {
                true => out.push_sparse(&self.indices[row.clone()], &values[row]),
                false => out.push_dense(&values[row]),
            })
        })
    }
}
