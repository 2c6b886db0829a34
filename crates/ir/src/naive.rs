//! The meaning of a program, spelt out in `f64` with no thought of speed, for tests to compare back ends with.
//!
//! It shares nothing with the compiler: loops are solved by running the whole program until no value changes.

use cinetik_core::{Array, Result, Shape, ensure, failed};

use crate::{Call, ConvPass, HostContext, Id, MapId, Op, Pooling, Program, Rows, Space, Type, Window, random};

/// Runs `program`, as a back end would, but with `f64` outputs.
pub fn run(program: &Program, call: &mut Call) -> Result<Vec<Array>> {
    let needed = program.needed_by(program.outputs.iter().chain(&program.effects).copied());
    let mut rows = Rows::default();
    rows.bind(&program.signature, &(0..program.signature.maps.len()).map(MapId).collect::<Vec<_>>(), call)?;
    let size = |id: Id| if needed[id.0] { rows.count(program[id].ty.space) * program[id].ty.width() } else { 0 };
    let values = program.ids().map(|id| vec![0.0; size(id)]).collect();
    let mut state = Interpreter { program, rows: &rows, values, results: vec![Vec::new(); program.nodes.len()] };
    let (users, mut stale) = (program.users(), needed.clone());
    while stale.contains(&true) {
        for id in program.ids() {
            if std::mem::take(&mut stale[id.0]) {
                let value = state.compute(id, call)?;
                let same = value.iter().map(|x| x.to_bits()).eq(state.values[id.0].iter().map(|x| x.to_bits()));
                if !same || matches!(program[id].op, Op::Host(_)) {
                    users[id.0].iter().for_each(|user| stale[user.0] = needed[user.0]);
                }
                state.values[id.0] = value;
            }
        }
    }
    for &id in &program.effects {
        if let Op::Assign { input, rows: picked } = program[id].op {
            let (old, mut new) = (&call.inputs[input], state.values[id.0].clone());
            if let Some(map) = picked {
                let (width, mut whole) = (program[id].ty.width(), old.to_vec::<f64>()?);
                for (row, &place) in new.chunks(width).zip(rows.matrix(map).sources()) {
                    whole[place as usize * width..][..width].copy_from_slice(row);
                }
                new = whole;
            }
            call.inputs[input] = Array::new(old.shape(), new)?.cast(old.data_type())?;
        }
    }
    program.outputs.iter().map(|&id| state.array(id)).collect()
}

struct Interpreter<'a> {
    program: &'a Program,
    rows: &'a Rows,
    values: Vec<Vec<f64>>,
    results: Vec<Vec<Array>>,
}

/// The row and the index of element `at` of a value of type `ty`.
fn locate(ty: &Type, at: usize) -> (usize, Shape) {
    let mut rest = at;
    let mut index = ty.shape.clone();
    for dim in index.iter_mut().rev() {
        (*dim, rest) = (rest % *dim, rest / *dim);
    }
    (rest, index)
}

/// The inverse of [`locate`], with broadcasting.
fn position(ty: &Type, row: usize, index: &[usize]) -> usize {
    let row = if ty.space == Space::Single { 0 } else { row };
    ty.shape.iter().zip(index).fold(row, |at, (&dim, &i)| at * dim + if dim == 1 { 0 } else { i })
}

