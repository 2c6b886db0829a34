//! What evaluation reports.
#![allow(non_snake_case, reason = "the parameters have CNTK's names")]

use cinetik_core::{Axis, ensure};

use super::losses::dot;
use super::reductions::reduced;
use super::{equal, greater_equal, not_equal};
use crate::primitives::{Alignment, Criterion, Editing, Ranking, Reducer, Shares, require};
use crate::table::ops;
use crate::{Function, Operand, Variable};

ops! {
    in "metrics";

    /// 0 if the highest score of `output_vector` along `axis` is that of the one-hot `target_vector`, or else 1.
    ///
    /// With an axis other than -1 it is the mean over a sample. With `topN` above 1 it is one number for the minibatch:
    /// how many samples' labels are not among their `topN` highest scores.
    pub fn classification_error(
        output_vector: Variable, target_vector: Variable; axis: Option<Axis> = -1, topN: usize = 1, name: String
    ) {
        let axis = axis.unwrap_or(Axis::AllStatic);
        ensure!(topN > 0, "classification_error: topN must be 1 or more");
        if topN > 1 {
            require!(axis == Axis::Static(-1), "classification_error: topN above 1 spans the sample, not {axis}");
            let operands = [output_vector, target_vector, (topN as f64).into_variable()?];
            return Function::primitive(Criterion::ClassificationError, operands, &name);
        }
        Function::block_of("ClassificationError", [output_vector, target_vector], &name, |[scores, labels]| {
            if axis == Axis::Static(-1) {
                return 1.0 - dot(Function::primitive(Shares::LastAxisHardmax, [scores.clone()], ""), labels)?;
            }
            let differences = not_equal(labels, equal(scores, reduced(Reducer::Max, scores, &axis)));
            reduced(Reducer::Mean, greater_equal(reduced(Reducer::Sum, differences, &axis), 1.0), &Axis::AllStatic)
        })
    }

    /// One number for the minibatch: the edits that turn each sequence of `input_a` into that of `input_b`, for each
    /// token of `input_b`, times the steps of `input_a`. A step's token is the position of its largest element.
    ///
    /// The penalties choose which edits are made. `squashInputs` merges runs of a token before `tokensToIgnore` go.
    pub fn edit_distance_error(
        input_a: Variable, input_b: Variable;
        subPen: f64 = 1.0, delPen: f64 = 1.0, insPen: f64 = 1.0, squashInputs: bool, tokensToIgnore: Vec<usize>, name: String
    ) {
        let (substitution, deletion, insertion) = (subPen, delPen, insPen);
        let editing = Editing { substitution, deletion, insertion, squash: squashInputs, ignored: tokensToIgnore };
        Function::primitive(Alignment::EditDistance(editing), [input_a, input_b], &name)
    }

    /// One number for the minibatch: 100 for each sample, times the groups' mean ratio of the gain of the sample with
    /// the highest score `output` to the largest gain.
    ///
    /// The samples of one `group` must follow one another, in order of falling `gain`.
    pub fn ndcg_at_1(output: Variable, gain: Variable, group: Variable; name: String) {
        Function::primitive(Ranking::NdcgAtOne, [output, gain, group], &name)
    }
}
