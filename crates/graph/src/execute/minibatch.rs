//! The arguments of one call, and the rows that they give each space.

use cinetik_core::{Array, Result, Sequences, Shape, Value, ensure, failed, invalid};
use cinetik_ir::{Extent, Layout, RowMatrix, Space};
use smallvec::{SmallVec, smallvec};

use super::Arguments;
use super::samples::Samples;
use crate::lower::Lowering;
use crate::lower::flat::Flat;
use crate::lower::wiring::MapRecipe;
use crate::{DynamicAxes, Type, Variable};

pub(super) type Extents = SmallVec<[Extent; 2]>;

#[derive(Default)]
pub(super) struct Minibatch {
    /// The batch, then each sequence axis, then each batch that `to_batch` makes apart from the first.
    pub extents: Extents,
    /// For each extent, the slot that set it.
    setters: SmallVec<[Option<usize>; 3]>,
    /// By slot.
    pub arguments: SmallVec<[(usize, Array); 2]>,
    /// By slot: the shapes that the graph leaves free.
    pub shapes: Vec<(usize, Shape)>,
    /// By the step of a `Where`.
    pub selections: Vec<(usize, RowMatrix)>,
    /// By the step of a random op: how many calls had drawn from it before this one.
    pub draws: Vec<(usize, u64)>,
}

/// The entry of `key` in a short list.
pub(super) fn lookup<T>(entries: &[(usize, T)], key: usize) -> Option<&T> {
    entries.iter().find(|(known, _)| *known == key).map(|(_, value)| value)
}

/// The value given for `variable`, read as samples of type `ty`.
pub(super) fn argument(arguments: &Arguments, variable: &Variable, ty: &Type) -> Result<Samples> {
    let given = arguments.iter().find(|(given, _)| *given == variable);
    let (_, value) = given.ok_or_else(|| invalid!("no value was given for {variable}, on which the outputs depend"))?;
    checked(value, ty).map_err(|error| error.within(variable))
}

pub(super) fn checked(value: &Value, ty: &Type) -> Result<Samples> {
    let mut samples = Samples::of(value, ty)?;
    ensure!(samples.count > 0, "the batch is empty");
    let (given, wanted) = (value.data_type(), ty.data_type.unwrap_or_default());
    // One-hot data has no precision to lose.
    let converts = given.computed_as() == wanted.computed_as() || value.data().is_sparse();
    ensure!(converts, "the value is of type {given}, but the variable of {wanted}");
    if given != wanted {
        samples.rows = samples.rows.cast(wanted)?;
    }
    Ok(samples)
}

impl Minibatch {
    /// Reads the arguments for the input `slots` of `flat`.
    pub fn new(flat: &Flat, slots: &[usize], arguments: &Arguments) -> Result<Self> {
        let spaces = flat.space_count();
        let mut minibatch =
            Self { extents: smallvec![Extent::Items(0); spaces], setters: smallvec![None; spaces], ..Self::default() };
        for &slot in slots {
            let ty = &flat.slots[slot].ty;
            let Samples { rows, shape, count, sequences } = argument(arguments, &flat.slots[slot].variable, ty)?;
            if ty.axes != DynamicAxes::None {
                minibatch.set(flat, slot, sequences.map_or(Extent::Items(count), Extent::Steps))?;
            }
            if !ty.shape.is_concrete() {
                minibatch.shapes.push((slot, shape));
            }
            minibatch.arguments.push((slot, rows));
        }
        if let (None, Some(first)) = (minibatch.setters[0], minibatch.setters.iter().position(Option::is_some)) {
            minibatch.extents[0] = Extent::Items(minibatch.sequences(Space::Given(first)).count());
            minibatch.setters[0] = minibatch.setters[first];
        }
        Ok(minibatch)
    }

    /// Gives the space of `slot` its rows, or checks that it has them.
    pub fn set(&mut self, flat: &Flat, slot: usize, extent: Extent) -> Result<()> {
        let Space::Given(space) = flat.space_of(slot) else { return Ok(()) };
        let Some(setter) = self.setters[space] else {
            (self.extents[space], self.setters[space]) = (extent, Some(slot));
            return Ok(());
        };
        let (one, other) = (&flat.slots[setter].variable, &flat.slots[slot].variable);
        match (&mut self.extents[space], extent) {
            (known, given) if *known == given => Ok(()),
            (Extent::Steps(known), Extent::Steps(given)) if known.lengths() == given.lengths() => {
                let begins = known.begins().iter().zip(given.begins()).map(|(one, other)| one & other);
                *known = given.clone().with_begins(begins.collect::<Vec<_>>())?;
                Ok(())
            }
            (Extent::Steps(known), Extent::Steps(given)) => {
                Err(invalid!("{one} and {other} share a sequence axis, but {}", difference(known, &given)))
            }
            (known, given) => {
                Err(invalid!("{one} has a batch of {}, but {other} has one of {}", known.rows(), given.rows()))
            }
        }
    }

