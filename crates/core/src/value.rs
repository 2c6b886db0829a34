use std::ops::Range;
use std::sync::Arc;

use crate::{Array, Csr, DataType, Element, Result, Shape, ensure, invalid, with_element};

/// The lengths of a minibatch's sequences, and whether each begins here or goes on from the last minibatch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sequences {
    lengths: Arc<[usize]>,
    begins: Arc<[bool]>,
}

impl Sequences {
    /// Whole sequences of these lengths.
    pub fn new(lengths: impl Into<Arc<[usize]>>) -> Self {
        let lengths = lengths.into();
        Self { begins: lengths.iter().map(|_| true).collect(), lengths }
    }

    /// The same lengths, with a start flag for each.
    pub fn with_begins(self, begins: impl Into<Arc<[bool]>>) -> Result<Self> {
        let begins = begins.into();
        ensure!(begins.len() == self.count(), "{} start flags came with {} sequences", begins.len(), self.count());
        Ok(Self { begins, ..self })
    }

    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    pub fn begins(&self) -> &[bool] {
        &self.begins
    }

    /// The number of sequences.
    pub fn count(&self) -> usize {
        self.lengths.len()
    }

    /// The number of steps in all sequences together.
    pub fn steps(&self) -> usize {
        self.lengths.iter().sum()
    }

    pub fn longest(&self) -> usize {
        self.lengths.iter().copied().max().unwrap_or(0)
    }

    /// Where each sequence's steps lie when they follow one another.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.lengths.iter().scan(0, |end, &length| {
            *end += length;
            Some(*end - length..*end)
        })
    }
}

/// What one step of a padded minibatch holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskKind {
    Invalid = 0,
    Valid = 1,
    SequenceBegin = 2,
}

/// One [`MaskKind`] for each sequence and step of a padded minibatch.
pub type Mask = ndarray::Array2<MaskKind>;

/// The data of one variable for one minibatch.
///
/// Either an array whose leading axes are the variable's dynamic ones, or sequences of any lengths, which are stored
/// one after another without padding.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    data: Array,
    sequences: Option<Sequences>,
}

impl Value {
    /// A batch of samples of `shape`, one after another in `values`.
    pub fn batch<T: Element>(shape: impl Into<Shape>, values: &[T]) -> Result<Self> {
        samples(&shape.into(), values).map(Self::from)
    }

    /// A batch of sequences, each a run of samples of `shape`.
    pub fn sequences<T: Element>(shape: impl Into<Shape>, sequences: &[impl AsRef<[T]>]) -> Result<Self> {
        let shape = shape.into();
        Self::from_arrays(&sequences.iter().map(|steps| samples(&shape, steps.as_ref())).collect::<Result<Vec<_>>>()?)
    }

    /// A batch of sequences, each an array whose outermost axis is time.
    pub fn from_arrays(sequences: &[Array]) -> Result<Self> {
        let parts: Vec<_> = sequences.iter().map(|steps| (steps, 0..steps.shape().first().map_or(0, |&n| n))).collect();
        Self::packed(Array::stack(&parts)?, Sequences::new(parts.iter().map(|part| part.1.len()).collect::<Vec<_>>()))
    }

    /// A batch of sparse `f32` samples with a one at each index.
    pub fn one_hot(classes: usize, indices: &[usize]) -> Result<Self> {
        let matrix = Csr::one_hot::<f32>(classes, indices.iter().copied().map(Some))?;
        Array::sparse([indices.len(), classes], matrix).map(Self::from)
    }

    /// A batch of sequences of sparse `f32` samples with a one at each index.
    pub fn one_hot_sequences(classes: usize, sequences: &[impl AsRef<[usize]>]) -> Result<Self> {
        let lengths: Vec<_> = sequences.iter().map(|steps| steps.as_ref().len()).collect();
        let indices: Vec<_> = sequences.iter().flat_map(AsRef::as_ref).copied().collect();
        Self::packed(Self::one_hot(classes, &indices)?.data, Sequences::new(lengths))
    }

    /// Sequences whose steps follow one another along the outermost axis of `steps`.
    pub fn packed(steps: Array, sequences: Sequences) -> Result<Self> {
        let (shape, total) = (steps.shape(), sequences.steps());
        ensure!(shape.first() == Some(&total), "an array of shape {shape} does not hold {total} steps");
        Ok(Self { data: steps, sequences: Some(sequences) })
    }

    /// Sequences from an array of shape (sequences, steps, ...) and its mask.
    pub fn from_padded(padded: &Array, mask: &Mask) -> Result<Self> {
        let ((count, steps), shape) = (mask.dim(), padded.shape());
        ensure!(shape.starts_with(&[count, steps]), "a mask of shape ({count}, {steps}) does not fit shape {shape}");
        let flat = padded.reshape(Shape::from(count * steps).append(&shape[2..]))?;
        let (mut parts, mut begins) = (Vec::new(), Vec::new());
        for (i, row) in mask.rows().into_iter().enumerate() {
            let length = row.iter().take_while(|&&kind| kind != MaskKind::Invalid).count();
            let whole = row.iter().skip(length).all(|&kind| kind == MaskKind::Invalid);
            ensure!(whole, "the mask of sequence {i} has a gap at step {length}");
            parts.push((&flat, i * steps..i * steps + length));
            begins.push(row.first() != Some(&MaskKind::Valid));
        }
        let lengths: Vec<_> = parts.iter().map(|(_, range)| range.len()).collect();
        Self::packed(Array::stack(&parts)?, Sequences::new(lengths).with_begins(begins)?)
    }

