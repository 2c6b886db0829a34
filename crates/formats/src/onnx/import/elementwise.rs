//! Functions of single elements.

use cinetik_core::{Result, ensure, failed};
use cinetik_graph::next_random_seed;
use cinetik_graph::primitives::Elementwise::{self, *};
use cinetik_graph::primitives::{Distribution, Random};

use super::node::Node;
use super::tensor::Tensor;
use crate::onnx::tensor::{BOOL, INT32, INT64, float_type_of};

#[rustfmt::skip]
const PRIMITIVES: &[(&str, Elementwise)] = &[
    ("Abs", Abs), ("Acos", Acos), ("Add", Plus), ("And", ElementTimes), ("Asin", Asin), ("Asinh", Asinh),
    ("Atan", Atan), ("Atanh", Atanh), ("Cos", Cos), ("Cosh", Cosh), ("Equal", Equal), ("Exp", Exp), ("Floor", Floor),
    ("Greater", Greater), ("GreaterOrEqual", GreaterEqual), ("Less", Less), ("LessOrEqual", LessEqual), ("Log", Log),
    ("Mul", ElementTimes), ("Neg", Negate), ("Reciprocal", Reciprocal), ("Relu", ReLU), ("Sigmoid", StableSigmoid),
    ("Sin", Sin), ("Sinh", Sinh), ("Sqrt", Sqrt), ("Sub", Minus), ("Tan", Tan), ("Tanh", Tanh), ("Where", Select),
    ("Xor", NotEqual),
];

pub fn translate(node: &Node) -> Result<Option<Tensor>> {
    if matches!(node.op(), "Add" | "Sub" | "Mul" | "Neg" | "Pow" | "Sum") {
        let x = node.input(0)?;
        ensure!(x.is_float() || [INT32, INT64].contains(&x.element), "integers that may wrap around are not supported");
    }
    if let Some(&(_, op)) = PRIMITIVES.iter().find(|known| known.0 == node.op()) {
        return Tensor::map(op, &node.inputs()?).map(Some);
    }
    let of_one: fn(&Node, Tensor) -> Result<Tensor> = match node.op() {
        "Acosh" => |_, x| x.mul(&x)?.sub(1.0)?.then(Sqrt)?.add(&x)?.then(Log),
        "Cast" => |node, x| converted(&x, node.int("to", 0) as i32),
        "CastLike" => |node, x| converted(&x, node.input(1)?.element),
        "Ceil" => |_, x| x.then(Negate)?.then(Floor)?.then(Negate),
        "Celu" => |node, x| {
            let alpha = node.float("alpha", 1.0);
            x.div(alpha)?.then(ELU)?.mul(alpha)
        },
        "Clip" => clip,
        "Div" => |node, x| if x.is_float() { x.div(&node.input(1)?) } else { quotient(&x, &node.input(1)?) },
        "Dropout" => dropout,
        "Elu" => |node, x| exponential_unit(&x, node.float("alpha", 1.0)),
        "Erf" => |_, x| erf(&x),
        "Gelu" => gelu,
        "HardSigmoid" => |node, x| x.mul(node.float("alpha", 0.2))?.add(node.float("beta", 0.5))?.max(0.0)?.min(1.0),
        "HardSwish" => |_, x| x.mul(1.0 / 6.0)?.add(0.5)?.max(0.0)?.min(1.0)?.mul(&x),
        "Identity" => |_, x| Ok(x),
        "IsNaN" => |_, x| Tensor::map(NotEqual, &[x.clone(), x]),
        "LeakyRelu" => |node, x| x.less(0.0)?.select(&x.mul(node.float("alpha", 0.01))?, &x),
        "Max" => |node, x| node.inputs()?[1..].iter().try_fold(x, |x, y| x.max(y)),
        "Mean" => |node, x| node.inputs()?[1..].iter().try_fold(x, |x, y| x.add(y))?.div(node.count() as f64),
        "Min" => |node, x| node.inputs()?[1..].iter().try_fold(x, |x, y| x.min(y)),
        "Mish" => |_, x| softplus(&x)?.then(Tanh)?.mul(&x),
        "Not" => |_, x| x.equal(0.0),
        "Or" => |node, x| x.max(&node.input(1)?),
        "Pow" => |node, x| converted(&x.pow(&node.input(1)?)?.typed(1), x.element),
        "PRelu" => |node, x| x.less(0.0)?.select(&x.mul(&node.input(1)?)?, &x),
        "RandomNormalLike" | "RandomUniformLike" => random,
        "Round" => |_, x| {
            // Halves go to the even side.
            let (up, is_half) = (x.add(0.5)?.then(Floor)?, x.sub(&x.then(Floor)?)?.equal(0.5)?);
            is_half.select(&up.mul(0.5)?.then(Floor)?.mul(2.0)?, &up)
        },
        "Selu" => |node, x| {
            exponential_unit(&x, node.float("alpha", 1.673_263_192_176_818_8))?
                .mul(node.float("gamma", 1.050_701_022_148_132_3))
        },
        "Sign" => |_, x| Ok(x.greater(0.0)?.sub(&x.less(0.0)?)?.typed(x.element)),
        "Softplus" => |_, x| softplus(&x),
        "Softsign" => |_, x| x.div(&x.then(Abs)?.add(1.0)?),
        "Sum" => |node, x| node.inputs()?[1..].iter().try_fold(x, |x, y| x.add(y)),
        "Swish" => |node, x| x.mul(node.float("alpha", 1.0))?.then(StableSigmoid)?.mul(&x),
        "ThresholdedRelu" => |node, x| x.greater(node.float("alpha", 1.0))?.select(&x, 0.0),
        _ => return Ok(None),
    };
    of_one(node, node.input(0)?).map(Some)
}

