//! Winograd's F(4 x 4, 3 x 3), which takes 36 products where a plain convolution takes 144.
//!
//! A tile of the target is Aᵀ [(G w Gᵀ) ⊙ (Bᵀ x B)] A. The kernel's gradient is that formula's adjoint.

mod rules;
mod tiles;

use std::ops::Range;

use cinetik_core::Dims;
use fearless_simd::prelude::*;

use self::rules::{FromInput, FromKernel, FromOutput, Runs, ToKernel, spaced};
use self::tiles::{Images, Points};
use crate::ahead::Ahead;
use crate::gemm::{self, Series};
use crate::real::{Real, Vector};
use crate::{Matrix, Packed, Product, Span, TILE_ROWS, Upcoming};

/// The side of a tile of the target.
pub const TILE: usize = 4;
const SIDE: usize = TILE + 2;
/// The number of points in a transformed tile.
pub const POINTS: usize = SIDE * SIDE;

/// The sizes of a convolution from a source to a target. The channels of both are at least 8, and fill a vector.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The height and width of a source image.
    pub source: Dims<2>,
    pub target: Dims<2>,
    /// Where the first window starts in the source.
    pub corner: [isize; 2],
    /// The source's and the target's.
    pub channels: Dims<2>,
    /// The most tiles that are transformed at a time.
    pub block: usize,
}

impl Tiling {
    /// The tiles down and across a target image.
    pub fn tiles(&self) -> Dims<2> {
        Dims(self.target.0.map(|side| side.div_ceil(TILE)))
    }

    pub fn workspace(&self) -> usize {
        gemm::WORKSPACE + self.strip_len() + 2 * POINTS * self.pitch()
    }

    /// The elements of [`Convolution::sums`], for so many channels of the target.
    pub fn sums_len(&self, channels: usize) -> usize {
        POINTS * (self.channels[0] * channels).next_multiple_of(16)
    }

    /// The place of tap (`y`, `x`) among the points, before they are transformed.
    pub fn point_of_tap(y: usize, x: usize) -> usize {
        y * SIDE + x
    }

    fn strip_len(&self) -> usize {
        tiles::workspace(self.channels[0].max(self.channels[1]))
    }

    /// From one tile to the next within a point. Gaps here and below keep them off one another's cache sets.
    fn stride(&self, side: usize) -> usize {
        self.channels[side].next_multiple_of(16) + if self.channels[side].is_multiple_of(128) { 16 } else { 0 }
    }

    fn pitch(&self) -> usize {
        (self.block * self.stride(0).max(self.stride(1))) | 16
    }
}

/// Work on some tiles of a batch of images: the target, the kernel's gradient, or both, which share a transform.
pub struct Convolution<'a, T> {
    pub tiling: Tiling,
    pub tiles: Range<usize>,
    pub source: Matrix<'a, T>,
    /// Some channels of the target, and those columns of the kernel: a matrix for each point, one below the other.
    pub target: Option<(Matrix<'a, T>, Packed<'a, T>)>,
    /// Some channels of the target's gradient, and running sums for [`crate::Kernels::winograd_gradient`].
    pub sums: Option<(Matrix<'a, T>, Span<'a, T>)>,
    pub workspace: Span<'a, T>,
    pub ahead: &'a [Upcoming<'a, T>],
}

