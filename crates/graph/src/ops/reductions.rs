use cinetik_core::Axis;

use crate::primitives::Reduce;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// The sum over `axis`, or over all static axes if none is given.
    pub fn reduce_sum(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        let axes = axis.unwrap_or_else(|| vec![Axis::AllStatic]);
        Function::primitive(Reduce { axes, keep_dimensions: keepdims }, [x], &name)
    }
}
