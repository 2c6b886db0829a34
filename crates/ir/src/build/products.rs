//! Matrix products, convolutions, poolings and lookups.

use cinetik_core::{Dims, Shape};

use crate::{Builder, ConvPass, Id, Op, Pooling, Reduction, Space, Type, Window};

impl Builder {
    /// (.., k) times (k, n) gives (.., n). Either side may have rows, and either may be sparse.
    pub fn matmul(&self, x: Id, weights: Id) -> Id {
        let (left, right) = (self.node(x), self.ty(weights));
        let (k, n) = (right.shape[0], right.shape[1]);
        let shape = left.ty.shape.with_dim(left.ty.shape.rank() - 1, n);
        let ty = Type::new(left.ty.space.join(right.space), shape);
        if right.space != Space::Single {
            let matrix = self.reshape(x, [left.ty.lines(), k]);
            let product = if left.ty.space == Space::Single {
                self.transpose(self.matmul(self.transpose(weights), self.transpose(matrix)))
            } else {
                self.batch_matmul(self.with_rank(matrix, 3), self.with_rank(weights, 3))
            };
            return self.reshape(product, ty.shape);
        }
        match left.op {
            Op::Dense(map) => self.push(Op::Rows { map: self.recut(map, k), width: n }, &[weights], ty),
            Op::Concat { axis } if axis + 1 == ty.shape.rank() && self.is_worth_splitting(&left.args) => {
                let mut end = 0;
                let parts = left.args.iter().map(|&piece| {
                    let start = end;
                    end += self.ty(piece).line();
                    self.matmul(piece, self.slice(weights, 0, start..end))
                });
                parts.reduce(|sum, part| self.add(sum, part)).unwrap_or(x)
            }
            // One column would leave a product's vectors nearly empty. As a sum over lines it also fuses with maps.
            _ if n == 1 && k >= 16 => {
                self.reduce(Reduction::Sum, self.mul(x, self.reshape(weights, k)), &[ty.shape.rank() - 1])
            }
            _ => self.push(Op::MatMul, &[x, weights], ty),
        }
    }

    /// A product with joined pieces is split if that keeps one sparse, or takes one out of a loop.
    fn is_worth_splitting(&self, pieces: &[Id]) -> bool {
        let state = self.0.borrow();
        pieces.iter().any(|&piece| {
            matches!(state.program[piece].op, Op::Dense(_)) || state.loops[piece.0] != state.loops[pieces[0].0]
        })
    }

    /// (.., k) and (.., n) give a single (k, n): the sum of their lines' outer products.
    pub fn outer(&self, left: Id, right: Id) -> Id {
        let ty = Type::single([self.ty(left).line(), self.ty(right).line()]);
        self.push(Op::Outer, &[left, right], ty)
    }

    /// (g, m, k) times (g, k, n) gives (g, m, n), with `g` and the rows broadcast.
    pub fn batch_matmul(&self, left: Id, right: Id) -> Id {
        let (a, b) = (self.ty(left), self.ty(right));
        let (space, count) = (a.space.join(b.space), if a.shape[0] == 1 { b.shape[0] } else { a.shape[0] });
        let full = |x, ty: &Type| self.broadcast(x, &Type::new(space, ty.shape.with_dim(0, count)));
        let ty = Type::new(space, [count, a.shape[1], b.shape[2]]);
        self.push(Op::BatchMatMul, &[full(left, &a), full(right, &b)], ty)
    }

    /// One pass of a convolution, whose result has `shape`. See [`ConvPass`] for the arguments.
    pub fn conv(&self, pass: ConvPass, window: &Window, groups: usize, args: [Id; 2], shape: impl Into<Shape>) -> Id {
        let one = Dims([1; 3]);
        let pointwise = (window.size, window.stride, window.origin, window.input) == (one, one, [0; 3], window.output);
        if pointwise && groups == 1 && pass == ConvPass::Output {
            let kernel = self.reshape(args[1], [self.ty(args[0]).line(), self.ty(args[1]).line()]);
            return self.reshape(self.matmul(args[0], kernel), shape);
        }
        let op = Op::Conv { window: Box::new(window.clone()), groups, pass };
        if pass == ConvPass::Kernel {
            self.push(op, &self.with_common_rows(args), Type::single(shape))
        } else {
            self.push(op, &args, Type::new(self.space(args[0]), shape))
        }
    }

    /// A pooling whose result has `shape`. Max pooling is [`Pooling::Pick`] with the same argument twice.
    pub fn pool(&self, kind: Pooling, window: &Window, args: &[Id], shape: impl Into<Shape>) -> Id {
        let both = self.with_common_rows([args[0], args[args.len() - 1]]);
        let ty = Type::new(self.space(both[0]), shape);
        self.push(Op::Pool { window: Box::new(window.clone()), kind }, &both[..args.len()], ty)
    }

    /// A table (g, n, w) and indices (g, m) give (g, m, w).
    pub fn gather(&self, table: Id, indices: Id) -> Id {
        let [_, indices] = self.with_common_rows([table, indices]);
        let ty = Type::new(self.space(indices), self.shape(table).with_dim(1, self.shape(indices)[1]));
        self.push(Op::Gather, &[table, indices], ty)
    }

    /// Adds values (g, m, w) at indices (g, m) into zeros of type `table`, (g, n, w).
    pub fn scatter(&self, values: Id, indices: Id, table: Type) -> Id {
        self.push(Op::Scatter, &self.with_common_rows([values, indices]), table)
    }

    /// The positions of each line's `k` largest elements.
    pub fn top_k(&self, x: Id, k: usize) -> Id {
        let ty = self.ty(x);
        self.push(Op::TopK, &[x], Type::new(ty.space, ty.shape.with_dim(ty.shape.rank() - 1, k)))
    }

    fn with_common_rows(&self, args: [Id; 2]) -> [Id; 2] {
        let space = self.space(args[0]).join(self.space(args[1]));
        args.map(|arg| self.broadcast(arg, &Type::new(space, self.shape(arg))))
    }
}
