//! The inner loops of the CPU back end, each written once for every vector width and for `f32` and `f64`.
//!
//! They sit behind [`Kernels`], which is safe to call: a [`Matrix`] is checked against its memory when it is made,
//! and a kernel checks that its matrices fit one another. Nothing here starts a thread or allocates.

#![allow(unsafe_code)]

mod ahead;
mod apply;
mod copy;
mod float_mode;
mod gather;
mod gemm;
mod lookup;
mod math;
mod memory;
mod real;
mod reduce;
mod scatter;
mod tile;
mod top;
mod window;

use std::sync::LazyLock;

use cinetik_core::Dims;
use cinetik_ir::{ConvPass, Pooling, Reduction, RowMatrix, Scalar, Window};
use fearless_simd::{Level, Simd, SimdBase};

pub use ahead::Upcoming;
pub use float_mode::FlushDenormals;
pub use gemm::{Packed, Product, TILE_ROWS};
pub use memory::{Matrix, Span};
pub use real::Real;
pub use scatter::Scatter;
pub use top::FEW;

/// What [`Kernels::winograd`] takes.
pub mod winograd {
    pub use crate::window::winograd::{Convolution, POINTS, TILE, Tiling};
}

/// The kernels for one instruction set and one element type.
pub trait Kernels<T: Real>: Send + Sync {
    /// The number of elements in a vector.
    fn lanes(&self) -> usize;

    /// `out = function(args)`, elementwise. An argument may be `out` itself, but may not overlap it otherwise.
    fn apply(&self, function: Scalar, out: &Matrix<T>, args: [&Matrix<T>; 3]);

    /// `out = from`, for any strides.
    fn copy(&self, out: &Matrix<T>, from: &Matrix<T>);

    fn fill(&self, out: &Matrix<T>, value: T);

    /// Reduces each row of `x` into the one column of `out`.
    fn reduce_rows(&self, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>);

    /// Sums each row of the products of `x` and `y` into the one column of `out`.
    fn dot_rows(&self, out: &Matrix<T>, x: &Matrix<T>, y: &Matrix<T>);

    /// Reduces each column of `x` into the one row of `out`, together with what is there if `onto`.
    fn reduce_columns(&self, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>, onto: bool);

    /// Row `i` of `out` becomes the weighted sum of the rows of `table` that row `first + i` of `map` names.
    fn gather(&self, out: &Matrix<T>, table: &Matrix<T>, map: &RowMatrix, first: usize);

    /// Fills each row of `out` with the row of `table` that its entry names.
    fn take_rows(&self, out: &Matrix<T>, table: &Matrix<T>, entries: &[usize]);

    /// The adjoint of `take_rows`: adds `rows` to the table, but for those whose entry lies outside it.
    fn add_rows(&self, rows: &Matrix<T>, table: &Matrix<T>, entries: &[usize]);

    /// Fills each row of `out`, of at most [`FEW`], with the positions of the largest elements in that row of `x`.
    fn top(&self, out: &Matrix<T>, x: &Matrix<T>);

    /// The adjoint of `gather`.
    fn scatter(&self, job: &Scatter<T>);

    /// Pools images whose pixels are rows; an adjoint adds to `out`. A single argument is both `x` and `values`.
    fn pool(&self, kind: Pooling, window: &Window, out: &Matrix<T>, x: &Matrix<T>, values: &Matrix<T>);

    /// One pass of a convolution with a filter for each channel. The pass to the kernel adds to its result.
    fn depthwise(&self, pass: ConvPass, window: &Window, input: &Matrix<T>, kernel: &Matrix<T>, output: &Matrix<T>);

    /// Fills the rows of `patches` with the windows of the output pixels from `first` on.
    fn unfold(&self, window: &Window, patches: &Matrix<T>, images: &Matrix<T>, first: usize);

    /// The adjoint of `unfold`: adds the patches to the images.
    fn fold(&self, window: &Window, patches: &Matrix<T>, images: &Matrix<T>, first: usize);

    /// A 3 x 3 convolution by Winograd's method.
    fn winograd(&self, job: &winograd::Convolution<T>);

    /// Turns a kernel's taps, each at [`winograd::Tiling::point_of_tap`], into all its points.
    fn winograd_kernel(&self, kernel: &Packed<T>);

    /// Turns [`winograd::Convolution::sums`] into the gradient of the flipped and transposed kernel.
    fn winograd_gradient(&self, taps: &Matrix<T>, sums: Span<T>);

    /// Fills `out` with the draws of `seed` from position `first` on.
    fn random(&self, out: Span<T>, seed: u64, first: u64);

    /// The number of columns in a panel of a [`Packed`] matrix.
    fn panel(&self) -> usize;

    /// Writes `b` in panels.
    fn pack(&self, out: &Packed<T>, b: &Matrix<T>);

    fn multiply(&self, product: &Product<T>, b: &Packed<T>);

    /// For a `b` that is used once, and so is packed piece by piece.
    fn multiply_once(&self, product: &Product<T>, b: &Matrix<T>);
}

/// The elements of workspace that a product needs.
pub const PRODUCT_WORKSPACE: usize = gemm::WORKSPACE;

impl<T: Real> dyn Kernels<T> {
    /// The elements that a matrix of these dimensions takes when packed.
    pub fn packed_len(&self, dims: Dims<2>) -> usize {
        gemm::packed_len(dims, self.panel())
    }

    /// Reads `memory` as a packed matrix.
    pub fn packed<'a>(&self, memory: Span<'a, T>, dims: Dims<2>) -> Packed<'a, T> {
        Packed::new(memory, dims, self.panel())
    }
}

