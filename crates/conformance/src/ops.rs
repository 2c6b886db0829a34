//! Cases that each aim at one op, one kind of loop, or one way of updating weights.

use std::sync::Arc;

use cinetik_compile::differentiate;
use cinetik_core::{Array, DataType, Dims, Result};
use cinetik_ir::Reduction::{Max, Min, Product, Sum};
use cinetik_ir::{
    Builder, ConvPass, HostContext, HostOp, HostSite, Id, Pooling, Role, RowMap, Scalar, Space, Type, Window,
};

use crate::case::{BATCH, Case, STEPS, Sketch};

struct Cases(DataType, Vec<Case>);

impl Cases {
    fn differentiable(&mut self, name: &str, build: impl FnOnce(&Sketch) -> Id) {
        let sketch = Sketch::new(self.0);
        let value = build(&sketch);
        self.1.push(sketch.with_gradients(name, value));
    }

    fn plain(&mut self, name: &str, build: impl FnOnce(&Sketch) -> Vec<Id>) {
        let sketch = Sketch::new(self.0);
        let outputs = build(&sketch);
        self.1.push(sketch.case(name, &outputs));
    }
}

pub fn cases(data_type: DataType) -> Vec<Case> {
    let mut cases = Cases(data_type, Vec::new());
    [maps, views, products, rows, lookups, windows, loops, updates].iter().for_each(|add| add(&mut cases));
    cases.1
}

fn maps(cases: &mut Cases) {
    for &function in Scalar::ALL {
        let build = |b: &Sketch| {
            let x = b.dense(BATCH, [2, 19]);
            let x = match function {
                Scalar::Sqrt | Scalar::Log | Scalar::Pow => b.add(x, 1.25),
                Scalar::Select => b.less(x, 0.0),
                _ => b.mul(x, 0.875),
            };
            let y = b.add(b.weight([19]), if function == Scalar::Div { 2.0 } else { 0.0 });
            b.map(function, &[x, y, b.dense(BATCH, [2, 1])][..function.arity()])
        };
        match function {
            // Rounding passes its gradient straight through.
            Scalar::ToSingle | Scalar::ToHalf => {
                cases.plain(&format!("{function:?}"), |b| vec![b.map(function, &[b.dense(BATCH, 19)])])
            }
            _ => cases.differentiable(&format!("{function:?}"), build),
        }
    }
    for kind in [Sum, Product, Max, Min] {
        for axes in [&[0][..], &[1], &[2], &[0, 2], &[1, 2]] {
            cases.differentiable(&format!("{kind:?} over {axes:?}"), |b| {
                b.reduce(kind, b.dense(BATCH, [3, 2, 21]), axes)
            });
        }
        for shape in [[1, 1], [1, 3], [5, 1], [5, 3]] {
            let reduce = |b: &Sketch| b.reduce_to(kind, b.dense(BATCH, [5, 3]), &Type::single(shape));
            cases.differentiable(&format!("{kind:?} over rows to {shape:?}"), reduce);
        }
    }
    for width in [1, 5, 67, 2100] {
        cases.differentiable(&format!("softmax of {width}"), |b| b.softmax(b.dense(BATCH, [2, width]), &[1]));
    }
    cases.plain("sum of a very long line", |b| vec![b.sum_all(b.exp(b.weight(140_001)))]);
    cases.differentiable("sum to a narrow line", |b| b.reduce(Sum, b.dense(BATCH, [83, 3]), &[0]));
    cases.differentiable("long lines", |b| b.tanh(b.mul(b.dense(BATCH, 8300), b.dense(BATCH, 1))));
    cases.differentiable("sum of a broadcast", |b| {
        b.reduce(Sum, b.broadcast(b.weight([3, 1]), &Type::new(BATCH, [3, 9])), &[1])
    });
    cases.differentiable("normalising over rows", |b| {
        let (x, channels) = (b.dense(STEPS, [4, 18]), Type::single(18));
        let centred = b.sub(x, b.div(b.sum_to(x, &channels), b.mul(b.row_count(STEPS), 4.0)));
        b.div(centred, b.sqrt(b.add(b.sum_to(b.mul(centred, centred), &channels), b.scalar())))
    });
    cases.plain("outputs that compute nothing", |b| {
        let x = b.dense(BATCH, 3);
        let y = b.exp(x);
        vec![x, y, y, b.reshape(y, [3, 1]), b.splat(2.0, &b.ty(x)), b.scalar(), b.iota(4), b.slice(x, 0, 1..1)]
    });
}

