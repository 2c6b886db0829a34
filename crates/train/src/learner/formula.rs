//! A learner as a part of a program: what it adds, and what it brings to each run.
//!
//! A formula's arrays are the rule's state for each parameter in turn and then, with noise, one for each parameter.

use std::sync::Arc;

use cinetik_core::{Array, Result, Value, with_element};
use cinetik_graph::Parameter;
use cinetik_graph::execute::{Bound, Draft};
use cinetik_ir::{Builder, Id, Role, RowMap, RowSparse, Space, random};
use smallvec::SmallVec;

use super::rules::{Coefficients, Moment};
use super::{Clipping, Learner, Options, Position, Rule};

pub(crate) struct Formula {
    pub(super) rule: Rule,
    pub(super) options: Options,
    pub(super) parameters: Arc<[Parameter]>,
}

impl Formula {
    fn state_count(&self) -> usize {
        self.rule.state_count() * self.parameters.len()
    }

    /// The number of arrays that a run must bring.
    pub fn array_count(&self) -> usize {
        self.state_count() + if self.options.has_noise() { self.parameters.len() } else { 0 }
    }

    /// Adds the update of each parameter, from its summed gradient. The formula's arrays start at `first_array`.
    pub fn emit(&self, b: &Draft, gradients: &[Id], first_array: usize) -> Result<()> {
        let Self { rule, options, parameters } = self;
        let coefficients = Coefficients::from_array([(); Coefficients::<Id>::COUNT].map(|()| b.scalar()));
        let [limit, l2, l1] = [(); 3].map(|()| b.scalar());
        for (index, (parameter, &gradient)) in parameters.iter().zip(gradients).enumerate() {
            let weights = b.value(parameter)?;
            let array = |at: usize, role| b.state(first_array + at, b.shape(weights), role);
            let state = (0..rule.state_count()).map(|i| array(index * rule.state_count() + i, Role::Weight));
            let state: SmallVec<[Id; 3]> = state.collect();

            let sparse = match rule {
                _ if options.l2 != 0.0 || !rule.is_lazy() => None,
                // It keeps no state, so leaving out the rows that no lookup read changes nothing.
                Rule::Sgd => b.rows_looked_up(gradient),
                _ => b.row_sparse(gradient),
            };
            let rows = Rows { b, sparse: sparse.as_ref() };
            let mut gradient = clipped(b, sparse.as_ref().map_or(gradient, |it| it.values), options.clipping, limit);
            if options.l2 > 0.0 {
                gradient = b.add(gradient, b.mul(l2, weights));
            }
            let mut next: SmallVec<[Id; 3]> = state.iter().map(|&array| rows.read(array)).collect();
            let step = rule.step(b, &coefficients, gradient, &mut next, sparse.is_some());
            state.iter().zip(next).for_each(|(&array, next)| rows.write(array, next));

            if !options.has_noise() && options.l1 == 0.0 {
                rows.write(weights, b.sub(rows.read(weights), step));
                continue;
            }
            let mut next = b.sub(weights, rows.spread(step, weights));
            if options.has_noise() {
                next = b.add(next, array(self.state_count() + index, Role::Data));
            }
            if options.l1 > 0.0 {
                next = b.sub(next, clamped(b, next, l1));
            }
            b.assign(weights, next);
        }
        Ok(())
    }

    /// The scalars for one run, in the order in which `emit` asks for them.
    fn scalars(&self, position: &Position, samples: usize) -> impl Iterator<Item = f64> + use<> {
        let (seen, size) = (position.seen, samples as f64);
        let (share, scale) =
            (position.rate.share(seen, samples), if position.mean_gradient { 1.0 / size } else { 1.0 });
        let count = self.rule.count(position.count, seen, samples);
        let precision = self.parameters[0].data_type().unwrap_or_default().computed_as();
        let coefficients =
            self.rule.coefficients(Moment { seen, samples, scale, rate: share / scale, count, precision });
        let options = [self.options.threshold() * size, self.options.l2 * size, self.options.l1 * share.abs() * size];
        coefficients.to_array().into_iter().chain(options)
    }

    /// The state of a learner that has not learned yet.
    pub(super) fn fresh_state(&self) -> Result<Vec<Array>> {
        let each = self.parameters.iter().flat_map(|parameter| std::iter::repeat_n(parameter, self.rule.state_count()));
        let zeros = |value: Array| Array::filled(value.shape(), value.data_type().computed_as(), 0.0);
        each.map(|parameter| zeros(parameter.value()?)).collect()
    }

