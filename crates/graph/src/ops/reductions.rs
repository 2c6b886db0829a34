//! Reductions over static axes, the batch, or everything.

use cinetik_core::{Axis, Dictionary, Result, ensure};

use super::composite::composite;
use super::{abs, sqrt, square, squeeze};
use crate::primitives::{Reduce, Reducer, require};
use crate::table::ops;
use crate::{Function, Operand, Variable};

ops! {
    /// The sum over `axis`, one or a list, or over all static axes if none is given.
    ///
    /// Axes that are named stay with length one if `keepdims` is set.
    pub fn reduce_sum(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        Axes::new(axis, keepdims)?.plain(Reducer::Sum, x, &name)
    }

    /// The mean over `axis`, which is read as in `reduce_sum`.
    pub fn reduce_mean(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        Axes::new(axis, keepdims)?.plain(Reducer::Mean, x, &name)
    }

    /// The maximum over `axis`, which is read as in `reduce_sum`. Each element that equals it gets the gradient.
    pub fn reduce_max(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        Axes::new(axis, keepdims)?.plain(Reducer::Max, x, &name)
    }

    /// The minimum over `axis`, which is read as in `reduce_sum`. Each element that equals it gets the gradient.
    pub fn reduce_min(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        Axes::new(axis, keepdims)?.plain(Reducer::Min, x, &name)
    }

    /// The product over `axis`, which is read as in `reduce_sum`.
    pub fn reduce_prod(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        Axes::new(axis, keepdims)?.plain(Reducer::Prod, x, &name)
    }

    /// `log(reduce_sum(exp(x), axis))`, without overflow.
    pub fn reduce_log_sum_exp(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        Axes::new(axis, keepdims)?.plain(Reducer::LogSum, x, &name)
    }

    /// `reduce_sum(abs(x), axis)`.
    pub fn reduce_l1(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        let axes = Axes::new(axis, keepdims)?;
        composite("ReduceL1", axes.attributes(), [x], &name, |[x]| axes.reduce(Reducer::Sum, abs(x)))
    }

    /// `sqrt(reduce_sum(square(x), axis))`.
    pub fn reduce_l2(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        let axes = Axes::new(axis, keepdims)?;
        composite("ReduceL2", axes.attributes(), [x], &name, |[x]| sqrt(axes.reduce(Reducer::Sum, square(x))))
    }

    /// `reduce_sum(square(x), axis)`.
    pub fn reduce_sum_square(x: Variable; axis: Option<Vec<Axis>>, keepdims: bool = true, name: String) {
        let axes = Axes::new(axis, keepdims)?;
        composite("ReduceSumSquare", axes.attributes(), [x], &name, |[x]| axes.reduce(Reducer::Sum, square(x)))
    }

    /// The position of the first maximum along `axis`, or else in the flattened sample.
    pub fn argmax(x: Variable; axis: Option<Axis>, name: String) {
        Function::primitive(keeping(Reducer::Argmax, vec![axis.unwrap_or(Axis::AllStatic)]), [x], &name)
    }

    /// The position of the first minimum along `axis`, or else in the flattened sample.
    pub fn argmin(x: Variable; axis: Option<Axis>, name: String) {
        Function::primitive(keeping(Reducer::Argmin, vec![axis.unwrap_or(Axis::AllStatic)]), [x], &name)
    }
}

fn keeping(reducer: Reducer, axes: Vec<Axis>) -> Reduce {
    Reduce { reducer, axes, keep_dimensions: true }
}

/// The bare primitive, for the bodies of other ops.
pub(super) fn reduced(reducer: Reducer, x: impl Operand, axis: &Axis) -> Result<Function> {
    Function::primitive(keeping(reducer, vec![axis.clone()]), [x.into_variable()?], "")
}

struct Axes {
    axes: Vec<Axis>,
    keep: bool,
}

impl Axes {
    fn new(axes: Option<Vec<Axis>>, keep: bool) -> Result<Self> {
        let axes = axes.unwrap_or_else(|| vec![Axis::AllStatic]);
        require!(!axes.is_empty(), "a reduction needs at least one axis");
        ensure!(!axes.iter().any(Axis::is_sequence), "a sequence axis is reduced by the ops of the sequence module");
        Ok(Self { axes, keep })
    }

    fn attributes(&self) -> Dictionary {
        Dictionary::new().with("axisVec", self.axes.clone()).with("reductionKeepDimensions", self.keep)
    }

    fn plain(&self, reducer: Reducer, x: Variable, name: &str) -> Result<Function> {
        let attributes = self.attributes().with("reductionOpName", reducer.name());
        composite("ReduceElements", attributes, [x], name, |[x]| self.reduce(reducer, x))
    }

    /// Static axes, the dropping of them and the batch are separate steps, as CNTK needs to run a saved model.
    fn reduce(&self, reducer: Reducer, x: impl Operand) -> Result<Function> {
        let has = |axis| self.axes.contains(&axis);
        if has(Axis::All) {
            return reduced(reducer, x, &Axis::All);
        }
        let named: Vec<_> = self.axes.iter().filter(|&axis| *axis != Axis::Batch).cloned().collect();
        if named.is_empty() {
            return reduced(reducer, x, &Axis::Batch);
        }
        let within = if has(Axis::AllStatic) {
            reduced(reducer, x, &Axis::AllStatic)?
        } else {
            let kept = Function::primitive(keeping(reducer, named.clone()), [x.into_variable()?], "")?;
            if self.keep { kept } else { squeeze::with().axes(named).of(kept)? }
        };
        if has(Axis::Batch) { reduced(reducer, within, &Axis::Batch) } else { Ok(within) }
    }
}
