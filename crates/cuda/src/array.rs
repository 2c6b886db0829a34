//! Arrays in a GPU's memory.

use std::any::Any;

use cinetik_core::{Array, DataType, Device, DeviceMemory, Numbers, Result, Shape, try_filled, with_element};

use crate::driver::{Context, Memory};

struct Resident {
    memory: Memory,
    len: usize,
    data_type: DataType,
}

impl DeviceMemory for Resident {
    fn device(&self) -> Device {
        self.memory.context().device()
    }

    fn download(&self) -> Result<Numbers> {
        download(self.memory.context(), self.memory.address(), self.len, self.data_type)
    }
}

pub fn download(context: &Context, address: u64, len: usize, data_type: DataType) -> Result<Numbers> {
    with_element!(data_type, T => {
        let mut values = try_filled(len, T::default())?;
        context.download(address, &mut values)?;
        Ok(values.into())
    })
}

/// A new array whose numbers are yet to be written, and their address.
pub fn allocate(context: &'static Context, shape: Shape, data_type: DataType) -> Result<(Array, u64)> {
    let len = shape.total_size()?;
    let memory = context.allocate(len.saturating_mul(data_type.computed_as().size()))?;
    let address = memory.address();
    Ok((Array::on_device(shape, data_type, Resident { memory, len, data_type }), address))
}

/// A copy of `array` on the device, which no other array shares.
pub fn upload(context: &'static Context, array: &Array, data_type: DataType) -> Result<Array> {
    let (copy, to) = allocate(context, array.shape().clone(), data_type)?;
    match address(context, array, data_type) {
        Some(from) => context.copy(to, from, array.size() * data_type.computed_as().size())?,
        None => with_element!(data_type, T => context.upload(to, &array.values::<T>()?)?),
    }
    Ok(copy)
}

/// Where the numbers of `array` are, if this device has them in the form in which it computes `data_type`.
pub fn address(context: &Context, array: &Array, data_type: DataType) -> Option<u64> {
    let resident: &Resident = (array.device_memory()? as &dyn Any).downcast_ref()?;
    let usable = resident.device() == context.device() && resident.data_type.computed_as() == data_type.computed_as();
    usable.then(|| resident.memory.address())
}