fn views(cases: &mut Cases) {
    for order in [[0, 2, 1], [1, 0, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]] {
        cases.differentiable(&format!("permute {order:?}"), |b| {
            b.reshape(b.permute(b.dense(BATCH, [3, 9, 18]), &order), [18, 27])
        });
    }
    cases.differentiable("overlapping slices", |b| {
        let x = b.tanh(b.dense(BATCH, [4, 40]));
        let sum = b.mul(b.slice(x, 1, 0..20), b.slice(x, 1, 11..31));
        b.add(sum, b.slice(b.slice(x, 0, 2..3), 1, 5..25))
    });
    for axis in [0, 1] {
        cases.differentiable(&format!("concat along {axis}"), |b| {
            let x = b.dense(BATCH, [3, 17]);
            b.pad(b.concat(&[x, b.exp(x), b.weight([1, 1]), b.exp(x)], axis), 1 - axis, 1, 2, 0.5)
        });
    }
    cases.differentiable("map of short permuted lines", |b| {
        b.mul(b.permute(b.weight([3, 3, 20, 23]), &[3, 2, 0, 1]), b.weight([23, 20, 3, 3]))
    });
    cases.differentiable("concat of transposes", |b| {
        b.concat(&[70, 5].map(|length| b.transpose(b.dense(BATCH, [35, length]))), 0)
    });
    cases.differentiable("concat of weights", |b| {
        b.matmul(b.dense(BATCH, 7), b.concat(&[b.weight([7, 3]), b.tanh(b.weight([7, 9]))], 1))
    });
}

fn products(cases: &mut Cases) {
    for [m, k, n] in
        [[1, 1, 1], [1, 9, 1], [1, 33, 150], [2, 5, 70], [7, 3, 10], [1, 330, 17], [12, 8, 37], [1, 20, 530]]
    {
        cases.differentiable(&format!("product {m} x {k} x {n}"), |b| {
            b.add(b.matmul(b.dense(BATCH, [m, k]), b.weight([k, n])), b.weight(n))
        });
    }
    cases.plain("large weights", |b| vec![b.matmul(b.dense(BATCH, 700), b.weight([700, 1501]))]);
    cases.plain("large outer product", |b| vec![b.outer(b.dense(BATCH, 161), b.dense(BATCH, 530))]);
    cases.differentiable("outer product", |b| b.outer(b.dense(BATCH, [30, 7]), b.dense(BATCH, [30, 35])));
    cases.differentiable("weights on the left", |b| b.matmul(b.weight([9, 20]), b.dense(BATCH, [20, 3])));
    cases.differentiable("product of weights", |b| b.matmul(b.transpose(b.weight([20, 9])), b.weight([20, 21])));
    cases.differentiable("attention", |b| {
        let x = b.project(b.dense(BATCH, [10, 6]), 24);
        let [q, k, v] = [0, 8, 16].map(|start| b.slice(x, 1, start..start + 8));
        b.matmul(b.softmax(b.matmul(q, b.transpose(k)), &[1]), v)
    });
    cases.differentiable("batched product", |b| b.batch_matmul(b.dense(BATCH, [3, 7, 5]), b.weight([1, 5, 18])));
}

fn rows(cases: &mut Cases) {
    let maps = [
        (RowMap::Pack(STEPS), STEPS, STEPS),
        (RowMap::Shift { steps: STEPS, offset: -2 }, STEPS, STEPS),
        (RowMap::Owner(STEPS), BATCH, STEPS),
        (RowMap::First(STEPS), STEPS, BATCH),
        (RowMap::Last(STEPS), STEPS, BATCH),
    ];
    for ((map, from, to), width) in maps.into_iter().zip([1, 5, 41, 128, 300]) {
        cases.differentiable(&format!("{map:?}"), |b| b.rows(b.row_map(map.clone()), b.dense(from, width), to));
    }
    cases.differentiable("padding", |b| {
        let map = b.row_map(RowMap::Pad { steps: STEPS, length: 5 });
        b.rows_as(map, b.dense(STEPS, 9), 9, Type::new(BATCH, [5, 9]))
    });
    cases.differentiable("embedding", |b| {
        let words = b.input(Type::new(STEPS, [2, 30]), Role::Sparse);
        let words = b.shift(b.rows(b.row_map(RowMap::Pack(STEPS)), words, STEPS), 1, b.constant(0.0));
        b.matmul(words, b.weight([30, 17]))
    });
    cases.plain("many sparse labels", |b| {
        let (scores, labels) = (b.dense(BATCH, 1500), b.input(Type::new(BATCH, [3, 500]), Role::Sparse));
        vec![b.sub(b.softmax(scores, &[0]), b.reshape(labels, 1500))]
    });
    cases.differentiable("sparse labels", |b| {
        let (scores, labels) = (b.dense(BATCH, 50), b.input(Type::new(BATCH, 50), Role::Sparse));
        b.sub(b.log_sum_exp(scores, &[0]), b.reduce(Sum, b.mul(scores, labels), &[0]))
    });
}

