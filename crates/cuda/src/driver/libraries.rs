//! Finds the libraries. `cudarc` panics on one that is missing, so nothing calls it before [`Library::load`].

use std::env;
use std::path::PathBuf;

use cinetik_core::{Result, failed};
use parking_lot::Mutex;

static DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Has NVRTC and cuBLAS looked for in `directory` first, as the Python package does for NVIDIA's pip packages.
pub fn add_library_directory(directory: impl Into<PathBuf>) {
    DIRECTORIES.lock().push(directory.into());
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Driver,
    Compiler,
    Blas,
}

impl Library {
    pub fn load(self) -> Result<()> {
        static LOADED: Mutex<Vec<Library>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock();
        if loaded.contains(&self) {
            return Ok(());
        }
        // SAFETY: these are NVIDIA's libraries, whose initialisers ask nothing of the caller.
        let present = unsafe {
            // Once loaded by its path, a library is found by the bare name that `cudarc` or another library asks for.
            self.files().into_iter().for_each(|path| std::mem::forget(libloading::Library::new(path)));
            match self {
                Self::Driver => cudarc::driver::sys::is_culib_present(),
                Self::Compiler => cudarc::nvrtc::sys::is_culib_present(),
                Self::Blas => cudarc::cublas::sys::is_culib_present(),
            }
        };
        let remedy = "was not found: install `cinetik[cuda]`, or CUDA 13 with CUDA_HOME set to it";
        match self {
            _ if present => loaded.push(self),
            Self::Driver => return Err(failed!("no NVIDIA driver (libcuda) was found")),
            Self::Compiler => return Err(failed!("NVRTC (libnvrtc) {remedy}")),
            Self::Blas => return Err(failed!("cuBLAS (libcublas) {remedy}")),
        }
        Ok(())
    }

    /// The library's files, each after those that it needs, in the first directory that has it.
    fn files(self) -> Vec<PathBuf> {
        let (name, companion) = match self {
            Self::Driver => return vec!["libcuda.so.1".into()],
            Self::Compiler => ("libnvrtc.so.13", "libnvrtc-builtins.so.13"),
            Self::Blas => ("libcublas.so.13", "libcublasLt.so.13"),
        };
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).chain(["/usr/local/cuda".into()]);
        let installed = toolkits.flat_map(|root| ["lib64", "lib"].map(|lib| PathBuf::from(&root).join(lib)));
        let found = DIRECTORIES.lock().iter().cloned().chain(installed).find(|it| it.join(name).exists());
        let Some(directory) = found else { return Vec::new() };
        let files = directory.read_dir().into_iter().flatten().flatten();
        let companions = files.filter(|file| file.file_name().to_string_lossy().starts_with(companion));
        companions.map(|file| file.path()).chain([directory.join(name)]).collect()
    }
}
