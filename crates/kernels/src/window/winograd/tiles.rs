//! Moves tiles between images and their points, a strip of neighbouring tiles at a time.
//!
//! Down the image a transform runs along whole lines of pixels, which neighbours share. Across it, it runs per tile.

use std::ops::Range;

use cinetik_core::Dims;
use fearless_simd::prelude::*;

use super::rules::{Rule, Runs, ToOutput, spaced};
use super::{POINTS, SIDE, TILE};
use crate::copy::clear;
use crate::real::{Real, Vector};
use crate::{Matrix, Span};

/// The tiles in a strip: few enough for its lines to stay in the first-level cache.
fn strip_tiles(channels: usize) -> usize {
    (128 / channels.max(1)).max(1)
}

/// The room for one line of a strip. The gap keeps lines off one another's cache sets.
fn line_len(channels: usize) -> usize {
    (TILE * strip_tiles(channels) + 2) * channels.next_multiple_of(16) + 16
}

/// The room for a line that lies outside the image, with pixels that are `stride` apart.
fn outside_len(channels: usize, stride: usize) -> usize {
    (TILE * strip_tiles(channels) + 2) * stride
}

/// The workspace for images of up to so many channels, or for any 8 or more of those.
pub fn workspace(channels: usize) -> usize {
    SIDE * line_len(channels).max(1 << 11) + outside_len(8, channels)
}

/// Images, and where their first tile begins.
#[derive(Clone, Copy)]
pub struct Images<'a, T> {
    pub pixels: Matrix<'a, T>,
    pub dims: Dims<2>,
    pub corner: [isize; 2],
    /// The tiles down and across each.
    pub tiles: Dims<2>,
}

/// Transformed tiles: for each point, a matrix with a row for each tile.
#[derive(Clone, Copy)]
pub struct Points<'a, T> {
    pub first: Matrix<'a, T>,
    /// From one point to the next.
    pub pitch: usize,
}

impl<'a, T: Real> Points<'a, T> {
    pub fn new(memory: Span<'a, T>, dims: Dims<2>, stride: usize, pitch: usize) -> Self {
        assert!(dims[1] <= stride && dims[0] * stride <= pitch);
        Self { first: memory.take(POINTS * pitch).matrix(dims, [stride, 1]), pitch }
    }

    /// One line of the points of a tile.
    #[inline(always)]
    fn line(&self, tile: usize, line: usize) -> [*mut T; SIDE] {
        spaced(self.first.at(tile, 0).wrapping_add(line * SIDE * self.pitch), self.pitch)
    }
}

/// Neighbouring tiles of side `N`.
struct Strip<T, const N: usize> {
    /// Their places among the points.
    tiles: Range<usize>,
    /// The columns of pixels that lie inside the image, counted from the strip's left edge.
    inside: Range<usize>,
    /// The first of those pixels in each line, if that is inside too.
    lines: [Option<*mut T>; N],
}

