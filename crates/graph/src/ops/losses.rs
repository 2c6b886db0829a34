//! What training makes small.

use cinetik_core::{Axis, Result};

use super::composite::rank_of;
use super::reductions::reduced;
use super::{log, negate, reduce_sum, square};
use crate::primitives::{Criterion, Product, Ranking, Reducer};
use crate::table::ops;
use crate::{Function, Operand, Variable};

ops! {
    in "losses";

    /// The cross-entropy of the probabilities `target_vector` and the softmax of `output_vector` along `axis`.
    ///
    /// With no axis it spans the whole sample.
    pub fn cross_entropy_with_softmax(output_vector: Variable, target_vector: Variable; axis: Option<Axis> = -1, name: String) {
        let axis = axis.unwrap_or(Axis::AllStatic);
        Function::block_of("CrossEntropyWithSoftmax", [output_vector, target_vector], &name, |[scores, labels]| {
            let expected = if axis == Axis::Static(-1) { dot(scores, labels) } else { reduced(Reducer::Sum, labels * scores, &axis) }?;
            reduced(Reducer::LogSum, scores, &axis) - expected
        })
    }

    /// The sum of a sample's squared differences.
    pub fn squared_error(output: Variable, target: Variable; name: String) {
        Function::block_of("SquaredError", [output, target], &name, |[output, target]| {
            reduced(Reducer::Sum, square(output - target), &Axis::AllStatic)
        })
    }

    /// `-(target * log(output) + (1 - target) * log(1 - output))` for each element, with 1e-6 added in each logarithm.
    pub fn binary_cross_entropy(output: Variable, target: Variable; name: String) {
        // CNTK rounds both constants to f32, whatever the type of the operands.
        const MARGIN: f32 = 1e-6;
        Function::block_of("BinaryCrossEntropy", [output, target], &name, |[output, target]| {
            let (hit, miss) = ((target * log(f64::from(MARGIN) + output))?, ((1.0 - target)? * log(f64::from(1.0 + MARGIN) - output))?);
            negate(hit + miss)
        })
    }

    /// One number for the minibatch: its binary cross-entropies times `weight`, summed and divided by the mean weight.
    ///
    /// As in CNTK, the gradient is not divided.
    pub fn weighted_binary_cross_entropy(output: Variable, target: Variable, weight: Variable; name: String) {
        Function::primitive(Criterion::Logistic, [output, target, weight], &name)
    }

    /// The cosine of the angle between two samples, and 0 if one is all zeros.
    pub fn cosine_distance(x: Variable, y: Variable; name: String) {
        Function::primitive(Criterion::Cosine, [x, y], &name)
    }

    /// The cosine of each sample of `x` with that of `y`, then with `num_negative_samples` others of `y`.
    ///
    /// Those start `shift` samples later in the minibatch, whose first sample follows its last.
    pub fn cosine_distance_with_negative_samples(x: Variable, y: Variable, shift: usize, num_negative_samples: usize; name: String) {
        let [shift, count] = [shift, num_negative_samples].map(|number| (number as f64).into_variable());
        Function::primitive(Criterion::CosineWithNegatives { shift_and_count: None }, [x, y, shift?, count?], &name)
    }

    /// One minus the soft F-measure, in which `beta` weighs recall against precision: for each channel of an image, or
    /// else for the whole sample.
    pub fn fmeasure(output: Variable, target: Variable; beta: f64 = 1.0) {
        let axes = if rank_of(&target) == Some(3) { vec![1.into(), 2.into()] } else { vec![Axis::AllStatic] };
        let total = |x: Variable| reduce_sum::with().axis(&axes[..]).of(x);
        let hits = total((&output * &target).into_variable()?)?;
        1.0 - (((1.0 + beta * beta) * hits)? / ((beta * beta * total(target)?)? + total(output)))?
    }

    /// One number for the minibatch: 100 for each sample, times one minus the mean NDCG of the groups, when ordered by
    /// the scores `output`. Its gradient is that of LambdaRank.
    ///
    /// The samples of one `group` must follow one another, in order of falling `gain`.
    pub fn lambda_rank(output: Variable, gain: Variable, group: Variable; name: String) {
        Function::primitive(Ranking::LambdaRank, [output, gain, group], &name)
    }
}

/// The sum of products along the last axis, which must have one length in both.
pub(super) fn dot(x: impl Operand, y: impl Operand) -> Result<Function> {
    Function::primitive(Product::Dot, [x.into_variable()?, y.into_variable()?], "")
}
