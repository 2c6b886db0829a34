//! Runs user functions as host ops, which see packed rows where the user sees values.

use std::sync::Arc;

use cinetik_core::{Array, Result, Sequences, Value, ensure, failed};
use cinetik_ir::{self as ir, Builder, HostContext, HostOp, HostSite, Id, Space};

use super::Lowering;
use crate::execute::samples::Samples;
use crate::{Type, UserFunction, UserState};

/// One use of a user function in a program.
struct Site {
    function: Arc<dyn UserFunction>,
    label: String,
    /// Under which its state waits for the backward pass.
    key: u64,
    training: bool,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

/// An input or output of a user function.
struct Port {
    ty: Type,
    space: Space,
}

struct Forward(Arc<Site>);

/// Takes the first result of the forward pass, so as to run after it, and then the gradients of all results. It gives
/// the gradients of the inputs that have rows, and then a marker for [`Totals`] to wait for.
struct Backward {
    site: Arc<Site>,
    wanted: Vec<bool>,
}

/// Gives the gradients of the inputs without rows, to which each step of a loop has added.
struct Totals(Arc<Backward>);

pub(super) fn lower(b: &Lowering, function: &Arc<dyn UserFunction>, inputs: &[Id], types: &[Type]) -> Vec<Id> {
    let step = &b.flat.steps[b.step.get()];
    let input = |(&slot, &id): (&usize, &Id)| Port { ty: types[slot].clone(), space: b.space(id) };
    let site = Site {
        function: function.clone(),
        label: step.node.label(),
        key: step.node.id() as u64,
        training: b.is_training(),
        inputs: step.inputs.iter().zip(inputs).map(input).collect(),
        outputs: step
            .outputs
            .clone()
            .map(|slot| Port { ty: types[slot].clone(), space: b.flat.space_of(slot) })
            .collect(),
    };
    let results: Vec<_> = site.outputs.iter().map(Port::ir_type).collect();
    let results = b.host(Arc::new(Forward(Arc::new(site))), inputs, &results);
    let declared = |(id, slot): (Id, usize)| if types[slot].needs_gradient { id } else { b.detach(id) };
    results.into_iter().zip(step.outputs.clone()).map(declared).collect()
}

impl Port {
    fn ir_type(&self) -> ir::Type {
        ir::Type::new(self.space, &self.ty.shape)
    }

    /// The sequences that the user sees, and for each of their steps in turn its packed row.
    fn sequences(&self, context: &HostContext) -> Option<(Sequences, Vec<usize>)> {
        let layout = self.ty.axes.is_sequence().then(|| context.rows.layout(self.space))?;
        Some(match context.step.map(|step| layout.rows_at(step).len()) {
            Some(count) => (Sequences::new(vec![1; count]), (0..count).collect()),
            None => {
                let each = layout.sequences().lengths().iter().enumerate();
                let rows = each.flat_map(|(one, &length)| (0..length).filter_map(move |step| layout.row(one, step)));
                (layout.sequences().clone(), rows.collect())
            }
        })
    }

    fn value(&self, packed: &Array, context: &HostContext) -> Result<Value> {
        let mut rows = packed.to_dense()?.cast(self.ty.data_type.unwrap_or_default())?;
        let sequences = self.sequences(context);
        if let Some((_, order)) = &sequences {
            rows = take_rows(&rows, order)?;
        }
        if self.ty.is_sparse {
            rows = Array::sparse(rows.shape(), rows.to_csr(self.ir_type().line())?.into_owned())?;
        }
        sequences.map_or_else(|| Ok(rows.clone().into()), |(sequences, _)| Value::packed(rows.clone(), sequences))
    }

    fn count(&self, context: &HostContext) -> usize {
        match context.step {
            Some(step) if self.space != Space::Single => context.rows.layout(self.space).rows_at(step).len(),
            _ => context.rows.count(self.space),
        }
    }

    /// The packed rows of what the user gave, where `None` stands for zeros.
    fn array(&self, value: Option<&Value>, context: &HostContext) -> Result<Array> {
        let count = self.count(context);
        let shape = self.ir_type().array_shape(count);
        let Some(value) = value else { return Array::filled(shape, self.ty.data_type.unwrap_or_default(), 0.0) };
        let Samples { rows, sequences, .. } = Samples::of(value, &self.ty)?;
        ensure!(rows.size() == shape.total_size()?, "it has shape {}, but {count} samples are due", value.shape());
        let rows = rows.to_dense()?.reshape(shape)?;
        let Some((due, order)) = self.sequences(context).filter(|_| context.step.is_none()) else { return Ok(rows) };
        let given = sequences.unwrap_or_default();
        ensure!(given.lengths() == due.lengths(), "it has lengths {:?}, not {:?}", given.lengths(), due.lengths());
        let mut inverse = vec![0; count];
        order.iter().enumerate().for_each(|(place, &row)| inverse[row] = place);
        take_rows(&rows, &inverse)
    }
}

fn take_rows(array: &Array, rows: &[usize]) -> Result<Array> {
    if rows.is_sorted() {
        return Ok(array.clone());
    }
    Array::stack(&rows.iter().map(|&row| (array, row..row + 1)).collect::<Vec<_>>())
}

fn values(ports: &[Port], arrays: &[Array], context: &HostContext) -> Result<Vec<Value>> {
    ports.iter().zip(arrays).map(|(port, array)| port.value(array, context)).collect()
}

impl HostOp for Forward {
    fn name(&self) -> &str {
        &self.0.label
    }

