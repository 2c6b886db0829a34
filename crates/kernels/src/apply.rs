//! A scalar function over matrices.

use cinetik_core::Dims;
use cinetik_ir::Scalar;
use fearless_simd::prelude::*;

use crate::real::{Real, Vector, load, splat, store};
use crate::{Matrix, Span, copy, math};

pub fn apply<S: Simd, T: Real>(simd: S, function: Scalar, out: &Matrix<T>, args: [&Matrix<T>; 3]) {
    let (mut out, mut args) = (*out, [*args[0], *args[1], *args[2]]);
    assert!(args.iter().all(|arg| arg.dims == out.dims));
    let is_flat = |matrix: &Matrix<T>| matrix.strides[0] == matrix.dims[1] * matrix.strides[1];
    if out.dims[1] == 1 {
        out = out.transposed();
        args.iter_mut().for_each(|arg| *arg = arg.transposed());
    } else if is_flat(&out) && args.iter().all(is_flat) {
        out.dims = Dims([1, out.dims[0] * out.dims[1]]);
        args.iter_mut().for_each(|arg| arg.dims = out.dims);
    }
    if out.dims[1] >= Vector::<S, T>::LEN && out.strides[1] == 1 && args.iter().all(|arg| arg.strides[1] <= 1) {
        by_vectors(simd, function, &out, &args);
    } else if out.dims[0] == 1 && out.dims[1] < Vector::<S, T>::LEN && rounds_once(function) {
        for column in 0..out.dims[1] {
            out.set(0, column, T::from_f64(function.eval(args.map(|arg| arg.get(0, column).into()))));
        }
    } else if function == Scalar::Copy {
        copy::across(simd, &out, &args[0]);
    } else {
        through_buffers(simd, function, &out, &args);
    }
}

/// Whether the value in `f64`, rounded, is what a vector gives. A few elements are then quickest one by one.
fn rounds_once(function: Scalar) -> bool {
    use Scalar::*;
    matches!(function, Copy | Neg | Abs | Sqrt | Add | Sub | Mul | Div | Max | Min | Less | LessEqual | Equal | Select)
}

/// For rows that are shorter than a vector, or strided.
#[inline(never)]
fn through_buffers<S: Simd, T: Real>(simd: S, function: Scalar, out: &Matrix<T>, args: &[Matrix<T>; 3]) {
    const LEN: usize = 128;
    let mut memory = [T::default(); 3 * LEN];
    let memory = Span::from(&mut memory[..]);
    let buffers = [0, 1, 2].map(|i| memory.skip(i * LEN));
    let Dims([rows, columns]) = out.dims;
    let width = columns.clamp(1, LEN);
    for row in (0..rows).step_by(LEN / width) {
        for column in (0..columns).step_by(width) {
            let (rows, columns) = (row..rows.min(row + LEN / width), column..columns.min(column + width));
            let piece = |matrix: &Matrix<T>, copy: &dyn Fn(&Matrix<T>)| {
                copy(&matrix.rows(rows.clone()).columns(columns.clone()))
            };
            let dense = buffers.map(|buffer| buffer.dense(rows.len(), columns.len()));
            (0..function.arity()).for_each(|i| piece(&args[i], &|arg| copy::across(simd, &dense[i], arg)));
            let len = (rows.len() * columns.len()).next_multiple_of(Vector::<S, T>::LEN);
            let flat = buffers.map(|buffer| buffer.dense(1, len));
            by_vectors(simd, function, &flat[0], &flat);
            piece(out, &|out| copy::across(simd, out, &dense[0]));
        }
    }
}

/// Rows hold at least a vector, and are contiguous or, in an argument, one repeated element.
fn by_vectors<S: Simd, T: Real>(simd: S, function: Scalar, out: &Matrix<T>, args: &[Matrix<T>; 3]) {
    macro_rules! each {
        (|$($arg:ident),+| $value:expr) => {
            simd.vectorize(#[inline(always)] || sweep::<S, T, { [$(stringify!($arg)),+].len() }>(
                simd, out, args, #[inline(always)] |[$($arg),+]| $value,
            ))
        };
    }
    macro_rules! number {
        ($mask:expr) => {
            $mask.select(splat::<S, T>(simd, 1.0), splat::<S, T>(simd, 0.0))
        };
    }
    match function {
        Scalar::Copy => each!(|a| a),
        Scalar::Neg => each!(|a| -a),
        Scalar::Abs => each!(|a| a.abs()),
        Scalar::Floor => each!(|a| a.floor()),
        Scalar::Ceil => each!(|a| a.ceil()),
        Scalar::Sqrt => each!(|a| a.sqrt()),
        Scalar::Exp => each!(|a| math::exp::<S, T>(simd, a)),
        Scalar::Log => each!(|a| math::log::<S, T>(simd, a)),
        Scalar::Log1p => each!(|a| math::log1p::<S, T>(simd, a)),
        Scalar::Sigmoid => each!(|a| math::sigmoid::<S, T>(simd, a)),
        Scalar::Tanh => each!(|a| math::tanh::<S, T>(simd, a)),
        Scalar::Add => each!(|a, b| a + b),
        Scalar::Sub => each!(|a, b| a - b),
        Scalar::Mul => each!(|a, b| a * b),
        Scalar::Div => each!(|a, b| a / b),
        Scalar::Max => each!(|a, b| a.max(b)),
        Scalar::Min => each!(|a, b| a.min(b)),
        Scalar::Less => each!(|a, b| number!(a.simd_lt(b))),
        Scalar::LessEqual => each!(|a, b| number!(a.simd_le(b))),
        Scalar::Equal => each!(|a, b| number!(a.simd_eq(b))),
        Scalar::WherePositive => each!(|a, b| a.simd_gt(splat::<S, T>(simd, 0.0)).select(b, splat::<S, T>(simd, 0.0))),
        Scalar::SigmoidSlope => each!(|a, b| b * a * (splat::<S, T>(simd, 1.0) - a)),
        Scalar::TanhSlope => each!(|a, b| b * (-a).mul_add(a, splat::<S, T>(simd, 1.0))),
        Scalar::MulSub => each!(|a, b, c| (-a).mul_add(b, c)),
        Scalar::Select => each!(|a, b, c| a.simd_eq(splat::<S, T>(simd, 0.0)).select(c, b)),
        Scalar::MulAdd => each!(|a, b, c| a.mul_add(b, c)),
        Scalar::ToSingle if size_of::<T>() == 4 => by_vectors(simd, Scalar::Copy, out, args),
        _ => simd.vectorize(
            #[inline(always)]
            || {
                sweep_by(
                    simd,
                    *out,
                    *args,
                    args.map(|arg| arg.strides[1]),
                    #[inline(always)]
                    |[a, b]| rare::<S, T>(simd, function, a, b),
                )
            },
        ),
    }
}

