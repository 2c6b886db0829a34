//! Reads matrix products and the three passes of a convolution as the one problem that `kernels/product.cuh` solves.

use cinetik_ir::plan::{Buffer, Kernel, Task, View};
use cinetik_ir::{ConvPass, Op, Space, Window};

use crate::generate::{Setting, window_type};

/// A size that is known, or that is a multiple of the call's rows.
#[derive(Clone, Copy)]
pub enum Count {
    Fixed(usize),
    PerRow(usize),
}

impl Count {
    pub fn at(self, rows: usize) -> usize {
        match self {
            Self::Fixed(count) => count,
            Self::PerRow(count) => count.saturating_mul(rows),
        }
    }
}

/// `batches` times, (`rows`, `depth`) times (`depth`, `columns`).
#[derive(Clone)]
pub struct Product {
    pub batches: Count,
    pub rows: Count,
    pub columns: usize,
    pub depth: Count,
    pub left: Operand,
    pub right: Operand,
    /// C++ for the place in the result of row `m` and column `n` of batch `b`.
    pub place: String,
}

#[derive(Clone)]
pub struct Operand {
    /// Whether its memory runs along the depth, rather than along its side of the result.
    pub along_depth: bool,
    /// How many elements of such a run can be read at once.
    pub vector: usize,
    /// C++ that sets `at` for element `k` of row or column `i` of batch `b`, and returns whether there is one.
    pub find: String,
}

/// A matrix as (lines, columns), each a length and a stride.
fn sides(view: &View, space: Space) -> [(Count, usize); 2] {
    let ((columns, stride), lines) = (view.line(), view.shape.iter().rev().skip(1).product());
    let lines = if space == Space::Single { Count::Fixed(lines) } else { Count::PerRow(lines) };
    [(lines, view.matrix(space).unwrap_or(0)), (Count::Fixed(columns), stride)]
}

/// The pitch of a matrix and whether it is transposed, if cuBLAS can read it.
pub fn as_matrix(view: &View, space: Space, buffers: &[Buffer]) -> Option<(usize, bool)> {
    let space = if buffers[view.buffer].space == Space::Single { Space::Single } else { space };
    let found = match sides(view, space) {
        [(_, pitch), (Count::Fixed(columns), 1)] if pitch >= columns => (pitch, false),
        [(Count::Fixed(lines), 1), (_, pitch)] if pitch >= lines => (pitch, true),
        _ => return None,
    };
    i32::try_from(found.0).is_ok().then_some(found)
}

/// The most elements, up to sixteen bytes, that divide all of `sizes`.
fn vector(sizes: &[usize], setting: &Setting) -> usize {
    let all = sizes.iter().fold(16 / setting.element_size(), |all, size| all | size);
    1 << all.trailing_zeros()
}

impl Operand {
    /// `batch` has the number of batches in a row, and the stride between them.
    fn strided(
        view: &View,
        side: (Count, usize),
        depth: (Count, usize),
        batch: Option<(usize, usize)>,
        setting: &Setting,
    ) -> Self {
        let run = |(length, stride)| if let (Count::Fixed(length), 1) = (length, stride) { Some(length) } else { None };
        let along_depth = run(depth).is_some() || run(side).is_none();
        let (length, other) = if along_depth { (run(depth), side.1) } else { (run(side), depth.1) };
        let mut sizes = vec![length.unwrap_or(1), other, view.offset];
        let mut at = format!("{} + i * {} + k * {}", view.offset, side.1, depth.1);
        if let Some((count, stride)) = batch {
            sizes.extend([view.row_stride, stride]);
            at += &format!(" + b / {count} * {} + b % {count} * {stride}", view.row_stride);
        }
        Self { along_depth, vector: vector(&sizes, setting), find: format!("at = {at}; return true;") }
    }
}

