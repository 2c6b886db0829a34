//! Every kernel on sizes around the vector widths, with each operand against a page that faults when touched.
#![cfg(unix)]
#![allow(unsafe_code)]

use cinetik_core::Dims;
use cinetik_ir::{ConvPass, Pooling, Reduction, RowMatrix, Scalar, Window};
use cinetik_kernels::winograd::{Convolution, POINTS, Tiling};
use cinetik_kernels::{InstructionSet, Kernels, Matrix, PRODUCT_WORKSPACE, Product, Real, Scatter, Span};

const WIDTHS: [usize; 17] = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 129];
/// A multiple of every system's page size.
const GUARD: usize = 1 << 16;
const ROOM: usize = (2 * PRODUCT_WORKSPACE * 8).next_multiple_of(GUARD);
const SLOTS: usize = 5;

/// Slots of memory with a guard before and after each. Operands touch one of the two.
struct Fenced<T> {
    start: *mut T,
    at_end: bool,
}

impl<T: Real> Fenced<T> {
    fn new(at_end: bool) -> Self {
        let (bytes, flags) = (GUARD + SLOTS * (ROOM + GUARD), libc::MAP_PRIVATE | libc::MAP_ANON);
        // SAFETY: a new mapping, which is never freed, and parts of it.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            for slot in 0..SLOTS {
                let room = start.byte_add(GUARD + slot * (ROOM + GUARD));
                assert_eq!(libc::mprotect(room, ROOM, libc::PROT_READ | libc::PROT_WRITE), 0);
            }
            Self { start: start.cast(), at_end }
        }
    }

    fn span(&self, slot: usize, len: usize) -> Span<'_, T> {
        let spare = ROOM.checked_sub(len * size_of::<T>()).unwrap();
        assert!(slot < SLOTS);
        let offset = GUARD + slot * (ROOM + GUARD) + if self.at_end { spare } else { 0 };
        // SAFETY: these elements lie in the slot, which only this thread uses.
        unsafe { Span::from_raw(self.start.byte_add(offset), len) }
    }

    /// Small whole numbers, whose sums and products are exact.
    fn matrix(&self, slot: usize, rows: usize, columns: usize) -> Matrix<'_, T> {
        let span = self.span(slot, rows * columns);
        (0..span.len()).for_each(|i| span.set(i, T::from_f64(((i + slot) % 5) as f64 - 1.0)));
        span.dense(rows, columns)
    }

    fn laid_out(&self, slot: usize, rows: usize, columns: usize, by_columns: bool) -> Matrix<'_, T> {
        if by_columns { self.matrix(slot, columns, rows).transposed() } else { self.matrix(slot, rows, columns) }
    }
}

fn at<T: Real>(matrix: &Matrix<T>, row: usize, column: usize) -> f64 {
    matrix.get(row, column).into()
}

#[track_caller]
fn assert_is<T: Real>(matrix: &Matrix<T>, expected: impl Fn(usize, usize) -> f64) {
    let Dims([rows, columns]) = matrix.dims();
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        assert_eq!(at(matrix, row, column), expected(row, column), "at ({row}, {column}) of ({rows}, {columns})");
    }
}

fn sizes(heights: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    heights.iter().flat_map(|&rows| WIDTHS.map(|columns| (rows, columns)))
}

