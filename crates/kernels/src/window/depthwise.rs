//! Convolution in which each channel has a filter of its own. There is no product to gain from.

use cinetik_ir::{ConvPass, Window};
use fearless_simd::prelude::*;

use super::{Channels, each_tap, reaches};
use crate::Matrix;
use crate::real::{Real, splat};

pub fn convolve<S: Simd, T: Real>(simd: S, pass: ConvPass, window: &Window, matrices @ [x, w, y]: [Matrix<T>; 3]) {
    simd.vectorize(
        #[inline(always)]
        || {
            let all = Channels::all(simd, &matrices);
            for (pixel, reach) in reaches(window, 0).take(y.dims[0]).enumerate() {
                for at in all.clone() {
                    if pass == ConvPass::Output {
                        let mut sum = splat::<S, T>(simd, 0.0);
                        each_tap!(reach, |tap, source| sum = at.get(&x, source).mul_add(at.get(&w, tap), sum));
                        at.set(&y, pixel, sum);
                    } else if pass == ConvPass::Input {
                        let g = at.get(&y, pixel);
                        each_tap!(reach, |tap, source| at.set(
                            &x,
                            source,
                            g.mul_add(at.get(&w, tap), at.get(&x, source))
                        ));
                    } else {
                        let g = at.get(&y, pixel);
                        each_tap!(reach, |tap, source| at.set(&w, tap, g.mul_add(at.get(&x, source), at.get(&w, tap))));
                    }
                }
            }
        },
    )
}
