//! Ops that rearrange elements.

use cinetik_core::{Axis, Dictionary, Result, Shape, ensure};

use super::composite::{composite, narrow, rank_of};
use crate::primitives::{Border, Shaping, Slicing, cuts};
use crate::table::ops;
use crate::{Function, Operand, Variable, combine};

ops! {
    /// The same elements under another shape, of which one dimension may be inferred.
    ///
    /// It replaces the axes from `begin_axis` up to `end_axis`, by default all. A new leading axis means the end.
    pub fn reshape(x: Variable, shape: Shape; begin_axis: Option<Axis>, end_axis: Option<Axis>, name: String) {
        let after = axis_before(begin_axis.unwrap_or(Axis::Static(0)));
        let through = axis_before(end_axis.unwrap_or(Axis::NewLeading));
        Function::primitive(Shaping::Reshape { shape, after, through }, [x], &name)
    }

    /// Drops `axes`, which have length one, or else all axes that do.
    pub fn squeeze(x: Variable; axes: Option<Vec<Axis>>, name: String) {
        Function::primitive(Shaping::Squeeze { axes }, [x], &name)
    }

    /// Adds an axis of length one after `axis`. As in CNTK, 0 makes it the second; `-1 - rank` makes it the first.
    pub fn expand_dims(x: Variable, axis: Axis; name: String) {
        let op = Shaping::Reshape { shape: 1.into(), after: axis.clone(), through: axis };
        Function::block_of("ExpandDims", [x], &name, |[x]| Function::primitive(op, [x.clone()], ""))
    }

    /// A matrix whose rows span the axes before `axis`, by default none, and whose columns span the others.
    ///
    /// A negative `axis` is the last of the rows' instead.
    pub fn flatten(x: Variable; axis: Option<Axis>, name: String) {
        let last_of_rows = match axis.unwrap_or(Axis::Static(0)) {
            axis @ Axis::Static(0..) => axis_before(axis),
            Axis::Batch => Axis::Static(-1),
            axis => axis,
        };
        let stored = match (&last_of_rows, rank_of(&x)) {
            (Axis::NewLeading, Some(rank)) => Axis::Static(-1 - rank as isize),
            (&Axis::Static(index @ 0..), Some(rank)) => Axis::Static(index - rank as isize),
            (axis, _) => axis.clone(),
        };
        composite("Flatten", Dictionary::new().with("axis", stored), [x], &name, |[x]| {
            let columns = Shaping::Reshape { shape: Shape::INFERRED.into(), after: last_of_rows, through: (-1).into() };
            regroup(Function::primitive(columns, [x.clone()], ""), [Shape::INFERRED], 0, -1)
        })
    }

    /// Axis `i` of the result is axis `perm[i]` of `x`. A shorter `perm` orders the last axes among themselves.
    pub fn transpose(x: Variable, perm: Vec<isize>; name: String) {
        let count = perm.len() as isize;
        let order: Vec<_> = perm.iter().map(|&axis| Axis::Static(if axis < 0 { axis } else { axis - count })).collect();
        let is_permutation = perm.iter().all(|&axis| axis < count) && (-count..0).all(|i| order.contains(&Axis::Static(i)));
        ensure!(is_permutation, "transpose: {perm:?} does not name each of {count} axes once");
        Function::primitive(Shaping::Transpose { order }, [x], &name)
    }

    /// Exchanges two axes.
    pub fn swapaxes(x: Variable; axis1: Axis = 0, axis2: Axis = 1, name: String) {
        Function::primitive(Shaping::SwapAxes(axis1, axis2), [x], &name)
    }

    /// The items from `begin_index` up to `end_index` along `axis`. Each of these, and `strides`, may be a list.
    ///
    /// Negative indices count from the end, and an end of 0 is the end. A negative stride takes the items backwards.
    pub fn slice(
        x: Variable, axis: Vec<Axis>, begin_index: Vec<isize>, end_index: Vec<isize>;
        strides: Option<Vec<isize>>, name: String
    ) {
        let narrowed = |numbers: Vec<isize>| numbers.into_iter().map(narrow).collect::<Result<Vec<_>>>();
        let cuts = cuts(axis, narrowed(begin_index)?, narrowed(end_index)?, strides.map(narrowed).transpose()?);
        Function::primitive(Slicing::Slice(cuts.map_err(|error| error.within("slice"))?), [x], &name)
    }

    /// Joins `inputs` along `axis`, which may be a new leading one, and broadcasts them along the others.
    pub fn splice(inputs: Vec<Variable>; axis: Axis = -1, name: String) {
        if inputs.len() == 1 { combine(inputs, &name) } else { Function::primitive(Slicing::Splice { axis }, inputs, &name) }
    }

    /// Puts a border around `x`. For each axis, `pattern` has the number of items before it and after it.
    ///
    /// `mode` 0 fills it with `constant_value`, 1 with a mirror image about the outermost items, and 2 with one that
    /// repeats them.
    pub fn pad(x: Variable, pattern: Vec<Vec<usize>>; mode: usize, constant_value: f64, name: String) {
        ensure!(pattern.iter().all(|pair| pair.len() == 2), "pad: pattern {pattern:?} must have a pair for each axis");
        let widths = pattern.iter().map(|pair| [pair[0], pair[1]]).collect();
        let op = Slicing::Pad { widths, border: Border::from_number(mode)?, value: constant_value };
        Function::primitive(op, [x], &name)
    }

    /// Spreads channels over squares of `block_size` pixels: (b * b * c, h, w) becomes (c, h * b, w * b).
    pub fn depth_to_space(operand: Variable, block_size: usize; name: String) {
        in_blocks("DepthToSpace", operand, block_size, &name, |x| {
            let blocks = transpose(regroup(x, [block_size, block_size, Shape::INFERRED], 0, 1), [2, 3, 0, 4, 1]);
            regroup(regroup(blocks, [Shape::INFERRED], 3, 5), [Shape::INFERRED], 1, 3)
        })
    }

    /// The inverse of `depth_to_space`.
    pub fn space_to_depth(operand: Variable, block_size: usize; name: String) {
        in_blocks("SpaceToDepth", operand, block_size, &name, |x| {
            let split = [Shape::INFERRED, block_size];
            regroup(transpose(regroup(regroup(x, split, 2, 3), split, 1, 2), [2, 4, 0, 1, 3]), [Shape::INFERRED], 0, 3)
        })
    }
}

/// The axis just before a bound of `reshape`, by which the primitive names that bound.
fn axis_before(bound: Axis) -> Axis {
    match bound {
        Axis::NewLeading => Axis::Static(-1),
        Axis::Static(0) => Axis::NewLeading,
        Axis::Static(index) => Axis::Static(index.saturating_sub(1)),
        other => other,
    }
}

/// Puts `shape` in place of the axes from `begin` up to `end`.
pub(super) fn regroup(x: impl Operand, shape: impl Into<Shape>, begin: i32, end: i32) -> Result<Function> {
    reshape::with().begin_axis(begin).end_axis(end).of(x, shape.into())
}

fn in_blocks(
    op_name: &str,
    image: Variable,
    size: usize,
    name: &str,
    build: impl FnOnce(&Variable) -> Result<Function>,
) -> Result<Function> {
    ensure!(rank_of(&image).is_none_or(|rank| rank == 3), "{op_name}: {image} must have channels, height and width");
    ensure!((1..=Shape::MAX_SIZE).contains(&size), "{op_name}: a block cannot have size {size}");
    composite(op_name, Dictionary::new().with("blockSize", size), [image], name, |[image]| build(image))
}
