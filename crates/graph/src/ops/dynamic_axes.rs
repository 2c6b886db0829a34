use crate::primitives::Sequencing;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// `x` with the dynamic axes of `dynamic_axes_as`.
    ///
    /// What has no sequence axis, or sequences of one step, is repeated. Other lengths must agree in each minibatch.
    pub fn reconcile_dynamic_axes(x: Variable, dynamic_axes_as: Variable; name: String) {
        Function::primitive(Sequencing::Reconcile, [x, dynamic_axes_as], &name)
    }

    /// Turns the outermost static axis of `x` into a new sequence axis, cut to `sequence_lengths` if they are given.
    pub fn to_sequence(x: Variable; sequence_lengths: Option<Variable>, sequence_axis_name_prefix: String = "toSequence_", name: String) {
        let inputs: Vec<_> = [x].into_iter().chain(sequence_lengths).collect();
        Function::primitive(Sequencing::ToSequence { prefix: sequence_axis_name_prefix }, inputs, &name)
    }

    /// Turns the outermost static axis of `x` into the sequence axis of `dynamic_axes_like`, cut to its lengths.
    pub fn to_sequence_like(x: Variable, dynamic_axes_like: Variable; name: String) {
        Function::primitive(Sequencing::ToSequenceLike, [x, dynamic_axes_like], &name)
    }

    /// Turns the outermost static axis of `x`, which has no dynamic axes, into the batch axis.
    pub fn to_batch(x: Variable; name: String) {
        Function::primitive(Sequencing::ToBatch, [x], &name)
    }

    /// Turns the batch axis of `x` into a new outermost static axis.
    pub fn unpack_batch(x: Variable; name: String) {
        Function::primitive(Sequencing::UnpackBatch, [x], &name)
    }
}
