use crate::primitives::{RnnCell, RnnStack};
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// `num_layers` recurrent layers whose weights all lie in one parameter, in cuDNN's order.
    ///
    /// `recurrent_op` is `lstm`, `gru`, `rnnTanh` or `rnnReLU`. If `weights` has an inferred dimension, it gets the
    /// shape that it needs. The two directions of a bidirectional layer are joined, the forward one first.
    pub fn optimized_rnnstack(operand: Variable, weights: Variable, hidden_size: usize, num_layers: usize; bidirectional: bool, recurrent_op: String = "lstm", name: String) {
        let stack = RnnStack { cell: RnnCell::from_name(&recurrent_op)?, hidden_size, layers: num_layers, bidirectional };
        Function::primitive(stack, [operand, weights], &name)
    }
}
