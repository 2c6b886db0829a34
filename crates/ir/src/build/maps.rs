//! Functions of elements, and reductions.

use cinetik_core::Shape;
use smallvec::SmallVec;

use crate::{Builder, Id, Op, Reduction, Scalar, Space, Type};

/// A reduction over a longer line is taken in pieces.
const LONGEST_LINE: usize = 1 << 17;
const PIECE: usize = 1 << 11;

/// A value or a number.
pub trait Operand: Copy {
    fn id(self, builder: &Builder) -> Id;
}

impl Operand for Id {
    fn id(self, _: &Builder) -> Id {
        self
    }
}

impl Operand for f64 {
    fn id(self, builder: &Builder) -> Id {
        builder.constant(self)
    }
}

macro_rules! shorthands {
    ($($method:ident($($arg:ident),+) = $function:ident;)+) => {
        impl Builder {$(
            #[doc = concat!("Applies [`Scalar::", stringify!($function), "`].")]
            pub fn $method(&self, $($arg: impl Operand),+) -> Id {
                self.map(Scalar::$function, &[$($arg.id(self)),+])
            }
        )+}
    };
}

shorthands! {
    neg(x) = Neg;
    abs(x) = Abs;
    sqrt(x) = Sqrt;
    exp(x) = Exp;
    log(x) = Log;
    sigmoid(x) = Sigmoid;
    tanh(x) = Tanh;
    add(a, b) = Add;
    sub(a, b) = Sub;
    mul(a, b) = Mul;
    div(a, b) = Div;
    max(a, b) = Max;
    min(a, b) = Min;
    less(a, b) = Less;
    less_equal(a, b) = LessEqual;
    equal(a, b) = Equal;
    select(condition, then, otherwise) = Select;
}

impl Builder {
    /// Applies `function` to each element, broadcasting as NumPy does.
    pub fn map(&self, function: Scalar, args: &[Id]) -> Id {
        let ty = self.common_type(args);
        // Computing before broadcasting does the work once for all the repeats.
        let args: SmallVec<[Id; 3]> =
            args.iter().map(|&arg| self.with_rank(self.unbroadcast(arg), ty.shape.rank())).collect();
        let result = self
            .fold(function, &args)
            .or_else(|| self.map_before_permuting(function, &args))
            .unwrap_or_else(|| self.push(Op::Map(function), &args, self.common_type(&args)));
        self.broadcast(result, &ty)
    }

    fn fold(&self, function: Scalar, args: &[Id]) -> Option<Id> {
        use Scalar::*;
        let known: [Option<f64>; 3] = std::array::from_fn(|i| args.get(i).map_or(Some(0.0), |&x| self.as_constant(x)));
        let negated = |x: Id| Some(self.node(x)).filter(|node| node.op == Op::Map(Neg)).map(|node| node.args[0]);
        match (function, known) {
            (_, [Some(a), Some(b), Some(c)]) => Some(self.constant(function.eval([a, b, c]))),
            (Copy, _) | (Add | Sub, [_, Some(0.0), _]) | (Mul | Div | Pow, [_, Some(1.0), _]) => Some(args[0]),
            (Add, [Some(0.0), ..]) | (Mul, [Some(1.0), ..]) => Some(args[1]),
            (Pow, [_, Some(power @ (2.0 | 3.0 | 4.0)), _]) => {
                Some(self.mul(args[0], self.map(Pow, &[args[0], self.constant(power - 1.0)])))
            }
            (Mul, [Some(-1.0), ..]) => Some(self.neg(args[1])),
            (Mul, [_, Some(-1.0), _]) => Some(self.neg(args[0])),
            (Pow, [_, Some(0.5), _]) => Some(self.sqrt(args[0])),
            (Select, [Some(condition), ..]) => Some(args[if condition != 0.0 { 1 } else { 2 }]),
            (Select, _) if args[1] == args[2] => Some(args[1]),
            (Neg, _) => negated(args[0]),
            (Add, _) => (0..2).find_map(|i| negated(args[i]).map(|x| self.sub(args[1 - i], x))),
            _ => None,
        }
    }

    /// Moves a permutation that all full-sized arguments share past the function, where it may meet its inverse. This
    /// keeps images channels-last from one convolution to the next.
    fn map_before_permuting(&self, function: Scalar, args: &[Id]) -> Option<Id> {
        let ty = self.common_type(args);
        let mut full = args.iter().map(|&arg| self.node(arg)).filter(|node| node.ty == ty).map(|node| node.op);
        let shared = full.next()?;
        let Op::Permute(order) = &shared else { return None };
        full.all(|op| op == shared).then(|| {
            let args: SmallVec<[Id; 3]> = args.iter().map(|&arg| self.unpermute(arg, order)).collect();
            self.permute(self.map(function, &args), order)
        })
    }

