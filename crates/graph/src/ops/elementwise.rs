use crate::primitives::Elementwise;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// The sum of two tensors, element by element and with broadcasting.
    pub fn plus(left: Variable, right: Variable; name: String) {
        Function::primitive(Elementwise::Plus, [left, right], &name)
    }

    /// The difference of two tensors, element by element and with broadcasting.
    pub fn minus(left: Variable, right: Variable; name: String) {
        Function::primitive(Elementwise::Minus, [left, right], &name)
    }

    /// The product of two tensors, element by element and with broadcasting.
    pub fn element_times(left: Variable, right: Variable; name: String) {
        Function::primitive(Elementwise::ElementTimes, [left, right], &name)
    }

    /// The quotient of two tensors, element by element and with broadcasting. Division by 0 gives 0.
    pub fn element_divide(left: Variable, right: Variable; name: String) {
        Function::block_of("ElementDivide", [left, right], &name, |[left, right]| left * reciprocal(right))
    }

    /// `1 / x`, and 0 where `x` is 0.
    pub fn reciprocal(x: Variable; name: String) {
        Function::primitive(Elementwise::Reciprocal, [x], &name)
    }

    /// `-x`.
    pub fn negate(x: Variable; name: String) {
        Function::primitive(Elementwise::Negate, [x], &name)
    }

    /// The logistic function, `1 / (1 + exp(-x))`.
    pub fn sigmoid(x: Variable; name: String) {
        Function::primitive(Elementwise::StableSigmoid, [x], &name)
    }

    /// The hyperbolic tangent.
    pub fn tanh(x: Variable; name: String) {
        Function::primitive(Elementwise::Tanh, [x], &name)
    }

    /// `max(x, 0)`. The gradient at 0 is 0.
    pub fn relu(x: Variable; name: String) {
        Function::primitive(Elementwise::ReLU, [x], &name)
    }

    /// `x` itself, under another name.
    pub fn alias(x: Variable; name: String) {
        Function::primitive(Elementwise::NoOp, [x], &name)
    }
}
