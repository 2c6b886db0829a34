//! Gets a call's inputs to where kernels can read them, and those that it assigns to where they can write them.

use cinetik_core::{Array, Result};
use cinetik_ir::{Call, Role};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Loaded;
use crate::array;

/// Data on the host of at most this many bytes travels in the packet.
const PACKED_BYTES: usize = 1 << 22;

/// The device's copy of each weight that the caller keeps elsewhere, and the version that it is a copy of.
#[derive(Default)]
pub struct Uploads(Mutex<FxHashMap<usize, (u64, Array)>>);

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Device(u64),
    Packet,
    /// Sparse, and read through row maps.
    Nowhere,
}

pub struct Inputs {
    pub places: Vec<Place>,
    /// Copies that must live until the call's kernels are launched.
    copies: Vec<Array>,
    /// Assigned inputs of another type than the plan's: where the result is, and for which input.
    converted: Vec<(usize, usize)>,
}

pub fn gather(loaded: &Loaded, call: &mut Call) -> Result<Inputs> {
    let (context, signature) = (loaded.context, &loaded.plan.signature);
    let data_type = signature.data_type;
    let mut inputs =
        Inputs { places: Vec::with_capacity(call.inputs.len()), copies: Vec::new(), converted: Vec::new() };
    for &index in &loaded.plan.assigned {
        let input = &mut call.inputs[index];
        if input.data_type().computed_as() != data_type {
            continue;
        }
        if array::address(context, input, data_type).is_none() || input.device_memory_mut().is_none() {
            *input = array::upload(context, input, input.data_type())?;
        }
    }
    for (index, (input, given)) in signature.inputs.iter().zip(call.inputs.iter()).enumerate() {
        let place = match (input.role, array::address(context, given, data_type)) {
            (Role::Sparse, _) => Place::Nowhere,
            (_, Some(address)) => Place::Device(address),
            (role, None) => {
                let copy = match role {
                    _ if loaded.plan.assigned.contains(&index) => {
                        inputs.converted.push((inputs.copies.len(), index));
                        array::upload(context, given, data_type)?
                    }
                    Role::Weight => loaded.uploads.copy(loaded, index, given)?,
                    _ if given.size() > PACKED_BYTES / data_type.size() => array::upload(context, given, data_type)?,
                    _ => {
                        inputs.places.push(Place::Packet);
                        continue;
                    }
                };
                let address = array::address(context, &copy, data_type);
                inputs.copies.push(copy);
                address.map_or(Place::Nowhere, Place::Device)
            }
        };
        inputs.places.push(place);
    }
    Ok(inputs)
}

impl Uploads {
    fn copy(&self, loaded: &Loaded, index: usize, weight: &Array) -> Result<Array> {
        let mut copies = self.0.lock();
        if let Some((_, copy)) = copies.get(&index).filter(|known| known.0 == weight.version()) {
            return Ok(copy.clone());
        }
        let copy = array::upload(loaded.context, weight, loaded.plan.signature.data_type)?;
        copies.insert(index, (weight.version(), copy.clone()));
        Ok(copy)
    }
}

impl Inputs {
    /// Hands back what was assigned in another type than the input's own.
    pub fn restore_types(&self, call: &mut Call) -> Result<()> {
        self.converted.iter().try_for_each(|&(copy, index)| {
            call.inputs[index] = self.copies[copy].cast(call.inputs[index].data_type())?;
            Ok(())
        })
    }
}
