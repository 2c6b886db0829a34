//! Ops that take or give positions.

use cinetik_core::{Axis, Dictionary, Result};

use super::composite::{composite, rank_of};
use super::{swapaxes, transpose};
use crate::primitives::Lookup;
use crate::table::ops;
use crate::{Function, Operand, Variable, combine};

ops! {
    /// The items of `reference` at `indices` along `axis`, by default the first. An index out of range is an error.
    pub fn gather(reference: Variable, indices: Variable; axis: Option<Axis>, name: String) {
        let Some(axis) = axis.filter(|axis| *axis != Axis::Static(0)) else {
            return Function::primitive(Lookup::Gather, [reference, indices], &name);
        };
        composite("GatherOp", Dictionary::new().with("axis", axis.clone()), [reference, indices], &name, |[x, indices]| {
            let Some((rank, added)) = rank_of(x).zip(rank_of(indices)).filter(|&(_, added)| added != 1) else {
                return swapped(gather(swapped(x, 0.into(), &axis), indices), 0.into(), &axis);
            };
            let (axis, rank, added) = (axis.position(rank)? as isize, rank as isize, added as isize);
            let axis_first = transpose(x, [axis].into_iter().chain(0..axis).chain(axis + 1..rank).collect::<Vec<_>>());
            let order = (added..added + axis).chain(0..added).chain(added + axis..added + rank - 1);
            transpose(gather(axis_first, indices), order.collect::<Vec<_>>())
        })
    }

    /// A new `axis` of `num_classes`, with 1 at the class that `x` names. A number that is no class gives zeros.
    pub fn one_hot(x: Variable, num_classes: usize; sparse_output: bool, axis: Axis = -1, name: String) {
        Function::primitive(Lookup::OneHot { classes: num_classes, sparse: sparse_output, axis }, [x], &name)
    }

    /// Two outputs: the `k` largest elements along `axis`, largest first, and their positions.
    pub fn top_k(x: Variable, k: usize; axis: Axis = -1, name: String) {
        let last = Axis::Static(-1);
        if axis == last || rank_of(&x).is_some_and(|rank| axis == Axis::Static(rank as isize - 1)) {
            return Function::primitive(Lookup::TopK { k, axis: last }, [x], &name);
        }
        composite("TopK", Dictionary::new().with("axis", axis.clone()).with("numItems", k), [x], &name, |[x]| {
            let outputs = top_k(swapped(x, last.clone(), &axis), k)?.outputs();
            combine(outputs.iter().map(|output| swapped(output, last.clone(), &axis)).collect::<Vec<_>>(), "")
        })
    }
}

fn swapped(x: impl Operand, one: Axis, other: &Axis) -> Result<Function> {
    swapaxes::with().axis1(one).axis2(other.clone()).of(x)
}