    /// The argument in `slot`, with one row for each sample.
    pub fn argument(&self, flat: &Flat, slot: usize) -> Result<Array> {
        let shape = lookup(&self.shapes, slot).unwrap_or(&flat.slots[slot].ty.shape);
        let rows =
            lookup(&self.arguments, slot).ok_or_else(|| failed!("{} is no argument", flat.slots[slot].variable))?;
        rows.reshape(Shape::from(self.rows(flat.space_of(slot))).append(shape))
    }

    /// The sequences of a space. Those of the batch have one step each.
    pub fn sequences(&self, space: Space) -> Sequences {
        match space {
            Space::Given(index) => match &self.extents[index] {
                Extent::Steps(sequences) => sequences.clone(),
                Extent::Items(count) => Sequences::new(vec![1; *count]),
            },
            _ => Sequences::new([1]),
        }
    }

    pub fn rows(&self, space: Space) -> usize {
        if let Space::Given(index) = space { self.extents[index].rows() } else { 1 }
    }

    /// Whether a sequence goes on from the last minibatch.
    pub fn continues(&self) -> bool {
        self.extents.iter().any(|extent| matches!(extent, Extent::Steps(all) if all.begins().contains(&false)))
    }

    /// Checks that `steps` has a sequence for each item of the batch.
    pub fn check_count(&self, flat: &Flat, steps: Space) -> Result<()> {
        let (count, batch) = (self.sequences(steps).count(), self.rows(Lowering::BATCH));
        let name = |space: Space| {
            let setter = if let Space::Given(index) = space { self.setters[index] } else { None };
            setter.map_or_else(String::new, |slot| flat.slots[slot].variable.to_string())
        };
        ensure!(count == batch, "{} has {count} sequences, but {} has {batch}", name(steps), name(Lowering::BATCH));
        Ok(())
    }

    /// Makes a row map that depends on the lengths alone, or finds that of the `Where` in `step`.
    pub fn row_map(&self, step: usize, recipe: &MapRecipe) -> Result<RowMatrix> {
        let (from, to) = match *recipe {
            MapRecipe::Reconcile { from, to } | MapRecipe::Boundary { from, to, .. } => (from, to),
            _ => return lookup(&self.selections, step).cloned().ok_or_else(|| failed!("its steps were not selected")),
        };
        let (from, to) = (self.sequences(from), self.sequences(to));
        let enough = |(&have, &need): (&usize, &usize)| match *recipe {
            MapRecipe::Boundary { offset, .. } => have == 1 || have >= offset.unsigned_abs(),
            _ => have == 1 || have == need,
        };
        let fits = from.count() == to.count() && from.lengths().iter().zip(to.lengths()).all(enough);
        ensure!(fits, "the operands' sequences do not go together: {}", difference(&from, &to));
        let (source, target) = (Layout::new(&from), Layout::new(&to));
        let row = |(one, step): (usize, usize)| {
            let (have, need) = (from.lengths()[one], to.lengths()[one]);
            let step = match *recipe {
                _ if have == 1 => 0,
                MapRecipe::Boundary { offset, .. } if offset > 0 => have - offset.unsigned_abs() + step,
                MapRecipe::Boundary { offset, .. } => (step + offset.unsigned_abs()).checked_sub(need)?,
                _ => step,
            };
            source.row(one, step)
        };
        Ok(RowMatrix::picking(from.steps(), target.places().map(row)))
    }
}

fn difference(one: &Sequences, other: &Sequences) -> String {
    let pairs = || one.lengths().iter().zip(other.lengths());
    match pairs().enumerate().find(|(_, (a, b))| a != b).filter(|_| one.count() == other.count()) {
        Some((index, (a, b))) => format!("sequence {index} has {a} steps in one and {b} in the other"),
        None if one.count() == other.count() => "they are too short".into(),
        None => format!("one has {} sequences and the other {}", one.count(), other.count()),
    }
}
