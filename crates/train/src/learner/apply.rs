//! An update from gradients that are at hand, as a program of its own.

use std::sync::Arc;

use cinetik_core::{Array, Csr, Result, Sequences, Value, ensure};
use cinetik_distributed::TableRows;
use cinetik_graph::execute::{Computation, Mode};
use cinetik_graph::{Parameter, Type, Variable};
use cinetik_ir::{Op, Role};

use super::{Formula, Learner, Method, run_formulas};
use crate::distributed::Team;

/// A parameter's summed gradient.
pub(crate) enum Gradient {
    Dense(Array),
    Rows(TableRows),
}

impl From<Array> for Gradient {
    fn from(array: Array) -> Self {
        Self::Dense(array)
    }
}

/// A formula that reads dense gradients from its first state arrays.
pub(super) struct Alone {
    /// For each gradient, the width of its rows, or zero if it is dense.
    widths: Vec<usize>,
    /// For each sparse gradient, a sequence of one-hot indices and one of rows.
    inputs: Vec<[Variable; 2]>,
    computation: Computation,
}

impl Learner {
    /// Applies one gradient for each of [`Learner::parameters`], each the sum over `samples` samples.
    ///
    /// Tells whether the learner is still learning: with a rate of zero it changes nothing. All workers of a distributed
    /// learner must call it together, those without data with zero `samples`.
    pub fn update(&self, gradients: &[Array], samples: usize, ends_sweep: bool) -> Result<bool> {
        let (parameters, is_distributed) = (self.parameters(), self.distribution().is_some());
        ensure!(samples > 0 || is_distributed, "a learner cannot learn from a minibatch of no samples");
        let (found, wanted) = (gradients.len(), parameters.len());
        ensure!(found == wanted || samples == 0, "{found} gradients came for {wanted} parameters");
        let fitted = gradients.iter().zip(parameters).map(|(gradient, parameter)| fitted(gradient, parameter));
        let gradients = fitted.collect::<Result<Vec<_>>>()?;
        match is_distributed {
            true => Team::update(self, gradients, samples, ends_sweep),
            false => self.apply(gradients.into_iter().map(Into::into).collect(), samples, ends_sweep),
        }
    }

    /// The same on this worker alone, with gradients that have the parameters' sizes.
    pub(crate) fn apply(&self, gradients: Vec<Gradient>, samples: usize, ends_sweep: bool) -> Result<bool> {
        match &self.0.method {
            Method::Formula(_) if self.is_resting() => Ok(false),
            Method::Formula(formula) => self.apply_formula(formula, gradients, samples, ends_sweep).map(|()| true),
            Method::User(user) => {
                let dense = |(gradient, parameter): (Gradient, &Parameter)| match gradient {
                    Gradient::Dense(array) => fitted(&array, parameter),
                    Gradient::Rows(rows) => fitted(&rows.to_dense(&parameter.shape())?, parameter),
                };
                let gradients = gradients.into_iter().zip(self.parameters()).map(dense).collect::<Result<Vec<_>>>()?;
                let goes_on = user.update(self, &gradients, samples, ends_sweep)?;
                self.0.position.lock().seen.advance(samples, ends_sweep);
                Ok(goes_on)
            }
        }
    }

    fn apply_formula(
        &self,
        formula: &Arc<Formula>,
        gradients: Vec<Gradient>,
        samples: usize,
        ends_sweep: bool,
    ) -> Result<()> {
        let (mut widths, mut dense, mut sparse) = (Vec::new(), Vec::new(), Vec::new());
        for (gradient, parameter) in gradients.into_iter().zip(self.parameters()) {
            widths.push(if let Gradient::Rows(rows) = &gradient { rows.width() } else { 0 });
            match gradient {
                Gradient::Dense(array) => dense.push(array),
                Gradient::Rows(rows) => sparse.push(as_sequences(rows, parameter)?),
            }
        }
        let alone = {
            let mut known = self.0.alone.lock();
            let fitting = known.take().filter(|alone| alone.widths == widths);
            known.insert(fitting.map_or_else(|| Alone::new(formula.clone(), widths).map(Arc::new), Ok)?).clone()
        };
        let arguments: Vec<_> = alone.inputs.iter().flatten().zip(sparse.iter().flatten()).collect();
        run_formulas(alone.computation.bind(&arguments)?, &[self], dense, samples, ends_sweep).map(drop)
    }
}

fn fitted(gradient: &Array, parameter: &Parameter) -> Result<Array> {
    let value = parameter.value()?;
    ensure!(gradient.size() == value.size(), "a gradient of shape {} does not fit {parameter}", gradient.shape());
    let dense = if gradient.is_sparse() { gradient.to_dense()? } else { gradient.clone() };
    dense.reshape(value.shape())?.cast(value.data_type().computed_as())
}

fn as_sequences(rows: TableRows, parameter: &Parameter) -> Result<[Value; 2]> {
    let (count, table_rows) = (rows.indices.len(), parameter.shape().total_size()? / rows.width());
    let picks = Csr::new(table_rows, (0..=count).collect(), rows.indices, vec![1.0f32; count])?;
    let steps = Sequences::new([count]);
    Ok([Value::packed(Array::sparse([count, table_rows], picks)?, steps.clone())?, Value::packed(rows.values, steps)?])
}

impl Alone {
    fn new(formula: Arc<Formula>, widths: Vec<usize>) -> Result<Self> {
        let mut inputs = Vec::new();
        for (parameter, &width) in formula.parameters.iter().zip(&widths).filter(|(_, width)| **width > 0) {
            let (axis, data_type) = (format!("rows{}", inputs.len()), parameter.data_type().map(|it| it.computed_as()));
            let ty = |size: usize| Type::sequence(size).along(&axis).with_data_type(data_type);
            let picks = Variable::input("indices", ty(parameter.shape().total_size()? / width).sparse())?;
            inputs.push([picks, Variable::input("rows", ty(width))?]);
        }
        let parameters = formula.parameters.iter().cloned().map(Into::into);
        let variables = parameters.chain(inputs.iter().flatten().cloned()).collect();
        let (all_widths, all_inputs) = (widths.clone(), inputs.clone());
        let computation = Computation::new(variables, Mode::Inference, move |b| {
            let (mut sparse, mut dense, mut gradients) = (all_inputs.iter(), 0, Vec::new());
            for (parameter, &width) in formula.parameters.iter().zip(&all_widths) {
                let Some([picks, rows]) = (width > 0).then(|| sparse.next()).flatten() else {
                    gradients.push(b.state(dense, parameter.shape(), Role::Data));
                    dense += 1;
                    continue;
                };
                // This is how an embedding's gradient is built, so a lazy rule visits these rows alone.
                let Op::Dense(picks) = b.node(b.value(picks)?).op else { unreachable!("a sparse input is a row map") };
                gradients.push(b.rows_as(b.transposed(picks), b.value(rows)?, width, b.ty(b.value(parameter)?)));
            }
            formula.emit(b, &gradients, dense).map(|()| Vec::new())
        });
        Ok(Self { widths, inputs, computation })
    }
}