impl<T: Real> Images<'_, T> {
    /// Checks all that the transforms rely on, and cuts `tiles` into strips.
    #[inline(always)]
    fn strips<S: Simd, const N: usize>(&self, first: usize, points: &Points<T>) -> impl Iterator<Item = Strip<T, N>> {
        let (Self { pixels, dims, corner, tiles }, Dims([count, channels])) = (*self, points.first.dims);
        assert!(pixels.dims[1] == channels && pixels.strides[1] == 1 && channels >= Vector::<S, T>::LEN);
        assert!((first + count).div_ceil(tiles.size()) * dims.size() <= pixels.dims[0]);
        let (mut image, mut down, mut across) = (first / tiles.size(), first / tiles[1] % tiles[0], first % tiles[1]);
        let (mut done, most) = (0, strip_tiles(channels));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let len = most.min(tiles[1] - across).min(count - done);
                let left = (across * TILE) as isize + corner[1];
                let edge = |x: isize| (x - left).clamp(0, (len * TILE + N - TILE) as isize) as usize;
                let inside = edge(0)..edge(dims[1] as isize);
                let lines = std::array::from_fn(|i| {
                    let y = (down * TILE + i).wrapping_add_signed(corner[0]);
                    (y < dims[0]).then(|| pixels.at((image * dims[0] + y) * dims[1] + left.max(0) as usize, 0))
                });
                let strip = Strip { tiles: done..done + len, inside, lines };
                (done, across) = (done + len, across + len);
                if across == tiles[1] {
                    (across, down, image) = if down + 1 < tiles[0] { (0, down + 1, image) } else { (0, 0, image + 1) };
                }
                (len > 0).then_some(strip)
            },
        )
    }

    /// Fills `points` from the tiles from `first` on. What is outside the image reads as zero.
    #[inline(never)]
    pub fn read<S: Simd, R: Rule<N, SIDE>, const N: usize>(
        &self,
        simd: S,
        first: usize,
        points: Points<T>,
        room: Span<T>,
    ) {
        let (channels, stride) = (self.pixels.dims[1], self.pixels.strides[0]);
        let pitch = line_len(channels);
        let zeros = room.skip(SIDE * pitch).take(outside_len(channels, stride));
        let lines: [*mut T; SIDE] = spaced(room.start, pitch);
        simd.vectorize(
            #[inline(always)]
            // SAFETY: `strips` gives only pixels and tiles that exist, and a line has room for a strip.
            || unsafe {
                zeros.start.write_bytes(0, zeros.len());
                for Strip { tiles, inside, lines: sources } in self.strips::<S, N>(first, &points) {
                    let inner = lines.map(|line| line.add(inside.start * channels));
                    let down = Runs { count: inside.len(), len: channels, steps: [stride, channels] }.joined();
                    down.apply::<S, T, R, N, SIDE>(simd, sources.map(|source| source.unwrap_or(zeros.start)), inner);
                    let across =
                        Runs { count: tiles.len(), len: channels, steps: [TILE * channels, points.first.strides[0]] };
                    for (i, line) in lines.into_iter().enumerate() {
                        for outside in [0..inside.start, inside.end..tiles.len() * TILE + N - TILE] {
                            clear(simd, line.add(outside.start * channels), outside.len() * channels);
                        }
                        across.apply::<S, T, R, N, SIDE>(simd, spaced(line, channels), points.line(tiles.start, i));
                    }
                }
            },
        )
    }

    /// Fills the tiles from `first` on from `points`. They begin at the images' corner, and may stick out at the end.
    #[inline(never)]
    pub fn write<S: Simd>(&self, simd: S, first: usize, points: Points<T>, room: Span<T>) {
        let (channels, stride) = (self.pixels.dims[1], self.pixels.strides[0]);
        assert!(self.corner == [0; 2]);
        let pitch = line_len(channels);
        let nowhere = room.skip(SIDE * pitch).take(outside_len(channels, stride)).start;
        let lines: [*mut T; SIDE] = spaced(room.start, pitch);
        simd.vectorize(
            #[inline(always)]
            // SAFETY: as in `read`.
            || unsafe {
                for Strip { tiles, inside, lines: targets } in self.strips::<S, TILE>(first, &points) {
                    let across =
                        Runs { count: tiles.len(), len: channels, steps: [points.first.strides[0], TILE * channels] };
                    for (i, line) in lines.into_iter().enumerate() {
                        across.apply::<S, T, ToOutput, SIDE, TILE>(
                            simd,
                            points.line(tiles.start, i),
                            spaced(line, channels),
                        );
                    }
                    let down = Runs { count: inside.len(), len: channels, steps: [channels, stride] }.joined();
                    down.apply::<S, T, ToOutput, SIDE, TILE>(simd, lines, targets.map(|it| it.unwrap_or(nowhere)));
                }
            },
        )
    }
}