/// One call per vector keeps the code for all the rare functions small.
#[inline(never)]
fn rare<S: Simd, T: Real>(simd: S, function: Scalar, a: Vector<S, T>, b: Vector<S, T>) -> Vector<S, T> {
    let (mut values, holds) = simd.vectorize(
        #[inline(always)]
        || math::rare::evaluate::<S, T>(simd, function, a, b),
    );
    if holds.count_ones() as usize != Vector::<S, T>::LEN {
        for lane in (0..Vector::<S, T>::LEN).filter(|lane| holds >> lane & 1 == 0) {
            values[lane] = T::from_f64(function.eval([a[lane].into(), b[lane].into(), 0.0]));
        }
    }
    values
}

#[inline(always)]
fn sweep<S: Simd, T: Real, const N: usize>(
    simd: S,
    out: &Matrix<T>,
    args: &[Matrix<T>; 3],
    function: impl Fn([Vector<S, T>; N]) -> Vector<S, T>,
) {
    // With the steps known at compile time, all operands share one index.
    match (args[0].strides[1], args[1 % N].strides[1], args[N - 1].strides[1]) {
        (1, 1, 1) => sweep_by(simd, *out, *args, [1; 3], function),
        (0, ..) if N == 1 => sweep_by(simd, *out, *args, [0; 3], function),
        (1, 0, last) if N == 2 || (N == 3 && last == 1) => sweep_by(simd, *out, *args, [1, 0, 1], function),
        _ if N == 1 => unreachable!("a step is zero or one"),
        _ => sweep_by(simd, *out, *args, args.map(|arg| arg.strides[1]), function),
    }
}

#[inline(always)]
fn sweep_by<S: Simd, T: Real, const N: usize>(
    simd: S,
    out: Matrix<T>,
    args: [Matrix<T>; 3],
    steps: [usize; 3],
    function: impl Fn([Vector<S, T>; N]) -> Vector<S, T>,
) {
    const RUN: usize = 4;
    let (lanes, Dims([rows, columns])) = (Vector::<S, T>::LEN, out.dims);
    let mut repeated = [splat::<S, T>(simd, 0.0); N];
    let repeated = repeated.as_mut_ptr();
    for row in 0..rows {
        let mut from = [std::ptr::null::<T>(); N];
        // SAFETY: `apply` has checked that all the matrices have these rows, of at least a vector. A repeated element
        // is read from a vector on the stack, with a stride of zero.
        unsafe {
            for i in 0..N {
                from[i] = args[i].at(row, 0);
                if steps[i] == 0 {
                    repeated.add(i).write(Vector::<S, T>::splat(simd, *from[i]));
                    from[i] = (*repeated.add(i)).as_slice().as_ptr();
                }
            }
            macro_rules! value_at {
                ($column:expr) => {{
                    let mut values = [splat::<S, T>(simd, 0.0); N];
                    for i in 0..N {
                        values[i] = load(simd, from[i].add($column * steps[i]));
                    }
                    function(values)
                }};
            }
            // The last vector overlaps the one before. It is computed first, as `out` may be an argument.
            let (to, end) = (out.at(row, 0), columns - lanes);
            let last = value_at!(end);
            let mut column = 0;
            while column + (RUN - 1) * lanes < end {
                let run = [
                    value_at!(column),
                    value_at!(column + lanes),
                    value_at!(column + 2 * lanes),
                    value_at!(column + 3 * lanes),
                ];
                for (i, value) in run.iter().enumerate() {
                    store(to.add(column + i * lanes), *value);
                }
                column += RUN * lanes;
            }
            while column < end {
                store(to.add(column), value_at!(column));
                column += lanes;
            }
            store(to.add(end), last);
        }
    }
}
