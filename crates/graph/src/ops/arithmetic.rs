//! Arithmetic, element by element and with broadcasting.

use cinetik_core::{Result, ensure};

use super::composite::binary;
use crate::graph::infer::refine;
use crate::primitives::Elementwise;
use crate::table::ops;
use crate::{Block, Function, Operand, Variable};

ops! {
    /// The sum of two tensors, element by element and with broadcasting.
    pub fn plus(left: Variable, right: Variable; name: String) {
        binary(Elementwise::Plus, left, right, &name)
    }

    /// The difference of two tensors, element by element and with broadcasting.
    pub fn minus(left: Variable, right: Variable; name: String) {
        binary(Elementwise::Minus, left, right, &name)
    }

    /// The product of two tensors, element by element and with broadcasting.
    pub fn element_times(left: Variable, right: Variable; name: String) {
        binary(Elementwise::ElementTimes, left, right, &name)
    }

    /// The quotient of two tensors, element by element and with broadcasting. Division by 0 gives 0.
    pub fn element_divide(left: Variable, right: Variable; name: String) {
        // A number takes its element type here, as the reciprocal does not see `left`.
        refine(&right, &right.ty().with_data_type(left.data_type()))?;
        Function::block_of("ElementDivide", [left, right], &name, |[left, right]| left * reciprocal(right))
    }

    /// The sum of all `operands`, element by element and with broadcasting.
    pub fn sum(operands: Vec<Variable>; name: String) {
        total("Sum", operands, &name, Ok)
    }

    /// The mean of all `operands`, element by element and with broadcasting.
    pub fn mean(operands: Vec<Variable>; name: String) {
        let count = operands.len() as f64;
        total("Mean", operands, &name, |sum| sum / count)
    }

    /// `-x`.
    pub fn negate(x: Variable; name: String) {
        Function::primitive(Elementwise::Negate, [x], &name)
    }

    /// The absolute value. The gradient at 0 is 0.
    pub fn abs(x: Variable; name: String) {
        Function::primitive(Elementwise::Abs, [x], &name)
    }

    /// `1 / x`, and 0 where `x` is 0.
    pub fn reciprocal(x: Variable; name: String) {
        Function::primitive(Elementwise::Reciprocal, [x], &name)
    }

    /// The square root, and 0 where `x` is negative.
    pub fn sqrt(x: Variable; name: String) {
        Function::primitive(Elementwise::Sqrt, [x], &name)
    }

    /// `base` to the power of `exponent`. Every power of 0 is 0, except the zeroth.
    pub fn pow(base: Variable, exponent: Variable; name: String) {
        binary(Elementwise::Pow, base, exponent, &name)
    }

    /// The exponential function.
    pub fn exp(x: Variable; name: String) {
        Function::primitive(Elementwise::Exp, [x], &name)
    }

    /// The natural logarithm, and -85.1 where `x` is less than 1e-37.
    pub fn log(x: Variable; name: String) {
        Function::primitive(Elementwise::Log, [x], &name)
    }

    /// `log(exp(left) + exp(right))`, without overflow.
    pub fn log_add_exp(left: Variable, right: Variable; name: String) {
        binary(Elementwise::LogPlus, left, right, &name)
    }

    /// The largest whole number that is not above `arg`.
    pub fn floor(arg: Variable; name: String) {
        Function::primitive(Elementwise::Floor, [arg], &name)
    }

    /// The smallest whole number that is not below `arg`.
    pub fn ceil(arg: Variable; name: String) {
        negate::with().name(name).of(floor(-arg))
    }

    /// The nearest whole number. Halves are rounded up, so -2.5 gives -2.
    pub fn round(arg: Variable; name: String) {
        floor::with().name(name).of(arg + 0.5)
    }

    /// `x * x`.
    pub fn square(x: Variable; name: String) {
        element_times::with().name(name).of(&x, &x)
    }
}

fn total(
    op_name: &str,
    operands: Vec<Variable>,
    name: &str,
    finish: impl FnOnce(Function) -> Result<Function>,
) -> Result<Function> {
    ensure!(!operands.is_empty(), "{op_name} needs at least one operand");
    let placeholders: Vec<_> = operands.iter().map(Variable::stand_in).collect();
    let sum = placeholders[1..].iter().try_fold(placeholders[0].clone(), |sum, next| (sum + next).into_variable())?;
    let sum = sum.owner().map_or_else(|| super::alias(&sum), Ok)?;
    Block::new(op_name, &finish(sum)?, placeholders)?.apply(operands, name, None)
}
