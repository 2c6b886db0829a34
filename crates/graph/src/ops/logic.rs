//! Comparisons and choices. True is 1 and false is 0.

use cinetik_core::Result;

use super::composite::binary;
use crate::primitives::Elementwise;
use crate::table::ops;
use crate::{Function, Operand, Variable};

ops! {
    /// 1 where `left == right`, and 0 elsewhere.
    pub fn equal(left: Variable, right: Variable; name: String) {
        binary(Elementwise::Equal, left, right, &name)
    }

    /// 1 where `left != right`, and 0 elsewhere.
    pub fn not_equal(left: Variable, right: Variable; name: String) {
        binary(Elementwise::NotEqual, left, right, &name)
    }

    /// 1 where `left < right`, and 0 elsewhere.
    pub fn less(left: Variable, right: Variable; name: String) {
        binary(Elementwise::Less, left, right, &name)
    }

    /// 1 where `left <= right`, and 0 elsewhere.
    pub fn less_equal(left: Variable, right: Variable; name: String) {
        binary(Elementwise::LessEqual, left, right, &name)
    }

    /// 1 where `left > right`, and 0 elsewhere.
    pub fn greater(left: Variable, right: Variable; name: String) {
        binary(Elementwise::Greater, left, right, &name)
    }

    /// 1 where `left >= right`, and 0 elsewhere.
    pub fn greater_equal(left: Variable, right: Variable; name: String) {
        binary(Elementwise::GreaterEqual, left, right, &name)
    }

    /// `value_if_true` where `flag` is not 0, and `value_if_false` elsewhere.
    pub fn element_select(flag: Variable, value_if_true: Variable, value_if_false: Variable; name: String) {
        Function::primitive(Elementwise::Select, [flag, value_if_true, value_if_false], &name)
    }

    /// `x`, kept between two bounds. Only `x` gets a gradient, where it is within them or on one.
    pub fn clip(x: Variable, min_value: Variable, max_value: Variable; name: String) {
        Function::primitive(Elementwise::Clip, [x, min_value, max_value], &name)
    }

    /// The larger of two tensors, element by element. On a tie the gradient goes to `right`.
    pub fn element_max(left: Variable, right: Variable; name: String) {
        Function::block_of("ElementMax", [left, right], &name, |[x, y]| element_select(greater(x, y), x, y))
    }

    /// The smaller of two tensors, element by element. On a tie the gradient goes to `right`.
    pub fn element_min(left: Variable, right: Variable; name: String) {
        Function::block_of("ElementMin", [left, right], &name, |[x, y]| element_select(less(x, y), x, y))
    }

    /// 1 where both are above 0, and 0 elsewhere.
    pub fn element_and(x: Variable, y: Variable; name: String) {
        connective("And", [x, y], &name, |x, y, _| x * y)
    }

    /// 1 where either is above 0, and 0 elsewhere.
    pub fn element_or(x: Variable, y: Variable; name: String) {
        connective("Or", [x, y], &name, |x, y, zero| greater(x + y, zero))
    }

    /// 1 where just one is above 0, and 0 elsewhere.
    pub fn element_xor(x: Variable, y: Variable; name: String) {
        connective("Xor", [x, y], &name, |x, y, _| not_equal(x, y))
    }

    /// 0 where `x` is above 0, and 1 elsewhere.
    pub fn element_not(x: Variable; name: String) {
        Function::block_of("Not", [x], &name, |[x]| super::plus(-greater(x, 0.0)?, 1.0))
    }
}

/// Joins the truth values of two operands. `join` also gets the constant 0.
fn connective(
    op_name: &str,
    operands: [Variable; 2],
    name: &str,
    join: fn(Function, Function, &Variable) -> Result<Function>,
) -> Result<Function> {
    let zero = 0.0.into_variable()?;
    Function::block_of(op_name, operands, name, |[x, y]| join(greater(x, &zero)?, greater(y, &zero)?, &zero))
}
