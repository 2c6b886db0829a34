//! Handles to memory that several threads work in, each on elements of its own.

use std::marker::PhantomData;
use std::ops::Range;

use cinetik_core::Dims;

/// A run of elements that can be read and written through any copy of the handle, like a `&[Cell<T>]`.
#[derive(Clone, Copy)]
pub struct Span<'a, T> {
    pub(crate) start: *mut T,
    len: usize,
    memory: PhantomData<&'a [std::cell::Cell<T>]>,
}

impl<'a, T: Copy> Span<'a, T> {
    /// # Safety
    /// The elements are initialised and outlive `'a`. None is written while another thread uses it, or if it is
    /// borrowed from a shared reference.
    #[inline]
    pub unsafe fn from_raw(start: *mut T, len: usize) -> Self {
        Self { start, len, memory: PhantomData }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// All but the first `count` elements; nothing if there are fewer.
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        let count = count.min(self.len);
        Self { start: self.start.wrapping_add(count), len: self.len - count, ..self }
    }

    /// The first `len` elements.
    #[inline]
    pub fn take(self, len: usize) -> Self {
        assert!(len <= self.len);
        Self { len, ..self }
    }

    #[inline]
    pub fn get(self, index: usize) -> T {
        assert!(index < self.len);
        // SAFETY: the index is within the span.
        unsafe { self.start.add(index).read() }
    }

    #[inline]
    pub fn set(self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: the index is within the span.
        unsafe { self.start.add(index).write(value) }
    }

    pub fn to_vec(self) -> Vec<T> {
        // SAFETY: nothing writes the elements while they are copied.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }.to_vec()
    }

    pub fn copy_from(self, values: &[T]) {
        // SAFETY: `take` has checked the length, and `copy` allows an overlap.
        unsafe { std::ptr::copy(values.as_ptr(), self.take(values.len()).start, values.len()) }
    }

    #[inline]
    pub fn copy_from_span(self, other: Span<T>) {
        // SAFETY: `take` has checked the length, and `copy` allows an overlap.
        unsafe { std::ptr::copy(other.start, self.take(other.len).start, other.len) }
    }

    /// The matrix whose element (i, j) is at `i * strides[0] + j * strides[1]`.
    #[inline]
    pub fn matrix(self, dims: Dims<2>, strides: [usize; 2]) -> Matrix<'a, T> {
        let reach = |axis: usize| dims[axis].saturating_sub(1) as u128 * strides[axis] as u128;
        assert!(dims.0.contains(&0) || reach(0).saturating_add(reach(1)) < self.len as u128);
        Matrix { start: self.start, dims, strides, memory: PhantomData }
    }

    /// The row-major matrix at the start of the span.
    #[inline]
    pub fn dense(self, rows: usize, columns: usize) -> Matrix<'a, T> {
        self.matrix(Dims([rows, columns]), [columns, 1])
    }
}

impl<'a, T> From<&'a mut [T]> for Span<'a, T> {
    #[inline]
    fn from(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), memory: PhantomData }
    }
}

/// A strided matrix within a [`Span`]. A stride of zero repeats a row or a column.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    pub(crate) start: *mut T,
    pub(crate) dims: Dims<2>,
    pub(crate) strides: [usize; 2],
    memory: PhantomData<Span<'a, T>>,
}

impl<T: Copy> Matrix<'_, T> {
    #[inline]
    pub fn dims(&self) -> Dims<2> {
        self.dims
    }

    #[inline]
    pub fn transposed(&self) -> Self {
        Self { dims: Dims([self.dims[1], self.dims[0]]), strides: [self.strides[1], self.strides[0]], ..*self }
    }

    #[inline]
    pub fn rows(&self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.dims[0]);
        Self { start: self.at(rows.start, 0), dims: Dims([rows.len(), self.dims[1]]), ..*self }
    }

    #[inline]
    pub fn columns(&self, columns: Range<usize>) -> Self {
        self.transposed().rows(columns).transposed()
    }

    /// A matrix of one column, repeated `columns` times; any other as it is.
    #[inline]
    pub fn widened(&self, columns: usize) -> Self {
        if self.dims[1] != 1 {
            return *self;
        }
        Self { dims: Dims([self.dims[0], columns]), strides: [self.strides[0], 0], ..*self }
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> T {
        assert!(row < self.dims[0] && column < self.dims[1]);
        // SAFETY: every element of a matrix is within its span.
        unsafe { self.at(row, column).read() }
    }

    #[inline]
    pub fn set(&self, row: usize, column: usize, value: T) {
        assert!(row < self.dims[0] && column < self.dims[1]);
        // SAFETY: every element of a matrix is within its span.
        unsafe { self.at(row, column).write(value) }
    }

    #[inline(always)]
    pub(crate) fn at(&self, row: usize, column: usize) -> *mut T {
        self.start.wrapping_add(row * self.strides[0] + column * self.strides[1])
    }

    /// Whether each row's elements follow one another.
    #[inline]
    pub(crate) fn has_contiguous_rows(&self) -> bool {
        self.strides[1] == 1 || self.dims[1] <= 1
    }
}

macro_rules! prefetches {
    ($($(#[$doc:meta])* $name:ident = $instruction:literal;)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name<T>(address: *const T) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch changes nothing, and never faults.
            unsafe {
                std::arch::asm!(concat!($instruction, " [{}]"), in(reg) address, options(nostack, readonly, preserves_flags))
            };
            let _ = address;
        }
    )+};
}

prefetches! {
    /// Asks for the cache line at `address`, which need not be valid.
    prefetch = "prefetcht0";
    /// The same, but only as far as the second-level cache.
    prefetch_far = "prefetcht1";
    /// The same, and for this core alone.
    prefetch_to_write = "prefetchw";
}
