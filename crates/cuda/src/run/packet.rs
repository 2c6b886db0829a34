//! All that differs from call to call, in one upload: addresses, sizes, scalars, layouts, row maps and small inputs.
//!
//! Fields have fixed places, which a graph's kernels point to. After them comes the payload, whose size varies.

use bytemuck::Pod;
use cinetik_core::{Element, Result, with_element};
use cinetik_ir::plan::Plan;
use cinetik_ir::{Call, Rows};
use rustc_hash::FxHashMap;

use super::inputs::{Inputs, Place};
use crate::capacity::Capacity;
use crate::generate::{Field, is_picking};

/// The fault record comes first.
pub const FAULT_BYTES: usize = 32;
pub const ALIGNMENT: usize = 16;

/// The most bytes of a call's payload.
pub fn payload(plan: &Plan, capacity: &Capacity, rows: &Rows, call: &Call, inputs: &Inputs) -> usize {
    let size = plan.signature.data_type.size();
    let matrices = plan.maps.iter().filter(|&&map| !capacity.is_made_on_device(map)).map(|&map| rows.matrix(map));
    let maps = matrices.map(|it| 4 * it.offsets().len() + (4 + size) * it.sources().len() + 3 * ALIGNMENT);
    let packed = call.inputs.iter().zip(&inputs.places).filter(|input| *input.1 == Place::Packet);
    maps.chain(packed.map(|input| input.0.size() * size + ALIGNMENT)).sum()
}

/// The places of the fields that kernels use.
pub struct Layout {
    places: FxHashMap<Field, usize>,
    end: usize,
}

impl Layout {
    pub fn new(fields: impl Iterator<Item = Field>, plan: &Plan, capacity: &Capacity) -> Self {
        let mut layout = Self { places: [(Field::Fault, 0)].into_iter().collect(), end: FAULT_BYTES };
        for field in fields {
            let bytes = match field {
                Field::Scalars => plan.signature.scalars * plan.signature.data_type.size(),
                Field::Starts(steps) => 4 * (capacity.bound(steps).steps + 1),
                Field::Lengths(steps) => 4 * (capacity.bound(steps).sequences + 1),
                Field::Map(_) => 32,
                _ => 8,
            };
            layout.places.entry(field).or_insert_with(|| {
                let place =
                    layout.end.next_multiple_of(if bytes == 8 && field != Field::Scalars { 8 } else { ALIGNMENT });
                layout.end = place + bytes;
                place
            });
        }
        layout
    }

    pub fn place(&self, field: Field) -> u64 {
        self.places[&field] as u64
    }

    /// The bytes of the largest packet.
    pub fn bytes(&self, capacity: &Capacity) -> usize {
        (self.end + ALIGNMENT + capacity.payload).next_multiple_of(ALIGNMENT)
    }
}

/// A packet while it is written.
pub struct Writer<'a> {
    pub bytes: &'a mut [u8],
    /// Where it will be on the device.
    pub address: u64,
    pub plan: &'a Plan,
    pub capacity: &'a Capacity,
}

impl Writer<'_> {
    /// Writes the packet, and gives the address of each input and the length in bytes.
    pub fn write(
        mut self,
        layout: &Layout,
        rows: &Rows,
        call: &Call,
        inputs: &Inputs,
        outputs: &[u64],
    ) -> Result<(Vec<u64>, usize)> {
        let (signature, mut end) = (&self.plan.signature, layout.end);
        let mut addresses = Vec::with_capacity(inputs.places.len());
        for (place, array) in inputs.places.iter().zip(call.inputs.iter()) {
            addresses.push(match *place {
                Place::Device(address) => address,
                Place::Packet => with_element!(signature.data_type, T => self.append(&mut end, &array.values::<T>()?)),
                Place::Nowhere => 0,
            });
        }
        for (&field, &at) in &layout.places {
            match field {
                Field::Fault => self.put(at, &[0u8; FAULT_BYTES]),
                Field::Scalars => self.put_numbers(at, &call.scalars[..signature.scalars]),
                Field::Seed(index) => self.put(at, &[call.seeds[index]]),
                Field::Input(index) => self.put(at, &[addresses[index]]),
                Field::Output(index) => self.put(at, &[outputs[index]]),
                Field::Rows(space) => self.put(at, &[0, rows.count(space) as u32]),
                Field::Starts(steps) => {
                    let starts =
                        rows.layout(steps).starts().iter().copied().chain(std::iter::repeat(rows.count(steps)));
                    self.put_counts(at, starts.take(self.capacity.bound(steps).steps + 1));
                }
                Field::Lengths(steps) => {
                    let (order, lengths) = (rows.layout(steps).order(), rows.layout(steps).sequences().lengths());
                    self.put_counts(
                        at,
                        [order.len()].into_iter().chain(order.iter().map(|&sequence| lengths[sequence])),
                    );
                }
                Field::Map(map) if self.capacity.is_made_on_device(map) => {}
                Field::MapRows(map) => self.put(at, &[rows.matrix(map).rows() as u32]),
                Field::Map(map) => {
                    let matrix = rows.matrix(map);
                    let (offsets, sources) =
                        (self.append(&mut end, matrix.offsets()), self.append(&mut end, matrix.sources()));
                    let weights = end.next_multiple_of(ALIGNMENT);
                    if !is_picking(signature, map) {
                        self.put_numbers(weights, matrix.weights());
                        end = weights + matrix.weights().len() * signature.data_type.size();
                    }
                    self.put(at, &[offsets, sources, self.address + weights as u64, matrix.columns() as u64]);
                }
            }
        }
        Ok((addresses, end))
    }

    fn put<T: Pod>(&mut self, at: usize, values: &[T]) {
        self.bytes[at..][..size_of_val(values)].copy_from_slice(bytemuck::cast_slice(values));
    }

    fn put_counts(&mut self, at: usize, counts: impl Iterator<Item = usize>) {
        counts.enumerate().for_each(|(i, count)| self.put(at + 4 * i, &[count as u32]));
    }

    fn put_numbers(&mut self, at: usize, numbers: &[f64]) {
        with_element!(self.plan.signature.data_type, T => {
            let bytes = numbers.len() * T::DATA_TYPE.size();
            let places: &mut [T] = bytemuck::cast_slice_mut(&mut self.bytes[at..][..bytes]);
            places.iter_mut().zip(numbers).for_each(|(place, &number)| *place = T::from_f64(number));
        });
    }

    /// Adds to the payload, and gives the address.
    fn append<T: Pod>(&mut self, end: &mut usize, values: &[T]) -> u64 {
        let at = end.next_multiple_of(ALIGNMENT);
        self.put(at, values);
        *end = at + size_of_val(values);
        self.address + at as u64
    }
}
