//! The functions of elements. Each is defined here once: its value, its C source for GPUs, and its derivative.

use cinetik_core::DataType;

use crate::{Builder, Id};

macro_rules! scalars {
    ($($(#[$doc:meta])* $name:ident($($arg:ident),+) = $value:expr, $source:literal;)+) => {
        /// A function of one to three elements, with IEEE behaviour. Comparisons give one or zero.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Scalar {
            $($(#[$doc])* $name),+
        }

        impl Scalar {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$name => [$(stringify!($arg)),+].len()),+
                }
            }

            /// The value at the first [`Scalar::arity`] of `args`.
            #[inline]
            pub fn eval(self, args: [f64; 3]) -> f64 {
                match self {
                    $(Self::$name => {
                        let [$($arg),+, ..] = args;
                        $value
                    })+
                }
            }

            /// A CUDA C++ expression in the variables `a`, `b` and `c` of type `T`.
            pub fn source(self) -> &'static str {
                match self {
                    $(Self::$name => $source),+
                }
            }
        }
    };
}

scalars! {
    Copy(a) = a, "a";
    Neg(a) = -a, "-a";
    Abs(a) = a.abs(), "fabs(a)";
    Floor(a) = a.floor(), "floor(a)";
    Ceil(a) = a.ceil(), "ceil(a)";
    Sqrt(a) = a.sqrt(), "sqrt(a)";
    Exp(a) = a.exp(), "exp(a)";
    Log(a) = a.ln(), "log(a)";
    Log1p(a) = a.ln_1p(), "log1p(a)";
    Sigmoid(a) = 1.0 / (1.0 + (-a).exp()), "T(1) / (T(1) + exp(-a))";
    Tanh(a) = a.tanh(), "tanh(a)";
    Sin(a) = a.sin(), "sin(a)";
    Cos(a) = a.cos(), "cos(a)";
    Tan(a) = a.tan(), "tan(a)";
    Asin(a) = a.asin(), "asin(a)";
    Acos(a) = a.acos(), "acos(a)";
    Atan(a) = a.atan(), "atan(a)";
    Sinh(a) = a.sinh(), "sinh(a)";
    Cosh(a) = a.cosh(), "cosh(a)";
    Asinh(a) = libm::asinh(a), "asinh(a)";
    Atanh(a) = libm::atanh(a), "atanh(a)";
    Erf(a) = libm::erf(a), "erf(a)";
    /// The nearest `f32`.
    ToSingle(a) = DataType::Float32.round(a), "T(float(a))";
    /// The nearest half-precision number.
    ToHalf(a) = DataType::Float16.round(a), "T(round_to_half(float(a)))";
    Add(a, b) = a + b, "a + b";
    Sub(a, b) = a - b, "a - b";
    Mul(a, b) = a * b, "a * b";
    Div(a, b) = a / b, "a / b";
    Pow(a, b) = a.powf(b), "pow(a, b)";
    /// On a tie the gradient goes to the second, so `Max(x, 0)` is CNTK's ReLU.
    Max(a, b) = if a > b { a } else { b }, "a > b ? a : b";
    /// On a tie the gradient goes to the second.
    Min(a, b) = if a < b { a } else { b }, "a < b ? a : b";
    Less(a, b) = f64::from(a < b), "T(a < b)";
    LessEqual(a, b) = f64::from(a <= b), "T(a <= b)";
    Equal(a, b) = f64::from(a == b), "T(a == b)";
    /// The second where the first is above zero: the gradient of a ReLU.
    WherePositive(a, b) = if a > 0.0 { b } else { 0.0 }, "a > T(0) ? b : T(0)";
    /// The gradient of a sigmoid, from its result and that result's gradient.
    SigmoidSlope(a, b) = b * a * (1.0 - a), "b * a * (T(1) - a)";
    /// The same for `Tanh`.
    TanhSlope(a, b) = b * (1.0 - a * a), "b * (T(1) - a * a)";
    /// The second where the first is not zero, else the third.
    Select(a, b, c) = if a != 0.0 { b } else { c }, "a != T(0) ? b : c";
    MulAdd(a, b, c) = a * b + c, "a * b + c";
    MulSub(a, b, c) = c - a * b, "c - a * b";
}

