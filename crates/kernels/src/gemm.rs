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
        let width = panel_width(dims[1], panel);
        Self { memory: memory.take(packed_len(dims, panel)), dims, panel, strides: [dims[0] * width, width] }
    }

    /// Reads a matrix as it lies.
    ///
    /// # Safety
    /// Its rows are contiguous, and can be read on to a whole number of vectors.
    pub(crate) unsafe fn in_place<S: Simd>(b: &Matrix<'a, T>) -> Self {
        let panel = tile::panel::<S, T>();
        // SAFETY: these elements lie within the span that `b` was made from.
        let memory = unsafe { Span::from_raw(b.start, b.dims[0].saturating_sub(1) * b.strides[0] + b.dims[1]) };
        Self { memory, dims: b.dims, panel, strides: [panel, b.strides[0]] }
    }

    pub(crate) fn panel_len(&self) -> usize {
        self.dims[0] * self.strides[1]
    }

    pub fn dims(&self) -> Dims<2> {
        self.dims
    }

    /// The memory, with a row for each panel.
    pub fn panels(&self) -> Matrix<'a, T> {
        self.memory.matrix(Dims([self.dims[1].div_ceil(self.panel), self.panel_len()]), [self.strides[0], 1])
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

/// A matrix narrower than a panel is padded only to whole cache lines.
fn panel_width(columns: usize, panel: usize) -> usize {
    panel.min(columns.max(1).next_multiple_of(16))
}

pub fn packed_len(dims: Dims<2>, panel: usize) -> usize {
    dims[0] * dims[1].div_ceil(panel) * panel_width(dims[1], panel)
}

/// Products of one size, and the distance from each one's matrices to the next one's. An addend moves with `c`.
#[derive(Clone, Copy)]
pub struct Series {
    pub count: usize,
    pub a: usize,
    pub b: usize,
    pub c: usize,
}

/// The turns to fetch memory that a product of these rows, depth and columns has.
pub fn turns<S: Simd, T: Real>(Dims([rows, depth, columns]): Dims<3>) -> usize {
    rows.div_ceil(TILE_ROWS) * columns.div_ceil(tile::widest::<S, T>(rows)) * (depth / tile::STEPS_PER_TURN)
}

/// Cuts `0..len` into the fewest pieces of at most `most`, of about one size that is a multiple of `unit`.
pub fn pieces(len: usize, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let size = if len <= most { most } else { len.div_ceil(len.div_ceil(most)).next_multiple_of(unit) };
    (0..len.max(1)).step_by(size).map(move |start| start..len.min(start + size))
}

/// Cuts rows into stacks of tiles: the first row, the height and the count of each. The last two tiles share what is
/// left, as a tile of one or two rows is slow.
#[inline(always)]
fn stacks(rows: usize) -> [(usize, usize, usize); 3] {
    let full = (rows / TILE_ROWS).saturating_sub(usize::from(matches!(rows % TILE_ROWS, 1..4)));
    let (first, left) = (full * TILE_ROWS, rows - full * TILE_ROWS);
    let upper = if left > TILE_ROWS { left.div_ceil(2) } else { left };
    [(0, TILE_ROWS, full), (first, upper, upper.min(1)), (first + upper, left - upper, (left - upper).min(1))]
}

pub fn pack<S: Simd, T: Real>(simd: S, out: &Packed<T>, b: &Matrix<T>) {
    let (panel, Dims([depth, columns])) = (tile::panel::<S, T>(), b.dims);
    assert!(out.dims == b.dims && out.panel == panel && out.strides[1] >= panel.min(columns));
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
        let (to, width) =
            (out.memory.skip(start / panel * next).dense(depth, out.strides[1]), panel.min(columns - start));
        if width < to.dims[1] {
            copy::fill(simd, &to, T::default());
        }
        copy::copy(simd, &to.columns(0..width), &b.columns(start..start + width));
    }
}

pub fn multiply<S: Simd, T: Real>(simd: S, product: &Product<T>, b: &Packed<T>) {
    let mut ahead = Ahead::new(product.ahead, turns::<S, T>(Dims([product.a.dims[0], b.dims[0], b.dims[1]])));
    // SAFETY: there is no product but the first.
    unsafe { multiply_series(simd, product, b, Series { count: 1, a: 0, b: 0, c: 0 }, &mut ahead) }
}