impl Interpreter<'_> {
    fn array(&self, id: Id) -> Result<Array> {
        let ty = &self.program[id].ty;
        Array::new(ty.array_shape(self.rows.count(ty.space)), self.values[id.0].clone())
    }

    fn compute(&mut self, id: Id, call: &Call) -> Result<Vec<f64>> {
        let (node, signature) = (&self.program[id], &self.program.signature);
        let (ty, size) = (&node.ty, self.values[id.0].len());
        let types: Vec<&Type> = node.args.iter().map(|&arg| &self.program[arg].ty).collect();
        let args: Vec<&[f64]> = node.args.iter().map(|arg| &self.values[arg.0][..]).collect();
        let read = |arg: usize, row: usize, index: &[usize]| args[arg][position(types[arg], row, index)];
        let each = |element: &dyn Fn(usize, Shape) -> f64| -> Vec<f64> {
            (0..size).map(|at| locate(ty, at)).map(|(row, index)| element(row, index)).collect()
        };
        let mut out = vec![0.0; size];
        match &node.op {
            Op::Input(index) => out = call.inputs[*index].to_vec()?,
            Op::Scalar(index) => out.fill(call.scalars[*index]),
            Op::Literal(index) => out = signature.literals[*index].to_vec()?,
            Op::Const(bits) => out.fill(f64::from_bits(*bits)),
            Op::Random(seed) => out = (0..size as u64).map(|i| random::uniform(call.seeds[*seed], i).into()).collect(),
            Op::Dense(map) => {
                let matrix = self.rows.matrix(*map);
                for row in 0..matrix.rows() {
                    matrix.row(row).for_each(|(column, weight)| out[row * matrix.columns() + column] += weight);
                }
            }
            Op::SubtractRows { .. } => unreachable!("only plans have this op"),
            Op::Later | Op::Proxy | Op::Reshape | Op::Assign { .. } => out = args[0].to_vec(),
            Op::Permute(order) => {
                out = each(&|row, index| {
                    let mut source = index.clone();
                    order.iter().zip(index.iter()).for_each(|(&axis, &i)| source[axis] = i);
                    read(0, row, &source)
                })
            }
            &Op::Slice { axis, start } => {
                out = each(&|row, mut index| {
                    index[axis] += start;
                    read(0, row, &index)
                })
            }
            Op::Broadcast => out = each(&|row, index| read(0, row, &index)),
            &Op::Concat { axis } => {
                out = each(&|row, mut index| {
                    let mut piece = 0;
                    while index[axis] >= types[piece].shape[axis] {
                        index[axis] -= types[piece].shape[axis];
                        piece += 1;
                    }
                    read(piece, row, &index)
                })
            }
            Op::Map(function) => {
                out = each(&|row, index| function.eval([0, 1, 2].map(|arg| read(arg % args.len(), row, &index))))
            }
            Op::Reduce(kind) => {
                out.fill(kind.identity());
                for (at, &x) in args[0].iter().enumerate() {
                    let (row, index) = locate(types[0], at);
                    let total = &mut out[position(ty, row, &index)];
                    *total = kind.combine().eval([x, *total, 0.0]);
                }
            }
            Op::MatMul | Op::BatchMatMul => {
                let (depth, columns) = (types[0].line(), ty.line());
                let product = |at: usize| {
                    let line = at / columns;
                    let matrix = if node.op == Op::MatMul { 0 } else { line / ty.shape[1] };
                    let term = |k| args[0][line * depth + k] * args[1][(matrix * depth + k) * columns + at % columns];
                    (0..depth).map(term).sum::<f64>()
                };
                let addends = if args.len() > 2 { each(&|row, index| read(2, row, &index)) } else { out };
                out = addends.iter().enumerate().map(|(at, addend)| product(at) + addend).collect();
            }
            Op::Outer => {
                let lines = || args[0].chunks(types[0].line()).zip(args[1].chunks(types[1].line()));
                out = each(&|_, index| lines().map(|(a, b)| a[index[0]] * b[index[1]]).sum());
            }
            &Op::Rows { map, width } => {
                self.rows.check_map(map, width, args[0].len(), size)?;
                let sources = |at: usize| self.rows.matrix(map).row(at / width);
                let element = |at| sources(at).map(|(row, weight)| weight * args[0][row * width + at % width]).sum();
                out = (0..size).map(element).collect();
            }
            Op::Gather | Op::Scatter => {
                let (table, values) = if node.op == Op::Gather { (types[0], ty) } else { (ty, types[0]) };
                for at in 0..self.rows.count(values.space) * values.width() {
                    let (row, mut index) = locate(values, at);
                    let (wanted, limit) = (read(1, row, &index[..2]), table.shape[1]);
                    ensure!(wanted >= 0.0 && wanted < limit as f64, "index {wanted} is out of range for size {limit}");
                    index[1] = wanted as usize;
                    let entry = position(table, row, &index);
                    if node.op == Op::Gather { out[at] = args[0][entry] } else { out[entry] += args[0][at] }
                }
            }
            Op::TopK => {
                for (line, out) in args[0].chunks(types[0].line()).zip(out.chunks_mut(ty.line())) {
                    let mut order: Vec<usize> = (0..line.len()).collect();
                    order.sort_by(|&a, &b| (line[b] + 0.0).total_cmp(&(line[a] + 0.0)));
                    out.iter_mut().zip(order).for_each(|(out, at)| *out = at as f64);
                }
            }
            Op::Conv { window, groups, pass } => convolve(window, *groups, *pass, &types, ty, &args, &mut out),
            Op::Pool { window, kind } => pool(window, *kind, ty.line(), &args, &mut out),
            Op::Host(index) => {
                let args = node.args.iter().map(|&arg| self.array(arg)?.cast(signature.data_type));
                let context = HostContext { rows: self.rows, step: None, seeds: call.seeds, memo: call.memo };
                self.results[id.0] = signature.hosts[*index].run(&args.collect::<Result<Vec<_>>>()?, &context)?;
            }
            Op::Result(index) => out = self.results[node.args[0].0][*index].to_vec()?,
        }
        if out.len() == size { Ok(out) } else { Err(failed!("{} gave {} elements", self.program.line(id), out.len())) }
    }
}