    /// Reduces `axes` to length one.
    pub fn reduce(&self, kind: Reduction, x: Id, axes: &[usize]) -> Id {
        let mut ty = self.ty(x);
        axes.iter().for_each(|&axis| ty.shape[axis] = 1);
        self.reduce_to(kind, x, &ty)
    }

    /// Reduces `x` over all that `ty` would be broadcast along, rows included.
    pub fn reduce_to(&self, kind: Reduction, x: Id, ty: &Type) -> Id {
        let node = self.node(x);
        let from = &node.ty.shape;
        let to = Shape::from(vec![1; from.rank() - ty.shape.rank()]).append(&ty.shape);
        let over_rows = ty.space != node.ty.space;
        let reduced = |axis: &usize| from[*axis] != to[*axis];
        let result = if *from == to && !over_rows {
            x
        } else if node.ty.width() == 0 {
            self.splat(kind.identity(), ty)
        } else if let Op::Permute(order) = &node.op {
            let mut before = Type::new(ty.space, &to);
            order.iter().zip(to.iter()).for_each(|(&axis, &dim)| before.shape[axis] = dim);
            self.permute(self.reduce_to(kind, node.args[0], &before), order)
        } else if let (Op::Map(Scalar::Neg), Reduction::Sum) = (&node.op, kind) {
            self.neg(self.reduce_to(kind, node.args[0], ty))
        } else {
            // The innermost run of reduced axes goes first; the rows go with the run that starts the shape.
            let end = (0..from.rank()).rfind(reduced).map_or(0, |last| last + 1);
            let start = (0..end).rfind(|&axis| to[axis] != 1).map_or(0, |kept| kept + 1);
            let shape = Shape::from(&from[..start]).append(&to[start..]);
            let space = if start == 0 { ty.space } else { node.ty.space };
            self.reduce_to(kind, self.reduce_run(kind, x, Type::new(space, shape)), ty)
        };
        self.reshape(result, &ty.shape)
    }

    fn reduce_run(&self, kind: Reduction, x: Id, ty: Type) -> Id {
        let from = self.ty(x);
        let run = crate::reduced_run(&from.shape, &ty.shape);
        let on_lines = ty.space == from.space && run[2] == 1;
        if on_lines && run[1] > LONGEST_LINE {
            // Pieces of a long line fit the cache, and can go to different threads.
            let (line, whole) = (self.reshape(x, [run[0], run[1]]), run[1] / PIECE * PIECE);
            let pieces = self.reshape(self.slice(line, 1, 0..whole), [run[0], whole / PIECE, PIECE]);
            let totals = [self.reduce(kind, pieces, &[2]), self.slice(line, 1, whole..run[1])];
            let [pieces, rest] = totals
                .map(|part| self.reduce(kind, self.reshape(part, [run[0], self.ty(part).width() / run[0]]), &[1]));
            return self.reshape(self.map(kind.combine(), &[pieces, rest]), ty.shape);
        }
        if !on_lines || run[1] == from.line() {
            return self.push(Op::Reduce(kind), &[x], ty);
        }
        // As one line, the run can be fused with the maps around it.
        let lines = self.reshape(x, [run[0], run[1]]);
        self.reshape(self.push(Op::Reduce(kind), &[lines], Type::new(ty.space, [run[0], 1])), ty.shape)
    }

    /// Sums `x` down to `ty`: the adjoint of broadcasting.
    pub fn sum_to(&self, x: Id, ty: &Type) -> Id {
        self.reduce_to(Reduction::Sum, x, ty)
    }

    /// Sums every element of every row.
    pub fn sum_all(&self, x: Id) -> Id {
        self.sum_to(x, &Type::single([]))
    }

    /// The number of rows that the call gives `space`.
    pub fn row_count(&self, space: Space) -> Id {
        self.sum_all(self.splat(1.0, &Type::new(space, [])))
    }

    /// The logarithm of the sum of exponentials over `axes`, without overflow.
    pub fn log_sum_exp(&self, x: Id, axes: &[usize]) -> Id {
        let (exponentials, largest) = self.shifted_exp(x, axes);
        self.add(self.log(self.reduce(Reduction::Sum, exponentials, axes)), largest)
    }

    pub fn softmax(&self, x: Id, axes: &[usize]) -> Id {
        let (exponentials, _) = self.shifted_exp(x, axes);
        self.mul(exponentials, self.div(1.0, self.reduce(Reduction::Sum, exponentials, axes)))
    }

    fn shifted_exp(&self, x: Id, axes: &[usize]) -> (Id, Id) {
        // Bounded, so that a line of infinities does not turn into NaN.
        let bound = f64::from(f32::MAX);
        let bound = if self.data_type() == cinetik_core::DataType::Float64 { f64::MAX } else { bound };
        let largest = self.detach(self.min(self.max(self.reduce(Reduction::Max, x, axes), -bound), bound));
        (self.exp(self.sub(x, largest)), largest)
    }
}
