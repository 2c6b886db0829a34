//! Convolution in which each channel has a filter of its own. There is no product to gain from.

use cinetik_ir::{ConvPass, Window};
use fearless_simd::prelude::*;

use super::runs::{Inputs, Operation, Outputs, Run, Taps, each_run, each_tap};
use crate::Matrix;
use crate::real::{Real, splat};

pub fn convolve<S: Simd, T: Real>(simd: S, pass: ConvPass, window: &Window, [x, w, y]: [Matrix<T>; 3]) {
    let (x, w, y) = (Inputs(x), Taps(w), Outputs(y));
    let matrices = (&[x][..], y, Some(w));
    match pass {
        ConvPass::Output => each_run(simd, window, matrices, Forward(x, w, y)),
        ConvPass::Input => each_run(simd, window, matrices, ToInput(x, w, y)),
        ConvPass::Kernel => each_run(simd, window, matrices, ToKernel(x, w, y)),
    }
}

#[derive(Clone, Copy)]
struct Forward<'a, T>(Inputs<'a, T>, Taps<'a, T>, Outputs<'a, T>);

impl<T: Real> Operation<T> for Forward<'_, T> {
    const EIGHT: bool = true;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        let (Self(x, w, y), mut sums) = (self, run.zeros());
        each_tap!(run, |tap, source| {
            let weight = run.tap(w, tap);
            for (p, sum) in sums.iter_mut().enumerate() {
                *sum = run.input(x, source, p).mul_add(weight, *sum);
            }
        });
        run.set_outputs(y, sums);
    }
}

#[derive(Clone, Copy)]
struct ToInput<'a, T>(Inputs<'a, T>, Taps<'a, T>, Outputs<'a, T>);

impl<T: Real> Operation<T> for ToInput<'_, T> {
    const EIGHT: bool = true;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        let Self(x, w, y) = self;
        let terms = run.terms(y);
        each_tap!(run, |tap, source| {
            let weight = run.tap(w, tap);
            for (p, term) in terms.iter().enumerate() {
                run.add_to_input(x, source, p, *term * weight);
            }
        });
    }
}

#[derive(Clone, Copy)]
struct ToKernel<'a, T>(Inputs<'a, T>, Taps<'a, T>, Outputs<'a, T>);

impl<T: Real> Operation<T> for ToKernel<'_, T> {
    const EIGHT: bool = true;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        let Self(x, w, y) = self;
        let terms = run.terms(y);
        each_tap!(run, |tap, source| {
            let mut sum = splat::<S, T>(run.simd, 0.0);
            for (p, term) in terms.iter().enumerate() {
                sum = term.mul_add(run.input(x, source, p), sum);
            }
            run.add_to_tap(w, tap, sum);
        });
    }
}
