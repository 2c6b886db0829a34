//! Giving a model that is already built the values that a file holds.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use cinetik_core::{Array, Dictionary, DictionaryValue, Result, Shape, Value, ensure, failed};
use cinetik_graph::{Function, Item, Operation, UserFunction, UserOutput, UserState, Variable};

use super::write::functions;
use crate::Loader;

/// Changes to a model that are known to fit it, and are not made yet.
pub struct Restoration {
    values: Vec<(Variable, Array)>,
    seeds: Vec<(Function, DictionaryValue)>,
}

const SEED: &str = "rngSeed";

impl Restoration {
    /// Plans to give `model` the values of the model at `path`, whose user functions need not be known.
    pub fn from_file(model: &Function, path: impl AsRef<Path>) -> Result<Self> {
        let is_user = |function: &Function| matches!(function.operation(), Operation::User(_));
        let (own, seen) = (functions(model).into_iter().filter(is_user).collect::<Vec<_>>(), AtomicUsize::new(0));
        let stand_in = |_: &Dictionary, inputs: Vec<Variable>, name: &str| {
            let like = own.get(seen.fetch_add(1, Ordering::Relaxed));
            let like = like.ok_or_else(|| failed!("the model that is being restored lacks this user function"))?;
            let outputs = like.outputs().iter().map(|output| output.ty().into()).collect();
            Function::user(StandIn { op_name: like.op_name(), outputs }, inputs, name)
        };
        let stored = Loader { user_functions: &stand_in, ..Loader::default() }.load(&path)?;
        Self::new(model, &stored).map_err(|error| error.within(path.as_ref().display()))
    }

    /// Plans to give `model` the values of `stored`.
    ///
    /// Graphs that differ in their ops, as a layer of CNTK's and one of ours may, are matched by the names of their
    /// parameters and running statistics. Their other constants belong to the ops, and stay as they are.
    pub fn new(model: &Function, stored: &Function) -> Result<Self> {
        let (own, other) = (model.search(usize::MAX), stored.search(usize::MAX));
        let alike = own.iter().map(role).eq(other.iter().map(role));
        let pairs = if alike { leaves(&own).zip(leaves(&other)).collect() } else { pairs_by_name(&own, &other)? };
        let mut values = Vec::new();
        for (target, source) in pairs {
            ensure!(fits(&source.shape(), target), "its {source} does not fit the model's {target}");
            values.push((target.clone(), source.value()?));
        }
        let seeds = seeded(&own).zip(seeded(&other)).map(|((target, _), (_, seed))| (target, seed)).collect();
        Ok(Self { values, seeds })
    }

    pub fn apply(self) -> Result<()> {
        self.values.into_iter().try_for_each(|(variable, value)| variable.set_value(value))?;
        self.seeds.into_iter().try_for_each(|(function, seed)| function.set_attribute(SEED, seed))
    }
}

/// Whether `target` can take a value of shape `given`.
pub(crate) fn fits(given: &Shape, target: &Variable) -> bool {
    let (shape, agrees) = (target.shape(), |(&dim, &size): (&usize, &usize)| dim == size || dim == Shape::INFERRED);
    shape.is_unknown() || shape.rank() == given.rank() && shape.iter().zip(&given[..]).all(agrees)
}

fn role(item: &Item) -> String {
    match item {
        Item::Function(function) => function.op_name(),
        Item::Variable(variable) => format!("{:?}", variable.kind()),
    }
}

fn leaves(items: &[Item]) -> impl Iterator<Item = &Variable> {
    items.iter().filter_map(|item| match item {
        Item::Variable(variable) if variable.has_value() => Some(variable),
        _ => None,
    })
}

fn primitives(items: &[Item]) -> impl Iterator<Item = &Function> {
    items.iter().filter_map(|item| match item {
        Item::Function(function) if matches!(function.operation(), Operation::Primitive(_)) => Some(function),
        _ => None,
    })
}

fn seeded(items: &[Item]) -> impl Iterator<Item = (Function, DictionaryValue)> {
    primitives(items).filter_map(|function| Some((function.clone(), function.attributes().remove(SEED)?)))
}

/// The parameters, and the constants that ops write to, by name.
fn state(items: &[Item]) -> BTreeMap<&str, Vec<&Variable>> {
    let assigns =
        |function: &&Function| matches!(function.operation(), Operation::Primitive(op) if op.code().assigns());
    let assigned: HashSet<_> = primitives(items).filter(assigns).flat_map(Function::operands).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for variable in leaves(items).filter(|variable| variable.is_parameter() || assigned.contains(variable)) {
        groups.entry(variable.name()).or_default().push(variable);
    }
    groups
}

fn pairs_by_name<'a>(own: &'a [Item], other: &'a [Item]) -> Result<Vec<(&'a Variable, &'a Variable)>> {
    let (own, other) = (state(own), state(other));
    ensure!(!own.is_empty(), "it holds another graph than the model's");
    for name in own.keys().chain(other.keys()) {
        let [wanted, found] = [&own, &other].map(|groups| groups.get(name).map_or(0, Vec::len));
        ensure!(wanted == found, "it has {found} parameters named '{name}', but the model has {wanted}");
    }
    Ok(own.into_values().flatten().zip(other.into_values().flatten()).collect())
}

/// Takes the place of a user function in a graph that is only read for its values.
struct StandIn {
    op_name: String,
    outputs: Vec<UserOutput>,
}

impl UserFunction for StandIn {
    fn op_name(&self) -> String {
        self.op_name.clone()
    }

    fn infer(&self, _: &[Variable]) -> Result<Vec<UserOutput>> {
        Ok(self.outputs.clone())
    }

    fn forward(&self, _: &[Value], _: bool) -> Result<(Vec<Value>, UserState)> {
        Err(failed!("a stand-in for user function {} cannot run", self.op_name))
    }
}