    /// The same sequences with a start flag for each. A false one carries recurrent state over.
    pub fn with_begins(self, begins: &[bool]) -> Result<Self> {
        let sequences = self.sequences.ok_or_else(|| invalid!("start flags need a value made of sequences"))?;
        Ok(Self { data: self.data, sequences: Some(sequences.with_begins(begins)?) })
    }

    /// The same value with its elements rounded to `data_type`.
    pub fn cast(&self, data_type: DataType) -> Result<Self> {
        Ok(Self { data: self.data.cast(data_type)?, sequences: self.sequences.clone() })
    }

    /// The array as stored: for sequences, all their steps one after another.
    pub fn data(&self) -> &Array {
        &self.data
    }

    /// The lengths and start flags, if this value was made of sequences.
    pub fn layout(&self) -> Option<&Sequences> {
        self.sequences.as_ref()
    }

    pub fn data_type(&self) -> DataType {
        self.data.data_type()
    }

    /// The shape with dynamic axes first, as if sequences were padded to the longest.
    pub fn shape(&self) -> Shape {
        match &self.sequences {
            Some(sequences) => Shape::from([sequences.count(), sequences.longest()]).append(&self.data.shape()[1..]),
            None => self.data.shape().clone(),
        }
    }

    /// The mask of the padded array, if this value was made of sequences.
    pub fn mask(&self) -> Option<Mask> {
        let sequences = self.sequences.as_ref()?;
        Some(Mask::from_shape_fn((sequences.count(), sequences.longest()), |(i, step)| match step {
            _ if step >= sequences.lengths[i] => MaskKind::Invalid,
            0 if sequences.begins[i] => MaskKind::SequenceBegin,
            _ => MaskKind::Valid,
        }))
    }

    /// An array of [`Value::shape`], with zeros after the end of each sequence.
    pub fn padded(&self) -> Result<Array> {
        let Some(sequences) = self.sequences.as_ref().filter(|s| s.steps() != s.count() * s.longest()) else {
            return self.data.reshape(self.shape());
        };
        let gap = self.data.shape().with_dim(0, sequences.longest());
        let zeros = if self.data.is_sparse() {
            let width = gap.sub_shape(1..)?.total_size()?;
            Array::sparse(&gap, with_element!(self.data_type(), T => Csr::one_hot::<T>(width, vec![None; gap[0]])?))?
        } else {
            Array::filled(&gap, self.data_type(), 0.0)?
        };
        let steps = if self.data.is_sparse() { self.data.clone() } else { self.data.to_dense()? };
        let parts = sequences.ranges().flat_map(|range| [(&steps, range.clone()), (&zeros, range.len()..gap[0])]);
        Array::stack(&parts.collect::<Vec<_>>())?.reshape(self.shape())
    }

    /// One array for each sequence, or for each item of the outermost axis.
    pub fn to_arrays(&self) -> Result<Vec<Array>> {
        let data = if self.data.is_sparse() { self.data.clone() } else { self.data.to_dense()? };
        let item = data.shape().sub_shape(1..)?;
        match &self.sequences {
            Some(sequences) => sequences.ranges().map(|range| data.items(range)).collect(),
            None => (0..data.shape()[0]).map(|i| data.items(i..i + 1)?.reshape(&item)).collect(),
        }
    }

    /// Every element in row-major order, without padding.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.data.to_vec()
    }

    /// The padded array.
    pub fn to_ndarray<T: Element>(&self) -> Result<ndarray::ArrayD<T>> {
        self.padded()?.to_ndarray()
    }
}

fn samples<T: Element>(shape: &Shape, values: &[T]) -> Result<Array> {
    let size = shape.total_size()?;
    ensure!(
        size > 0 && values.len().is_multiple_of(size),
        "{} values do not make samples of shape {shape}",
        values.len()
    );
    Array::new(Shape::from(values.len() / size).append(shape), values.to_vec())
}

impl From<Array> for Value {
    fn from(data: Array) -> Self {
        Self { data, sequences: None }
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl<T: Element, S: ndarray::Data<Elem = T>, D: ndarray::Dimension> From<ndarray::ArrayBase<S, D>> for Value {
    fn from(array: ndarray::ArrayBase<S, D>) -> Self {
        Array::from(array).into()
    }
}

#[cfg(test)]
mod tests {
    use super::MaskKind::*;
    use super::*;

    #[test]
    fn padding_and_mask_round_trip() {
        let value = Value::sequences(1, &[vec![1.0f32], vec![2.0, 3.0]]).unwrap().with_begins(&[true, false]).unwrap();
        let (padded, mask) = (value.padded().unwrap(), value.mask().unwrap());
        assert_eq!(padded, Array::new([2, 2, 1], vec![1.0f32, 0.0, 2.0, 3.0]).unwrap());
        assert_eq!(mask, ndarray::array![[SequenceBegin, Invalid], [Valid, Valid]]);
        assert_eq!(Value::from_padded(&padded, &mask).unwrap(), value);
    }

    #[test]
    fn sparse_sequences_stay_sparse() {
        let value = Value::one_hot_sequences(3, &[vec![2], vec![0, 1]]).unwrap();
        assert!(value.padded().unwrap().is_sparse());
        assert_eq!(value.to_arrays().unwrap()[0].to_vec::<f32>().unwrap(), [0.0, 0.0, 1.0]);
        assert!(Value::one_hot(3, &[3]).is_err());
    }
}