    fn run(&self, args: &[Array], context: &HostContext) -> Result<Vec<Array>> {
        let Site { function, label, key, training, inputs, outputs } = &*self.0;
        let (results, state) = function.forward(&values(inputs, args, context)?, *training)?;
        ensure!(results.len() == outputs.len(), "{label} gave {} values for {} outputs", results.len(), outputs.len());
        if *training {
            context.memo.put(*key, context.step, Box::new(state));
        }
        let array = |(index, (port, value)): (usize, (&Port, &Value))| {
            port.array(Some(value), context).map_err(|error| error.within(format_args!("output {index} of {label}")))
        };
        outputs.iter().zip(&results).enumerate().map(array).collect()
    }

    fn gradient(&self, b: &Builder, site: &HostSite) -> Vec<Option<Id>> {
        let given = site.gradients.iter().zip(site.results);
        let gradients =
            given.map(|(gradient, &result)| b.broadcast(gradient.unwrap_or(b.constant(0.0)), &b.ty(result)));
        let args: Vec<_> = site.results[..1].iter().copied().chain(gradients).collect();
        let pass = Arc::new(Backward { site: self.0.clone(), wanted: site.wanted.to_vec() });
        let types = |shared| pass.ports(shared).map(|(_, port)| port.ir_type());
        let marker = ir::Type::new(self.0.outputs[0].space, []);
        let mut own = b.host(pass.clone(), &args, &types(false).chain([marker]).collect::<Vec<_>>());
        let done = own.split_off(own.len() - 1);
        let mut gradients = vec![None; site.wanted.len()];
        let totals = b.host(Arc::new(Totals(pass.clone())), &done, &types(true).collect::<Vec<_>>());
        for ((index, _), gradient) in pass.ports(false).zip(own).chain(pass.ports(true).zip(totals)) {
            gradients[index] = Some(gradient);
        }
        gradients
    }
}

impl Backward {
    /// The inputs whose gradients are wanted: those that all rows share, or the others.
    fn ports(&self, shared: bool) -> impl Iterator<Item = (usize, &Port)> {
        let inputs = self.site.inputs.iter().enumerate();
        inputs.filter(move |(index, port)| self.wanted[*index] && (port.space == Space::Single) == shared)
    }

    /// The results for the time step of `context`, if the forward pass left a state for it.
    fn call(&self, gradients: &[Array], context: &HostContext) -> Option<Result<Vec<Array>>> {
        let Site { function, key, outputs, .. } = &*self.site;
        let state = context.memo.take(*key, context.step)?.downcast::<UserState>().ok()?;
        let earlier = self.take_totals(context);
        let results =
            values(outputs, gradients, context).and_then(|given| function.backward(&state, &given, &self.wanted));
        context.memo.put(*key, context.step, state);
        Some(results.and_then(|results| self.hand_over(&results, earlier, context)))
    }

    fn hand_over(
        &self,
        results: &[Option<Value>],
        earlier: Option<Vec<Array>>,
        context: &HostContext,
    ) -> Result<Vec<Array>> {
        let Site { label, key, inputs, outputs, .. } = &*self.site;
        ensure!(results.len() == inputs.len(), "{label} gave {} gradients for {} inputs", results.len(), inputs.len());
        let array = |(index, port): (usize, &Port)| {
            let array = port.array(results[index].as_ref(), context);
            array.map_err(|error| error.within(format_args!("the gradient of input {index} of {label}")))
        };
        let mut totals = self.ports(true).map(array).collect::<Result<Vec<_>>>()?;
        for (total, earlier) in totals.iter_mut().zip(earlier.unwrap_or_default()) {
            let terms = total.to_vec::<f64>()?.into_iter().zip(earlier.to_vec::<f64>()?);
            *total = Array::new(total.shape(), terms.map(|(a, b)| a + b).collect::<Vec<_>>())?;
        }
        context.memo.put(!key, None, Box::new(totals));
        let marker = Port { ty: Type::tensor([]), space: outputs[0].space };
        self.ports(false).map(array).chain([marker.array(None, context)]).collect()
    }

    fn take_totals(&self, context: &HostContext) -> Option<Vec<Array>> {
        context.memo.take(!self.site.key, None)?.downcast().ok().map(|totals| *totals)
    }

    /// For a function on a loop round which no gradient goes, so that all steps come at once.
    fn call_for_each_step(&self, gradients: &[Array], context: &HostContext) -> Result<Vec<Array>> {
        let lost = || failed!("{} has no forward pass to go back through", self.site.label);
        let port = self.site.outputs.iter().find(|port| port.ty.axes.is_sequence()).ok_or_else(lost)?;
        let layout = context.rows.layout(port.space);
        let mut steps = Vec::new();
        for step in 0..layout.steps() {
            let rows = gradients.iter().map(|all| all.items(layout.rows_at(step))).collect::<Result<Vec<_>>>()?;
            steps.push(self.call(&rows, &HostContext { step: Some(step), ..*context }).ok_or_else(lost)??);
        }
        let join = |result: usize| match &steps[..] {
            [] => Ok(Vec::<f32>::new().into()),
            _ => Array::stack(&steps.iter().map(|all| (&all[result], 0..all[result].shape()[0])).collect::<Vec<_>>()),
        };
        (0..=self.ports(false).count()).map(join).collect()
    }
}

impl HostOp for Backward {
    fn name(&self) -> &str {
        &self.site.label
    }

    fn run(&self, args: &[Array], context: &HostContext) -> Result<Vec<Array>> {
        self.call(&args[1..], context).unwrap_or_else(|| self.call_for_each_step(&args[1..], context))
    }
}

impl HostOp for Totals {
    fn name(&self) -> &str {
        &self.0.site.label
    }

    fn run(&self, _: &[Array], context: &HostContext) -> Result<Vec<Array>> {
        let zeros = || self.0.ports(true).map(|(_, port)| port.array(None, context)).collect();
        self.0.take_totals(context).map_or_else(zeros, Ok)
    }
}
