//! Matrix products: tiles, in an order that keeps their operands in the caches.

use std::ops::Range;

use cinetik_core::Dims;
use fearless_simd::prelude::*;

use crate::ahead::{Ahead, Upcoming};
use crate::real::{Real, Vector, load, store};
use crate::tile::{self, Tile};
use crate::{Matrix, Span, copy};

/// Products are fastest on a multiple of this many rows.
pub const TILE_ROWS: usize = tile::ROWS;
/// The most depth in one pass: so much of a panel, and of a tile's rows, fit the first-level cache.
const DEPTH: usize = 320;
/// The most rows in one pass: so many fit the second-level cache with room to spare.
const ROWS: usize = 24 * TILE_ROWS;
/// The most columns that are packed at a time, of a matrix that is used once.
const COLUMNS: usize = 512;

/// Up to this depth an operand stays in the first-level cache however it is strided, and is not worth packing.
const SHALLOW: usize = 64;

pub const WORKSPACE: usize = DEPTH * (ROWS + COLUMNS);

/// `c = a b + addend`, all but `b`. The rows of `c` and of the addend, which may be `c`, are contiguous.
#[derive(Clone, Copy)]
pub struct Product<'a, T> {
    pub c: Matrix<'a, T>,
    pub a: Matrix<'a, T>,
    pub addend: Option<Matrix<'a, T>>,
    /// At least [`crate::PRODUCT_WORKSPACE`] elements.
    pub workspace: Span<'a, T>,
    /// What the caller will use next, to be fetched into the cache meanwhile.
    pub ahead: &'a [Upcoming<'a, T>],
}

impl<'a, T: Real> Product<'a, T> {
    pub fn new(c: Matrix<'a, T>, a: Matrix<'a, T>, workspace: Span<'a, T>) -> Self {
        Self { c, a, addend: None, workspace, ahead: &[] }
    }

    /// The same product, added to what `c` holds.
    pub fn onto(self) -> Self {
        Self { addend: Some(self.c), ..self }
    }

    pub fn rows(self, rows: Range<usize>) -> Self {
        let of = |matrix: Matrix<'a, T>| matrix.rows(rows.clone());
        Self { c: of(self.c), a: of(self.a), addend: self.addend.map(of), ..self }
    }

    pub fn columns(self, columns: Range<usize>) -> Self {
        let of = |matrix: Matrix<'a, T>| matrix.columns(columns.clone());
        Self { c: of(self.c), addend: self.addend.map(of), ..self }
    }

    /// One piece of the sum. All but the first add to the result.
    fn terms(self, terms: Range<usize>) -> Self {
        Self { a: self.a.columns(terms.clone()), ..if terms.start == 0 { self } else { self.onto() } }
    }
}

/// The right side of a product, cut into panels of columns whose rows follow one another. Zeros pad the last.
#[derive(Clone, Copy)]
pub struct Packed<'a, T> {
    memory: Span<'a, T>,
    dims: Dims<2>,
    panel: usize,
    /// For the next panel, and for the next row.
    strides: [usize; 2],
}

impl<'a, T: Real> Packed<'a, T> {
    pub(crate) fn new(memory: Span<'a, T>, dims: Dims<2>, panel: usize) -> Self {
        let memory = memory.take(Dims([dims[0], dims[1].div_ceil(panel), panel]).size());
        Self { memory, dims, panel, strides: [dims[0] * panel, panel] }
    }

    pub fn dims(&self) -> Dims<2> {
        self.dims
    }

    /// The memory, with a row for each panel.
    pub fn panels(&self) -> Matrix<'a, T> {
        self.memory
            .matrix(Dims([self.dims[1].div_ceil(self.panel), self.dims[0] * self.strides[1]]), [self.strides[0], 1])
    }

    /// The range starts at the edge of a panel.
    pub fn columns(&self, columns: Range<usize>) -> Self {
        assert!((columns.is_empty() || columns.start.is_multiple_of(self.panel)) && columns.end <= self.dims[1]);
        let memory = self.memory.skip(columns.start / self.panel * self.strides[0]);
        Self { memory, dims: Dims([self.dims[0], columns.len()]), ..*self }
    }

    pub fn rows(&self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.dims[0]);
        Self { memory: self.memory.skip(rows.start * self.strides[1]), dims: Dims([rows.len(), self.dims[1]]), ..*self }
    }
}