macro_rules! tests {
    ($(fn $name:ident($kernels:ident, $memory:ident) $body:block)+) => {$(
        #[test]
        fn $name() {
            fn check<T: Real>($kernels: &(dyn Kernels<T> + 'static), $memory: &Fenced<T>) $body
            for (set, at_end) in InstructionSet::available().iter().flat_map(|set| [(set, false), (set, true)]) {
                check::<f32>(set.kernels(), &Fenced::new(at_end));
                check::<f64>(set.kernels(), &Fenced::new(at_end));
            }
        }
    )+};
}

tests! {
    fn maps(kernels, memory) {
        for ((rows, columns), layout) in sizes(&[0, 1, 5]).flat_map(|size| [0, 1, 2].map(|layout| (size, layout))) {
            let (out, x) = (memory.laid_out(0, rows, columns, layout == 1), memory.laid_out(1, rows, columns, layout == 2));
            let (y, z) = (memory.matrix(2, rows, columns), memory.matrix(3, rows, 1).widened(columns));
            Scalar::ALL.iter().for_each(|&function| kernels.apply(function, &out, [&x, &y, &z]));
            kernels.apply(Scalar::MulAdd, &out, [&x, &y, &z]);
            assert_is(&out, |i, j| at(&x, i, j) * at(&y, i, j) + at(&z, i, j));
            kernels.copy(&out, &x);
            assert_is(&out, |i, j| at(&x, i, j));
            kernels.fill(&out, T::from_f64(7.0));
            assert_is(&out, |_, _| 7.0);
            kernels.random(memory.span(0, columns), 1, 2);
        }
    }

    fn reductions(kernels, memory) {
        for ((rows, columns), by_columns) in sizes(&[1, 3, 9]).flat_map(|size| [(size, false), (size, true)]) {
            let [x, y] = [0, 1].map(|slot| memory.laid_out(slot, rows, columns, by_columns));
            let (column, row) = (memory.matrix(2, rows, 1), memory.matrix(3, 1, columns));
            for kind in [Reduction::Max, Reduction::Min, Reduction::Product, Reduction::Sum] {
                kernels.reduce_rows(kind, &column, &x);
                [true, false].into_iter().for_each(|onto| kernels.reduce_columns(kind, &row, &x, onto));
            }
            assert_is(&column, |i, _| (0..columns).map(|j| at(&x, i, j)).sum());
            assert_is(&row, |_, j| (0..rows).map(|i| at(&x, i, j)).sum());
            kernels.dot_rows(&column, &x, &y);
            assert_is(&column, |i, _| (0..columns).map(|j| at(&x, i, j) * at(&y, i, j)).sum());
        }
    }

    fn gathers(kernels, memory) {
        let sources = [Some(2), None, Some(0), Some(2)];
        for columns in WIDTHS {
            let (out, table) = (memory.matrix(0, 4, columns), memory.matrix(1, 3, columns));
            kernels.gather(&out, &table, &RowMatrix::picking(3, sources), 0);
            assert_is(&out, |i, j| sources[i].map_or(0.0, |source| at(&table, source, j)));
            assert!((0..columns).all(|j| at(&out, 1, j).is_sign_positive()), "a row without sources is 0, not -0");
let (map, before) = (&RowMatrix::picking(3, sources), memory.matrix(2, 3, columns));
            kernels.copy(&before, &table);
            (0..2).for_each(|i| kernels.scatter(&Scatter { table, map, rows: out, factor: T::from_f64(2.0), share: (i, 2) }));
            assert_is(&table, |i, j| at(&before, i, j) * [3.0, 1.0, 5.0][i]);
        }
    }

    fn products(kernels, memory) {
        let small = sizes(&[0, 1, 2, 3, 5, 6, 7, 13]).flat_map(|(m, n)| [[m, 0, n], [m, 1, n], [m, 3, n]]);
        let large = [[1, 321, 129], [7, 321, 33], [145, 2, 17], [2, 2, 513], [19, 65, 130]];
        for ([m, k, n], layout) in small.chain(large).flat_map(|size| [0, 1, 2].map(|layout| (size, layout))) {
            let (a, b) = (memory.laid_out(0, m, k, layout == 1), memory.laid_out(1, k, n, layout == 2));
            let product = Product::new(memory.matrix(2, m, n), a, memory.span(3, PRODUCT_WORKSPACE));
            let packed = kernels.packed(memory.span(4, kernels.packed_len(b.dims())), b.dims());
            kernels.pack(&packed, &b);
            kernels.multiply(&product, &packed);
            kernels.multiply_once(&product.onto(), &b);
            assert_is(&product.c, |i, j| (0..k).map(|at_k| 2.0 * at(&a, i, at_k) * at(&b, at_k, j)).sum());
        }
    }

    fn windows(kernels, memory) {
        for (channels, [stride, dilation, origin]) in WIDTHS[1..14].iter().flat_map(|&it| [(it, [1, 1, -1]), (it, [2, 2, -3])]) {
            let [stride, dilation] = [stride, dilation].map(|step: isize| Dims([1, step as usize, step as usize]));
            let (input, size, origin) = (Dims([1, 3, 4]), Dims([1, 3, 3]), [0, origin, origin]);
            let window = Window { input, output: input, size, stride, dilation, origin };
            let [x, y, z] = [0, 1, 2].map(|slot| memory.matrix(slot, 12, channels));
            let (filter, patches) = (memory.matrix(3, 9, channels), memory.matrix(4, 12, 9 * channels));
            kernels.pool(Pooling::Sum, &window, &y, &x, &x);
            assert_is(&y, |i, j| window.taps(i).map(|(_, pixel)| at(&x, pixel, j)).sum());
            kernels.depthwise(ConvPass::Output, &window, &x, &filter, &y);
            assert_is(&y, |i, j| window.taps(i).map(|(tap, pixel)| at(&x, pixel, j) * at(&filter, tap, j)).sum());
            kernels.unfold(&window, &patches, &x, 0);
            let under = |i, tap| window.taps(i).find(|found| found.0 == tap);
            assert_is(&patches, |i, j| under(i, j / channels).map_or(0.0, |(_, pixel)| at(&x, pixel, j % channels)));
            kernels.fold(&window, &patches, &x, 0);
            [Pooling::Spread, Pooling::Pick, Pooling::Place].into_iter().for_each(|kind| kernels.pool(kind, &window, &y, &x, &z));
            [ConvPass::Input, ConvPass::Kernel].into_iter().for_each(|pass| kernels.depthwise(pass, &window, &x, &filter, &y));
        }
    }

    fn winograd(kernels, memory) {
        for channels in WIDTHS[..15].iter().copied().filter(|&channels| channels >= kernels.lanes().max(8)) {
            for (side, corner) in [(1, -1), (3, 0), (5, -2), (9, -1)] {
                let (image, pixels) = (Dims([side, side]), 2 * side * side);
                let tiling = Tiling { source: image, target: image, corner: [corner; 2], channels: Dims([channels; 2]), block: 6 };
                let dims = Dims([POINTS * channels, channels]);
                let kernel = kernels.packed(memory.span(0, kernels.packed_len(dims)), dims);
                let (source, target) = (memory.matrix(1, pixels, channels), memory.matrix(2, pixels, channels));
                // Each channel is passed on from the window's first pixel.
                let taps = memory.matrix(3, dims[0], channels);
                kernels.fill(&taps, T::default());
                (0..channels).for_each(|i| taps.set(i, i, T::from_f64(1.0)));
                kernels.pack(&kernel, &taps);
                kernels.winograd_kernel(&kernel);
                let (tiles, workspace) = (0..2 * tiling.tiles().size(), memory.span(4, tiling.workspace()));
                let job = Convolution { tiling, tiles, source, target: Some((target, kernel)), sums: None, workspace, ahead: &[] };
                kernels.winograd(&job);
                for (pixel, channel) in (0..pixels).flat_map(|pixel| (0..channels).map(move |channel| (pixel, channel))) {
                    let back = corner.unsigned_abs();
                    let is_inside = (pixel % side).min(pixel / side % side) >= back;
                    let expected = if is_inside { at(&source, pixel - back * (side + 1), channel) } else { 0.0 };
                    assert!((at(&target, pixel, channel) - expected).abs() < 1e-3);
                }
                let sums = memory.span(3, tiling.sums_len(channels));
                kernels.winograd(&Convolution { target: None, sums: Some((target, sums)), ..job });
                kernels.winograd_gradient(&memory.matrix(0, 9, channels * channels), sums);
            }
        }
    }
}