fn lookups(cases: &mut Cases) {
    let indices = |b: &Sketch| b.map(Scalar::Floor, &[b.mul(b.random(1, Type::new(BATCH, [2, 6])), 4.0)]);
    for (space, width) in [(Space::Single, 1), (Space::Single, 20), (BATCH, 1), (BATCH, 9)] {
        let name = format!("lookup in {space} x {width}");
        cases.differentiable(&name, |b| b.gather(b.dense(space, [2, 4, width]), indices(b)));
    }
    cases.differentiable("scatter", |b| b.scatter(b.dense(BATCH, [2, 6, 3]), indices(b), Type::single([2, 4, 3])));
    cases.plain("top k", |b| {
        let x = b.map(Scalar::Floor, &[b.mul(b.dense(BATCH, [2, 37]), 8.0)]);
        vec![b.top_k(x, 1), b.top_k(x, 5), b.top_k(x, 37)]
    });
}

fn windows(cases: &mut Cases) {
    let window = |input, size, stride, dilation, origin: [isize; 3], output| {
        let [input, size, stride, dilation, output] = [input, size, stride, dilation, output].map(Dims);
        Window { input, output, size, stride, dilation, origin }
    };
    let one = [1; 3];
    let windows = [
        (window([1, 6, 7], [1, 3, 3], one, one, [0, -1, -1], [1, 6, 7]), [3, 5, 1]),
        (window([1, 5, 4], [1, 3, 3], one, one, [0, -1, -1], [1, 5, 4]), [16, 17, 1]),
        (window([1, 9, 6], [1, 3, 3], one, one, [0, 0, -2], [1, 7, 8]), [17, 16, 1]),
        (window([1, 13, 38], [1, 3, 3], one, one, [0, 1, -1], [1, 10, 38]), [16, 33, 1]),
        (window([1, 4, 4], [1, 3, 3], one, one, [0, -3, -1], [1, 8, 4]), [16, 128, 1]),
        (window([1, 4, 70], [1, 3, 3], one, one, [0, -1, -1], [1, 4, 70]), [8, 11, 1]),
        (window([1, 8, 7], [1, 3, 3], [1, 2, 2], one, [0, -1, -1], [1, 4, 4]), [8, 18, 1]),
        (window([1, 6, 6], [1, 1, 1], [1, 3, 2], one, [0, 1, 0], [1, 2, 3]), [9, 4, 1]),
        (window([1, 1, 11], [1, 1, 3], [1, 1, 2], [1, 1, 2], [0, 0, -3], [1, 1, 7]), [6, 4, 2]),
        (window([1, 4, 5], [1, 3, 2], one, one, [0, -1, 0], [1, 4, 4]), [18, 18, 18]),
        (window([3, 4, 3], [2, 2, 3], [1, 2, 1], one, [0, 0, -1], [2, 2, 3]), [2, 3, 1]),
        (window([1, 3, 3], [1, 5, 5], one, one, [0, -2, -2], [1, 3, 3]), [1, 2, 1]),
        (window([1, 2, 15], [1, 2, 3], one, one, [0, -1, -1], [1, 2, 15]), [19, 19, 19]),
        (window([1, 1, 23], [1, 1, 3], [1, 1, 2], [1, 1, 2], [0, 0, -3], [1, 1, 13]), [16, 16, 16]),
    ];
    cases.plain("gradient of a large kernel", |b| {
        let (window, args) = (&windows[1].0, [170, 173].map(|channels| b.dense(BATCH, [20, channels])));
        vec![b.conv(ConvPass::Kernel, window, 1, args, [9, 170, 173])]
    });
    cases.differentiable("permuted kernel", |b| {
        b.mul(b.permute(b.weight([3, 3, 11, 13]), &[3, 2, 0, 1]), b.weight([13, 11, 3, 3]))
    });
    cases.differentiable("normalised convolutions", |b| {
        let (shape, channels) = ([20, 16], Type::single(16));
        let layer = |x| {
            let y = b.conv(ConvPass::Output, &windows[1].0, 1, [x, b.mul(b.weight([9, 16, 16]), 0.25)], shape);
            let centred = b.sub(y, b.div(b.sum_to(y, &channels), b.mul(b.row_count(BATCH), 20.0)));
            let gain =
                b.div(b.weight(16), b.sqrt(b.add(b.mul(b.sum_to(b.mul(centred, centred), &channels), 0.001), 16.0)));
            b.mul(b.add(b.mul(centred, gain), b.weight(16)), 0.5)
        };
        let first = layer(b.dense(BATCH, shape));
        b.add(first, layer(layer(first)))
    });
    for (i, (window, [channels, filters, groups])) in windows.iter().enumerate() {
        let images = 1 + i % 2;
        let shape = |pixels: Dims<3>, channels| [images, pixels.size(), channels];
        cases.differentiable(&format!("convolution {i}"), |b| {
            let kernel = b.weight([window.size.size(), channels / groups, *filters]);
            let args = [b.dense(BATCH, shape(window.input, *channels)), kernel];
            b.conv(ConvPass::Output, window, *groups, args, shape(window.output, *filters))
        });
        for (kind, arity) in [(Pooling::Sum, 1), (Pooling::Pick, 2)] {
            cases.differentiable(&format!("pooling {i}: {kind:?}"), |b| {
                let x = b.dense(BATCH, shape(window.input, *channels));
                b.pool(kind, window, &[x, x][..arity], shape(window.output, *channels))
            });
        }
    }
}

