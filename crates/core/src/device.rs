use std::any::Any;
use std::fmt;

use crate::{Numbers, Result};

/// Where arrays live and plans run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Device {
    #[default]
    Cpu,
    /// The CUDA device with this index.
    Gpu(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("CPU"),
            Self::Gpu(index) => write!(f, "GPU[{index}]"),
        }
    }
}

/// The numbers of a dense array that a back end holds outside the host's memory.
pub trait DeviceMemory: Any + Send + Sync {
    fn device(&self) -> Device;

    /// Copies the numbers to the host, once all work that writes them is done.
    fn download(&self) -> Result<Numbers>;
}
