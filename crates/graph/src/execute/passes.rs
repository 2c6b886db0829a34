//! The forward and backward passes of a function.

use std::sync::Arc;

use cinetik_core::{Array, Result, Value, ensure, failed, invalid};
use cinetik_ir::{Extent, Space};
use rustc_hash::FxHashSet;

use super::call::Call;
use super::minibatch::checked;
use super::recent::Recent;
use super::{Arguments, Carried, Computation, Mode};
use crate::lower::Draft;
use crate::primitives::OpCode;
use crate::{Function, Type, Variable, combine};

/// The computations that a composite has been asked for.
#[derive(Default)]
pub(crate) struct Passes(Recent<Request<Vec<Variable>>, Computation>);

#[derive(PartialEq)]
struct Request<L> {
    outputs: L,
    /// Where the backward pass starts, if there is one.
    roots: L,
    /// The variables whose gradients come with the outputs. Without any, the backward pass comes later.
    wrt: L,
}

/// What [`Function::forward`] keeps for [`Function::backward`].
pub struct BackwardState {
    computation: Arc<Computation>,
    call: Call,
    /// The values of the forward pass that the backward pass reads.
    saved: Vec<Array>,
    /// What `assign` ops will write once the backward pass is done.
    assignments: Vec<(Variable, Array)>,
}

impl Function {
    /// The value of the only output.
    ///
    /// ```
    /// # use cinetik_core::Value;
    /// # use cinetik_graph::{Type, Variable};
    /// let x = Variable::input("x", Type::batch(2))?;
    /// let y = (&x * 10.0)?.eval(&[(&x, &Value::batch(2, &[1.0f32, 2.0])?)])?;
    /// assert_eq!(y.to_vec::<f32>()?, [10.0, 20.0]);
    /// # Ok::<(), cinetik_core::Error>(())
    /// ```
    pub fn eval(&self, arguments: &Arguments) -> Result<Value> {
        Ok(self.eval_outputs(arguments, &[self.output()?])?.swap_remove(0))
    }

    /// The values of `outputs`, which may be any variables of the graph.
    pub fn eval_outputs(&self, arguments: &Arguments, outputs: &[Variable]) -> Result<Vec<Value>> {
        let computation = self.computation(Request { outputs, roots: &[], wrt: &[] })?;
        declared(computation.bind(arguments)?.run(&mut [], &[])?, outputs)
    }

    /// The same, but sequences go on from `carried` rather than from this function's last call. Any number of streams
    /// can so share one function and its compiled plans.
    pub fn eval_stream(&self, carried: &Carried, arguments: &Arguments, outputs: &[Variable]) -> Result<Vec<Value>> {
        let computation = self.computation(Request { outputs, roots: &[], wrt: &[] })?;
        declared(computation.bind_after(carried, arguments)?.run(&mut [], &[])?, outputs)
    }

    /// The gradient, for each of `wrt`, of the sum of all elements of the only output over the whole minibatch.
    ///
    /// That of a parameter that is only multiplied with sparse inputs is a sparse array.
    pub fn grad(&self, arguments: &Arguments, wrt: &[Variable]) -> Result<Vec<Value>> {
        Ok(self.grad_with_outputs(arguments, &self.output()?, wrt, &[])?.0)
    }

    /// The same for `root`, and then the values of `outputs` from the same pass.
    pub fn grad_with_outputs(
        &self,
        arguments: &Arguments,
        root: &Variable,
        wrt: &[Variable],
        outputs: &[Variable],
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        ensure!(!wrt.is_empty(), "the gradient of {root} was asked for no variable");
        let computation = self.computation(Request { outputs, roots: std::slice::from_ref(root), wrt })?;
        let mut values = computation.bind(arguments)?.run(&mut [], &[])?;
        let gradients = values.split_off(outputs.len()).into_iter().zip(wrt).map(as_gradient);
        Ok((gradients.collect::<Result<_>>()?, declared(values, outputs)?))
    }

