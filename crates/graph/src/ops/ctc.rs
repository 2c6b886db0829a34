//! Connectionist temporal classification (CTC).
#![allow(non_snake_case, reason = "the parameters have CNTK's names")]

use crate::primitives::{Alignment, Elementwise};
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// Marks `labels` as the graph for `forward_backward`.
    ///
    /// They are one-hot, with a step for each frame: 2 where a label starts, and 1 where it goes on.
    pub fn labels_to_graph(labels: Variable; name: String) {
        Function::primitive(Elementwise::LabelsToGraph, [labels], &name)
    }

    /// The CTC loss of the minibatch, from the scores `features` before their softmax.
    ///
    /// If `delayConstraint` is 0 or more, a label must come within that many frames of the start of the next. A
    /// sequence that is too short for its labels has an infinite loss and no gradient.
    pub fn forward_backward(graph: Variable, features: Variable, blankTokenId: usize; delayConstraint: isize = -1, name: String) {
        let op = Alignment::Ctc { blank: blankTokenId, delay: delayConstraint.try_into().ok() };
        Function::primitive(op, [graph, features], &name)
    }
}
