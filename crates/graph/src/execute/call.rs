//! Gathers what a compiled program asks for, runs it, and reads its results.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cinetik_core::{Array, Csr, DataType, Device, Result, Shape, Value, ensure, failed, invalid, with_element};
use cinetik_ir::{self as ir, Executable, Extent, Memo, RowMatrix, Space};
use rustc_hash::FxHashMap;

use super::device;
use super::history::History;
use super::minibatch::{Extents, Minibatch, lookup};
use super::segment::Compiled;
use crate::lower::Form;
use crate::lower::flat::Flat;
use crate::lower::wiring::{Feed, MapRecipe};
use crate::{Contents, Variable};

/// By the id of a delay's node.
pub(super) type Histories = FxHashMap<usize, History>;

/// One run of a program.
pub(super) struct Call {
    pub compiled: Arc<Compiled>,
    pub inputs: Vec<Array>,
    pub extents: Extents,
    maps: Vec<RowMatrix>,
    seeds: Vec<u64>,
    memo: Memo,
}

/// Fills the place of an array that is out on loan.
fn vacant() -> Array {
    static VACANT: std::sync::LazyLock<Array> = std::sync::LazyLock::new(|| 0.0f32.into());
    VACANT.clone()
}

impl Call {
    /// Gathers all but the caller's state. `histories` may be empty unless a sequence goes on from the last minibatch.
    pub fn new(flat: &Flat, compiled: Arc<Compiled>, minibatch: &mut Minibatch, histories: &Histories) -> Result<Self> {
        let wiring = &compiled.wiring;
        compiled.tied.iter().try_for_each(|&steps| minibatch.check_count(flat, steps))?;
        for &(step, steps, limit) in &wiring.limits {
            let (longest, label) = (minibatch.sequences(steps).longest(), || flat.steps[step].node.label());
            ensure!(longest <= limit, "{}: a sequence has {longest} steps, but the operand only {limit}", label());
        }
        let history = |step: usize| histories.get(&flat.steps[step].node.id());
        let mut extents = minibatch.extents.clone();
        let mut inputs = Vec::with_capacity(wiring.feeds.len());
        let types = compiled.executable.as_ref().map_or(&[][..], |executable| &executable.plan().signature.inputs);
        for (feed, input) in wiring.feeds.iter().zip(types) {
            inputs.push(match feed {
                Feed::Argument(slot) => lookup(&minibatch.arguments, *slot).cloned().unwrap_or_else(vacant),
                Feed::Weight(variable) => weight(variable, compiled.device)?,
                Feed::State(_) => vacant(),
                Feed::History(step) => {
                    let rows = history(*step).map_or_else(|| no_rows(&input.ty.shape), |it| Ok(it.rows.clone()))?;
                    let rows = if rows.is_sparse() { rows.to_dense()? } else { rows };
                    let label = || flat.steps[*step].node.label();
                    ensure!(
                        rows.shape()[1..] == input.ty.shape[..],
                        "{}: a sequence goes on in another shape",
                        label()
                    );
                    extents.push(Extent::Items(rows.shape()[0]));
                    rows
                }
            });
        }
        let map = |(step, recipe): &(usize, MapRecipe)| {
            let map = match (recipe, history(*step)) {
                (&MapRecipe::Carried { steps, offset }, Some(it)) => it.row_map(&minibatch.sequences(steps), offset),
                (&MapRecipe::Carried { steps, offset }, None) => {
                    History::empty(no_rows(&Shape::scalar())?).row_map(&minibatch.sequences(steps), offset)
                }
                _ => minibatch.row_map(*step, recipe),
            };
            map.map_err(|error| error.within(flat.steps[*step].node.label()))
        };
        let maps = wiring.maps.iter().map(map).collect::<Result<_>>()?;
        let seed = |&(step, seed, increment): &(usize, u64, u64)| {
            // Every segment of a call must see the same draws.
            let drawn = lookup(&minibatch.draws, step).copied().unwrap_or_else(|| {
                minibatch.draws.push((step, flat.steps[step].node.draws.fetch_add(1, Ordering::Relaxed)));
                minibatch.draws[minibatch.draws.len() - 1].1
            });
            seed.wrapping_add(drawn.wrapping_mul(increment))
        };
        let seeds = wiring.seeds.iter().map(seed).collect();
        Ok(Self { compiled, inputs, extents, maps, seeds, memo: Memo::default() })
    }

    /// Runs a program on `inputs`, with all else from this call.
    pub fn execute(&self, executable: &dyn Executable, inputs: &mut [Array], scalars: &[f64]) -> Result<Vec<Array>> {
        let Self { extents, maps, seeds, memo, .. } = self;
        executable.run(&mut ir::Call { inputs, extents, maps, scalars, seeds, memo })
    }

