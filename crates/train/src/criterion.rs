//! Losses and metrics, which are summed over a minibatch and averaged over its samples.

use cinetik_core::{Array, Result};
use cinetik_graph::{DynamicAxes, Item, Variable, as_composite};

use crate::progress::Totals;

/// A loss or a metric.
#[derive(Clone)]
pub(crate) struct Criterion {
    pub value: Variable,
    /// The variable whose samples count: `value` or, if that is already reduced, the nearest that has dynamic axes.
    pub counted: Variable,
}

impl Criterion {
    pub fn new(value: Variable) -> Self {
        let has_samples = |variable: &Variable| variable.dynamic_axes() != DynamicAxes::None;
        let upstream = || {
            let items = as_composite(&value.owner()?, "").search(0);
            items.into_iter().find_map(|item| match item {
                Item::Function(function) => function.operands().into_iter().find(has_samples),
                Item::Variable(_) => None,
            })
        };
        let counted = if has_samples(&value) { None } else { upstream() };
        Self { counted: counted.unwrap_or_else(|| value.clone()), value }
    }
}

/// The summed loss and metric of one minibatch. They stay on their device until they are read.
#[derive(Clone, Debug, Default)]
pub struct Sums {
    pub samples: usize,
    pub loss: Option<Array>,
    pub metric: Option<Array>,
}

impl Sums {
    pub fn totals(&self) -> Result<Totals> {
        let read = |sum: &Option<Array>| sum.as_ref().map_or(Ok(0.0), Array::item);
        Ok(Totals { samples: self.samples, minibatches: 1, loss: read(&self.loss)?, metric: read(&self.metric)? })
    }
}
