//! Circular and hyperbolic functions. Angles are in radians.

use crate::primitives::Elementwise;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    /// The sine of an angle in radians.
    pub fn sin(x: Variable; name: String) {
        Function::primitive(Elementwise::Sin, [x], &name)
    }

    /// The cosine of an angle in radians.
    pub fn cos(x: Variable; name: String) {
        Function::primitive(Elementwise::Cos, [x], &name)
    }

    /// The tangent of an angle in radians.
    pub fn tan(x: Variable; name: String) {
        Function::primitive(Elementwise::Tan, [x], &name)
    }

    /// The inverse of `sin`.
    pub fn asin(x: Variable; name: String) {
        Function::primitive(Elementwise::Asin, [x], &name)
    }

    /// The inverse of `cos`.
    pub fn acos(x: Variable; name: String) {
        Function::primitive(Elementwise::Acos, [x], &name)
    }

    /// The inverse of `tan`.
    pub fn atan(x: Variable; name: String) {
        Function::primitive(Elementwise::Atan, [x], &name)
    }

    /// The hyperbolic sine.
    pub fn sinh(x: Variable; name: String) {
        Function::primitive(Elementwise::Sinh, [x], &name)
    }

    /// The hyperbolic cosine.
    pub fn cosh(x: Variable; name: String) {
        Function::primitive(Elementwise::Cosh, [x], &name)
    }

    /// The hyperbolic tangent.
    pub fn tanh(x: Variable; name: String) {
        Function::primitive(Elementwise::Tanh, [x], &name)
    }

    /// The inverse of `sinh`.
    pub fn asinh(x: Variable; name: String) {
        Function::primitive(Elementwise::Asinh, [x], &name)
    }

    /// The inverse of `tanh`.
    pub fn atanh(x: Variable; name: String) {
        Function::primitive(Elementwise::Atanh, [x], &name)
    }
}