/// `x` as ONNX's type `element`.
pub fn converted(x: &Tensor, element: i32) -> Result<Tensor> {
    const BFLOAT16: i32 = 16;
    Ok(match float_type_of(element)? {
        Some(data_type) if element != BFLOAT16 => x.cast(data_type)?,
        _ if element == x.element => x.clone(),
        _ if element == BOOL => Tensor::map(NotEqual, &[x.clone(), x.context.number(0.0)?])?,
        _ if ![INT32, INT64].contains(&element) => {
            return Err(failed!("casts to element type {element} are not supported"));
        }
        _ if x.is_float() => x.less(0.0)?.select(&x.then(Negate)?.then(Floor)?.then(Negate)?, &x.then(Floor)?)?,
        _ => x.clone(),
    }
    .typed(element))
}

/// Divides integers, towards zero. The added half keeps a rounded reciprocal from falling short.
fn quotient(x: &Tensor, y: &Tensor) -> Result<Tensor> {
    let size = x.then(Abs)?.add(0.5)?.div(&y.then(Abs)?)?.then(Floor)?;
    x.mul(y)?.less(0.0)?.select(&size.then(Negate)?, &size)
}

fn softplus(x: &Tensor) -> Result<Tensor> {
    Tensor::map(LogPlus, &[x.clone(), x.context.number(0.0)?])
}

fn exponential_unit(x: &Tensor, alpha: f64) -> Result<Tensor> {
    if alpha == 1.0 { x.then(ELU) } else { x.less(0.0)?.select(&x.then(ELU)?.mul(alpha)?, x) }
}

/// Formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
fn erf(x: &Tensor) -> Result<Tensor> {
    const COEFFICIENTS: [f64; 5] = [1.061_405_429, -1.453_152_027, 1.421_413_741, -0.284_496_736, 0.254_829_592];
    let sign = x.less(0.0)?.select(-1.0, 1.0)?;
    let t = x.mul(&sign)?.mul(0.327_591_1)?.add(1.0)?.then(Reciprocal)?;
    let series = COEFFICIENTS[1..].iter().try_fold(t.mul(COEFFICIENTS[0])?, |sum, &next| sum.add(next)?.mul(&t))?;
    series.mul(&x.mul(x)?.then(Negate)?.then(Exp)?)?.then(Negate)?.add(1.0)?.mul(&sign)
}

fn gelu(node: &Node, x: Tensor) -> Result<Tensor> {
    use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
    let step = match node.text("approximate", "none") {
        "tanh" => x.mul(&x)?.mul(0.044_715)?.add(1.0)?.mul(&x)?.mul(FRAC_2_PI.sqrt())?.then(Tanh)?,
        _ => erf(&x.mul(FRAC_1_SQRT_2)?)?,
    };
    step.add(1.0)?.mul(0.5)?.mul(&x)
}

fn clip(node: &Node, x: Tensor) -> Result<Tensor> {
    let bound = |name, index| match node.attribute(name) {
        Some(_) => x.context.number(node.float(name, 0.0)).map(Some),
        None => node.optional(index),
    };
    let raised = bound("min", 1)?.map_or(Ok(x.clone()), |low| x.max(&low))?;
    bound("max", 2)?.map_or(Ok(raised.clone()), |high| raised.min(&high))
}

/// It drops whenever the model is trained.
fn dropout(node: &Node, x: Tensor) -> Result<Tensor> {
    ensure!(node.number("training_mode", 2)?.unwrap_or(0.0) == 0.0, "dropout outside training is not supported");
    let seed = node.attribute("seed").and_then(|seed| seed.int).map_or_else(next_random_seed, |seed| seed as u64);
    x.apply(Random::dropout(node.number("ratio", 1)?.unwrap_or(0.5), seed)?, x.dims.clone())
}

fn random(node: &Node, x: Tensor) -> Result<Tensor> {
    let distribution = match node.op() {
        "RandomNormalLike" => Distribution::Normal { mean: node.float("mean", 0.0), scale: node.float("scale", 1.0) },
        _ => Distribution::Uniform { low: node.float("low", 0.0), high: node.float("high", 1.0) },
    };
    let seed = node.attribute("seed").and_then(|seed| seed.float).map_or_else(next_random_seed, |seed| seed as u64);
    let like = converted(&x, node.int("dtype", x.element.into()) as i32)?;
    like.apply(Random::Draw { distribution, tensor: None, seed }, x.dims.clone())
}
