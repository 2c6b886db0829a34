//! Activation functions.

use cinetik_core::{Axis, Dictionary, Result};

use super::composite::composite;
use super::reductions::reduced;
use super::{abs, element_max, element_min, element_select, exp, less, log_add_exp, reciprocal, stop_gradient};
use crate::primitives::{Elementwise, Reducer, Shares, require};
use crate::table::ops;
use crate::{Function, Operand, Variable};

ops! {
    /// The logistic function, `1 / (1 + exp(-x))`.
    pub fn sigmoid(x: Variable; name: String) {
        Function::primitive(Elementwise::StableSigmoid, [x], &name)
    }

    /// `max(x, 0)`. The gradient at 0 is 0.
    pub fn relu(x: Variable; name: String) {
        Function::primitive(Elementwise::ReLU, [x], &name)
    }

    /// 1 where `x` is above 0, and -1 elsewhere. The gradient passes where `x` is within 1 of 0.
    pub fn straight_through_impl(x: Variable; name: String) {
        Function::primitive(Elementwise::StraightThrough, [x], &name)
    }

    /// `x`, times `alpha` where it is negative.
    pub fn leaky_relu(x: Variable; alpha: f64 = 0.01, name: String) {
        composite("LeakyReLU", Dictionary::new().with("alpha", alpha), [x], &name, |[x]| below_zero(x, alpha * x))
    }

    /// `x`, times the tensor `alpha` where it is negative.
    pub fn param_relu(alpha: Variable, x: Variable; name: String) {
        Function::block_of("PReLU", [x, alpha], &name, |[x, alpha]| below_zero(x, alpha * x))
    }

    /// `x`, and `alpha * (exp(x) - 1)` where it is negative.
    pub fn elu(x: Variable; alpha: f64 = 1.0, name: String) {
        composite("ELU", Dictionary::new().with("alpha", alpha), [x], &name, |[x]| exponential_unit(x, alpha))
    }

    /// `scale * elu(x, alpha)`, which by default keeps a mean of 0 and a variance of 1 from layer to layer.
    pub fn selu(x: Variable; scale: f64 = 1.050_700_987_355_480_5, alpha: f64 = 1.673_263_242_354_377_2, name: String) {
        let attributes = Dictionary::new().with("alpha", alpha).with("gamma", scale);
        composite("SELU", attributes, [x], &name, |[x]| scale * exponential_unit(x, alpha)?)
    }

    /// `alpha * x + beta`, kept between 0 and 1.
    pub fn hard_sigmoid(x: Variable, alpha: f64, beta: f64; name: String) {
        let attributes = Dictionary::new().with("alpha", alpha as f32).with("beta", beta as f32);
        composite("HardSigmoid", attributes, [x], &name, |[x]| element_max(element_min((x * alpha)? + beta, 1.0), 0.0))
    }

    /// `log(1 + exp(steepness * x)) / steepness`, a smooth `relu`.
    pub fn softplus(x: Variable; steepness: f64 = 1.0, name: String) {
        if steepness == 1.0 {
            return Function::block_of("Softplus", [x], &name, |[x]| log_add_exp(x, 0.0));
        }
        Function::block_of("softplus", [x], &name, |[x]| softplus(steepness * x)? / steepness)
    }

    /// `x / (1 + abs(x))`. As in CNTK, `steepness` has no effect.
    pub fn softsign(x: Variable; steepness: f64 = 1.0, name: String) {
        _ = steepness;
        Function::block_of("Softsign", [x], &name, |[x]| x / (abs(x)? + 1.0))
    }

    /// `exp(x)`, scaled so that it sums to 1 along `axis`, or else over the whole sample.
    pub fn softmax(x: Variable; axis: Option<Axis>, name: String) {
        let Some(axis) = axis.filter(|axis| *axis != Axis::AllStatic) else {
            return Function::primitive(Shares::Softmax, [x], &name);
        };
        require!(matches!(axis, Axis::Static(_)), "softmax spans static axes, not {axis}: see sequence.softmax");
        composite("Softmax", Dictionary::new().with("axis", axis.clone()), [x], &name, |[x]| {
            // The result does not depend on the shift, so that needs no gradient.
            let powers = exp(x - stop_gradient(reduced(Reducer::Max, x, &axis)))?;
            &powers * reciprocal(reduced(Reducer::Sum, &powers, &axis))
        })
    }

    /// The logarithm of `softmax` along `axis`, by default the last, without overflow.
    pub fn log_softmax(x: Variable; axis: Option<Axis>, name: String) {
        let axis = axis.unwrap_or(Axis::Static(-1));
        composite("LogSoftmax", Dictionary::new().with("axis", axis.clone()), [x], &name, |[x]| {
            let shifted = (x - stop_gradient(reduced(Reducer::Max, x, &axis)))?;
            &shifted - super::log(reduced(Reducer::Sum, exp(&shifted), &axis))
        })
    }

    /// 1 at the first maximum of each sample, and 0 elsewhere.
    pub fn hardmax(x: Variable; name: String) {
        Function::primitive(Shares::Hardmax, [x], &name)
    }
}

/// `x`, and `value` where that is negative.
fn below_zero(x: &Variable, value: impl Operand) -> Result<Function> {
    element_select(less(x, 0.0), value, x)
}

fn exponential_unit(x: &Variable, alpha: f64) -> Result<Function> {
    below_zero(x, alpha * Function::primitive(Elementwise::ELU, [x.clone()], "")?)
}