/// Multiplies its two arguments.
struct HostProduct;

impl HostOp for HostProduct {
    fn name(&self) -> &str {
        "product"
    }

    fn run(&self, args: &[Array], _: &HostContext) -> Result<Vec<Array>> {
        let products = args[0]
            .values::<f64>()?
            .iter()
            .zip(args[1].values::<f64>()?.iter())
            .map(|(a, b)| a * b)
            .collect::<Vec<_>>();
        Ok(vec![Array::new(args[0].shape(), products)?, args[0].clone()])
    }

    fn gradient(&self, b: &Builder, site: &HostSite) -> Vec<Option<Id>> {
        site.args.iter().rev().map(|&other| Some(host_product(b, site.gradients[0]?, other))).collect()
    }
}

fn host_product(b: &Builder, left: Id, right: Id) -> Id {
    b.host(Arc::new(HostProduct), &[left, right], &[b.ty(left), b.ty(left)])[0]
}

/// An LSTM over `x`, forward if `offset` is positive.
pub fn lstm(b: &Sketch, x: Id, width: usize, offset: isize) -> Id {
    let [h, c] = [(); 2].map(|()| b.declare(Type::new(STEPS, width)));
    let [last_h, last_c] = [h, c].map(|state| b.shift(state, offset, b.constant(0.0)));
    let gates = b.add(b.add(b.weight(4 * width), b.project(x, 4 * width)), b.project(last_h, 4 * width));
    let gate = |i: usize| b.slice(gates, 0, i * width..(i + 1) * width);
    let cell = b.add(b.mul(b.sigmoid(gate(2)), last_c), b.mul(b.sigmoid(gate(0)), b.tanh(gate(1))));
    let output = b.mul(b.sigmoid(gate(3)), b.tanh(cell));
    b.define(c, cell);
    b.define(h, output);
    output
}

fn loops(cases: &mut Cases) {
    cases.differentiable("two layers of LSTM", |b| lstm(b, lstm(b, b.dense(STEPS, 5), 17, 1), 4, 1));
    cases.differentiable("LSTM both ways", |b| {
        let x = b.dense(STEPS, 5);
        b.project(b.concat(&[lstm(b, x, 6, 1), lstm(b, x, 9, -1)], 0), 3)
    });
    cases.differentiable("normalised cell", |b| {
        let (h, given) = (b.declare(Type::new(STEPS, 18)), b.project(b.dense(STEPS, 4), 36));
        let last = b.shift(h, 1, b.weight(18));
        let carried = b.project(last, 36);
        let centred = b.sub(carried, b.mul(b.reduce(Sum, carried, &[0]), 1.0 / 36.0));
        let normal = b.div(centred, b.sqrt(b.add(b.reduce(Sum, b.mul(centred, centred), &[0]), 0.5)));
        let half = |x, i: usize| b.slice(x, 0, 18 * i..18 * (i + 1));
        let update = b.sigmoid(b.add(half(given, 0), half(normal, 0)));
        let fresh = b.tanh(b.add(half(given, 1), b.mul(update, half(normal, 1))));
        b.define(h, b.add(b.mul(update, last), b.mul(b.sub(1.0, update), fresh)));
        b.rows(b.row_map(RowMap::Last(STEPS)), h, BATCH)
    });
    cases.differentiable("joined state with two delays", |b| {
        let h = b.declare(Type::new(STEPS, 7));
        let start = b.rows(b.row_map(RowMap::Owner(STEPS)), b.dense(BATCH, 7), STEPS);
        let joined = b.concat(&[b.dense(STEPS, 3), b.shift(h, -1, start), b.shift(h, -2, b.constant(0.5))], 0);
        b.define(h, b.tanh(b.project(joined, 7)));
        h
    });
    cases.differentiable("attention in a loop", |b| {
        let (h, memory) = (b.declare(Type::new(STEPS, [1, 6])), b.dense(STEPS, [5, 6]));
        let scores = b.matmul(b.shift(h, 1, b.constant(0.5)), b.transpose(memory));
        b.define(h, b.matmul(b.softmax(scores, &[1]), memory));
        h
    });
    cases.differentiable("host op in a loop", |b| {
        let h = b.declare(Type::new(STEPS, 3));
        b.define(h, b.tanh(host_product(b, b.shift(h, 1, b.constant(1.0)), b.dense(STEPS, 3))));
        host_product(b, h, b.exp(h))
    });
}

