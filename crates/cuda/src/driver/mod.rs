//! NVIDIA's libraries, loaded at run time. All of this crate's `unsafe` is here.
//!
//! A device has one stream, which orders all work and all reuse of memory. Addresses on the device are plain numbers:
//! that kernels stay within their buffers rests on [`cinetik_ir::plan::Plan::bind`].
#![allow(unsafe_code)]

mod blas;
mod compiler;
mod graph;
mod libraries;
mod memory;

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::OnceLock;

use cinetik_core::{Device, Result, ensure, failed, invalid};
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUresult};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use blas::{Gemm, Matrix};
pub use compiler::compile;
pub use graph::{Function, Geometry, Graph, Node};
pub use libraries::{Library, add_library_directory};
pub use memory::{Memory, Pinned};

/// The first driver with all the calls made here: CUDA 12.3.
const OLDEST_DRIVER: i32 = 12030;

/// The first GPUs that NVRTC 13 compiles for: Turing.
const OLDEST_GPU: (usize, usize) = (7, 5);

/// Calls the driver, and makes an error of a failure.
macro_rules! cuda {
    ($function:ident($($arg:expr),*)) => {
        $crate::driver::check(cudarc::driver::sys::$function($($arg),*), stringify!($function))
    };
}
use cuda;

fn check(status: CUresult, call: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failed!("CUDA's {call} failed with {status:?}")) }
}

/// What a GPU is and has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties {
    pub index: usize,
    pub name: String,
    /// The compute capability, such as (9, 0).
    pub version: (usize, usize),
    pub multiprocessors: usize,
    /// In bytes.
    pub memory: usize,
    /// The bytes of shared memory that one block can have.
    pub shared_memory: usize,
}

impl Properties {
    /// The `f32` operations that it can start in one cycle.
    pub fn cores(&self) -> usize {
        self.multiprocessors * if self.version <= (8, 0) { 64 } else { 128 }
    }
}

/// The properties of each GPU, or why none can be used.
pub fn devices() -> Result<&'static [Properties]> {
    static DEVICES: OnceLock<Result<Vec<Properties>, String>> = OnceLock::new();
    DEVICES.get_or_init(|| find_devices().map_err(|error| error.to_string())).as_deref().map_err(|why| failed!("{why}"))
}

/// The properties of a GPU, or why it cannot be used. This opens nothing.
pub fn properties(index: usize) -> Result<&'static Properties> {
    let all = devices().map_err(|error| invalid!("there is no GPU {index}: {error}"))?;
    let gpu = all.get(index).ok_or_else(|| invalid!("there is no GPU {index}: this machine has {}", all.len()))?;
    let (major, minor) = gpu.version;
    ensure!(gpu.version >= OLDEST_GPU, "GPU {index} has compute capability {major}.{minor}; 7.5 is needed");
    Library::Compiler.load().map_err(|error| error.within(format!("GPU {index} cannot be used")))?;
    Ok(gpu)
}

fn find_devices() -> Result<Vec<Properties>> {
    Library::Driver.load()?;
    let (mut version, mut count) = (0, 0);
    // SAFETY: the driver is loaded, and each call writes one local.
    unsafe {
        cuda!(cuDriverGetVersion(&mut version))?;
        if version < OLDEST_DRIVER {
            return Err(failed!(
                "the NVIDIA driver has CUDA {}.{}; 12.3 is needed",
                version / 1000,
                version % 1000 / 10
            ));
        }
        cuda!(cuInit(0))?;
        cuda!(cuDeviceGetCount(&mut count))?;
    }
    (0..count).map(describe).collect()
}

fn describe(index: i32) -> Result<Properties> {
    let (mut device, mut memory, mut name) = (0, 0, [0 as c_char; 256]);
    // SAFETY: the driver is initialised, each call writes one local, and the name keeps its final zero.
    unsafe {
        cuda!(cuDeviceGet(&mut device, index))?;
        cuda!(cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
        cuda!(cuDeviceTotalMem_v2(&mut memory, device))?;
        let attribute = |which| {
            let mut value = 0;
            cuda!(cuDeviceGetAttribute(&mut value, which, device)).map(|()| value as usize)
        };
        Ok(Properties {
            index: index as usize,
            name: CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned(),
            version: (
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            memory,
            shared_memory: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        })
    }
}

/// An opaque pointer that one of NVIDIA's libraries gave out.
#[derive(Clone, Copy)]
struct Handle<P>(P);

// SAFETY: these handles belong to no thread. The two kinds that need a lock, cuBLAS's and a graph's, are kept behind
// one or used through `&mut`.
unsafe impl<P> Send for Handle<P> {}
// SAFETY: as above.
unsafe impl<P> Sync for Handle<P> {}

/// An open GPU. It stays open until the process ends.
pub struct Context {
    pub properties: &'static Properties,
    context: Handle<sys::CUcontext>,
    stream: Handle<sys::CUstream>,
    pool: memory::Pool,
    functions: Mutex<FxHashMap<u128, Function>>,
    blas: Mutex<Option<Handle<cudarc::cublas::sys::cublasHandle_t>>>,
}

impl Context {
    pub fn open(index: usize) -> Result<&'static Self> {
        static OPEN: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        if let Some(known) = open.iter().find(|context| context.properties.index == index) {
            return Ok(known);
        }
        let properties = properties(index)?;
        let (mut device, mut context, mut stream) = (0, null_mut(), null_mut());
        // SAFETY: the driver is initialised, and each call writes one local.
        unsafe {
            cuda!(cuDeviceGet(&mut device, index as i32))?;
            cuda!(cuDevicePrimaryCtxRetain(&mut context, device))?;
            cuda!(cuCtxSetCurrent(context))?;
            cuda!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))?;
        }
        let (context, stream) = (Handle(context), Handle(stream));
        let (pool, functions, blas) = Default::default();
        open.push(Box::leak(Box::new(Self { properties, context, stream, pool, functions, blas })));
        Ok(open[open.len() - 1])
    }

    pub fn device(&self) -> Device {
        Device::Gpu(self.properties.index)
    }

    /// Makes this the calling thread's device, and gives its stream.
    fn enter(&self) -> Result<sys::CUstream> {
        // SAFETY: the context is never released.
        unsafe { cuda!(cuCtxSetCurrent(self.context.0)) }.map(|()| self.stream.0)
    }

    /// Waits for all work so far.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { cuda!(cuStreamSynchronize(self.enter()?)) }
    }

    /// The same, with the work of other libraries.
    pub fn synchronize_all(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: the context is current.
        unsafe { cuda!(cuCtxSynchronize()) }
    }

    /// Whether all work so far is done.
    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is never destroyed.
        match unsafe { sys::cuStreamQuery(self.enter()?) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check(status, "kernel").map(|()| true),
        }
    }
}