    /// Runs the program, and lets it overwrite parameters and `state` where they lie.
    pub fn run(&mut self, state: &mut [Array], scalars: &[f64]) -> Result<Vec<Array>> {
        let compiled = self.compiled.clone();
        let Some(executable) = &compiled.executable else { return Ok(Vec::new()) };
        let mut inputs = std::mem::take(&mut self.inputs);
        let feeds = || compiled.wiring.feeds.iter().enumerate();
        let states =
            || feeds().filter_map(|(input, feed)| if let Feed::State(at) = feed { Some((input, *at)) } else { None });
        for (_, index) in states() {
            let given = state.len();
            let array =
                state.get_mut(index).ok_or_else(|| invalid!("state array {index} is not among the {given} given"))?;
            if compiled.device != Device::Cpu && array.device() != compiled.device {
                *array = device::backend(compiled.device)?.adopt(array)?;
            }
        }
        // Taking a value out, under its lock, leaves it unshared. The user's code may want to read it, so then a copy
        // is written instead.
        let mut locks = Vec::with_capacity(compiled.assigned.len());
        for (input, variable) in compiled.assigned.iter().filter(|_| !compiled.calls_user) {
            locks.push((*input, variable.holder()?.contents.write()));
        }
        for (input, contents) in &mut locks {
            if let Contents::Array(array) = &mut **contents {
                inputs[*input] = std::mem::replace(array, vacant());
            }
        }
        states().for_each(|(input, index)| std::mem::swap(&mut inputs[input], &mut state[index]));
        let outputs = self.execute(&**executable, &mut inputs, scalars);
        states().for_each(|(input, index)| std::mem::swap(&mut inputs[input], &mut state[index]));
        for (input, mut contents) in locks {
            *contents = Contents::Array(std::mem::replace(&mut inputs[input], vacant()));
        }
        let outputs = outputs?;
        for (input, variable) in &compiled.assigned {
            if compiled.calls_user { variable.store(inputs[*input].clone())? } else { variable.holder()?.note_write() }
        }
        Ok(outputs)
    }

    /// Reads one result for each of `forms` off the front of `outputs`.
    pub fn values(&self, forms: &[Form], outputs: &mut impl Iterator<Item = Array>) -> Result<Vec<Value>> {
        let mut next = || outputs.next().ok_or_else(|| failed!("a program gave too few outputs"));
        let value = |form: &Form| match form {
            Form::Rows(ty) => {
                let extent = if let Space::Given(space) = ty.space { Some(&self.extents[space]) } else { None };
                let (array, shape) = (next()?, ty.array_shape(extent.map_or(1, Extent::rows)));
                let is_other = *array.shape() != shape && !matches!(ty.space, Space::Touched(_));
                let array = if is_other { array.reshape(shape)? } else { array };
                match extent {
                    Some(Extent::Steps(sequences)) => Value::packed(array, sequences.clone()),
                    _ => Ok(array.into()),
                }
            }
            Form::SparseRows(shape) => sparse_rows(shape, &next()?, &next()?).map(Into::into),
        };
        let mut values = Vec::with_capacity(forms.len());
        forms.iter().map(value).try_for_each(|value| value.map(|value| values.push(value)))?;
        Ok(values)
    }
}

/// The value of a parameter or constant, which moves to a GPU the first time that one needs it.
fn weight(variable: &Variable, device: Device) -> Result<Array> {
    let value = variable.value()?;
    if device == Device::Cpu || value.device() == device || value.is_sparse() {
        return Ok(value);
    }
    let moved = device::backend(device)?.adopt(&value)?;
    if let Contents::Array(held) = &mut *variable.holder()?.contents.write()
        && held.version() == value.version()
    {
        *held = moved.clone();
    }
    Ok(moved)
}

fn no_rows(shape: &Shape) -> Result<Array> {
    Array::filled(Shape::from(0).append(shape), DataType::Float32, 0.0)
}

/// The sparse table of `shape` that has `rows` at `indices`.
fn sparse_rows(shape: &Shape, rows: &Array, indices: &Array) -> Result<Array> {
    let (width, indices) = (rows.shape()[1], indices.values::<f64>()?);
    let mut order: Vec<_> = indices.iter().enumerate().map(|(row, &index)| (index as usize, row)).collect();
    order.sort_unstable();
    let (mut offsets, count) = (Vec::new(), shape.total_size()? / width);
    offsets.reserve_exact(count + 1);
    order.iter().enumerate().for_each(|(before, &(index, _))| offsets.resize(index + 1, before * width));
    offsets.resize(count + 1, order.len() * width);
    let columns = (0..width as u32).collect::<Vec<_>>().repeat(order.len());
    with_element!(rows.data_type(), T => {
        let (all, mut values) = (rows.values::<T>()?, Vec::with_capacity(rows.size()));
        order.iter().for_each(|&(_, row)| values.extend_from_slice(&all[row * width..][..width]));
        Array::sparse(shape, Csr::new(width, offsets, columns, values)?)
    })
}
