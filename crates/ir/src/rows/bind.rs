use cinetik_core::{Numbers, Result, ensure, failed};

use super::{Extent, Layout, MapId, RowMap, RowMatrix, Space};
use crate::{Call, Role, Signature};

/// The row counts, layouts and row maps of one call. A back end keeps one and binds it anew for each call.
#[derive(Default)]
pub struct Rows {
    counts: Vec<usize>,
    layouts: Vec<Layout>,
    matrices: Vec<RowMatrix>,
    touched: Vec<Touched>,
}

/// The rows of a table that some maps use, in the order of their first use.
#[derive(Default)]
struct Touched {
    rows: Vec<u32>,
    /// For each row of the table, one more than its place in `rows`, or zero.
    places: Vec<u32>,
    bound: bool,
}

impl Rows {
    /// The most rows that a space may have, as maps hold 32-bit indices.
    pub const LIMIT: usize = i32::MAX as usize;

    /// Makes the maps in `wanted`, which lists each after its parts, and checks the size of every input.
    pub fn bind(&mut self, signature: &Signature, wanted: &[MapId], call: &Call) -> Result<()> {
        self.counts.clear();
        self.layouts.resize_with(call.extents.len(), Layout::default);
        for (extent, layout) in call.extents.iter().zip(&mut self.layouts) {
            let rows = extent.rows();
            ensure!(rows <= Self::LIMIT, "a minibatch of {rows} samples is over the limit of {}", Self::LIMIT);
            self.counts.push(rows);
            if let Extent::Steps(sequences) = extent {
                layout.set(sequences);
            }
        }
        self.check(signature, call)?;
        self.touched.resize_with(signature.touched.len(), Touched::default);
        self.touched.iter_mut().for_each(|touched| touched.bound = false);
        self.matrices.resize_with(signature.maps.len(), RowMatrix::default);
        for &MapId(index) in wanted {
            let mut matrix = std::mem::take(&mut self.matrices[index]);
            let map = &signature.maps[index];
            if let RowMap::Touched(space) | RowMap::Compact { touched: space, .. } = *map {
                self.touched[space].bind(signature.touched[space].iter().map(|map| &self.matrices[map.0]));
            }
            self.fill(&mut matrix, map, call)?;
            self.matrices[index] = matrix;
        }
        Ok(())
    }

    pub fn count(&self, space: Space) -> usize {
        match space {
            Space::Single => 1,
            Space::Given(index) => self.counts[index],
            Space::Touched(index) => self.touched.get(index).filter(|rows| rows.bound).map_or(0, |it| it.rows.len()),
        }
    }

    /// The layout of a space of steps.
    pub fn layout(&self, steps: Space) -> &Layout {
        let Space::Given(index) = steps else { unreachable!("only a given space has steps") };
        &self.layouts[index]
    }

    pub fn matrix(&self, map: MapId) -> &RowMatrix {
        &self.matrices[map.0]
    }

    /// Checks that a map takes `from` elements to `to`, in rows of `width`: kernels rely on it.
    pub fn check_map(&self, map: MapId, width: usize, from: usize, to: usize) -> Result<()> {
        let (rows, columns) = (self.matrix(map).rows(), self.matrix(map).columns());
        let fits = rows * width == to && columns * width == from;
        ensure!(fits, "a map of {columns} rows to {rows} does not take {from} elements to {to} in rows of {width}");
        Ok(())
    }

    fn check(&self, signature: &Signature, call: &Call) -> Result<()> {
        let (inputs, scalars) = (signature.inputs.len(), signature.scalars);
        let complete = call.inputs.len() == inputs && call.scalars.len() >= scalars;
        ensure!(complete, "the program takes {inputs} inputs and {scalars} scalars");
        for (index, (input, array)) in signature.inputs.iter().zip(call.inputs.iter()).enumerate() {
            let rows = self.count(input.ty.space);
            let fits = rows.checked_mul(input.ty.width()) == Some(array.size());
            ensure!(fits, "input {index} has shape {}, not {}", array.shape(), input.ty.array_shape(rows));
            let entries = array.csr().filter(|_| input.role == Role::Sparse).map_or(0, |csr| csr.indices().len());
            ensure!(entries <= Self::LIMIT, "{entries} sparse values are over the limit of {}", Self::LIMIT);
        }
        Ok(())
    }

