//! Pooling, with vectors along the channels.

use cinetik_ir::{Pooling, Window};
use fearless_simd::prelude::*;

use super::{Channels, Reach, each_tap, reaches};
use crate::Matrix;
use crate::real::{Real, Vector, splat};

pub fn pool<S: Simd, T: Real>(simd: S, kind: Pooling, window: &Window, matrices @ [out, _, values]: [Matrix<T>; 3]) {
    let pixels = if matches!(kind, Pooling::Sum | Pooling::Pick) { out.dims[0] } else { values.dims[0] };
    simd.vectorize(
        #[inline(always)]
        || {
            let all = Channels::all(simd, &matrices);
            for (pixel, reach) in reaches(window, 0).take(pixels).enumerate() {
                for channels in all.clone() {
                    pool_pixel(channels, kind, pixel, &reach, matrices);
                }
            }
        },
    )
}

#[inline(always)]
fn pool_pixel<S: Simd, T: Real>(
    at: Channels<S>,
    kind: Pooling,
    pixel: usize,
    reach: &Reach,
    [out, x, values]: [Matrix<T>; 3],
) {
    let [zero, one] = [0.0, 1.0].map(|value| splat::<S, T>(at.simd, value));
    let mut result = zero;
    if kind == Pooling::Sum {
        each_tap!(reach, |_, source| result += at.get(&x, source));
        return at.set(&out, pixel, result);
    }
    if kind == Pooling::Spread {
        let value = at.get(&x, pixel);
        each_tap!(reach, |_, source| at.set(&out, source, at.get(&out, source) + value));
        return;
    }
    // The first maximum of each channel so far, and what goes with it: its value, or its place in the window.
    let (mut best, mut place) = (None::<Vector<S, T>>, zero);
    each_tap!(reach, |_, source| {
        let (here, with) = (at.get(&x, source), if kind == Pooling::Pick { at.get(&values, source) } else { place });
        (best, result) = match best {
            Some(best) => (Some(here.simd_gt(best).select(here, best)), here.simd_gt(best).select(with, result)),
            None => (Some(here), with),
        };
        place += one;
    });
    if kind == Pooling::Pick {
        return at.set(&out, pixel, result);
    }
    let (value, mut place) = (at.get(&values, pixel), zero);
    each_tap!(reach, |_, source| {
        at.set(&out, source, at.get(&out, source) + result.simd_eq(place).select(value, zero));
        place += one;
    });
}