/// The kernels for one instruction set.
pub struct InstructionSet {
    pub name: &'static str,
    f32: Box<dyn Kernels<f32>>,
    f64: Box<dyn Kernels<f64>>,
}

impl InstructionSet {
    /// Those that this processor has, widest first.
    pub fn available() -> &'static [Self] {
        static AVAILABLE: LazyLock<Vec<InstructionSet>> = LazyLock::new(|| detect(Level::new()));
        &AVAILABLE
    }

    pub fn kernels<T: Real>(&self) -> &(dyn Kernels<T> + 'static) {
        T::kernels(self)
    }

    fn new(name: &'static str, simd: impl Simd) -> Self {
        Self { name, f32: Box::new(With(simd)), f64: Box::new(With(simd)) }
    }
}

#[cfg(target_arch = "x86_64")]
fn detect(level: Level) -> Vec<InstructionSet> {
    let avx512 = level.as_avx512().map(|simd| InstructionSet::new("AVX-512", simd));
    let avx2 = level.as_avx2().map(|simd| InstructionSet::new("AVX2", simd));
    let sse2 = level.as_sse2().map(|simd| InstructionSet::new("SSE2", simd));
    [avx512, avx2, sse2].into_iter().flatten().collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn detect(level: Level) -> Vec<InstructionSet> {
    vec![fearless_simd::dispatch!(level, simd => InstructionSet::new(std::env::consts::ARCH, simd))]
}

struct With<S>(S);

impl<S: Simd, T: Real> Kernels<T> for With<S> {
    fn lanes(&self) -> usize {
        T::Native::<S>::LEN
    }

    fn apply(&self, function: Scalar, out: &Matrix<T>, args: [&Matrix<T>; 3]) {
        apply::apply(self.0, function, out, args)
    }

    fn copy(&self, out: &Matrix<T>, from: &Matrix<T>) {
        copy::copy(self.0, out, from)
    }

    fn fill(&self, out: &Matrix<T>, value: T) {
        copy::fill(self.0, out, value)
    }

    fn reduce_rows(&self, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>) {
        reduce::rows(self.0, kind, out, x)
    }

    fn dot_rows(&self, out: &Matrix<T>, x: &Matrix<T>, y: &Matrix<T>) {
        reduce::dot_rows(self.0, out, x, y)
    }

    fn reduce_columns(&self, kind: Reduction, out: &Matrix<T>, x: &Matrix<T>, onto: bool) {
        reduce::columns(self.0, kind, out, x, onto)
    }

    fn gather(&self, out: &Matrix<T>, table: &Matrix<T>, map: &RowMatrix, first: usize) {
        gather::gather(self.0, out, table, map, first)
    }

    fn scatter(&self, job: &Scatter<T>) {
        scatter::scatter(self.0, job)
    }

    fn take_rows(&self, out: &Matrix<T>, table: &Matrix<T>, entries: &[usize]) {
        lookup::exchange::<S, T, false>(self.0, *out, *table, entries)
    }

    fn add_rows(&self, rows: &Matrix<T>, table: &Matrix<T>, entries: &[usize]) {
        lookup::exchange::<S, T, true>(self.0, *rows, *table, entries)
    }

    fn top(&self, out: &Matrix<T>, x: &Matrix<T>) {
        top::top(self.0, out, x)
    }

    fn pool(&self, kind: Pooling, window: &Window, out: &Matrix<T>, x: &Matrix<T>, values: &Matrix<T>) {
        window::pooling::pool(self.0, kind, window, [*out, *x, *values])
    }

    fn depthwise(&self, pass: ConvPass, window: &Window, input: &Matrix<T>, kernel: &Matrix<T>, output: &Matrix<T>) {
        window::depthwise::convolve(self.0, pass, window, [*input, *kernel, *output])
    }

    fn unfold(&self, window: &Window, patches: &Matrix<T>, images: &Matrix<T>, first: usize) {
        window::patches::exchange::<S, T, false>(self.0, window, *patches, *images, first)
    }

    fn fold(&self, window: &Window, patches: &Matrix<T>, images: &Matrix<T>, first: usize) {
        window::patches::exchange::<S, T, true>(self.0, window, *patches, *images, first)
    }

    fn winograd(&self, job: &winograd::Convolution<T>) {
        window::winograd::convolve(self.0, job)
    }

    fn winograd_kernel(&self, kernel: &Packed<T>) {
        window::winograd::transform_kernel(self.0, kernel)
    }

    fn winograd_gradient(&self, taps: &Matrix<T>, sums: Span<T>) {
        window::winograd::kernel_gradient(self.0, taps, sums)
    }

    fn random(&self, out: Span<T>, seed: u64, first: u64) {
        let draw = |i: usize| T::from_f64(cinetik_ir::random::uniform(seed, first + i as u64).into());
        self.0.vectorize(
            #[inline(always)]
            || (0..out.len()).for_each(|i| out.set(i, draw(i))),
        )
    }

    fn panel(&self) -> usize {
        tile::panel::<S, T>()
    }

    fn pack(&self, out: &Packed<T>, b: &Matrix<T>) {
        gemm::pack(self.0, out, b)
    }

    fn multiply(&self, product: &Product<T>, b: &Packed<T>) {
        gemm::multiply(self.0, product, b)
    }

    fn multiply_once(&self, product: &Product<T>, b: &Matrix<T>) {
        gemm::multiply_once(self.0, product, b)
    }
}
