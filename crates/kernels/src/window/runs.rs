//! Goes through the windows of a pooling or a depthwise convolution, several neighbours at a time.
//!
//! Away from the edges, the windows along a line have the same taps. They share the loop over those, and their sums
//! do not wait for one another.

use cinetik_ir::Window;
use fearless_simd::prelude::*;

use super::{Reach, reaches};
use crate::Matrix;
use crate::real::{Real, Vector, load, splat, store};

/// What is done with each window.
pub trait Operation<T: Real>: Copy {
    /// Whether the registers hold eight windows' values, rather than four.
    const EIGHT: bool;

    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>);
}

/// A matrix with a row for each input pixel, for each output pixel, or for each tap.
#[derive(Clone, Copy)]
pub struct Inputs<'a, T>(pub Matrix<'a, T>);
#[derive(Clone, Copy)]
pub struct Outputs<'a, T>(pub Matrix<'a, T>);
#[derive(Clone, Copy)]
pub struct Taps<'a, T>(pub Matrix<'a, T>);

/// The windows of `P` neighbouring output pixels, and a vector of their channels, or unless `WHOLE` fewer.
///
/// Its methods take only matrices that [`each_run`] was given.
#[derive(Clone, Copy)]
pub struct Run<'a, S: Simd, T: Real, const P: usize, const WHOLE: bool> {
    pub simd: S,
    pub(super) reach: &'a Reach<'a>,
    pixel: usize,
    column: usize,
    /// The last vector of channels overlaps the one before. This is zero in the lanes that were done there.
    fresh: Vector<S, T>,
}

/// Runs `$body` for each tap of a [`Run`], with its number and the input pixel under it in the first window.
macro_rules! each_tap {
    ($run:expr, |$tap:pat_param, $source:ident| $body:expr) => {
        let reach = $run.reach;
        for z in reach.taps[0].clone() {
            for y in reach.taps[1].clone() {
                let (first_tap, first_source) = reach.line(z, y);
                for x in 0..reach.taps[2].len() {
                    let ($tap, $source) = (first_tap + x, first_source + x * reach.window.dilation[2]);
                    $body;
                }
            }
        }
    };
}
pub(super) use each_tap;

impl<S: Simd, T: Real, const P: usize, const WHOLE: bool> Run<'_, S, T, P, WHOLE> {
    #[inline(always)]
    pub fn zeros(self) -> [Vector<S, T>; P] {
        [splat::<S, T>(self.simd, 0.0); P]
    }

    /// What window `p` has under the tap that is over `source` in the first window.
    #[inline(always)]
    pub fn input(self, Inputs(matrix): Inputs<T>, source: usize, p: usize) -> Vector<S, T> {
        self.get(matrix, source, p * self.reach.window.stride[2])
    }

    #[inline(always)]
    pub fn add_to_input(self, Inputs(matrix): Inputs<T>, source: usize, p: usize, term: Vector<S, T>) {
        self.set::<true>(matrix, source, p * self.reach.window.stride[2], term)
    }

    #[inline(always)]
    pub fn tap(self, Taps(matrix): Taps<T>, tap: usize) -> Vector<S, T> {
        self.get(matrix, tap, 0)
    }

    #[inline(always)]
    pub fn add_to_tap(self, Taps(matrix): Taps<T>, tap: usize, term: Vector<S, T>) {
        self.set::<true>(matrix, tap, 0, term)
    }

    /// The output pixels, as terms of sums: zero in the channels that have been added already.
    #[inline(always)]
    pub fn terms(self, Outputs(matrix): Outputs<T>) -> [Vector<S, T>; P] {
        let (mut terms, zero) = (self.zeros(), splat::<S, T>(self.simd, 0.0));
        for (p, term) in terms.iter_mut().enumerate() {
            *term = self.fresh.simd_gt(zero).select(self.get(matrix, self.pixel, p), zero);
        }
        terms
    }

    #[inline(always)]
    pub fn set_outputs(self, Outputs(matrix): Outputs<T>, vectors: [Vector<S, T>; P]) {
        for (p, &vector) in vectors.iter().enumerate() {
            self.set::<false>(matrix, self.pixel, p, vector);
        }
    }

    /// The row comes in two parts, so that the offset of the second is worked out once for all taps.
    #[inline(always)]
    fn address(self, matrix: Matrix<T>, row: usize, further: usize) -> *mut T {
        matrix.at(row, 0).wrapping_add(self.column).wrapping_add(further * matrix.strides[0])
    }

    /// Lanes past the channels hold anything.
    #[inline(always)]
    fn get(self, matrix: Matrix<T>, row: usize, further: usize) -> Vector<S, T> {
        let (from, end) = (self.address(matrix, row, further), matrix.at(matrix.dims[0] - 1, matrix.dims[1]));
        if WHOLE || from.wrapping_add(Vector::<S, T>::LEN) <= end {
            // SAFETY: `each_run` has checked that the matrix has a row for each pixel or tap. The vector lies within
            // that row, or else within the memory of a matrix that no thread writes.
            return unsafe { load(self.simd, from) };
        }
        let mut vector = splat::<S, T>(self.simd, 0.0);
        read_few(matrix, row + further, vector.as_mut_slice());
        vector
    }

    #[inline(always)]
    fn set<const ADD: bool>(self, matrix: Matrix<T>, row: usize, further: usize, vector: Vector<S, T>) {
        let to = self.address(matrix, row, further);
        // SAFETY: `each_run` has checked that the matrix has this row, with these columns.
        unsafe {
            if WHOLE {
                return store(to, if ADD { vector + load::<S, Vector<S, T>>(self.simd, to) } else { vector });
            }
            // Volatile, or the compiler would call `memcpy` for these few elements.
            for (lane, &value) in vector.as_slice().iter().enumerate().take(matrix.dims[1]) {
                to.add(lane).write_volatile(if ADD { value + *to.add(lane) } else { value });
            }
        }
    }
}