/// Cuts `0..len` into the fewest pieces of at most `most`, of about one size that is a multiple of `unit`.
fn pieces(len: usize, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let size = if len <= most { most } else { len.div_ceil(len.div_ceil(most)).next_multiple_of(unit) };
    (0..len.max(1)).step_by(size).map(move |start| start..len.min(start + size))
}

/// Cuts rows into stacks of tiles: the first row, the height and the count of each. The last two tiles share what is
/// left, as a tile of one or two rows is slow.
#[inline(always)]
fn stacks(rows: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let full = (rows / TILE_ROWS).saturating_sub(usize::from(matches!(rows % TILE_ROWS, 1..4)));
    let (first, left) = (full * TILE_ROWS, rows - full * TILE_ROWS);
    let upper = if left > TILE_ROWS { left.div_ceil(2) } else { left };
    [(0, TILE_ROWS, full), (first, upper, 1), (first + upper, left - upper, 1)]
        .into_iter()
        .filter(|stack| stack.1 * stack.2 > 0)
}

pub fn pack<S: Simd, T: Real>(simd: S, out: &Packed<T>, b: &Matrix<T>) {
    let (panel, Dims([depth, columns])) = (tile::panel::<S, T>(), b.dims);
    assert!(out.dims == b.dims && out.panel == panel && out.strides[1] == panel);
    let whole = if b.strides[1] == 1 { columns / panel } else { 0 };
    let (to, next, b) = (out.memory.start, out.strides[0], *b);
    simd.vectorize(
        #[inline(always)]
        move || {
            // A few rows at a time, so that both sides are streams.
            for rows in pieces(depth, 8, 1) {
                for index in 0..whole {
                    for row in rows.clone() {
                        for at in (0..panel).step_by(Vector::<S, T>::LEN) {
                            // SAFETY: both matrices have this row, and this panel in full.
                            unsafe {
                                let vector: Vector<S, T> = load(simd, b.at(row, 0).add(index * panel + at));
                                store(to.add(index * next + row * panel + at), vector);
                            }
                        }
                    }
                }
            }
        },
    );
    for start in (whole * panel..columns).step_by(panel) {
        let (to, width) = (out.memory.skip(start / panel * next).dense(depth, panel), panel.min(columns - start));
        if width < panel {
            copy::fill(simd, &to, T::default());
        }
        copy::copy(simd, &to.columns(0..width), &b.columns(start..start + width));
    }
}

pub fn multiply<S: Simd, T: Real>(simd: S, product: &Product<T>, b: &Packed<T>) {
    let (Product { c, a, addend, .. }, panel) = (product, tile::panel::<S, T>());
    assert!(a.dims == Dims([c.dims[0], b.dims[0]]) && c.dims[1] == b.dims[1] && b.panel == panel);
    assert!(addend.iter().chain([c]).all(|matrix| matrix.dims == c.dims && matrix.has_contiguous_rows()));
    // One tile of rows reuses nothing of `b`, so it may as well go through in one pass.
    let depth = if a.dims[0] <= TILE_ROWS && a.has_contiguous_rows() { usize::MAX } else { DEPTH };
    let tiles = c.dims[0].div_ceil(TILE_ROWS)
        * c.dims[1].div_ceil(panel)
        * if a.dims[1] > depth { a.dims[1].div_ceil(depth) } else { 1 };
    let mut ahead = Ahead::new(product.ahead, tiles, a.dims[1].min(depth));
    for rows in pieces(a.dims[0], ROWS, TILE_ROWS).filter(|rows| !rows.is_empty()) {
        for terms in pieces(a.dims[1], depth, 1) {
            pass(simd, &product.rows(rows.clone()).terms(terms.clone()), &b.rows(terms), &mut ahead);
        }
    }
}

/// Rows are read in place, unless each step would land on another cache line and there are panels to gain by it.
fn repacks<T>(a: &Matrix<T>, panels: usize) -> bool {
    a.strides[1] > 16 && panels > 2 && a.dims[1] > SHALLOW
}