/// # Safety
/// The matrices of the later products exist too.
pub unsafe fn multiply_series<S: Simd, T: Real>(
    simd: S,
    product: &Product<T>,
    b: &Packed<T>,
    series: Series,
    ahead: &mut Ahead<T>,
) {
    let (Product { c, a, addend, .. }, panel) = (product, tile::panel::<S, T>());
    assert!(a.dims == Dims([c.dims[0], b.dims[0]]) && c.dims[1] == b.dims[1] && b.panel == panel);
    assert!(addend.iter().chain([c]).all(|matrix| matrix.dims == c.dims && matrix.has_contiguous_rows()));
    // One tile of rows reuses nothing of `b`, so it may as well go through in one pass.
    let depth = if a.dims[0] <= TILE_ROWS && a.has_contiguous_rows() { usize::MAX } else { DEPTH };
    // A result may take the place of the left side before it, so a product in pieces is finished before the next.
    let whole = a.dims[0] <= ROWS && a.dims[1] <= depth;
    for items in pieces(series.count, if whole { usize::MAX } else { 1 }, 1) {
        for rows in pieces(a.dims[0], ROWS, TILE_ROWS).filter(|rows| !rows.is_empty()) {
            for terms in pieces(a.dims[1], depth, 1) {
                let piece = product.rows(rows.clone()).terms(terms.clone());
                // SAFETY: the caller's promise, and the checks above.
                unsafe { pass(simd, &piece, &b.rows(terms), series, items.clone(), ahead) };
            }
        }
    }
}

/// Rows are read in place, unless each step would land on another cache line and there are panels to gain by it.
fn repacks<T>(a: &Matrix<T>, panels: usize) -> bool {
    a.strides[1] > 16 && panels > 2 && a.dims[1] > SHALLOW
}

/// Some products of a series, each small enough for the caches.
///
/// # Safety
/// Their matrices exist, and fit one another.
unsafe fn pass<S: Simd, T: Real>(
    simd: S,
    product: &Product<T>,
    b: &Packed<T>,
    series: Series,
    items: Range<usize>,
    ahead: &mut Ahead<T>,
) {
    let Product { c, mut a, addend, workspace, .. } = *product;
    let (Dims([rows, depth]), columns, panel) = (a.dims, c.dims[1], tile::panel::<S, T>());
    let (stacks, widest, repack) = (stacks(rows), tile::widest::<S, T>(rows), repacks(&a, columns.div_ceil(panel)));
    let mut tile = Tile::new(depth, a.strides, b.strides, [c.strides[0], addend.map_or(0, |it| it.strides[0])]);
    for item in items {
        a.start = product.a.start.wrapping_add(item * series.a);
        if repack {
            pack_rows(workspace.take(rows * depth), &a);
        }
        let (first_panel, mut column) = (b.memory.start.wrapping_add(item * series.b).cast_const(), 0);
        while column < columns {
            tile.columns = if columns - column >= widest { widest } else { panel.min(columns - column) };
            tile.a = if repack { workspace.start } else { a.start };
            tile.b = first_panel.wrapping_add(column / panel * b.strides[0]);
            tile.c = c.start.wrapping_add(item * series.c + column);
            tile.addend = addend.map_or(std::ptr::null(), |it| it.start.wrapping_add(item * series.c + column));
            column += tile.columns;
            let next = match (column < columns, item + 1 < series.count) {
                (true, _) => first_panel.wrapping_add(column / panel * b.strides[0]),
                (false, true) => first_panel.wrapping_add(series.b),
                (false, false) => tile.b,
            };
            tile.next_panel = [next, next.wrapping_add(b.panel_len())];
            for (_, height, count) in stacks {
                if count > 0 {
                    (tile.rows, tile.count, tile.a_next) = (height, count, height * a.strides[0]);
                    if repack {
                        (tile.a_strides, tile.a_next) = ([1, height], height * depth);
                    }
                    // SAFETY: the caller's promise, and `b` holds whole vectors.
                    unsafe { tile.run(simd, ahead) };
                }
            }
        }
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
        // SAFETY: that is what has just been checked.
        return multiply(simd, product, &unsafe { Packed::in_place::<S>(b) });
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
