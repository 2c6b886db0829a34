//! Pooling, with vectors along the channels.

use cinetik_ir::{Pooling, Window};
use fearless_simd::prelude::*;

use super::runs::{Inputs, Operation, Outputs, Run, each_run, each_tap};
use crate::Matrix;
use crate::real::{Real, Vector, splat};

pub fn pool<S: Simd, T: Real>(simd: S, kind: Pooling, window: &Window, [out, x, values]: [Matrix<T>; 3]) {
    let (large, small) = if matches!(kind, Pooling::Sum | Pooling::Pick) { (values, out) } else { (out, values) };
    let (x, large, small) = (Inputs(x), Inputs(large), Outputs(small));
    match kind {
        Pooling::Sum => each_run(simd, window, (&[large], small, None), Sum(large, small)),
        Pooling::Spread => each_run(simd, window, (&[large], small, None), Spread(large, small)),
        Pooling::Pick => each_run(simd, window, (&[x, large], small, None), Pick(x, large, small)),
        Pooling::Place => each_run(simd, window, (&[x, large], small, None), Place(x, large, small)),
    }
}

#[derive(Clone, Copy)]
struct Sum<'a, T>(Inputs<'a, T>, Outputs<'a, T>);

impl<T: Real> Operation<T> for Sum<'_, T> {
    const EIGHT: bool = false;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        let mut sums = run.zeros();
        each_tap!(run, |_, source| for (p, sum) in sums.iter_mut().enumerate() {
            *sum += run.input(self.0, source, p);
        });
        run.set_outputs(self.1, sums);
    }
}

#[derive(Clone, Copy)]
struct Spread<'a, T>(Inputs<'a, T>, Outputs<'a, T>);

impl<T: Real> Operation<T> for Spread<'_, T> {
    const EIGHT: bool = false;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        let terms = run.terms(self.1);
        each_tap!(run, |_, source| for (p, &term) in terms.iter().enumerate() {
            run.add_to_input(self.0, source, p, term);
        });
    }
}

/// For each window and channel, the one of `values` where `x` has its first maximum, or without them that tap.
#[inline(always)]
fn at_first_maximum<S: Simd, T: Real, const P: usize, const WHOLE: bool>(
    run: Run<S, T, P, WHOLE>,
    x: Inputs<T>,
    values: Option<Inputs<T>>,
) -> [Vector<S, T>; P] {
    let (mut best, mut results, mut started) = (run.zeros(), run.zeros(), false);
    each_tap!(run, |tap, source| {
        let number = splat::<S, T>(run.simd, tap as i64 as f64);
        for p in 0..P {
            let here = run.input(x, source, p);
            let with = if let Some(values) = values { run.input(values, source, p) } else { number };
            let is_more = here.simd_gt(best[p]);
            (best[p], results[p]) =
                if started { (is_more.select(here, best[p]), is_more.select(with, results[p])) } else { (here, with) };
        }
        started = true;
    });
    results
}

#[derive(Clone, Copy)]
struct Pick<'a, T>(Inputs<'a, T>, Inputs<'a, T>, Outputs<'a, T>);

impl<T: Real> Operation<T> for Pick<'_, T> {
    const EIGHT: bool = false;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        run.set_outputs(self.2, at_first_maximum(run, self.0, Some(self.1)));
    }
}

#[derive(Clone, Copy)]
struct Place<'a, T>(Inputs<'a, T>, Inputs<'a, T>, Outputs<'a, T>);

impl<T: Real> Operation<T> for Place<'_, T> {
    const EIGHT: bool = false;

    #[inline(always)]
    fn run<S: Simd, const P: usize, const WHOLE: bool>(self, run: Run<S, T, P, WHOLE>) {
        let Self(x, out, values) = self;
        let (taps, terms, zero) = (at_first_maximum(run, x, None), run.terms(values), splat::<S, T>(run.simd, 0.0));
        each_tap!(run, |tap, source| for p in 0..P {
            let term = taps[p].simd_eq(splat::<S, T>(run.simd, tap as i64 as f64)).select(terms[p], zero);
            run.add_to_input(out, source, p, term);
        });
    }
}
