use cinetik_core::{Array, Csr, Element, Numbers, Result, Shape, ensure, try_reserve, with_element};

use crate::StreamInformation;

/// The samples of one stream, as they are gathered into a minibatch.
#[derive(Debug)]
pub struct Samples {
    shape: Shape,
    width: usize,
    count: usize,
    values: Numbers,
    /// The row offsets and indices of a sparse stream.
    sparse: Option<(Vec<usize>, Vec<u32>)>,
    /// The latest sample, if it came as bytes. A decoded image waits for its minibatch in a quarter of the memory.
    held: Vec<u8>,
}

macro_rules! with_numbers {
    ($numbers:expr, $name:ident => $body:expr) => {
        match $numbers {
            Numbers::F32($name) => $body,
            Numbers::F64($name) => $body,
        }
    };
}

impl Samples {
    /// No samples yet, and room for `expected` of them: that of `spare`, if there is one.
    pub(crate) fn new(stream: &StreamInformation, expected: usize, spare: Option<Numbers>) -> Result<Self> {
        let width = if stream.shape.is_concrete() { stream.width()? } else { 0 };
        let mut values = spare.unwrap_or_else(|| with_element!(stream.data_type, T => Vec::<T>::new().into()));
        let room = expected.saturating_mul(if stream.is_sparse { 1 } else { width });
        with_numbers!(&mut values, values => {
            values.clear();
            try_reserve(values, room)?;
        });
        let sparse = stream.is_sparse.then(|| (vec![0], Vec::new()));
        Ok(Self { shape: stream.shape.clone(), width, count: 0, values, sparse, held: Vec::new() })
    }

    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// Appends a sample to a dense stream. Zeros make up for values that are left off.
    pub fn push_dense<T: Copy + Into<f64>>(&mut self, sample: &[T]) -> Result<()> {
        ensure!(!self.is_sparse(), "a dense sample came for a sparse stream");
        ensure!(sample.len() <= self.width, "a sample of {} values came for shape {}", sample.len(), self.shape);
        self.release();
        self.count += 1;
        with_numbers!(&mut self.values, values => {
            try_reserve(values, self.width)?;
            extend(values, sample);
            values.resize(self.count * self.width, 0.0);
        });
        Ok(())
    }

    pub(crate) fn push_bytes(&mut self, sample: Vec<u8>) -> Result<()> {
        if self.is_sparse() || sample.len() != self.width {
            return self.push_dense(&sample);
        }
        self.release();
        (self.held, self.count) = (sample, self.count + 1);
        Ok(())
    }

    fn release(&mut self) {
        with_numbers!(&mut self.values, values => extend(values, &self.held));
        self.held.clear();
    }

    /// Appends a sample that has `values` at `indices` and zeros elsewhere.
    pub fn push_sparse<T: Copy + Into<f64>>(&mut self, indices: &[u32], values: &[T]) -> Result<()> {
        ensure!(indices.len() == values.len(), "{} sparse indices came with {} values", indices.len(), values.len());
        let Some((offsets, all_indices)) = &mut self.sparse else {
            let dense = Csr::new(self.width, vec![0, values.len()], indices.into(), wide(values))?.to_dense::<f64>()?;
            return self.push_dense(&dense);
        };
        all_indices.extend_from_slice(indices);
        offsets.push(all_indices.len());
        self.count += 1;
        with_numbers!(&mut self.values, all_values => extend(all_values, values));
        Ok(())
    }

    /// Says what shape the next samples have, which matters where the stream leaves that free.
    pub fn settle_shape(&mut self, shape: &Shape) -> Result<()> {
        if !self.shape.is_concrete() {
            (self.shape, self.width) = (shape.clone(), shape.total_size()?);
        }
        ensure!(self.shape == *shape, "samples of shapes {} and {shape} cannot share a minibatch", self.shape);
        Ok(())
    }

    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        self.settle_shape(&other.shape)?;
        if let (Some((offsets, indices)), Some((more_offsets, more_indices))) = (&mut self.sparse, &other.sparse) {
            offsets.extend(more_offsets[1..].iter().map(|offset| indices.len() + offset));
            indices.extend_from_slice(more_indices);
        }
        self.count += other.count;
        self.release();
        with_numbers!(&mut self.values, values => {
            try_reserve(values, other.values.len() + other.held.len())?;
            values.extend_from_slice(&other.values.to());
            extend(values, &other.held);
        });
        Ok(())
    }

    /// An array with one item for each sample.
    pub(crate) fn into_array(mut self) -> Result<Array> {
        self.release();
        let shape = Shape::from(self.count).append(&self.shape);
        match self.sparse {
            Some((offsets, indices)) => Array::sparse(shape, Csr::new(self.width, offsets, indices, self.values)?),
            None => Array::new(shape, self.values),
        }
    }
}

fn extend<T: Copy + Into<f64>, E: Element>(values: &mut Vec<E>, more: &[T]) {
    values.extend(more.iter().map(|&x| E::from_f64(x.into())));
}

fn wide<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&x| x.into()).collect()
}
