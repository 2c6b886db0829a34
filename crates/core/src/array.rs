use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Csr, DataType, Device, DeviceMemory, Element, Numbers, Result, Shape};
use crate::{ensure, failed, invalid, try_filled, try_owned, try_reserve, with_element};

/// A dense or sparse row-major tensor. Clones share their numbers until one of them is written.
#[derive(Clone)]
pub struct Array {
    shape: Shape,
    data_type: DataType,
    storage: Arc<Storage>,
    version: u64,
}

enum Storage {
    Dense(Numbers),
    Sparse(Csr),
    Device(Box<dyn DeviceMemory>),
    /// A `Loan` of the array's element type.
    Lent(Box<dyn Any + Send + Sync>),
}

type Loan<T> = Box<dyn AsRef<[T]> + Send + Sync>;

fn next_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(1);
    LAST.fetch_add(1, Ordering::Relaxed)
}

impl Array {
    fn with_storage(shape: Shape, data_type: DataType, storage: Storage) -> Self {
        Self { shape, data_type, storage: Arc::new(storage), version: next_version() }
    }

    /// A dense array of `values` in row-major order.
    pub fn new(shape: impl Into<Shape>, values: impl Into<Numbers>) -> Result<Self> {
        let (shape, values) = (shape.into(), values.into());
        let size = shape.total_size()?;
        ensure!(size == values.len(), "shape {shape} takes {size} values, but {} were given", values.len());
        Ok(Self::with_storage(shape, values.data_type(), Storage::Dense(values)))
    }

    /// A dense array that reads `values` where they lie. Writing to it makes a copy first.
    pub fn lent<T: Element>(shape: impl Into<Shape>, values: impl AsRef<[T]> + Send + Sync + 'static) -> Result<Self> {
        let (shape, given) = (shape.into(), values.as_ref().len());
        let size = shape.total_size()?;
        ensure!(size == given, "shape {shape} takes {size} values, but {given} were given");
        Ok(Self::with_storage(shape, T::DATA_TYPE, Storage::Lent(Box::new(Box::new(values) as Loan<T>))))
    }

    /// A dense array with `value` everywhere.
    pub fn filled(shape: impl Into<Shape>, data_type: DataType, value: f64) -> Result<Self> {
        let (shape, value) = (shape.into(), data_type.round(value));
        let values = with_element!(data_type, T => try_filled(shape.total_size()?, T::from_f64(value))?.into());
        Ok(Self::with_storage(shape, data_type, Storage::Dense(values)))
    }

    /// A sparse array whose elements, in row-major order, are those of `matrix`.
    pub fn sparse(shape: impl Into<Shape>, matrix: Csr) -> Result<Self> {
        let (shape, given) = (shape.into(), Shape::from([matrix.rows(), matrix.columns()]));
        ensure!(shape.total_size()? == given.total_size()?, "a sparse {given} matrix does not fill shape {shape}");
        Ok(Self::with_storage(shape, matrix.values().data_type(), Storage::Sparse(matrix)))
    }

    /// A dense array that a back end holds.
    pub fn on_device(shape: Shape, data_type: DataType, memory: impl DeviceMemory) -> Self {
        Self::with_storage(shape, data_type, Storage::Device(Box::new(memory)))
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The number of elements, zeros of a sparse array included.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    pub fn device(&self) -> Device {
        self.device_memory().map_or(Device::Cpu, DeviceMemory::device)
    }

    pub fn is_sparse(&self) -> bool {
        self.csr().is_some()
    }

    /// Arrays of one version hold the same numbers. Writing to an array gives it a new version.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The matrix behind a sparse array.
    pub fn csr(&self) -> Option<&Csr> {
        if let Storage::Sparse(matrix) = &*self.storage { Some(matrix) } else { None }
    }

    /// The array as a sparse matrix with rows of `columns`, whatever its storage.
    pub fn to_csr(&self, columns: usize) -> Result<Cow<'_, Csr>> {
        Ok(match self.csr() {
            Some(matrix) if matrix.columns() == columns => Cow::Borrowed(matrix),
            Some(matrix) => Cow::Owned(matrix.with_columns(columns)?),
            None => Cow::Owned(with_element!(self.data_type, T => Csr::from_dense::<T>(columns, &self.values()?)?)),
        })
    }

    /// The memory behind an array that a back end holds.
    pub fn device_memory(&self) -> Option<&dyn DeviceMemory> {
        if let Storage::Device(memory) = &*self.storage { Some(&**memory) } else { None }
    }

