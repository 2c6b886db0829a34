//! Pooling over one channels-last image.

use cinetik_core::Dims;
use cinetik_ir::{Pooling, Window};
use fearless_simd::prelude::*;

use crate::Matrix;
use crate::real::{Real, Vector, load, splat, store};

pub fn pool<S: Simd, T: Real>(simd: S, kind: Pooling, window: &Window, [out, x, values]: [Matrix<T>; 3]) {
    let channels = out.dims[1];
    let sized = |pixels: Dims<3>| Dims([pixels.size(), channels]);
    let (large, small) = (sized(window.input), sized(window.output));
    let expected = match kind {
        Pooling::Sum | Pooling::Pick => [small, large, large],
        Pooling::Spread => [large, small, small],
        Pooling::Place => [large, large, small],
    };
    assert!([out, x, values].iter().zip(expected).all(|(it, dims)| it.dims == dims && it.has_contiguous_rows()));
    if matches!(kind, Pooling::Spread | Pooling::Place) {
        crate::copy::copy(simd, &out, &crate::Span::from(&mut [T::default()][..]).matrix(large, [0, 0]));
    }
    simd.vectorize(
        #[inline(always)]
        || {
            let lanes = Vector::<S, T>::LEN;
            for (pixel, patch) in patches(window).enumerate() {
                for column in (0..channels).step_by(lanes) {
                    let channels = Channels { simd, column, count: lanes.min(channels - column) };
                    channels.pool(kind, window, pixel, &patch, [out, x, values]);
                }
            }
        },
    )
}

/// For each axis, the first input coordinate of a window that lies inside the image, and how many do.
type Patch = [(usize, usize); 3];

fn patches(window: &Window) -> impl Iterator<Item = Patch> + '_ {
    let inside = move |axis: usize| {
        (0..window.output[axis]).map(move |output| {
            let mut sources = (0..window.size[axis]).filter_map(|tap| window.source(axis, output, tap));
            sources.next().map_or((0, 0), |first| (first, 1 + sources.count()))
        })
    };
    inside(0).flat_map(move |z| inside(1).flat_map(move |y| inside(2).map(move |x| [z, y, x])))
}

/// Up to a vector of channels.
struct Channels<S> {
    simd: S,
    column: usize,
    count: usize,
}

impl<S: Simd> Channels<S> {
    #[inline(always)]
    fn get<T: Real>(&self, matrix: &Matrix<T>, row: usize) -> Vector<S, T> {
        assert!(row < matrix.dims[0]);
        if self.count == Vector::<S, T>::LEN {
            // SAFETY: the row exists, and `pool` has checked that it has these channels.
            return unsafe { load(self.simd, matrix.at(row, self.column)) };
        }
        let mut vector = splat::<S, T>(self.simd, 0.0);
        (0..self.count).for_each(|i| vector[i] = matrix.get(row, self.column + i));
        vector
    }

    #[inline(always)]
    fn set<T: Real>(&self, matrix: &Matrix<T>, row: usize, vector: Vector<S, T>) {
        assert!(row < matrix.dims[0]);
        if self.count == Vector::<S, T>::LEN {
            // SAFETY: as in `get`.
            return unsafe { store(matrix.at(row, self.column), vector) };
        }
        (0..self.count).for_each(|i| matrix.set(row, self.column + i, vector[i]));
    }

    #[inline(always)]
    fn pool<T: Real>(
        &self,
        kind: Pooling,
        window: &Window,
        pixel: usize,
        patch: &Patch,
        [out, x, values]: [Matrix<T>; 3],
    ) {
        macro_rules! each_source {
            (|$source:ident| $body:expr) => {
                let at = |axis: usize, i: usize| patch[axis].0 + i * window.dilation[axis];
                for z in 0..patch[0].1 {
                    for y in 0..patch[1].1 {
                        for x in 0..patch[2].1 {
                            let $source = (at(0, z) * window.input[1] + at(1, y)) * window.input[2] + at(2, x);
                            $body;
                        }
                    }
                }
            };
        }
        let zero = splat::<S, T>(self.simd, 0.0);
        let mut result = zero;
        if kind == Pooling::Sum {
            each_source!(|source| result += self.get(&x, source));
            return self.set(&out, pixel, result);
        }
        if kind == Pooling::Spread {
            let value = self.get(&x, pixel);
            each_source!(|source| self.set(&out, source, self.get(&out, source) + value));
            return;
        }
        // The first maximum of each channel so far, and what goes with it: its value, or its place in the window.
        let (mut best, mut tap, one) = (None::<Vector<S, T>>, zero, splat::<S, T>(self.simd, 1.0));
        each_source!(|source| {
            let (here, with) =
                (self.get(&x, source), if kind == Pooling::Pick { self.get(&values, source) } else { tap });
            (best, result) = match best {
                Some(best) => (Some(here.simd_gt(best).select(here, best)), here.simd_gt(best).select(with, result)),
                None => (Some(here), with),
            };
            tap += one;
        });
        if kind == Pooling::Pick {
            return self.set(&out, pixel, result);
        }
        let (value, mut tap) = (self.get(&values, pixel), zero);
        each_source!(|source| {
            self.set(&out, source, self.get(&out, source) + result.simd_eq(tap).select(value, zero));
            tap += one;
        });
    }
}
