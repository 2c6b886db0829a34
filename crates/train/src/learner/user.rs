//! Learners that the user writes, as code or as a graph.

use std::sync::Arc;

use cinetik_core::{Array, Dictionary, Result, ensure};
use cinetik_graph::{Constant, Function, Parameter};

use super::{Learner, Method};
use crate::Rate;

/// An update rule written in Rust. [`Learner::user`] makes a learner of it.
#[allow(unused_variables)]
pub trait UserLearner: Send + Sync + 'static {
    /// Changes the parameters of `learner`, given the sum of each one's gradient over `samples` samples. Tells whether
    /// learning goes on.
    fn update(&self, learner: &Learner, gradients: &[Array], samples: usize, ends_sweep: bool) -> Result<bool>;

    /// Entries to add to the learner's checkpoint.
    fn checkpoint(&self) -> Result<Dictionary> {
        Ok(Dictionary::new())
    }

    /// Takes up the entries of a checkpoint. It should change nothing if it fails.
    fn restore(&self, checkpoint: &Dictionary) -> Result<()> {
        Ok(())
    }
}

impl Learner {
    /// A learner that calls `rule`, which may ask it for the present value of `rate`.
    pub fn user(rule: impl UserLearner, parameters: impl IntoIterator<Item = Parameter>, rate: Rate) -> Result<Self> {
        Self::of(Method::User(Box::new(rule)), parameters.into_iter().collect(), rate, false)
    }

    /// A learner whose rule is a graph. `build` gets the parameters and a constant for the summed gradient of each,
    /// and returns a function that assigns the parameters.
    pub fn universal(
        parameters: impl IntoIterator<Item = Parameter>,
        build: impl FnOnce(&[Parameter], &[Constant]) -> Result<Function>,
    ) -> Result<Self> {
        let parameters: Arc<[Parameter]> = parameters.into_iter().collect();
        let gradient = |parameter: &Parameter| {
            ensure!(parameter.shape().is_concrete(), "a universal learner needs the whole shape of {parameter}");
            Constant::with_data_type("grad", parameter.shape(), parameter.data_type(), 0.0)
        };
        let gradients = parameters.iter().map(gradient).collect::<Result<Vec<_>>>()?;
        let update = build(&parameters, &gradients)?;
        let arguments = update.arguments();
        ensure!(
            arguments.is_empty(),
            "the update of a universal learner must have no arguments, but has {arguments:?}"
        );
        let state = update.constants().into_iter().filter(|constant| !gradients.contains(constant)).collect();
        Self::of(
            Method::User(Box::new(Universal { update, gradients, state })),
            parameters,
            Rate::per_minibatch(1.0),
            false,
        )
    }
}

struct Universal {
    update: Function,
    gradients: Vec<Constant>,
    /// The graph's other constants, in which it may keep averages.
    state: Vec<Constant>,
}

const STATE: &str = "universal_state";

impl UserLearner for Universal {
    fn update(&self, _: &Learner, gradients: &[Array], _: usize, _: bool) -> Result<bool> {
        self.gradients
            .iter()
            .zip(gradients)
            .try_for_each(|(constant, gradient)| constant.set_value(gradient.clone()))?;
        self.update.eval_outputs(&[], &self.update.outputs()).map(|_| true)
    }

    fn checkpoint(&self) -> Result<Dictionary> {
        let values = self.state.iter().map(|constant| constant.value()?.to_dense()).collect::<Result<Vec<_>>>()?;
        Ok(Dictionary::new().with(STATE, values))
    }

    fn restore(&self, checkpoint: &Dictionary) -> Result<()> {
        // CNTK does not keep this state.
        let Some(values) = checkpoint.optional::<Vec<Array>>(STATE)? else { return Ok(()) };
        let fits = values.iter().map(|value| value.shape().clone()).eq(self.state.iter().map(|it| it.shape()));
        ensure!(fits, "the checkpoint is of a universal learner with another update");
        self.state.iter().zip(values).try_for_each(|(constant, value)| constant.set_value(value))
    }
}
