//! Convolution in which each channel has a filter of its own. There is no product to gain from.

use cinetik_ir::{ConvPass, Window};
use fearless_simd::prelude::*;

use super::runs::{Inputs, Operation, Outputs, Run, Taps, each_run, each_tap};
use crate::real::{Real, splat};
use crate::{Matrix, copy};

pub fn convolve<S: Simd, T: Real>(simd: S, pass: ConvPass, window: &Window, [x, w, y]: [Matrix<T>; 3]) {
    if pass == ConvPass::Input && window.stride.0 == [1; 3] {
        // The adjoint is then a convolution too, with the taps reversed, and so writes each pixel once.
        let origin = [0, 1, 2].map(|i| -window.origin[i] - ((window.size[i] - 1) * window.dilation[i]) as isize);
        let mirrored = Window { input: window.output, output: window.input, origin, ..*window };
        let (y, w, x) = (Inputs(y), Taps(w), Outputs(x));
        return each_run(simd, &mirrored, (&[y], x, Some(w)), Forward(y, w, x, window.size.size() - 1));
    }
    if pass == ConvPass::Input {
        copy::fill(simd, &x, T::default());
    }
    let (x, w, y) = (Inputs(x), Taps(w), Outputs(y));
    let matrices = (&[x][..], y, Some(w));
    match pass {
        ConvPass::Output => each_run(simd, window, matrices, Forward(x, w, y, 0)),
        ConvPass::Input => each_run(simd, window, matrices, ToInput(x, w, y)),
        ConvPass::Kernel => each_run(simd, window, matrices, ToKernel(x, w, y)),
    }
}

/// The number is that of the tap which comes first: the kernel's first, or its last.
#[derive(Clone, Copy)]
struct Forward<'a, T>(Inputs<'a, T>, Taps<'a, T>, Outputs<'a, T>, usize);

impl<T: Real> Operation<T> for Forward<'_, T> {
    const EIGHT: bool = true;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        let (Self(x, w, y, first), mut sums) = (self, run.zeros());
        each_tap!(run, |tap, source| {
            let weight = run.tap(w, first.abs_diff(tap));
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
