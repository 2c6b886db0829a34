use cinetik_core::{Result, failed};

use crate::{ConvPass, Id, Node, Op, Pooling, Program, Space, Type, Window, reduced_run};

impl Program {
    /// Checks that every node's arguments fit it. Back ends rely on this to stay within their buffers.
    pub fn verify(&self) -> Result<()> {
        for id in self.ids() {
            let node = &self[id];
            node.ty.shape.total_size()?;
            let exist = node.args.iter().all(|arg| arg.0 < self.nodes.len());
            if !exist || !self.fits(node) {
                let types: Vec<_> =
                    node.args.iter().filter_map(|arg| self.nodes.get(arg.0)).map(|arg| arg.ty.to_string()).collect();
                return Err(failed!("internal error: {} is ill-typed for [{}]", self.line(id), types.join(", ")));
            }
        }
        Ok(())
    }

    fn fits(&self, node: &Node) -> bool {
        let (ty, signature) = (&node.ty, &self.signature);
        let args: Vec<&Type> = node.args.iter().map(|&Id(arg)| &self.nodes[arg].ty).collect();
        let single = |arg: &Type| arg.space == Space::Single;
        let serves = |arg: &Type| arg.space == ty.space || single(arg);
        let spreads = |from: &Type, to: &Type| {
            let dims = from.shape.iter().zip(to.shape.iter()).all(|(&from, &to)| from == to || from == 1);
            from.shape.rank() == to.shape.rank() && dims && (from.space == to.space || single(from))
        };
        let alike_but = |arg: &Type, axis: usize| {
            axis < arg.shape.rank().min(ty.shape.rank())
                && *ty == Type::new(arg.space, arg.shape.with_dim(axis, ty.shape[axis]))
        };
        match (&node.op, &args[..]) {
            (Op::Input(index), []) => signature.inputs.get(*index).is_some_and(|input| input.ty == *ty),
            (Op::Scalar(index), []) => *index < signature.scalars && *ty == Type::single([]),
            (Op::Literal(index), []) => {
                signature.literals.get(*index).is_some_and(|it| *ty == Type::single(it.shape()))
            }
            (Op::Const(_), []) => *ty == Type::single([]),
            (Op::Random(_) | Op::Dense(_), []) | (Op::Host(_), _) | (Op::Result(_), [_]) => true,
            (Op::Later, [_]) | (Op::Proxy, [_] | [_, _]) => args.iter().all(|arg| *arg == ty),
            (Op::Reshape, [x]) => x.space == ty.space && x.width() == ty.width(),
            (Op::Permute(order), [x]) => {
                (0..x.shape.rank()).all(|axis| order.contains(&axis))
                    && order.len() == x.shape.rank()
                    && *ty == Type::new(x.space, order.iter().map(|&axis| x.shape[axis]).collect::<Vec<_>>())
            }
            (&Op::Slice { axis, start }, [x]) => alike_but(x, axis) && start + ty.shape[axis] <= x.shape[axis],
            (Op::Broadcast, [x]) => spreads(x, ty),
            (&Op::Concat { axis }, [_, ..]) => {
                args.iter().all(|arg| alike_but(arg, axis))
                    && args.iter().map(|arg| arg.shape[axis]).sum::<usize>() == ty.shape[axis]
            }
            (Op::Map(function), _) => args.len() == function.arity() && args.iter().all(|arg| spreads(arg, ty)),
            (Op::Reduce(_), [x]) => {
                spreads(ty, x) && {
                    let run = reduced_run(&x.shape, &ty.shape);
                    run[0] * run[2] == ty.width() && (x.space == ty.space || run[0] == 1)
                }
            }
            (Op::MatMul, [x, weights, addend @ ..]) => {
                alike_but(x, x.shape.rank().wrapping_sub(1))
                    && **weights == Type::single([x.line(), ty.line()])
                    && addend.iter().all(|addend| spreads(addend, ty))
            }
            (Op::Outer, [a, b]) => {
                a.space == b.space && a.lines() == b.lines() && *ty == Type::single([a.line(), b.line()])
            }
            (Op::BatchMatMul, [a, b]) => match (&a.shape[..], &ty.shape[..]) {
                (&[_, _, k], &[g, _, n]) => alike_but(a, 2) && **b == Type::new(ty.space, [g, k, n]),
                _ => false,
            },
            (&Op::Rows { width, .. }, [x]) => width > 0 && x.width() % width == 0 && ty.width() % width == 0,
            (Op::Gather, [table, indices]) => serves(table) && looks_up(table, indices, ty),
            (Op::Scatter, [values, indices]) => {
                (ty.space == values.space || single(ty)) && looks_up(ty, indices, values)
            }
            (Op::TopK, [x]) => alike_but(x, x.shape.rank().wrapping_sub(1)) && ty.line() <= x.line(),
            (Op::Conv { window, groups, pass }, &[a, b]) => {
                let (input, kernel, output) = match pass {
                    ConvPass::Output => (a, b, ty),
                    ConvPass::Input => (ty, b, a),
                    ConvPass::Kernel => (a, ty, b),
                };
                slides(window, input, output)
                    && *groups > 0
                    && (input.line() % groups, output.line() % groups) == (0, 0)
                    && single(kernel)
                    && kernel.width() == window.size.size() * (input.line() / groups) * output.line()
            }
            (Op::Pool { window, kind }, [first, ..]) => {
                first.line() == ty.line()
                    && match (kind, &args[..]) {
                        (Pooling::Sum, [x]) => slides(window, x, ty),
                        (Pooling::Spread, [pooled]) => slides(window, ty, pooled),
                        (Pooling::Pick, [x, values]) => x == values && slides(window, x, ty),
                        (Pooling::Place, [x, pooled]) => {
                            *x == ty && pooled.line() == ty.line() && slides(window, x, pooled)
                        }
                        _ => false,
                    }
            }
            (Op::Assign { input, rows }, [x]) => {
                *x == ty && signature.inputs.get(*input).is_some_and(|input| rows.is_some() || input.ty == *ty)
            }
            _ => false,
        }
    }
}

fn looks_up(table: &Type, indices: &Type, values: &Type) -> bool {
    match (&table.shape[..], &indices.shape[..]) {
        (&[g, _, w], &[same, m]) => g == same && *values == Type::new(indices.space, [g, m, w]),
        _ => false,
    }
}

fn slides(window: &Window, input: &Type, output: &Type) -> bool {
    let images =
        |ty: &Type, pixels: usize| (pixels > 0 && ty.lines().is_multiple_of(pixels)).then(|| ty.lines() / pixels);
    let count = images(input, window.input.size());
    input.space == output.space && count.is_some() && count == images(output, window.output.size())
}