impl Product {
    pub fn of(kernel: &Kernel, setting: &Setting) -> Self {
        let (a, b) = (&kernel.reads[0], &kernel.reads[1]);
        let (left, right, batch) = match &kernel.task {
            Task::Primitive(Op::Conv { window, groups, pass }) => {
                return Self::convolution(kernel, window, *groups, *pass, setting);
            }
            Task::Primitive(Op::MatMul) => {
                let [depth, columns] = sides(b, Space::Single);
                (sides(a, kernel.space), [columns, depth], None)
            }
            Task::Primitive(Op::Outer) => {
                let [left, right] =
                    [a, b].map(|view| sides(view, kernel.space)).map(|[lines, columns]| [columns, lines]);
                (left, right, None)
            }
            _ => {
                let axis = |view: &View, axis: usize| (Count::Fixed(view.shape[axis]), view.strides[axis]);
                ([axis(a, 1), axis(a, 2)], [axis(b, 2), axis(b, 1)], Some(a.shape[0]))
            }
        };
        let operand = |view: &View, [side, depth]: [(Count, usize); 2]| {
            Operand::strided(view, side, depth, batch.map(|count| (count, view.strides[0])), setting)
        };
        let (rows, columns) = (left[0].0, right[0].0.at(1));
        Self {
            batches: batch.map_or(Count::Fixed(1), Count::PerRow),
            rows,
            columns,
            depth: left[1].0,
            left: operand(a, left),
            right: operand(b, right),
            place: format!("(b * {} + m) * {columns} + n", rows.at(1)),
        }
    }

    /// An implicit product: the images are never unfolded in memory. A batch is one group of channels.
    fn convolution(kernel: &Kernel, window: &Window, groups: usize, pass: ConvPass, setting: &Setting) -> Self {
        let (a, b, result) = (&kernel.reads[0], &kernel.reads[1], &kernel.writes[0]);
        let (input, output) = match pass {
            ConvPass::Output => (a, result),
            ConvPass::Input => (result, a),
            ConvPass::Kernel => (a, b),
        };
        let (channels, filters, taps) = (input.line().0, output.line().0, window.size.size());
        let (ins, outs, window) = (channels / groups, filters / groups, window_type(window));
        let pixels = |view: &View| Count::PerRow(view.shape.iter().rev().skip(1).product());
        let operand = |view: &View, along_depth, run: usize, find: String| Operand {
            along_depth,
            vector: vector(&[run, view.offset], setting),
            find: format!("{find} + {}; return found;", view.offset),
        };
        // The element of an image under entry `entry` of a window, which runs through taps and then channels.
        let under = |view: &View, along_depth, direction: &str, pixel: &str, entry: &str| {
            let (all, run) = (view.line().0, (view.line().0 / groups).max(1));
            let find = format!(
                "I p; const bool found = {window}::{direction}({pixel}, {entry} / {run}, p); at = p * {all} + b * {run} + {entry} % {run}"
            );
            operand(view, along_depth, run, find)
        };
        let plain =
            |along_depth, at: String| operand(b, along_depth, outs, format!("const bool found = true; at = {at}"));
        let by_filter = plain(false, format!("k * {filters} + b * {outs} + i"));
        let (rows, columns, depth, left, right) = match pass {
            ConvPass::Output => {
                (pixels(output), outs, Count::Fixed(taps * ins), under(a, true, "source", "i", "k"), by_filter)
            }
            ConvPass::Kernel => {
                (Count::Fixed(taps * ins), outs, pixels(output), under(a, false, "source", "k", "i"), by_filter)
            }
            ConvPass::Input => {
                let run = outs.max(1);
                let by_channel = plain(true, format!("(k / {run} * {ins} + i) * {filters} + b * {outs} + k % {run}"));
                (pixels(input), ins, Count::Fixed(taps * outs), under(a, true, "target", "i", "k"), by_channel)
            }
        };
        let place = format!("m * {} + b * {columns} + n", columns * groups);
        Self { batches: Count::Fixed(groups), rows, columns, depth, left, right, place }
    }
}
