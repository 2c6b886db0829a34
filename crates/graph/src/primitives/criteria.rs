//! Losses and metrics that are primitives.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cinetik_core::{Array, Dictionary, Result, Shape, ensure, failed};
use cinetik_ir::{self as ir, Builder, HostContext, HostOp, HostSite, Id, Reduction};

use super::elementwise::log;
use super::geometry::{iota, unify_shapes};
use super::reductions::first_maximum;
use super::{Family, OpCode, Primitive, broadcast_shapes};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type, Variable};

/// All but the cosines give one number for the whole minibatch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Criterion {
    SquaredError,
    CrossEntropyWithSoftmax,
    /// The number of samples whose label is not among the highest scores. A third input says how many those are.
    ClassificationError,
    /// The binary cross-entropy of probabilities and labels, with weights as an optional third input.
    Logistic,
    Cosine,
    /// The cosine of each sample with its counterpart, and then with those of later samples.
    ///
    /// The last two inputs are constants: how much later the first of those is, and how many there are.
    CosineWithNegatives {
        shift_and_count: Option<[usize; 2]>,
    },
}

impl Family for Criterion {
    fn code(&self) -> OpCode {
        match self {
            Self::SquaredError => OpCode::SquaredError,
            Self::CrossEntropyWithSoftmax => OpCode::CrossEntropyWithSoftmax,
            Self::ClassificationError => OpCode::ClassificationError,
            Self::Logistic => OpCode::Logistic,
            Self::Cosine => OpCode::CosDistance,
            Self::CosineWithNegatives { .. } => OpCode::CosDistanceWithNegativeSamples,
        }
    }

    fn read(code: OpCode, _: &Dictionary) -> Result<Option<Self>> {
        let negatives = Self::CosineWithNegatives { shift_and_count: None };
        let all = [Self::SquaredError, Self::CrossEntropyWithSoftmax, Self::ClassificationError, Self::Logistic];
        Ok(all.into_iter().chain([Self::Cosine, negatives]).find(|op| op.code() == code))
    }

    fn arity(&self) -> RangeInclusive<usize> {
        match self {
            Self::ClassificationError | Self::Logistic => 2..=3,
            Self::CosineWithNegatives { .. } => 4..=4,
            _ => 2..=2,
        }
    }

    fn completed(&self, inputs: &[Variable]) -> Result<Option<Primitive>> {
        const MOST: f64 = 65536.0;
        let (Self::CosineWithNegatives { shift_and_count: None }, [_, _, shift, count]) = (self, inputs) else {
            return Ok(None);
        };
        let number = |constant: &Variable| {
            let number = constant.value()?.item()?;
            ensure!((1.0..=MOST).contains(&number), "shift and count must lie between 1 and {MOST}, not at {number}");
            Ok::<_, cinetik_core::Error>(number as usize)
        };
        Ok(Some(Self::CosineWithNegatives { shift_and_count: Some([number(shift)?, number(count)?]) }.into()))
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        if *self == Self::Logistic {
            return broadcast_shapes(inputs).map(|_| vec![Shape::scalar()]);
        }
        let [x, y, rest @ ..] = inputs else { unreachable!("inference has counted the operands") };
        if x.total_size().is_err() || x.total_size().ok() != y.total_size().ok() {
            unify_shapes(x, y)?;
        }
        ensure!(!x.contains(&0), "the samples are empty");
        ensure!(rest.iter().all(|shape| shape.iter().all(|&dim| dim == 1)), "each later operand must be one number");
        Ok(vec![match self {
            Self::CosineWithNegatives { shift_and_count: Some([_, count]) } => (count + 1).into(),
            _ => Shape::scalar(),
        }])
    }