    /// The values of `outputs` as in training, and the state for a backward pass that starts from the variables `kept`.
    pub fn forward(
        &self,
        arguments: &Arguments,
        outputs: &[Variable],
        kept: &[Variable],
    ) -> Result<(Vec<Value>, BackwardState)> {
        ensure!(!kept.is_empty(), "forward keeps no variable for the backward pass: eval_outputs is for that");
        let computation = self.computation(Request { outputs, roots: kept, wrt: &[] })?;
        let mut bound = computation.bind(arguments)?;
        let call = bound.call()?;
        // The backward pass needs the weights as they were, so assignments go to copies.
        let mut inputs = call.inputs.clone();
        let results = call.compiled.executable.as_deref().map(|executable| call.execute(executable, &mut inputs, &[]));
        let mut results = results.transpose()?.unwrap_or_default().into_iter();
        let values = declared(bound.read(&call, &mut results)?, outputs)?;
        bound.remember();
        let flat = &bound.prepared.flat;
        let targets = flat.steps.iter().filter(|step| step.code() == Some(OpCode::Assign)).map(|step| step.inputs[0]);
        let written = call.compiled.assigned.iter().map(|(input, variable)| (variable.clone(), inputs[*input].clone()));
        let (assignments, statistics): (Vec<_>, Vec<_>) =
            written.partition(|(variable, _)| targets.clone().any(|slot| flat.slots[slot].variable == *variable));
        statistics.into_iter().try_for_each(|(variable, value)| variable.store(value))?;
        drop(bound);
        Ok((values, BackwardState { computation, call, saved: results.collect(), assignments }))
    }

    /// The gradient of each of `wrt`, from the gradients of variables that the forward pass kept.
    pub fn backward(&self, state: &BackwardState, gradients: &Arguments, wrt: &[Variable]) -> Result<Vec<Value>> {
        let BackwardState { computation, call, saved, assignments } = state;
        let backward = call.compiled.backward.as_ref().ok_or_else(|| failed!("the state has no backward pass"))?;
        let place = |variable| computation.differentiated.iter().position(|known| known == variable);
        let places = wrt.iter().map(|it| place(it).ok_or_else(|| no_gradient(it))).collect::<Result<Vec<_>>>()?;
        for (root, _) in gradients {
            ensure!(computation.kept.contains(root), "the forward pass did not keep {root} for a backward pass");
        }
        let signature = &backward.executable.plan().signature;
        let mut inputs = call.inputs.clone();
        for (root, input) in computation.kept.iter().zip(&signature.inputs[call.inputs.len()..]) {
            let extent =
                if let Space::Given(space) = input.ty.space { &call.extents[space] } else { &Extent::Items(1) };
            inputs.push(match gradients.iter().find(|(given, _)| *given == root) {
                Some((_, value)) => root_gradient(value, &root.ty().with_shape(&input.ty.shape), extent)
                    .map_err(|error| error.within(format_args!("the gradient of {root}")))?,
                None => Array::filled(input.ty.array_shape(extent.rows()), signature.data_type, 0.0)?,
            });
        }
        inputs.extend_from_slice(saved);
        let outputs = call.execute(&*backward.executable, &mut inputs, &[])?;
        let all = call.values(&backward.forms, &mut outputs.into_iter())?;
        assignments.iter().try_for_each(|(variable, value)| variable.store(value.clone()))?;
        places.into_iter().map(|place| all[place].clone()).zip(wrt).map(as_gradient).collect()
    }

    /// The plan by which the outputs are computed for such arguments, as text.
    pub fn plan(&self, arguments: &Arguments) -> Result<String> {
        self.computation(Request { outputs: &self.outputs(), roots: &[], wrt: &[] })?.bind(arguments)?.plan()
    }

    fn computation(&self, request: Request<&[Variable]>) -> Result<Arc<Computation>> {
        let Request { outputs, roots, wrt } = request;
        let make = || {
            let key = Request { outputs: outputs.to_vec(), roots: roots.to_vec(), wrt: wrt.to_vec() };
            Ok((key, self.new_computation(&request)?))
        };
        let matches = |key: &Request<Vec<Variable>>| key.outputs == outputs && key.roots == roots && key.wrt == wrt;
        match self.passes() {
            Some(passes) => passes.0.get(matches, make),
            None => Ok(Arc::new(self.new_computation(&request)?)),
        }
    }