    /// The same, for writing; `None` also if a clone shares the memory.
    pub fn device_memory_mut(&mut self) -> Option<&mut dyn DeviceMemory> {
        let Storage::Device(memory) = Arc::get_mut(&mut self.storage)? else { return None };
        self.version = next_version();
        Some(&mut **memory)
    }

    /// Every element as `T` in row-major order: borrowed if the host holds them so, else converted or fetched.
    pub fn values<T: Element>(&self) -> Result<Cow<'_, [T]>> {
        Ok(match &*self.storage {
            Storage::Dense(numbers) => match T::slice(numbers) {
                Some(same) => same.into(),
                None => numbers.map(T::from_f64)?.into(),
            },
            Storage::Sparse(matrix) => matrix.to_dense()?.into(),
            Storage::Lent(loan) => match loan.downcast_ref::<Loan<T>>() {
                Some(values) => (**values).as_ref().into(),
                None => self.to_dense()?.to_vec()?.into(),
            },
            Storage::Device(memory) => {
                let mut numbers = memory.download()?;
                T::vec_mut(&mut numbers).map(std::mem::take).map_or_else(|| numbers.map(T::from_f64), Ok)?.into()
            }
        })
    }

    /// Every element, for writing. The array first becomes dense, unshared and the host's, if it was not.
    pub fn values_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        let held = self.data_type.computed_as();
        ensure!(held == T::DATA_TYPE, "an array of {} cannot be written as {}", self.data_type, T::DATA_TYPE);
        if !matches!(Arc::get_mut(&mut self.storage), Some(Storage::Dense(_))) {
            self.storage = Arc::new(Storage::Dense(self.to_vec::<T>()?.into()));
        }
        self.version = next_version();
        match Arc::get_mut(&mut self.storage) {
            Some(Storage::Dense(numbers)) => T::vec_mut(numbers).map(Vec::as_mut_slice),
            _ => None,
        }
        .ok_or_else(|| failed!("an array of {held} holds numbers of another type"))
    }

    /// Whether a clone holds the same numbers.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.storage) > 1
    }

    /// The memory of a dense array of the host's that no clone shares, for use elsewhere.
    pub fn into_numbers(self) -> Option<Numbers> {
        if let Storage::Dense(numbers) = Arc::into_inner(self.storage)? { Some(numbers) } else { None }
    }

    /// Every element as `T` in row-major order.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        try_owned(self.values()?)
    }

    pub fn to_ndarray<T: Element>(&self) -> Result<ndarray::ArrayD<T>> {
        ndarray::ArrayD::from_shape_vec(self.shape.to_vec(), self.to_vec()?).map_err(|error| invalid!("{error}"))
    }

    /// The only element.
    pub fn item(&self) -> Result<f64> {
        ensure!(self.size() == 1, "an array of shape {} is not one number", self.shape);
        Ok(self.values()?[0])
    }

    /// The same elements under another shape, without a copy.
    pub fn reshape(&self, shape: impl Into<Shape>) -> Result<Self> {
        let shape = shape.into();
        ensure!(shape.total_size()? == self.size(), "an array of shape {} cannot take shape {shape}", self.shape);
        Ok(Self { shape, ..self.clone() })
    }

    /// A dense array in the host's memory.
    pub fn to_dense(&self) -> Result<Self> {
        if let Storage::Dense(_) = *self.storage {
            return Ok(self.clone());
        }
        let numbers = with_element!(self.data_type, T => self.to_vec::<T>()?.into());
        Ok(Self::with_storage(self.shape.clone(), self.data_type, Storage::Dense(numbers)))
    }

    /// The elements rounded to `data_type`.
    pub fn cast(&self, data_type: DataType) -> Result<Self> {
        if data_type == self.data_type {
            return Ok(self.clone());
        }
        let storage = match &*self.storage {
            Storage::Dense(numbers) => Storage::Dense(numbers.cast(data_type)?),
            Storage::Sparse(matrix) => Storage::Sparse(matrix.with_values(matrix.values().cast(data_type)?)),
            Storage::Device(memory) => Storage::Dense(memory.download()?.cast(data_type)?),
            Storage::Lent(_) => return self.to_dense()?.cast(data_type),
        };
        Ok(Self::with_storage(self.shape.clone(), data_type, storage))
    }

    /// The items in `range` of the outermost axis.
    pub fn items(&self, range: Range<usize>) -> Result<Self> {
        Self::stack(&[(self, range)])
    }

    /// Joins ranges of the outermost axis of several arrays. The first sets the type and whether it is sparse.
    pub fn stack(parts: &[(&Self, Range<usize>)]) -> Result<Self> {
        let (first, _) = parts.first().ok_or_else(|| invalid!("there are no arrays to join"))?;
        let item = first.shape.sub_shape(1..)?;
        for (part, range) in parts {
            let shape = &part.shape;
            ensure!(shape.get(1..) == Some(&item[..]), "arrays of shapes {} and {shape} do not join", first.shape);
            ensure!(range.start <= range.end && range.end <= shape[0], "shape {shape} has no items {range:?}");
        }
        let (count, width) = (parts.iter().map(|(_, range)| range.len()).sum::<usize>(), item.total_size()?);
        // Neighbouring ranges of one array are read with one conversion or download.
        let runs = parts.chunk_by(|a, b| std::ptr::eq(a.0, b.0));
        let storage = with_element!(first.data_type, T => if first.is_sparse() {
            let matrices = runs.map(|run| Ok((run[0].0.to_csr(width)?, run))).collect::<Result<Vec<_>>>()?;
            let rows = matrices.iter().flat_map(|(matrix, run)| run.iter().map(|part| (&**matrix, part.1.clone())));
            Storage::Sparse(Csr::stack::<T>(width, rows)?)
        } else {
            let mut joined = Vec::new();
            try_reserve(&mut joined, count.saturating_mul(width))?;
            for run in runs {
                let values = run[0].0.values::<T>()?;
                run.iter().for_each(|(_, range)| joined.extend_from_slice(&values[range.start * width..range.end * width]));
            }
            Storage::Dense(joined.into())
        });
        Ok(Self::with_storage(Shape::from(count).append(&item), first.data_type, storage))
    }
}