#[cold]
fn read_few<T: Real>(matrix: Matrix<T>, row: usize, lanes: &mut [T]) {
    (0..matrix.dims[1]).for_each(|lane| lanes[lane] = matrix.get(row, lane));
}

/// Does `operation`, which uses these matrices, for all windows and channels.
pub fn each_run<S: Simd, T: Real, O: Operation<T>>(
    simd: S,
    window: &Window,
    (inputs, Outputs(outputs), taps): (&[Inputs<T>], Outputs<T>, Option<Taps<T>>),
    operation: O,
) {
    let (lanes, pixels, channels) = (Vector::<S, T>::LEN, outputs.dims[0], outputs.dims[1]);
    let holds = |matrix: &Matrix<T>, rows| matrix.dims.0 == [rows, channels] && matrix.has_contiguous_rows();
    if pixels * channels == 0 {
        return;
    }
    let images = pixels / window.output.size();
    assert!(holds(&outputs, images * window.output.size()));
    assert!(inputs.iter().all(|inputs| holds(&inputs.0, images * window.input.size())));
    assert!(taps.is_none_or(|taps| holds(&taps.0, window.size.size())));
    // The pixels of a line before this one have windows that end inside the image.
    let span = ((window.size[2] - 1) * window.dilation[2]) as isize;
    let room = (window.input[2] as isize - window.origin[2] - span).max(0) as usize;
    let (inside, width) = (room.div_ceil(window.stride[2]).min(window.output[2]), window.output[2]);
    simd.vectorize(
        #[inline(always)]
        move || {
            let (one, mut last) = (splat::<S, T>(simd, 1.0), splat::<S, T>(simd, 1.0));
            (0..channels.next_multiple_of(lanes) - channels).for_each(|lane| last[lane] = T::default());
            let (mut pixel, mut x, mut all) = (0, 0, reaches(window, 0));
            while pixel < pixels
                && let Some(reach) = &all.next()
            {
                macro_rules! run {
                    ($count:literal) => {{
                        for start in (0..channels).step_by(lanes) {
                            let (column, fresh) =
                                if start + lanes > channels { (channels - lanes, last) } else { (start, one) };
                            operation.run(Run::<S, T, $count, true> { simd, reach, pixel, column, fresh });
                        }
                        $count
                    }};
                }
                let alike = if reach.taps[2].start == 0 { inside.saturating_sub(x) } else { 1 };
                let count = match alike {
                    4.. if channels < lanes => {
                        operation.run(Run::<S, T, 4, false> { simd, reach, pixel, column: 0, fresh: one });
                        4
                    }
                    _ if channels < lanes => {
                        operation.run(Run::<S, T, 1, false> { simd, reach, pixel, column: 0, fresh: one });
                        1
                    }
                    8.. if O::EIGHT => run!(8),
                    4.. => run!(4),
                    _ => run!(1),
                };
                (pixel, x) = (pixel + count, if x + count == width { 0 } else { x + count });
                if count > 1 {
                    all = reaches(window, pixel);
                }
            }
        },
    )
}