fn updates(cases: &mut Cases) {
    cases.plain("momentum", |b| {
        let weights = [b.weight([9, 40]), b.weight(40), b.weight([40, 3])];
        let hidden = b.max(b.add(b.matmul(b.dense(BATCH, 9), weights[0]), weights[1]), 0.0);
        let (loss, rate) = (b.loss(b.matmul(hidden, weights[2])), b.scalar());
        for (weight, gradient) in weights.into_iter().zip(differentiate(b, &[(loss, b.constant(1.0))], &weights)) {
            let velocity = b.weight(b.shape(weight));
            let faster = b.add(b.mul(velocity, 0.9), gradient);
            b.assign(velocity, faster);
            b.assign(weight, b.sub(weight, b.mul(b.add(faster, velocity), rate)));
        }
        vec![loss]
    });
    for lines in [1, 30] {
        cases.plain(&format!("large update from {lines} lines"), |b| {
            let (weight, velocity) = (b.weight([125, 531]), b.weight([125, 531]));
            let faster =
                b.add(b.mul(velocity, b.scalar()), b.outer(b.dense(BATCH, [lines, 125]), b.dense(BATCH, [lines, 531])));
            b.assign(velocity, faster);
            b.assign(weight, b.sub(weight, faster));
            vec![b.matmul(b.dense(BATCH, 125), weight)]
        });
    }
    cases.plain("rows of a shared table", |b| {
        let table = b.weight([60, 20]);
        let [first, second] = [BATCH, STEPS].map(|space| b.matmul(b.input(Type::new(space, 60), Role::Sparse), table));
        let loss = b.add(b.loss(b.tanh(first)), b.loss(second));
        let gradient = differentiate(b, &[(loss, b.constant(1.0))], &[table])[0];
        let gradient = b.row_sparse(gradient).expect("a gradient of sparse products");
        b.assign_touched_rows(
            &gradient,
            table,
            b.sub(b.touched_rows(&gradient, table), b.mul(gradient.values, b.scalar())),
        );
        vec![loss]
    });
    cases.plain("a map computed again, of a weight that changes", |b| {
        let (x, bias) = (b.dense(BATCH, 70), b.weight(70));
        let shifted = b.add(x, bias);
        b.assign(bias, b.sum_to(shifted, &b.ty(bias)));
        vec![b.mul(shifted, b.sum_all(b.exp(b.sub(shifted, b.sum_all(b.mul(shifted, 0.001))))))]
    });
    for width in [3, 37] {
        cases.plain(&format!("descent on rows of {width}"), |b| {
            let table = b.weight([60, width]);
            let loss = b.loss(b.tanh(b.matmul(b.input(Type::new(STEPS, [3, 60]), Role::Sparse), table)));
            let gradient = differentiate(b, &[(loss, b.constant(1.0))], &[table])[0];
            let gradient = b.row_sparse(gradient).expect("a gradient of sparse products");
            let next = b.sub(b.touched_rows(&gradient, table), b.mul(b.scalar(), gradient.values));
            b.assign_touched_rows(&gradient, table, next);
            vec![loss]
        });
    }
    cases.plain("swap and transpose in place", |b| {
        let [first, second, square] = [(); 3].map(|()| b.weight([20, 20]));
        b.assign(first, second);
        b.assign(second, first);
        b.assign(square, b.add(b.transpose(square), b.slice(square, 0, 3..4)));
        vec![first, b.exp(square)]
    });
}
