//! Lays windows out as rows, so that a convolution is a product, and adds such rows back into the image.

use cinetik_ir::Window;
use fearless_simd::prelude::*;

use super::reaches;
use crate::Matrix;
use crate::copy::clear;
use crate::real::{Real, Vector, load, store};

/// With `FOLD`, adds the patches into the images; else fills them from the images.
pub fn exchange<S: Simd, T: Real, const FOLD: bool>(
    simd: S,
    window: &Window,
    patches: Matrix<T>,
    images: Matrix<T>,
    first: usize,
) {
    let (channels, taps) = (images.dims[1], window.size.size());
    assert!(patches.dims[1] == taps * channels && patches.has_contiguous_rows() && images.has_contiguous_rows());
    // The taps of a line are one run in the image, too, unless something lies between them.
    let joined = window.dilation[2] == 1 && images.strides[0] == channels;
    // The output pixels of a line whose windows stay within the image's width. They all reach alike.
    let (width, step) = (window.output[2], window.stride[2]);
    let room = window.input[2] as isize - window.origin[2] - ((window.size[2] - 1) * window.dilation[2]) as isize;
    let [start, end] = [-window.origin[2], room].map(|edge| (edge.max(0) as usize).div_ceil(step).min(width));
    simd.vectorize(
        #[inline(always)]
        || {
            let (mut row, mut all) = (0, reaches(window, first));
            while row < patches.dims[0] {
                let x = all.column();
                let alike = if (start..end).contains(&x) { (end - x).min(patches.dims[0] - row) } else { 1 };
                let reach = all.advance(alike);
                let [along_z, along_y, along_x] = reach.taps.clone();
                let (runs, length) = if joined { (along_x.len().min(1), along_x.len()) } else { (along_x.len(), 1) };
                if !FOLD && along_z.len() * along_y.len() * along_x.len() < taps {
                    // SAFETY: the rows are contiguous and this long.
                    (row..row + alike).for_each(|row| unsafe { clear(simd, patches.at(row, 0), taps * channels) });
                }
                for z in along_z {
                    for y in along_y.clone() {
                        let (tap, source) = reach.line(z, y);
                        for run in 0..runs {
                            let source = source + run * window.dilation[2];
                            assert!(source + (alike - 1) * step + length <= images.dims[0]);
                            for i in 0..alike {
                                let patch = patches.at(row + i, 0).wrapping_add((tap + run) * channels);
                                let image = images.at(source + i * step, 0);
                                // SAFETY: the taps are within the row, and the pixels have just been checked.
                                unsafe {
                                    if FOLD {
                                        add(simd, image, patch, length * channels)
                                    } else {
                                        copy(simd, patch, image, length * channels)
                                    }
                                }
                            }
                        }
                    }
                }
                row += alike;
            }
        },
    )
}

/// # Safety
/// There are `len` elements at both pointers.
#[inline(always)]
unsafe fn copy<S: Simd, T: Real>(simd: S, to: *mut T, from: *const T, len: usize) {
    /// Copies with vectors of type `V`, if one fits. The last overlaps the one before.
    #[inline(always)]
    unsafe fn by<S: Simd, V: SimdBase<S>>(simd: S, to: *mut V::Element, from: *const V::Element, len: usize) -> bool {
        for at in (0..if len < V::LEN { 0 } else { len.div_ceil(V::LEN) }).map(|i| (i * V::LEN).min(len - V::LEN)) {
            // SAFETY: the promise of `copy`'s caller.
            unsafe { store(to.add(at), load::<S, V>(simd, from.add(at))) };
        }
        len >= V::LEN
    }
    // SAFETY: the caller's promise.
    unsafe {
        if !by::<S, Vector<S, T>>(simd, to, from, len)
            && !by::<S, <Vector<S, T> as SimdBase<S>>::Block>(simd, to, from, len)
        {
            (0..len).for_each(|i| to.add(i).write(*from.add(i)));
        }
    }
}

/// # Safety
/// There are `len` elements at both pointers.
#[inline(always)]
unsafe fn add<S: Simd, T: Real>(simd: S, to: *mut T, from: *const T, len: usize) {
    let lanes = Vector::<S, T>::LEN;
    // SAFETY: the caller's promise.
    unsafe {
        for at in (0..len / lanes).map(|i| i * lanes) {
            store(to.add(at), load::<S, Vector<S, T>>(simd, to.add(at)) + load::<S, Vector<S, T>>(simd, from.add(at)));
        }
        (len / lanes * lanes..len).for_each(|i| *to.add(i) += *from.add(i));
    }
}