impl<T: Element> From<T> for Array {
    fn from(value: T) -> Self {
        Self::with_storage(Shape::scalar(), T::DATA_TYPE, Storage::Dense(vec![value].into()))
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(values: Vec<T>) -> Self {
        Self::with_storage(values.len().into(), T::DATA_TYPE, Storage::Dense(values.into()))
    }
}

impl<T: Element> From<&[T]> for Array {
    fn from(values: &[T]) -> Self {
        values.to_vec().into()
    }
}

impl<T: Element, S: ndarray::Data<Elem = T>, D: ndarray::Dimension> From<ndarray::ArrayBase<S, D>> for Array {
    fn from(array: ndarray::ArrayBase<S, D>) -> Self {
        let values = array.as_slice().map_or_else(|| array.iter().copied().collect(), <[T]>::to_vec);
        Self::with_storage(array.shape().into(), T::DATA_TYPE, Storage::Dense(values.into()))
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        let same_values = || with_element!(self.data_type, T => matches!((self.values::<T>(), other.values::<T>()), (Ok(a), Ok(b)) if a == b));
        self.shape == other.shape && self.data_type == other.data_type && same_values()
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = if self.is_sparse() { "sparse " } else { "" };
        write!(f, "Array({form}{} {} on {}", self.data_type, self.shape, self.device())?;
        match &*self.storage {
            Storage::Dense(numbers) if numbers.len() <= 24 => write!(f, ": {:?})", numbers.to::<f64>()),
            _ => f.write_str(")"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writing_leaves_clones_alone() {
        let mut array = Array::new([2, 2], vec![1.0f32, 2.0, 3.0, 4.0]).unwrap();
        let before = array.clone();
        array.values_mut::<f32>().unwrap()[0] = 9.0;
        assert_eq!((before.to_vec::<f32>().unwrap()[0], array.to_vec::<f64>().unwrap()[0]), (1.0, 9.0));
        assert_ne!(before.version(), array.version());
    }

    #[test]
    fn dense_and_sparse_items_join() {
        let dense = Array::from(ndarray::array![[1.0f32, 0.0], [0.0, 2.0], [3.0, 0.0]]);
        let sparse = Array::sparse([3, 2], dense.to_csr(2).unwrap().into_owned()).unwrap();
        let joined = Array::stack(&[(&sparse, 2..3), (&dense, 0..2)]).unwrap();
        assert!(joined.is_sparse());
        assert_eq!(joined.to_vec::<f32>().unwrap(), [3.0, 0.0, 1.0, 0.0, 0.0, 2.0]);
        assert!(dense.items(2..4).is_err());
    }

    #[test]
    fn an_impossible_allocation_is_an_error() {
        assert!(Array::filled([1 << 29, 1 << 29], DataType::Float32, 0.0).is_err());
    }
}
