//! Functions of single elements, with broadcasting.

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, failed};
use cinetik_ir::{self as ir, Builder, Id, Scalar};

use super::{Family, OpCode, broadcast_shapes};
use crate::lower::Lowering;

macro_rules! elementwise {
    ($b:ident; $($name:ident($($arg:ident),+) = $value:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(clippy::upper_case_acronyms)]
        pub enum Elementwise {
            $($name,)+
        }

        impl Elementwise {
            const ALL: &[(Self, OpCode, usize)] = &[$((Self::$name, OpCode::$name, [$(stringify!($arg)),+].len())),+];

            fn build(self, $b: &Lowering, inputs: &[Id]) -> Id {
                match (self, inputs) {
                    $((Self::$name, &[$($arg),+]) => $value,)+
                    _ => unreachable!("inference has counted the operands"),
                }
            }
        }
    };
}

elementwise! { b;
    NoOp(x) = x;
    Pass(x) = x;
    LabelsToGraph(x) = x;
    StopGradient(x) = b.detach(x);
    Negate(x) = b.neg(x);
    Abs(x) = b.abs(x);
    Floor(x) = b.map(Scalar::Floor, &[x]);
    Reciprocal(x) = reciprocal(b, x);
    Sqrt(x) = sqrt(b, x);
    Exp(x) = b.exp(x);
    Log(x) = log(b, x);
    Sigmoid(x) = b.sigmoid(x);
    StableSigmoid(x) = b.sigmoid(x);
    Tanh(x) = b.tanh(x);
    ReLU(x) = b.max(x, 0.0);
    ELU(x) = b.select(b.less(x, 0.0), b.sub(b.exp(b.min(x, 0.0)), 1.0), x);
    StraightThrough(x) = with_slopes(b, b.select(b.less(0.0, x), 1.0, -1.0), &[(x, b.less_equal(b.abs(x), 1.0))]);
    Sin(x) = b.map(Scalar::Sin, &[x]);
    Cos(x) = b.map(Scalar::Cos, &[x]);
    Tan(x) = b.map(Scalar::Tan, &[x]);
    Asin(x) = b.map(Scalar::Asin, &[x]);
    Acos(x) = b.map(Scalar::Acos, &[x]);
    Atan(x) = b.map(Scalar::Atan, &[x]);
    Sinh(x) = b.map(Scalar::Sinh, &[x]);
    Cosh(x) = b.map(Scalar::Cosh, &[x]);
    Asinh(x) = b.map(Scalar::Asinh, &[x]);
    Atanh(x) = b.map(Scalar::Atanh, &[x]);
    Plus(x, y) = b.add(x, y);
    Minus(x, y) = b.sub(x, y);
    ElementTimes(x, y) = b.mul(x, y);
    Pow(x, y) = pow(b, x, y);
    LogPlus(x, y) = log_plus(b, x, y);
    Equal(x, y) = b.equal(x, y);
    NotEqual(x, y) = b.sub(1.0, b.equal(x, y));
    Less(x, y) = b.less(x, y);
    LessEqual(x, y) = b.less_equal(x, y);
    Greater(x, y) = b.less(y, x);
    GreaterEqual(x, y) = b.less_equal(y, x);
    Clip(x, low, high) = b.min(b.detach(high), b.max(b.detach(low), x));
    Select(flag, then, otherwise) = b.select(flag, then, otherwise);
}

/// `value`, whose derivative by the first of each pair is the second.
pub(super) fn with_slopes(b: &Builder, value: Id, slopes: &[(Id, Id)]) -> Id {
    let terms = slopes.iter().map(|&(x, slope)| b.mul(x, b.detach(slope)));
    b.with_gradient_of(value, terms.fold(b.constant(0.0), |sum, term| b.add(sum, term)))
}

fn reciprocal(b: &Builder, x: Id) -> Id {
    let y = b.select(x, b.div(1.0, x), 0.0);
    with_slopes(b, y, &[(x, b.neg(b.mul(y, y)))])
}

fn sqrt(b: &Builder, x: Id) -> Id {
    let y = b.sqrt(b.max(0.0, x));
    with_slopes(b, y, &[(x, b.div(0.5, y))])
}

pub(super) fn log(b: &Builder, x: Id) -> Id {
    const SMALLEST: f64 = 1e-37;
    const LOWEST: f64 = -85.1;
    let is_tiny = b.less(x, SMALLEST);
    let slope = b.select(is_tiny, (-LOWEST).exp(), b.div(1.0, x));
    with_slopes(b, b.select(is_tiny, LOWEST, b.log(x)), &[(x, slope)])
}

fn pow(b: &Builder, base: Id, exponent: Id) -> Id {
    // A power of 0 is 0, negative ones too, and only the zeroth is 1.
    let raise = |exponent| b.select(base, b.map(Scalar::Pow, &[base, exponent]), b.equal(exponent, 0.0));
    let y = raise(exponent);
    let by_exponent = b.select(b.less(0.0, base), b.mul(y, b.log(base)), 0.0);
    with_slopes(b, y, &[(base, b.mul(exponent, raise(b.sub(exponent, 1.0)))), (exponent, by_exponent)])
}

fn log_plus(b: &Builder, x: Id, y: Id) -> Id {
    // Equal infinities have no difference.
    let gap = b.select(b.equal(x, y), 0.0, b.sub(x, y));
    let sum = b.add(b.max(x, y), b.map(Scalar::Log1p, &[b.exp(b.neg(b.abs(gap)))]));
    with_slopes(b, sum, &[(x, b.sigmoid(gap)), (y, b.sigmoid(b.neg(gap)))])
}

impl Family for Elementwise {
    fn code(&self) -> OpCode {
        Self::ALL[*self as usize].1
    }

    fn read(code: OpCode, _: &Dictionary) -> Result<Option<Self>> {
        Ok(Self::ALL.iter().find(|entry| entry.1 == code).map(|entry| entry.0))
    }

    fn arity(&self) -> RangeInclusive<usize> {
        let count = Self::ALL[*self as usize].2;
        count..=count
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        Ok(vec![broadcast_shapes(inputs).map_err(|error| failed!("{error}"))?])
    }

    fn guess_shape(&self, inputs: &mut [Shape]) -> Option<Shape> {
        let mut known: Vec<_> =
            inputs.iter().filter(|shape| !shape.is_unknown() && !shape.has_inferred_dimension()).cloned().collect();
        broadcast_shapes(&mut known).ok().filter(|_| !known.is_empty())
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        Ok(vec![self.build(b, inputs)])
    }
}