    /// Noise for each parameter, drawn from a seed that checkpoints keep.
    fn noise(&self, position: &Position) -> Result<Vec<Array>> {
        let deviation = self.options.noise.after(position.seen);
        let draw = |(index, parameter): (usize, &Parameter)| {
            let (value, seed) = (parameter.value()?, position.noise_seed.wrapping_add(index as u64));
            let normal = |i: u64| {
                let [radius, angle] = [2 * i, 2 * i + 1].map(|at| f64::from(random::uniform(seed, at)));
                deviation * (-2.0 * radius.ln()).sqrt() * (std::f64::consts::TAU * angle).cos()
            };
            let draws = (0..value.size() as u64).map(normal);
            with_element!(value.data_type(), T => Array::new(value.shape(), draws.map(|x| x as T).collect::<Vec<_>>()))
        };
        self.parameters.iter().enumerate().filter(|_| self.options.has_noise()).map(draw).collect()
    }
}

/// The rows of a table that an update concerns: those of a sparse gradient, or all.
struct Rows<'a> {
    b: &'a Builder,
    sparse: Option<&'a RowSparse>,
}

impl Rows<'_> {
    fn read(&self, table: Id) -> Id {
        self.sparse.map_or(table, |sparse| self.b.touched_rows(sparse, table))
    }

    /// The adjoint of `read`: a table like `like` that is zero but for `rows`.
    fn spread(&self, rows: Id, like: Id) -> Id {
        let (b, ty) = (self.b, self.b.ty(rows));
        let Space::Touched(space) = ty.space else { return rows };
        b.rows_as(b.transposed(b.row_map(RowMap::Touched(space))), rows, ty.width(), b.ty(like))
    }

    fn write(&self, table: Id, rows: Id) {
        match self.sparse {
            Some(sparse) => self.b.assign_touched_rows(sparse, table, rows),
            None => self.b.assign(table, rows),
        }
    }
}

/// `x` within `-limit..=limit`. NaN stays NaN.
fn clamped(b: &Builder, x: Id, limit: Id) -> Id {
    b.min(limit, b.max(b.neg(limit), x))
}

fn clipped(b: &Builder, gradient: Id, clipping: Option<Clipping>, limit: Id) -> Id {
    match clipping {
        None => gradient,
        Some(Clipping::Elements(_)) => clamped(b, gradient, limit),
        Some(Clipping::Norm(_)) => {
            let norm = b.sqrt(b.sum_all(b.mul(gradient, gradient)));
            b.mul(gradient, b.select(b.less(limit, norm), b.div(limit, norm), 1.0))
        }
    }
}

/// Runs a program that has the formulas of `learners`, in that order. Their arrays follow `arrays`.
///
/// The learners move on only if it succeeds.
pub(crate) fn run_formulas(
    bound: Bound,
    learners: &[&Learner],
    mut arrays: Vec<Array>,
    samples: usize,
    ends_sweep: bool,
) -> Result<Vec<Value>> {
    let mut scalars = SmallVec::<[f64; 32]>::new();
    let mut loans = SmallVec::<[_; 4]>::new();
    for (learner, formula) in learners.iter().filter_map(|learner| Some((&*learner.0, learner.formula()?))) {
        let mut state = learner.state.lock();
        if state.len() < formula.state_count() {
            *state = formula.fresh_state()?;
        }
        let position = learner.position.lock();
        scalars.extend(formula.scalars(&position, samples));
        loans.push((learner, formula, state, formula.noise(&position)?));
    }
    // State moves rather than being cloned, so that the program can write it in place.
    let given = arrays.len();
    for (_, _, state, noise) in &mut loans {
        arrays.extend(state.drain(..).chain(noise.drain(..)));
    }
    let results = bound.run(&mut arrays, &scalars);
    let mut returned = arrays.drain(given..);
    for (learner, formula, mut state, _) in loans {
        state.extend(returned.by_ref().take(formula.array_count()));
        state.truncate(formula.state_count());
        if results.is_ok() {
            let position = &mut *learner.position.lock();
            let draws = formula.array_count() - formula.state_count();
            position.count = formula.rule.count(position.count, position.seen, samples);
            position.noise_seed = position.noise_seed.wrapping_add(draws as u64);
            position.seen.advance(samples, ends_sweep);
        }
    }
    results
}
