//! Learners, which turn gradients into changes of parameters.

mod apply;
mod checkpoint;
mod formula;
mod options;
mod rules;
mod settings;
mod user;

use std::sync::Arc;

use cinetik_core::{Array, Result, ensure};
use cinetik_graph::{Parameter, next_random_seed};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

pub(crate) use apply::Gradient;
pub(crate) use formula::{Formula, run_formulas};
pub use options::{Clipping, Options};
pub use rules::{Momentum, Rule};
pub use settings::Settings;
pub use user::UserLearner;

use crate::distributed::Distribution;
use crate::{Rate, Seen};

/// Updates some parameters by one rule. Clones are the same learner.
#[derive(Clone)]
pub struct Learner(Arc<Shared>, Option<Arc<Distribution>>);

struct Shared {
    parameters: Arc<[Parameter]>,
    method: Method,
    position: Mutex<Position>,
    /// The rule's state for each parameter in turn, made when first needed. It stays locked while an update runs.
    state: Mutex<Vec<Array>>,
    /// The formula as a program of its own, for [`Learner::update`].
    alone: Mutex<Option<Arc<apply::Alone>>>,
}

enum Method {
    Formula(Arc<Formula>),
    User(Box<dyn UserLearner>),
}

/// Where a learner stands in its training.
#[derive(Clone)]
struct Position {
    seen: Seen,
    rate: Rate,
    mean_gradient: bool,
    /// See [`Rule::count`].
    count: f64,
    noise_seed: u64,
    /// The learning rate and momentum that progress writers were last told.
    announced: [Option<f64>; 2],
}

impl Learner {
    /// A learner with the default [`Options`].
    pub fn new(rule: Rule, parameters: impl IntoIterator<Item = Parameter>, rate: Rate) -> Result<Self> {
        Self::with_options(rule, parameters, rate, Options::default())
    }

    pub fn with_options(
        rule: Rule,
        parameters: impl IntoIterator<Item = Parameter>,
        rate: Rate,
        options: Options,
    ) -> Result<Self> {
        rule.check()?;
        options.check()?;
        let (parameters, mean_gradient): (Arc<[_]>, _) = (parameters.into_iter().collect(), options.mean_gradient);
        let formula = Formula { rule, options, parameters: parameters.clone() };
        Self::of(Method::Formula(formula.into()), parameters, rate, mean_gradient)
    }

    fn of(method: Method, parameters: Arc<[Parameter]>, rate: Rate, mean_gradient: bool) -> Result<Self> {
        ensure!(!parameters.is_empty(), "a learner needs at least one parameter");
        let mut distinct = FxHashSet::default();
        for parameter in parameters.iter() {
            ensure!(distinct.insert(parameter.id()), "a learner was given {parameter} twice");
        }
        check_rate(&rate)?;
        let (seen, noise_seed) = (Seen::default(), next_random_seed());
        let position = Position { seen, rate, mean_gradient, count: 0.0, noise_seed, announced: [None; 2] }.into();
        Ok(Self(
            Arc::new(Shared { parameters, method, position, state: Mutex::default(), alone: Mutex::default() }),
            None,
        ))
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// How much this learner has learned from. Minibatches that came while its rate was zero do not count.
    pub fn seen(&self) -> Seen {
        self.0.position.lock().seen
    }

    pub fn rate(&self) -> Rate {
        self.0.position.lock().rate.clone()
    }

    /// The present value of the rate's schedule.
    pub fn learning_rate(&self) -> f64 {
        let position = self.0.position.lock();
        position.rate.schedule.after(position.seen)
    }

    /// Takes a new rate, whose schedule starts now.
    pub fn reset_rate(&self, mut rate: Rate) -> Result<()> {
        check_rate(&rate)?;
        let mut position = self.0.position.lock();
        rate.schedule = rate.schedule.starting_at(position.seen);
        position.rate = rate;
        Ok(())
    }

    /// Changes [`Options::mean_gradient`].
    pub fn set_mean_gradient(&self, mean_gradient: bool) {
        self.0.position.lock().mean_gradient = mean_gradient;
    }

    /// Forgets momentum and all other averages.
    pub fn reset_state(&self) {
        self.0.state.lock().clear();
        self.0.position.lock().count = 0.0;
    }

    pub(crate) fn set_seen(&self, seen: Seen) {
        self.0.position.lock().seen = seen;
    }

    pub(crate) fn distribution(&self) -> Option<&Distribution> {
        self.1.as_deref()
    }

    pub(crate) fn with_distribution(&self, distribution: Arc<Distribution>) -> Self {
        Self(self.0.clone(), Some(distribution))
    }

    /// The learner as a part of a program, unless the user wrote it.
    pub(crate) fn formula(&self) -> Option<&Arc<Formula>> {
        if let Method::Formula(formula) = &self.0.method { Some(formula) } else { None }
    }

    /// Whether the next minibatch will pass this learner by.
    pub(crate) fn is_resting(&self) -> bool {
        self.formula().is_some() && self.learning_rate() == 0.0
    }

    /// The names and values of the rates that have changed since this was last asked.
    pub(crate) fn news(&self) -> Vec<(String, f64)> {
        let Some(formula) = self.formula() else { return Vec::new() };
        let Position { seen, rate, announced, .. } = &mut *self.0.position.lock();
        let momentum = if let Rule::Momentum(momentum) = &formula.rule { Some(&momentum.decay) } else { None };
        let rates = [("Learning rate", Some(&*rate)), ("Momentum", momentum)];
        let changed = rates.into_iter().zip(announced).filter_map(|((name, rate), announced)| {
            let (value, samples) = (rate?.schedule.after(*seen), rate?.samples());
            let unit = || samples.map_or("minibatch".into(), |samples| format!("{samples} samples"));
            (announced.replace(value) != Some(value)).then(|| (format!("{name} per {}", unit()), value))
        });
        changed.collect()
    }
}

fn check_rate(rate: &Rate) -> Result<()> {
    for value in rate.schedule.values() {
        ensure!(value.is_finite(), "a learning rate must be a finite number, but is {value}");
    }
    Ok(())
}
