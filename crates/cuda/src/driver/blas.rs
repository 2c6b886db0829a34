//! Large matrix products, by cuBLAS.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use cinetik_core::{DataType, Result, failed};
use cudarc::cublas::sys::{self, cublasComputeType_t::*, cublasOperation_t::*, cublasStatus_t, cudaDataType_t::*};

use super::{Context, Handle, Library};

/// A row-major matrix on the device, or the transpose of one.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub address: u64,
    /// The distance between its rows as stored.
    pub pitch: usize,
    pub transposed: bool,
}

/// `left` (m, k) times `right` (k, n), written densely at `result`.
pub struct Gemm {
    pub size: [usize; 3],
    pub left: Matrix,
    pub right: Matrix,
    pub result: u64,
    pub data_type: DataType,
    pub tf32: bool,
}

fn check(status: cublasStatus_t) -> Result<()> {
    if status == cublasStatus_t::CUBLAS_STATUS_SUCCESS { Ok(()) } else { Err(failed!("cuBLAS failed with {status:?}")) }
}

impl Context {
    pub fn multiply(&self, gemm: &Gemm) -> Result<()> {
        let stream = self.enter()?;
        let mut blas = self.blas.lock();
        let handle = match *blas {
            Some(handle) => handle.0,
            None => {
                Library::Blas.load()?;
                let mut handle = null_mut();
                // SAFETY: the library is loaded, and the stream outlives the handle.
                unsafe {
                    check(sys::cublasCreate_v2(&mut handle))
                        .and_then(|()| check(sys::cublasSetStream_v2(handle, stream.cast())))
                }?;
                blas.insert(Handle(handle)).0
            }
        };
        let factors: [*const c_void; 2] = match gemm.data_type {
            DataType::Float64 => [&1f64, &0f64].map(|factor| from_ref(factor).cast()),
            _ => [&1f32, &0f32].map(|factor| from_ref(factor).cast()),
        };
        let (element, compute) = match gemm.data_type {
            DataType::Float64 => (CUDA_R_64F, CUBLAS_COMPUTE_64F),
            _ if gemm.tf32 => (CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32),
            _ => (CUDA_R_32F, CUBLAS_COMPUTE_32F),
        };
        let [m, n, k] = gemm.size.map(|size| size as i32);
        let operation = |matrix: Matrix| if matrix.transposed { CUBLAS_OP_T } else { CUBLAS_OP_N };
        // cuBLAS is column-major, so it computes the transpose: the operands swap.
        let (a, b, algorithm) = (gemm.right, gemm.left, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT);
        // SAFETY: the handle is locked, and the factors are of the type computed in.
        check(unsafe {
            sys::cublasGemmEx(
                handle,
                operation(a),
                operation(b),
                n,
                m,
                k,
                factors[0],
                a.address as *const _,
                element,
                a.pitch as i32,
                b.address as *const _,
                element,
                b.pitch as i32,
                factors[1],
                gemm.result as *mut _,
                element,
                n,
                compute,
                algorithm,
            )
        })
    }
}
