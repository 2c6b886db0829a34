//! Cases that reach what only a GPU has: clusters, sums in shares, every size of tile, and cuBLAS.

use cinetik_compile::differentiate;
use cinetik_conformance::{BATCH, Case, STEPS, Sketch, lstm};
use cinetik_core::{DataType, Dims};
use cinetik_ir::Reduction::{Max, Sum};
use cinetik_ir::{ConvPass, Id, Role, Type, Window};

/// A GRU whose second product waits for its first, with a reduction between them.
fn normalised_gru(b: &Sketch, width: usize) -> Id {
    let (h, given) = (b.declare(Type::new(STEPS, width)), b.project(b.dense(STEPS, 7), 3 * width));
    let last = b.shift(h, 1, b.weight(width));
    let part = |x, i: usize| b.slice(x, 0, i * width..(i + 1) * width);
    let carried = b.project(last, 2 * width);
    let carried = b.div(carried, b.sqrt(b.add(b.reduce(Sum, b.mul(carried, carried), &[0]), 0.5)));
    let [reset, update] = [0, 1].map(|i| b.sigmoid(b.add(part(given, i), part(carried, i))));
    let fresh = b.tanh(b.add(part(given, 2), b.project(b.mul(reset, last), width)));
    b.define(h, b.add(b.mul(update, last), b.mul(b.sub(1.0, update), fresh)));
    h
}

fn convolution(b: &Sketch, side: usize, stride: usize, [channels, filters]: [usize; 2]) -> Id {
    let (input, output) = (Dims([1, side, side]), Dims([1, side / stride, side / stride]));
    let (size, stride, dilation) = (Dims([1, 3, 3]), Dims([1, stride, stride]), Dims([1; 3]));
    let window = Window { input, output, size, stride, dilation, origin: [0, -1, -1] };
    let args = [b.dense(BATCH, [input.size(), channels]), b.weight([9, channels, filters])];
    b.conv(ConvPass::Output, &window, 1, args, [output.size(), filters])
}

pub fn cases(data_type: DataType) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |name: String, build: &dyn Fn(&Sketch) -> Id| {
        let sketch = Sketch::new(data_type);
        let value = build(&sketch);
        cases.push(sketch.with_gradients(&name, value));
    };
    for (width, offset) in [(100, 1), (131, -1), (200, 1), (300, 1), (401, -2), (512, 1), (700, 1)] {
        add(format!("LSTM of {width}"), &|b| lstm(b, b.dense(STEPS, 9), width, offset));
    }
    for width in [64, 250] {
        add(format!("GRU of {width}"), &|b| normalised_gru(b, width));
    }
    add("loop over several lines".into(), &|b| {
        let h = b.declare(Type::new(STEPS, [11, 260]));
        b.define(h, b.softmax(b.add(b.project(b.shift(h, 1, b.constant(0.1)), 260), b.dense(STEPS, [11, 1])), &[1]));
        h
    });
    for [m, k, n] in [[1, 784, 512], [1, 512, 10], [9, 150, 1200], [13, 301, 129], [2, 5000, 24], [20, 256, 2048]] {
        add(format!("product {m} x {k} x {n}"), &|b| b.tanh(b.add(b.project(b.dense(BATCH, [m, k]), n), b.weight(n))));
    }
    add("batched product".into(), &|b| b.batch_matmul(b.dense(BATCH, [2, 64, 32]), b.dense(BATCH, [2, 32, 70])));
    for (side, stride, sizes) in [(16, 1, [3, 16]), (16, 1, [16, 16]), (16, 2, [16, 32]), (8, 1, [64, 64])] {
        add(format!("convolution {sizes:?}"), &|b| convolution(b, side, stride, sizes));
    }
    add("long sums".into(), &|b| {
        let x = b.dense(BATCH, [3000, 20]);
        b.sub(b.mul(b.sum_to(x, &Type::single(20)), 0.01), b.reduce(Max, x, &[0]))
    });
    add("wide softmax".into(), &|b| b.softmax(b.dense(STEPS, 10_000), &[0]));
    // The last has more entries than the device sorts.
    for words in [70, 1300, 4000] {
        let b = Sketch::new(data_type);
        let table = b.weight([words, 24]);
        let loss = b.loss(b.tanh(b.matmul(b.input(Type::new(BATCH, words), Role::Sparse), table)));
        let gradient = b.row_sparse(differentiate(&b, &[(loss, b.constant(1.0))], &[table])[0]).unwrap();
        b.assign_touched_rows(&gradient, table, b.sub(b.touched_rows(&gradient, table), gradient.values));
        let size = b.sum_all(b.mul(gradient.values, gradient.values));
        cases.push(b.case(&format!("table of {words}"), &[loss, size]));
    }
    cases
}
