use crate::primitives::Product;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// The matrix product. It sums over all but the last `output_rank` axes of `right`, and as many last axes of `left`.
    pub fn times(left: Variable, right: Variable; output_rank: usize = 1, infer_input_rank_to_map: isize = -1, name: String) {
        let op = Product::Times { output_rank, infer_input_rank_to_map: infer_input_rank_to_map as i32 };
        Function::primitive(op, [left, right], &name)
    }
}
