//! Matrix and tensor products.

use super::composite::narrow;
use crate::primitives::Product;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// The matrix product. It sums over all but the last `output_rank` axes of `right`, and as many last axes of `left`.
    ///
    /// If `infer_input_rank_to_map` is 0 or more, an inferred first dimension of `right` grows to cover all but that
    /// many axes of `left`. At -2 the products of each sequence are added up.
    pub fn times(
        left: Variable, right: Variable; output_rank: usize = 1, infer_input_rank_to_map: isize = -1, name: String
    ) {
        let op = Product::Times { output_rank, infer_input_rank_to_map: narrow(infer_input_rank_to_map)? };
        Function::primitive(op, [left, right], &name)
    }

    /// The product of `left` and the transpose of `right`, which is a matrix or a vector that counts as one row.
    pub fn times_transpose(left: Variable, right: Variable; name: String) {
        Function::primitive(Product::TransposeTimes, [left, right], &name)
    }
}