    fn dynamic_axes(&self, inputs: &[Type]) -> Result<DynamicAxes> {
        let is_cosine = matches!(self, Self::Cosine | Self::CosineWithNegatives { .. });
        Ok(if is_cosine { DynamicAxes::common(inputs) } else { DynamicAxes::None })
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        if *self == Self::Logistic {
            return Ok(vec![logistic(b, inputs)]);
        }
        let [x, y] = [0, 1].map(|index| b.reshape(inputs[index], b.ty(inputs[index]).width()));
        let dot = |x, y| b.reduce(Reduction::Sum, b.mul(x, y), &[0]);
        // A vector of zeros has cosine 0 with any other.
        let inverse_length = |x| b.div(1.0, b.sqrt(b.select(dot(x, x), dot(x, x), 1.0)));
        let cosine = |y| b.mul(dot(x, y), b.mul(inverse_length(x), inverse_length(y)));
        let result = match *self {
            Self::SquaredError => b.sum_all(dot(b.sub(x, y), b.sub(x, y))),
            Self::CrossEntropyWithSoftmax => b.sum_all(dot(y, b.sub(b.log_sum_exp(x, &[0]), x))),
            Self::ClassificationError if inputs.get(2).is_none_or(|&top| b.as_constant(top) == Some(1.0)) => {
                b.sum_all(b.sub(1.0, b.equal(first_maximum(b, x, &[0]), first_maximum(b, y, &[0]))))
            }
            Self::ClassificationError => {
                let (classes, label) = (iota(b, b.ty(x).line())?, first_maximum(b, y, &[0]));
                let score = b.reduce(Reduction::Sum, b.select(b.equal(classes, label), x, 0.0), &[0]);
                let is_ahead = b.select(b.less(classes, label), b.less_equal(score, x), b.less(score, x));
                let allowed = inputs.get(2).map_or(b.constant(1.0), |&top| b.reshape(top, []));
                b.sum_all(b.less_equal(allowed, b.reduce(Reduction::Sum, is_ahead, &[0])))
            }
            Self::CosineWithNegatives { shift_and_count } => {
                let [shift, count] = shift_and_count.ok_or_else(|| failed!("the shift and count are unknown"))?;
                let negatives = (shift..shift + count).map(|by| cosine(Roll(by as isize).apply(b, y)));
                b.concat(&[cosine(y)].into_iter().chain(negatives).collect::<Vec<_>>(), 0)
            }
            Self::Cosine | Self::Logistic => cosine(y),
        };
        Ok(vec![b.reshape(result, &outputs[0].shape)])
    }
}

fn logistic(b: &Builder, inputs: &[Id]) -> Id {
    let (ty, probability, label) = (b.common_type(inputs), inputs[0], b.detach(inputs[1]));
    let weight = b.broadcast(inputs.get(2).map_or(b.constant(1.0), |&weight| b.detach(weight)), &ty);
    let agreement = b.add(b.mul(label, probability), b.mul(b.sub(1.0, label), b.sub(1.0, probability)));
    let loss = b.neg(b.sum_all(b.mul(weight, log(b, agreement))));
    // CNTK divides the loss by the mean weight, but not its gradient.
    let slope = b.detach(b.div(weight, b.max(agreement, 1e-30)));
    let mean_weight = b.div(b.sum_all(weight), b.sum_all(b.splat(1.0, &ty)));
    b.with_gradient_of(b.select(mean_weight, b.div(loss, mean_weight), 0.0), b.neg(b.sum_all(b.mul(agreement, slope))))
}

/// Each row takes the one that comes so much later, with the first row following the last.
struct Roll(isize);

impl Roll {
    fn apply(self, b: &Builder, x: Id) -> Id {
        if b.space(x) == ir::Space::Single { x } else { b.host(Arc::new(self), &[x], &[b.ty(x)])[0] }
    }
}

impl HostOp for Roll {
    fn name(&self) -> &str {
        "Roll"
    }

    fn run(&self, args: &[Array], _: &HostContext) -> Result<Vec<Array>> {
        let rows = args[0].shape()[0];
        let first = self.0.rem_euclid(rows.max(1) as isize) as usize;
        Ok(vec![Array::stack(&[(&args[0], first..rows), (&args[0], 0..first)])?])
    }

    fn gradient(&self, b: &Builder, site: &HostSite) -> Vec<Option<Id>> {
        vec![site.gradients[0].map(|gradient| Self(-self.0).apply(b, gradient))]
    }
}
