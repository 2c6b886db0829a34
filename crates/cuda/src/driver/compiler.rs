//! Compiles CUDA C++ with NVRTC, and keeps the machine code in the user's cache directory.

use std::ffi::CString;
use std::io::Write;
use std::path::Path;
use std::ptr::{null, null_mut};

use cinetik_core::{Result, failed};
use cudarc::nvrtc::sys::{self, nvrtcResult};
use xxhash_rust::xxh3::xxh3_128;

use super::Library;

/// Machine code for GPUs of compute capability `version`.
pub fn compile(source: &str, version: (usize, usize)) -> Result<Vec<u8>> {
    Library::Compiler.load()?;
    let architecture = format!("--gpu-architecture=sm_{}{}", version.0, version.1);
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the library is loaded, and the call writes two locals.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) };
    let key = xxh3_128(format!("{major}.{minor} {architecture} {source}").as_bytes());
    let path = dirs::cache_dir().map(|cache| cache.join("cinetik/cuda").join(format!("{key:032x}")));
    if let Some(code) = path.as_deref().and_then(read_cached) {
        return Ok(code);
    }
    let code = run_nvrtc(source, &[&architecture, "--std=c++17", "--device-as-default-execution-space"])?;
    // A cache that cannot be written costs time and nothing else.
    _ = path.map(|path| write_cached(&path, &code));
    Ok(code)
}

/// A file holds a checksum and then the code, which the driver would take on trust.
fn read_cached(path: &Path) -> Option<Vec<u8>> {
    let file = std::fs::read(path).ok()?;
    let (checksum, code) = file.split_first_chunk()?;
    (xxh3_128(code).to_le_bytes() == *checksum).then(|| code.to_vec())
}

fn write_cached(path: &Path, code: &[u8]) -> std::io::Result<()> {
    let directory = path.with_file_name("");
    std::fs::create_dir_all(&directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&[&xxh3_128(code).to_le_bytes(), code].concat())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

fn run_nvrtc(source: &str, options: &[&str]) -> Result<Vec<u8>> {
    let terminated = |text: &str| CString::new(text).map_err(|error| failed!("internal error: {error}"));
    let (text, options) = (terminated(source)?, options.iter().map(|it| terminated(it)).collect::<Result<Vec<_>>>()?);
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut program, mut size) = (null_mut(), 0);
    // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC has just named.
    unsafe {
        let mut status = sys::nvrtcCreateProgram(&mut program, text.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null());
        if status == nvrtcResult::NVRTC_SUCCESS {
            status = sys::nvrtcCompileProgram(program, options.len() as i32, options.as_ptr());
        }
        let result = if status == nvrtcResult::NVRTC_SUCCESS {
            sys::nvrtcGetCUBINSize(program, &mut size);
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast());
            Ok(code)
        } else {
            sys::nvrtcGetProgramLogSize(program, &mut size);
            let mut log = vec![0u8; size];
            sys::nvrtcGetProgramLog(program, log.as_mut_ptr().cast());
            Err(failed!("NVRTC failed with {status:?}: {}", String::from_utf8_lossy(&log).trim_end_matches('\0')))
        };
        sys::nvrtcDestroyProgram(&mut program);
        result
    }
}