impl Scalar {
    /// The gradient of argument `index`, given the result `y` and its gradient `g`; `None` where it is zero.
    ///
    /// Formulas use `y` rather than `args` where they can, since it is more often kept anyway.
    pub fn gradient(self, b: &Builder, index: usize, args: &[Id], y: Id, g: Id) -> Option<Id> {
        use Scalar::*;
        let x = args[0];
        let (square, of) = (|v| b.mul(v, v), |f, v| b.map(f, &[v]));
        let pick = |first| if index == 0 { b.select(first, g, 0.0) } else { b.select(first, 0.0, g) };
        Some(match (self, index) {
            (Floor | Ceil | Less | LessEqual | Equal, _) | (Select | WherePositive, 0) => return None,
            (Copy | ToSingle | ToHalf | Add, _) | (Sub, 0) | (MulAdd | MulSub, 2) => g,
            (Neg | Sub, _) => b.neg(g),
            (Abs, _) => b.mul(g, b.sub(b.less(0.0, x), b.less(x, 0.0))),
            (Sqrt, _) => b.div(b.mul(g, 0.5), y),
            (Exp, _) => b.mul(g, y),
            (Log, _) => b.div(g, x),
            (Log1p, _) => b.div(g, b.add(x, 1.0)),
            (Sigmoid, _) => b.map(SigmoidSlope, &[y, g]),
            (Tanh, _) => b.map(TanhSlope, &[y, g]),
            (WherePositive, _) | (SigmoidSlope | TanhSlope, 1) => b.map(self, &[x, g]),
            (SigmoidSlope, _) => b.mul(b.mul(g, args[1]), b.sub(1.0, b.add(x, x))),
            (TanhSlope, _) => b.mul(b.mul(g, args[1]), b.mul(x, -2.0)),
            (Sin, _) => b.mul(g, of(Cos, x)),
            (Cos, _) => b.neg(b.mul(g, of(Sin, x))),
            (Tan, _) => b.mul(g, b.add(square(y), 1.0)),
            (Asin, _) => b.div(g, b.sqrt(b.sub(1.0, square(x)))),
            (Acos, _) => b.neg(b.div(g, b.sqrt(b.sub(1.0, square(x))))),
            (Atan, _) => b.div(g, b.add(square(x), 1.0)),
            (Sinh, _) => b.mul(g, of(Cosh, x)),
            (Cosh, _) => b.mul(g, of(Sinh, x)),
            (Asinh, _) => b.div(g, b.sqrt(b.add(square(x), 1.0))),
            (Atanh, _) => b.div(g, b.sub(1.0, square(x))),
            (Erf, _) => b.mul(b.mul(g, std::f64::consts::FRAC_2_SQRT_PI), b.exp(b.neg(square(x)))),
            // A square takes one pass for both its factors.
            (Mul, _) if args[0] == args[1] => (index == 0).then(|| b.mul(b.mul(g, 2.0), x))?,
            (Mul | MulAdd, _) => b.mul(g, args[1 - index]),
            (MulSub, _) => b.neg(b.mul(g, args[1 - index])),
            (Div, 0) => b.div(g, args[1]),
            (Div, _) => b.neg(b.mul(b.div(g, args[1]), y)),
            (Pow, 0) => b.mul(b.mul(g, args[1]), b.map(Pow, &[x, b.sub(args[1], 1.0)])),
            (Pow, _) => b.select(b.less(0.0, x), b.mul(b.mul(g, y), b.log(x)), 0.0),
            (Max, 0) if b.as_constant(args[1]) == Some(0.0) => b.map(WherePositive, &[y, g]),
            (Max, _) => pick(b.less(args[1], y)),
            (Min, _) => pick(b.less(y, args[1])),
            (Select, 1) => b.select(x, g, 0.0),
            (Select, _) => b.select(x, 0.0, g),
        })
    }
}
