//! What the definitions of ops share.

use cinetik_core::{Dictionary, Result, invalid};

use super::reconcile_dynamic_axes;
use crate::primitives::Elementwise;
use crate::{Block, DynamicAxes, Function, Variable};

/// Like [`Function::block_of`], for a block that records its `attributes`.
pub(super) fn composite<const N: usize>(
    op_name: &str,
    attributes: Dictionary,
    operands: [Variable; N],
    name: &str,
    build: impl FnOnce(&[Variable; N]) -> Result<Function>,
) -> Result<Function> {
    let placeholders = operands.each_ref().map(Variable::stand_in);
    let body = build(&placeholders).map_err(|error| error.within(op_name))?;
    Block::new(op_name, &body, placeholders.into())?.with_attributes(attributes).apply(operands.into(), name, None)
}

/// Applies `op`. A batch that meets sequences is first repeated along them, as CNTK needs to run a saved model.
pub(super) fn binary(op: Elementwise, left: Variable, right: Variable, name: &str) -> Result<Function> {
    let beside = |x: &Variable, other: &Variable| match (x.dynamic_axes(), other.dynamic_axes()) {
        (DynamicAxes::Batch, DynamicAxes::Sequence(_)) => reconcile_dynamic_axes(x, other)?.output(),
        _ => Ok(x.clone()),
    };
    Function::primitive(op, [beside(&left, &right)?, beside(&right, &left)?], name)
}

/// The rank of `x`, if it is known yet.
pub(super) fn rank_of(x: &Variable) -> Option<usize> {
    Some(x.shape()).filter(|shape| !shape.is_unknown()).map(|shape| shape.rank())
}

/// A number as CNTK's files hold it.
pub(super) fn narrow(number: isize) -> Result<i32> {
    number.try_into().map_err(|_| invalid!("{number} lies outside the range of 32 bits"))
}

/// The seed that was given, or else a new one.
pub(super) fn chosen(seed: Option<usize>) -> u64 {
    seed.map_or_else(crate::next_random_seed, |seed| seed as u64)
}
