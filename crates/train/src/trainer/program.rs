//! The program of a training step.

use std::sync::Arc;

use cinetik_graph::execute::{Computation, Mode};
use cinetik_graph::{Item, Operation, Variable, as_composite};

use super::Trainer;
use crate::Learner;
use crate::distributed::gradients::Outlet;

/// The part that a learner has in a step.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// Its formula is in the program.
    Fused,
    /// The program gives its gradients, and it runs afterwards.
    Separate,
    /// The program sends its gradients to the other workers, and it runs on their sums.
    Shared,
    /// Its rate is zero, so not even its gradients are computed.
    Resting,
}

/// What one of a trainer's programs differs in from the others.
pub(super) struct Variant {
    parts: Vec<Part>,
    outputs: Vec<Variable>,
}

const MOST_PROGRAMS: usize = 16;

impl Trainer {
    pub(super) fn part_of(&self, learner: &Learner) -> Part {
        match learner.formula() {
            _ if learner.is_resting() => Part::Resting,
            _ if learner.exchange().is_some() && self.sharing().is_some() => Part::Shared,
            Some(_) => Part::Fused,
            None => Part::Separate,
        }
    }

    /// The program whose results are `outputs`, the summed loss and metric, and the gradients for separate learners.
    pub(super) fn program(&self, parts: &[Part], outputs: &[Variable]) -> Arc<Computation> {
        let mut programs = self.programs.lock();
        if let Some((_, known)) = programs.iter().find(|(it, _)| it.parts == parts && it.outputs == outputs) {
            return known.clone();
        }
        if programs.len() == MOST_PROGRAMS {
            programs.remove(0);
        }
        let program = Arc::new(self.new_program(parts, outputs.to_vec()).sharing(&self.carried));
        programs.push((Variant { parts: parts.to_vec(), outputs: outputs.to_vec() }, program.clone()));
        program
    }

    fn new_program(&self, parts: &[Part], outputs: Vec<Variable>) -> Computation {
        let metric = self.evaluator.as_ref().map(|evaluator| evaluator.metric().clone());
        let summed: Vec<_> = [self.loss.value.clone()].into_iter().chain(metric).collect();
        let learners = self.learners.iter().cloned().zip(parts.iter().copied()).zip(Outlet::all(&self.learners));
        let active: Vec<_> = learners.filter(|((_, part), _)| *part != Part::Resting).collect();
        let parameters = active.iter().flat_map(|((learner, _), _)| learner.parameters());
        let parameters: Vec<Variable> = parameters.cloned().map(Into::into).collect();
        let variables = [&summed, &outputs, std::slice::from_ref(&self.loss.counted)].concat();
        let watched = watched_inputs(&self.loss.value);
        Computation::new(variables, Mode::Training, move |b| {
            let mut results = outputs.iter().map(|output| b.value(output)).collect::<Result<Vec<_>, _>>()?;
            for variable in &summed {
                results.push(b.sum_all(b.value(variable)?));
            }
            let gradients = b.gradients(&summed[0], &[&parameters[..], &watched].concat())?;
            gradients[parameters.len()..].iter().for_each(|&gradient| b.keep(b.sum_all(gradient)));
            let (mut rest, mut first_array) = (&gradients[..], 0);
            for ((learner, part), outlet) in &active {
                let own;
                (own, rest) = rest.split_at(learner.parameters().len());
                match (part, learner.formula(), outlet) {
                    (Part::Fused, Some(formula), _) => {
                        formula.emit(b, own, first_array)?;
                        first_array += formula.array_count();
                    }
                    (Part::Shared, _, Some(outlet)) => outlet.emit(b, own)?,
                    _ => results.extend(own),
                }
            }
            Ok(results)
        })
    }
}

/// The inputs whose gradients are computed although no learner wants them: those that ask for one, if the loss has
/// user functions, whose backward passes may be there to look at them.
fn watched_inputs(loss: &Variable) -> Vec<Variable> {
    let Some(loss) = loss.owner().map(|owner| as_composite(&owner, "")) else { return Vec::new() };
    let is_user = |item: &Item| matches!(item, Item::Function(it) if matches!(it.operation(), Operation::User(_)));
    let inputs: Vec<_> = loss.arguments().into_iter().filter(Variable::needs_gradient).collect();
    if !inputs.is_empty() && loss.search(usize::MAX).iter().any(is_user) { inputs } else { Vec::new() }
}