    fn new_computation(&self, request: &Request<&[Variable]>) -> Result<Computation> {
        let Request { outputs, roots, wrt } = *request;
        let variables = [outputs, roots].concat();
        ensure!(!variables.is_empty(), "no output of {} was asked for", self.root.label());
        self.check_contains(&variables)?;
        let whole = combine((self, &variables[..]), "")?;
        let leaves = if roots.is_empty() { Vec::new() } else { whole.inputs() };
        let ids = |variables: &[Variable]| variables.iter().map(Variable::id).collect::<FxHashSet<_>>();
        let known = ids(&leaves);
        if let Some(variable) = wrt.iter().find(|it| !it.needs_gradient() || !known.contains(&it.id())) {
            return Err(no_gradient(variable));
        }
        let (results, root, targets) = (outputs.to_vec(), roots.first().cloned(), wrt.to_vec());
        let extend = move |draft: &Draft| {
            let mut results = results.iter().map(|output| draft.value(output)).collect::<Result<Vec<_>>>()?;
            if let Some(root) = root.as_ref().filter(|_| !targets.is_empty()) {
                results.extend(draft.gradients(root, &targets)?.into_iter().map(|id| draft.allow_sparse(id)));
            }
            Ok(results)
        };
        let mode = if roots.is_empty() { Mode::Inference } else { Mode::Training };
        let (kept, differentiated) = match wrt {
            [] if roots.is_empty() => Default::default(),
            [] => {
                let fed = ids(&combine(&variables[..], "")?.inputs());
                let possible =
                    |leaf: &Variable| leaf.needs_gradient() && (leaf.has_value() || fed.contains(&leaf.id()));
                (roots.to_vec(), leaves.into_iter().filter(possible).collect())
            }
            _ => (Vec::new(), wrt.to_vec()),
        };
        // An input that the roots do not depend on has a gradient of zeros, in the layout of its argument.
        let inputs = wrt.iter().filter(|variable| variable.is_input()).cloned();
        let mut computation = Computation::new(variables.into_iter().chain(inputs).collect(), mode, extend);
        (computation.kept, computation.differentiated) = (kept, differentiated);
        Ok(computation)
    }

    fn check_contains(&self, variables: &[Variable]) -> Result<()> {
        let outputs = self.outputs();
        let mut inner = variables.iter().filter(|variable| !outputs.contains(variable)).peekable();
        let items = if inner.peek().is_some() { self.search(0) } else { Vec::new() };
        let item = |variable: &Variable| {
            variable.owner().map_or(crate::Item::Variable(variable.clone()), crate::Item::Function)
        };
        match inner.find(|variable| !items.contains(&item(variable))) {
            Some(stranger) => Err(invalid!("{stranger} is not a variable of {}", self.root.label())),
            None => Ok(()),
        }
    }
}

fn no_gradient(variable: &Variable) -> cinetik_core::Error {
    invalid!("{variable} has no gradient: only parameters, and inputs that need one, of the function do")
}

fn root_gradient(value: &Value, ty: &Type, due: &Extent) -> Result<Array> {
    let samples = checked(value, ty)?;
    let fits = match (&samples.sequences, due) {
        (Some(given), Extent::Steps(due)) => given.lengths() == due.lengths(),
        _ => samples.count == due.rows(),
    };
    ensure!(fits, "a value of shape {} lacks the batch size and lengths of the forward pass", value.shape());
    samples.rows.to_dense()
}

fn declared(mut values: Vec<Value>, variables: &[Variable]) -> Result<Vec<Value>> {
    values.truncate(variables.len());
    for (value, variable) in values.iter_mut().zip(variables) {
        if variable.data_type() != Some(value.data_type()) || variable.is_sparse() {
            *value = as_declared(value.clone(), &variable.ty())?;
        }
    }
    Ok(values)
}

fn as_gradient((value, variable): (Value, &Variable)) -> Result<Value> {
    if variable.data_type() == Some(value.data_type()) {
        return Ok(value);
    }
    as_declared(value, &Type { is_sparse: false, ..variable.ty() })
}

/// A program's result with the element type of `ty`, and sparse if that is.
pub(super) fn as_declared(value: Value, ty: &Type) -> Result<Value> {
    let data_type = ty.data_type.unwrap_or_default();
    if data_type == value.data_type() && !ty.is_sparse {
        return Ok(value);
    }
    let mut data = value.data().cast(data_type)?;
    if ty.is_sparse {
        let line = data.shape().last().filter(|_| !ty.shape.is_scalar()).map_or(1, |&line| line);
        data = Array::sparse(data.shape(), data.to_csr(line)?.into_owned())?;
    }
    value.layout().map_or_else(|| Ok(data.clone().into()), |sequences| Value::packed(data.clone(), sequences.clone()))
}