pub fn convolve<S: Simd, T: Real>(simd: S, job: &Convolution<T>) {
    let Convolution { tiling, workspace, .. } = *job;
    let (channels, pitch) = (tiling.channels, tiling.pitch());
    let strip = workspace.skip(gemm::WORKSPACE).take(tiling.strip_len());
    let memory = workspace.skip(gemm::WORKSPACE + strip.len());
    let source = Images { pixels: job.source, dims: tiling.source, corner: tiling.corner, tiles: tiling.tiles() };
    let like_target = |pixels| Images { pixels, dims: tiling.target, corner: [0; 2], ..source };
    let products = usize::from(job.target.is_some()) + usize::from(job.sums.is_some());
    let turns = gemm::turns::<S, T>(Dims([job.tiles.len(), channels[0], channels[1]]));
    let mut ahead = Ahead::new(job.ahead, products * POINTS * turns);

    for block in gemm::pieces(job.tiles.len(), tiling.block, TILE_ROWS).filter(|block| !block.is_empty()) {
        let first = job.tiles.start + block.start;
        let points = |start: usize, side: usize, width: usize| {
            Points::new(memory.skip(start * pitch), Dims([block.len(), width]), tiling.stride(side), pitch)
        };
        // Without sums, the results for each point take the place of the point before, which is still in the cache.
        let sources = points(if job.sums.is_some() { POINTS } else { 1 }, 0, channels[0]);
        source.read::<S, FromInput, SIDE>(simd, first, sources, strip);
        if let Some((gradient, sums)) = job.sums {
            let (gradients, len) = (points(0, 1, gradient.dims[1]), tiling.sums_len(gradient.dims[1]));
            like_target(gradient).read::<S, FromOutput, TILE>(simd, first, gradients, strip);
            let sum = sums.take(len).dense(gradient.dims[1], channels[0]);
            let product = Product::new(sum, gradients.first.transposed(), workspace).onto();
            let series = Series { count: POINTS, a: pitch, b: pitch, c: len / POINTS };
            // SAFETY: there is a matrix for each point, and the rows of `sources` are padded to whole vectors.
            unsafe {
                gemm::multiply_series(simd, &product, &Packed::in_place::<S>(&sources.first), series, &mut ahead)
            };
        }
        if let Some((target, kernel)) = job.target {
            assert!(kernel.dims()[0] == POINTS * channels[0]);
            let (targets, b) = (points(0, 1, target.dims[1]), kernel.rows(0..channels[0]));
            let series = Series { count: POINTS, a: pitch, b: b.panel_len(), c: pitch };
            // SAFETY: there is a matrix for each point.
            unsafe {
                gemm::multiply_series(
                    simd,
                    &Product::new(targets.first, sources.first, workspace),
                    &b,
                    series,
                    &mut ahead,
                )
            };
            like_target(target).write(simd, first, targets, strip);
        }
    }
}

/// Turns the taps, each at [`Tiling::point_of_tap`], into all the points.
pub fn transform_kernel<S: Simd, T: Real>(simd: S, kernel: &Packed<T>) {
    let panels = kernel.panels();
    let len = panels.dims[1] / POINTS;
    assert!(len.is_multiple_of(Vector::<S, T>::LEN));
    simd.vectorize(
        #[inline(always)]
        || {
            for first in (0..panels.dims[0]).map(|panel| panels.at(panel, 0)) {
                let columns = (0..3).map(|x| (x * len, SIDE * len));
                for (start, step) in columns.chain((0..SIDE).map(|y| (y * SIDE * len, len))) {
                    let line = first.wrapping_add(start);
                    // SAFETY: the panel holds all the points, each of whole vectors.
                    unsafe {
                        Runs::one(len).apply::<S, T, FromKernel, 3, SIDE>(simd, spaced(line, step), spaced(line, step))
                    };
                }
            }
        },
    )
}

/// Turns the sums, which it spoils, into the gradient of the flipped and transposed kernel, a tap in each row.
pub fn kernel_gradient<S: Simd, T: Real>(simd: S, taps: &Matrix<T>, sums: Span<T>) {
    let (len, pitch) = (taps.dims[1], taps.dims[1].next_multiple_of(16));
    assert!(taps.dims[0] == 9 && taps.strides[1] == 1 && len >= Vector::<S, T>::LEN);
    let first = sums.take(POINTS * pitch).start;
    simd.vectorize(
        #[inline(always)]
        // SAFETY: the sums hold all the points, padded to whole vectors, and each tap holds at least a vector.
        || unsafe {
            for column in (0..SIDE).map(|x| first.add(x * pitch)) {
                let step = SIDE * pitch;
                Runs::one(pitch).apply::<S, T, ToKernel, SIDE, 3>(simd, spaced(column, step), spaced(column, step));
            }
            for y in 0..3 {
                let flipped = [8, 7, 6].map(|tap| taps.at(tap - 3 * y, 0));
                Runs::one(len).apply::<S, T, ToKernel, SIDE, 3>(
                    simd,
                    spaced(first.add(y * SIDE * pitch), pitch),
                    flipped,
                );
            }
        },
    )
}
