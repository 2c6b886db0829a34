//! Lays windows out as rows, so that a convolution is a product, and adds such rows back into the image.

use cinetik_ir::Window;
use fearless_simd::prelude::*;

use super::reaches;
use crate::Matrix;
use crate::real::{Real, Vector, load, splat, store};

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
    simd.vectorize(
        #[inline(always)]
        || {
            for (row, reach) in reaches(window, first).take(patches.dims[0]).enumerate() {
                let [along_z, along_y, along_x] = reach.taps.clone();
                let (runs, length) = if joined { (along_x.len().min(1), along_x.len()) } else { (along_x.len(), 1) };
                if !FOLD && along_z.len() * along_y.len() * along_x.len() < taps {
                    // SAFETY: the row is contiguous and this long.
                    unsafe { clear(simd, patches.at(row, 0), taps * channels) };
                }
                for z in along_z {
                    for y in along_y.clone() {
                        let (tap, source) = reach.line(z, y);
                        for run in 0..runs {
                            let source = source + run * window.dilation[2];
                            assert!(source + length <= images.dims[0]);
                            let (patch, image) = (patches.at(row, (tap + run) * channels), images.at(source, 0));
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
        },
    )
}

/// # Safety
/// There are `len` elements at `to`.
#[inline(always)]
unsafe fn clear<S: Simd, T: Real>(simd: S, to: *mut T, len: usize) {
    let lanes = Vector::<S, T>::LEN;
    // SAFETY: the caller's promise; the last vector overlaps the one before.
    unsafe {
        if len < lanes {
            return (0..len).for_each(|i| to.add(i).write(T::default()));
        }
        for i in 0..len.div_ceil(lanes) {
            store(to.add((i * lanes).min(len - lanes)), splat::<S, T>(simd, 0.0));
        }
    }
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