/// A product small enough for the caches, whose sizes `multiply` has checked.
fn pass<S: Simd, T: Real>(simd: S, product: &Product<T>, b: &Packed<T>, ahead: &mut Ahead<T>) {
    let Product { c, a, addend, workspace, .. } = product;
    let (Dims([rows, depth]), columns, panel) = (a.dims, c.dims[1], tile::panel::<S, T>());
    let repack = repacks(a, columns.div_ceil(panel));
    if repack {
        pack_rows(workspace.take(rows * depth), a);
    }
    let (mut column, widest) = (0, tile::widest::<S, T>(rows));
    while column < columns {
        let width = if columns - column >= widest { widest } else { panel.min(columns - column) };
        let start = column / panel * b.strides[0];
        let next_panel = [0, depth * panel].map(|i| b.memory.skip(start + b.strides[0] + i).start.cast_const());
        for (first, height, count) in stacks(rows) {
            let (from, a_strides, a_next) = match repack {
                true => (workspace.start.wrapping_add(first * depth), [1, height], height * depth),
                false => (a.at(first, 0), a.strides, height * a.strides[0]),
            };
            let tile = Tile {
                count,
                rows: height,
                columns: width,
                depth,
                a: from,
                a_strides,
                a_next,
                b: b.memory.start.wrapping_add(start),
                b_strides: b.strides,
                next_panel,
                c: c.at(first, column),
                c_stride: c.strides[0],
                addend: addend.map_or(std::ptr::null(), |addend| addend.at(first, column)),
                addend_stride: addend.map_or(0, |addend| addend.strides[0]),
            };
            // SAFETY: the tiles lie within the matrices, and `b` holds whole vectors.
            unsafe { tile.run(simd, ahead) };
        }
        column += width;
    }
}

/// Lays each tile's rows out step by step.
fn pack_rows<T: Real>(out: Span<T>, a: &Matrix<T>) {
    let (Dims([rows, depth]), a) = (a.dims, *a);
    for steps in pieces(depth, 8, 1) {
        for (first, height, count) in stacks(rows) {
            for first in (0..count).map(|tile| first + tile * height) {
                let (mut from, mut to) =
                    (a.at(first, steps.start), out.start.wrapping_add(first * depth + steps.start * height));
                for _ in steps.clone() {
                    // SAFETY: `out` has as many elements as `a`, and each is copied once.
                    unsafe {
                        if height == TILE_ROWS && a.strides[0] == 1 {
                            std::ptr::copy(from, to, TILE_ROWS);
                        } else {
                            (0..height).for_each(|i| *to.add(i) = *from.add(i * a.strides[0]));
                        }
                    }
                    (from, to) = (from.wrapping_add(a.strides[1]), to.wrapping_add(height));
                }
            }
        }
    }
}

pub fn multiply_once<S: Simd, T: Real>(simd: S, product: &Product<T>, b: &Matrix<T>) {
    assert!(product.a.dims[1] == b.dims[0] && product.c.dims[1] == b.dims[1]);
    let panel = tile::panel::<S, T>();
    let small = (1..=SHALLOW).contains(&b.dims[0]) && b.dims[1] <= 2 * SHALLOW && !b.strides[0].is_multiple_of(256);
    if small && b.strides[1] == 1 && b.dims[1].is_multiple_of(Vector::<S, T>::LEN) {
        // SAFETY: these elements lie within the span that `b` was made from.
        let memory = unsafe { Span::from_raw(b.start, (b.dims[0] - 1) * b.strides[0] + b.dims[1]) };
        return multiply(simd, product, &Packed { memory, dims: b.dims, panel, strides: [panel, b.strides[0]] });
    }
    // A left side that is read in place can be read often. Then a piece and the next can both fit the cache, and
    // pieces are long in the direction in which `b` is contiguous.
    let in_place = product.a.has_contiguous_rows() && product.a.dims[0] <= 2 * ROWS;
    let [deepest, widest] = match (in_place, b.has_contiguous_rows()) {
        (true, true) => [DEPTH / 2, COLUMNS / 2],
        (true, false) => [DEPTH, COLUMNS / 4],
        (false, _) => [DEPTH, COLUMNS],
    };
    let down = |columns: Range<usize>| pieces(b.dims[0], deepest, 1).map(move |terms| (columns.clone(), terms));
    let mut all = pieces(b.dims[1], widest, panel).flat_map(down).peekable();
    let piece = |(columns, terms): &(Range<usize>, Range<usize>)| b.rows(terms.clone()).columns(columns.clone());
    while let Some(this) = all.next() {
        let packed = Packed::new(product.workspace.skip(DEPTH * ROWS), piece(&this).dims, panel);
        pack(simd, &packed, &piece(&this));
        let next = all.peek().map(|next| [piece(next), product.a.columns(next.1.clone())].map(Upcoming::read));
        let ahead = next.as_ref().map_or(product.ahead, |next| &next[..if in_place { 1 } else { 2 }]);
        multiply(simd, &Product { ahead, ..product.columns(this.0).terms(this.1) }, &packed);
    }
}
