//! Tensors of random numbers, drawn anew in each pass.

use cinetik_core::{DataType, Result, Shape};

use super::composite::chosen;
use crate::primitives::{Distribution, Random};
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    in "random";

    /// Numbers spread evenly between `low` and `high`.
    pub fn uniform(shape: Shape; dtype: Option<DataType>, low: f64, high: f64 = 1.0, seed: Option<usize>, name: String) {
        shaped(Distribution::Uniform { low, high }, shape, dtype, seed, &name)
    }

    /// Like `uniform`, with the shape, element type and dynamic axes of `x`.
    pub fn uniform_like(x: Variable; low: f64, high: f64 = 1.0, seed: Option<usize>, name: String) {
        like(Distribution::Uniform { low, high }, x, seed, &name)
    }

    /// Normally distributed numbers with standard deviation `scale`.
    pub fn normal(shape: Shape; dtype: Option<DataType>, mean: f64, scale: f64 = 1.0, seed: Option<usize>, name: String) {
        shaped(Distribution::Normal { mean, scale }, shape, dtype, seed, &name)
    }

    /// Like `normal`, with the shape, element type and dynamic axes of `x`.
    pub fn normal_like(x: Variable; mean: f64, scale: f64 = 1.0, seed: Option<usize>, name: String) {
        like(Distribution::Normal { mean, scale }, x, seed, &name)
    }

    /// Numbers from the Gumbel distribution with mode `loc`.
    pub fn gumbel(shape: Shape; dtype: Option<DataType>, loc: f64, scale: f64 = 1.0, seed: Option<usize>, name: String) {
        shaped(Distribution::Gumbel { location: loc, scale }, shape, dtype, seed, &name)
    }

    /// Like `gumbel`, with the shape, element type and dynamic axes of `x`.
    pub fn gumbel_like(x: Variable; loc: f64, scale: f64 = 1.0, seed: Option<usize>, name: String) {
        like(Distribution::Gumbel { location: loc, scale }, x, seed, &name)
    }

    /// Ones with probability `mean`, and zeros otherwise.
    pub fn bernoulli(shape: Shape; dtype: Option<DataType>, mean: f64 = 0.5, seed: Option<usize>, name: String) {
        shaped(Distribution::Bernoulli { mean }, shape, dtype, seed, &name)
    }

    /// Like `bernoulli`, with the shape, element type and dynamic axes of `x`.
    pub fn bernoulli_like(x: Variable; mean: f64 = 0.5, seed: Option<usize>, name: String) {
        like(Distribution::Bernoulli { mean }, x, seed, &name)
    }
}

fn shaped(
    distribution: Distribution,
    shape: Shape,
    data_type: Option<DataType>,
    seed: Option<usize>,
    name: &str,
) -> Result<Function> {
    let tensor = Some((shape, data_type.unwrap_or_default()));
    Function::primitive(Random::Draw { distribution, tensor, seed: chosen(seed) }, [], name)
}

fn like(distribution: Distribution, x: Variable, seed: Option<usize>, name: &str) -> Result<Function> {
    Function::primitive(Random::Draw { distribution, tensor: None, seed: chosen(seed) }, [x], name)
}