    fn fill(&self, matrix: &mut RowMatrix, map: &RowMap, call: &Call) -> Result<()> {
        let each_sequence = |steps| self.layout(steps).sequences().lengths().iter().enumerate();
        match *map {
            RowMap::Shift { steps, offset } => {
                let layout = self.layout(steps);
                let source = |(sequence, step): (usize, usize)| layout.row(sequence, step.checked_add_signed(-offset)?);
                matrix.pick(self.count(steps), layout.places().map(source));
            }
            RowMap::Pack(steps) => {
                let layout = self.layout(steps);
                let starts: smallvec::SmallVec<[_; 128]> = layout.sequences().ranges().map(|run| run.start).collect();
                matrix.pick(self.count(steps), layout.places().map(|(sequence, step)| Some(starts[sequence] + step)));
            }
            RowMap::Owner(steps) => {
                let layout = self.layout(steps);
                matrix.pick(layout.sequences().count(), layout.places().map(|(sequence, _)| Some(sequence)));
            }
            RowMap::First(steps) => {
                matrix.pick(self.count(steps), each_sequence(steps).map(|(one, _)| self.layout(steps).row(one, 0)));
            }
            RowMap::Last(steps) => {
                let last = |(one, length): (usize, &usize)| self.layout(steps).row(one, length.checked_sub(1)?);
                matrix.pick(self.count(steps), each_sequence(steps).map(last));
            }
            RowMap::Pad { steps, length } => {
                let padded = |(one, _)| (0..length).map(move |step| self.layout(steps).row(one, step));
                matrix.pick(self.count(steps), each_sequence(steps).flat_map(padded));
            }
            RowMap::Identity(space) => matrix.pick(self.count(space), (0..self.count(space)).map(Some)),
            RowMap::Given(index) => {
                matrix.clone_from(call.maps.get(index).ok_or_else(|| failed!("row map {index} was not given"))?);
                let within = matrix.sources().iter().all(|&source| (source as usize) < matrix.columns());
                ensure!(within, "row map {index} takes a row that does not exist");
            }
            RowMap::Sparse { input, columns } => {
                let csr = call.inputs[input].to_csr(columns)?;
                let (offsets, sources) = (csr.offsets().iter().map(|&at| at as u32), csr.indices().iter().copied());
                match csr.values() {
                    Numbers::F32(values) => matrix.set(columns, offsets, sources, values.iter().map(|&x| x.into())),
                    Numbers::F64(values) => matrix.set(columns, offsets, sources, values.iter().copied()),
                }
            }
            RowMap::OneHot { input, columns } => {
                let indices = call.inputs[input].values::<f64>()?;
                let count = indices.len();
                ensure!(count <= Self::LIMIT, "{count} indices are over the limit of {}", Self::LIMIT);
                let named = |index: &f64| (0.0..columns as f64).contains(index).then_some(*index as usize);
                matrix.pick(columns, indices.iter().map(named));
            }
            RowMap::Recut { map, columns } => {
                let old = self.matrix(map);
                let place = |row, column| row * old.columns() + column;
                let size = (place(old.rows(), 0) / columns, columns);
                ensure!(size.0.max(columns) <= Self::LIMIT, "a sparse matrix of size {size:?} is over the limit");
                matrix.rearrange(size, old, |row, column| (place(row, column) / columns, place(row, column) % columns));
            }
            RowMap::Transposed(map) => {
                let old = self.matrix(map);
                matrix.rearrange((old.columns(), old.rows()), old, |row, column| (column, row));
            }
            RowMap::Product(outer, inner) => {
                let (outer, inner) = (self.matrix(outer), self.matrix(inner));
                ensure!(outer.columns() == inner.rows(), "{} rows were given for {}", inner.rows(), outer.columns());
                matrix.clear(inner.columns());
                let scaled = |(middle, scale)| inner.row(middle).map(move |(source, weight)| (source, weight * scale));
                (0..outer.rows()).for_each(|row| matrix.push_row(outer.row(row).flat_map(scaled)));
            }
            RowMap::Touched(space) => {
                let Touched { rows, places, .. } = &self.touched[space];
                matrix.set(places.len(), 0..rows.len() as u32 + 1, rows.iter().copied(), rows.iter().map(|_| 1.0));
            }
            RowMap::Compact { map, touched } => {
                let (old, Touched { rows, places, .. }) = (self.matrix(map), &self.touched[touched]);
                let sources = old.sources().iter().map(|&source| places[source as usize] - 1);
                matrix.set(rows.len(), old.offsets().iter().copied(), sources, old.weights().iter().copied());
            }
        }
        Ok(())
    }
}

impl Touched {
    fn bind<'a>(&mut self, maps: impl Iterator<Item = &'a RowMatrix>) {
        if std::mem::replace(&mut self.bound, true) {
            return;
        }
        self.rows.drain(..).for_each(|row| self.places[row as usize] = 0);
        for map in maps {
            self.places.resize(map.columns(), 0);
            let mut count = self.rows.len();
            self.rows.resize(count + map.sources().len(), 0);
            // Whether a row is new is as good as random, so this loop does not branch on it.
            for &source in map.sources() {
                let place = &mut self.places[source as usize];
                let new = *place == 0;
                self.rows[count] = source;
                count += usize::from(new);
                *place |= count as u32 * u32::from(new);
            }
            self.rows.truncate(count);
        }
    }
}
