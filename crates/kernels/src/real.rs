use cinetik_core::Element;
use fearless_simd::{Simd, SimdBase, SimdFloatElement};

use crate::{InstructionSet, Kernels};

/// `f32` or `f64`, with what vector code needs to know of it.
pub trait Real: Element + SimdFloatElement {
    /// The stored bits of the significand.
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: f64;
    /// The terms that the series for `exp` and for `log` take to reach full precision.
    const EXP_TERMS: usize;
    const LOG_TERMS: usize;

    #[doc(hidden)]
    fn kernels(set: &InstructionSet) -> &(dyn Kernels<Self> + 'static);
}

impl Real for f32 {
    const FRACTION_BITS: u32 = 23;
    const EXPONENT_BIAS: f64 = 127.0;
    const EXP_TERMS: usize = 7;
    const LOG_TERMS: usize = 5;

    fn kernels(set: &InstructionSet) -> &(dyn Kernels<Self> + 'static) {
        &*set.f32
    }
}

impl Real for f64 {
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_BIAS: f64 = 1023.0;
    const EXP_TERMS: usize = 13;
    const LOG_TERMS: usize = 11;

    fn kernels(set: &InstructionSet) -> &(dyn Kernels<Self> + 'static) {
        &*set.f64
    }
}

/// The widest vector of `T` that `S` has.
pub(crate) type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

#[inline(always)]
pub(crate) fn splat<S: Simd, T: Real>(simd: S, value: f64) -> Vector<S, T> {
    Vector::<S, T>::splat(simd, T::from_f64(value))
}

/// # Safety
/// A whole vector can be read at `from`.
#[inline(always)]
pub(crate) unsafe fn load<S: Simd, V: SimdBase<S>>(simd: S, from: *const V::Element) -> V {
    // SAFETY: the caller's promise.
    V::from_slice(simd, unsafe { std::slice::from_raw_parts(from, V::LEN) })
}

/// # Safety
/// A whole vector can be written at `to`.
#[inline(always)]
pub(crate) unsafe fn store<S: Simd, V: SimdBase<S>>(to: *mut V::Element, vector: V) {
    // SAFETY: the caller's promise.
    vector.store_slice(unsafe { std::slice::from_raw_parts_mut(to, V::LEN) })
}
