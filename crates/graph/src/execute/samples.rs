//! Reads a value as the samples of a variable.

use cinetik_core::{Array, Result, Sequences, Shape, Value, ensure, invalid};

use crate::{DynamicAxes, Type};

/// A value whose shape has been found to fit a type.
pub(crate) struct Samples {
    /// The samples, one after another, under any shape.
    pub rows: Array,
    /// The shape of one sample, with free and inferred dimensions filled in.
    pub shape: Shape,
    /// The number of items in the batch.
    pub count: usize,
    /// Present if the type has a sequence axis.
    pub sequences: Option<Sequences>,
}

impl Samples {
    /// Dynamic axes that the value leaves off, from the outermost on, have length one.
    pub fn of(value: &Value, ty: &Type) -> Result<Self> {
        let given = value.data().shape();
        let misfit = || invalid!("a value of shape {} does not hold samples of shape {}", value.shape(), ty.shape);
        let outer_ranks: &[usize] = match (value.layout(), &ty.axes) {
            (Some(_), _) => &[1],
            (_, DynamicAxes::Sequence(_)) => &[2, 1, 0],
            (_, DynamicAxes::Batch) => &[1, 2, 0],
            _ => &[0, 1, 2],
        };
        let splits = || outer_ranks.iter().filter_map(|&rank| given.split_at_checked(rank));
        let exact = splits().find(|(_, sample)| fits(sample, &ty.shape)).map(|(outer, sample)| (outer, sample.into()));
        let reshaped = || Some((splits().find(|(outer, it)| is_flat(outer, it, ty))?.0, ty.shape.clone()));
        let (outer, shape) = exact.or_else(reshaped).ok_or_else(misfit)?;
        let (count, length) = match (value.layout(), outer) {
            (Some(sequences), _) => (sequences.count(), sequences.longest()),
            (_, &[count, length]) => (count, length),
            (_, &[length]) if ty.axes.is_sequence() => (1, length),
            (_, &[count]) => (count, 1),
            _ => (1, 1),
        };
        let sequences = ty.axes.is_sequence().then(|| match value.layout() {
            Some(sequences) => sequences.clone(),
            None => Sequences::new(vec![length; count]),
        });
        if sequences.is_none() {
            let steps = value.layout().map_or(count * length, Sequences::steps);
            let is_flat = steps == count && length <= 1;
            ensure!(is_flat, "{}, as the variable has no sequence axis", misfit());
            ensure!(
                count == 1 || ty.axes == DynamicAxes::Batch,
                "{count} samples came for a variable without a batch axis"
            );
        }
        Ok(Self { rows: value.data().clone(), shape, count, sequences })
    }
}

fn fits(sample: &[usize], shape: &Shape) -> bool {
    let agrees = |(&size, &dim): (&usize, &usize)| size == dim || !Shape::is_size(dim);
    sample.len() == shape.rank() && !shape.is_unknown() && sample.iter().zip(shape.iter()).all(agrees)
}

/// Whether `sample` is the type's shape as one vector, as readers give it, or but for axes of length one.
fn is_flat(outer: &[usize], sample: &[usize], ty: &Type) -> bool {
    let long = |dims: &[usize]| dims.iter().copied().filter(|&dim| dim != 1).collect::<Shape>();
    let same_size = ty.shape.total_size().is_ok_and(|size| size == sample.iter().product::<usize>());
    let has_axes = !outer.is_empty() || ty.axes == DynamicAxes::None || ty.shape.is_scalar();
    same_size && has_axes && (long(sample).rank() <= 1 || long(sample) == long(&ty.shape))
}