fn convolve(
    window: &Window,
    groups: usize,
    pass: ConvPass,
    types: &[&Type],
    ty: &Type,
    args: &[&[f64]],
    out: &mut [f64],
) {
    let (channels, filters, outputs) = match pass {
        ConvPass::Output => (types[0].line(), ty.line(), out.len()),
        ConvPass::Input => (ty.line(), types[0].line(), args[0].len()),
        ConvPass::Kernel => (types[0].line(), types[1].line(), args[1].len()),
    };
    let depth = channels / groups;
    for y in 0..outputs {
        let (pixel, filter) = (y / filters, y % filters);
        let image = pixel / window.output.size() * window.input.size();
        for (tap, source) in window.taps(pixel % window.output.size()) {
            for channel in 0..depth {
                let x = (image + source) * channels + filter / (filters / groups) * depth + channel;
                let w = (tap * depth + channel) * filters + filter;
                match pass {
                    ConvPass::Output => out[y] += args[0][x] * args[1][w],
                    ConvPass::Input => out[x] += args[0][y] * args[1][w],
                    ConvPass::Kernel => out[w] += args[0][x] * args[1][y],
                }
            }
        }
    }
}

fn pool(window: &Window, kind: Pooling, channels: usize, args: &[&[f64]], out: &mut [f64]) {
    let outputs = if matches!(kind, Pooling::Sum | Pooling::Pick) { out.len() } else { args[args.len() - 1].len() };
    for y in 0..outputs {
        let pixel = y / channels;
        let image = pixel / window.output.size() * window.input.size();
        let sources = window.taps(pixel % window.output.size()).map(|(_, at)| (image + at) * channels + y % channels);
        let largest = |best: usize, x: usize| if args[0][x] > args[0][best] { x } else { best };
        match kind {
            Pooling::Sum => out[y] = sources.map(|x| args[0][x]).sum(),
            Pooling::Spread => sources.for_each(|x| out[x] += args[0][y]),
            Pooling::Pick => out[y] = sources.reduce(largest).map_or(0.0, |x| args[1][x]),
            Pooling::Place => sources.reduce(largest).into_iter().for_each(|x| out[x] += args[1][y]),
        }
    }
}
