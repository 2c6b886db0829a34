//! How long each layer of a graph takes.
//!
//! Kernels are fused across layers, so no time within a compiled step belongs to one layer. Each is therefore compiled
//! and timed alone, on the values that a minibatch gives its inputs.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cinetik_core::{Array, Result, Value};
use cinetik_graph::execute::{Arguments, Computation, Mode};
use cinetik_graph::{CloneMethod, Function, Item, Operation, Type, Variable, as_composite, combine};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

const REPEATS: usize = 5;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// Has trainers and evaluators keep their last minibatch, for their `node_times`.
pub fn set_node_timing(enabled: bool) {
    ENABLED.store(enabled, Ordering::Relaxed);
}

/// The last minibatch that came while node timing was on.
#[derive(Default)]
pub struct Specimen(Mutex<Vec<(Variable, Value)>>);

impl Specimen {
    /// Keeps these arguments if node timing is on.
    pub fn keep(&self, arguments: &Arguments) {
        if ENABLED.load(Ordering::Relaxed) {
            *self.0.lock() = arguments.iter().map(|&(variable, value)| (variable.clone(), value.clone())).collect();
        }
    }

    /// Times the graph that leads to `roots`, if a minibatch has been kept.
    pub fn time<'a>(&self, roots: impl IntoIterator<Item = &'a Variable>) -> Result<Vec<NodeTime>> {
        let kept = self.0.lock().clone();
        let arguments: Vec<_> = kept.iter().map(|(variable, value)| (variable, value)).collect();
        let function = combine(roots.into_iter().cloned().collect::<Vec<_>>(), "")?;
        if kept.is_empty() { Ok(Vec::new()) } else { time_nodes(&function, &arguments) }
    }
}

/// The shortest of a few runs of one layer or op.
#[derive(Clone, Debug)]
pub struct NodeTime {
    /// The name that the user gave it, or else its uid.
    pub name: String,
    pub op: String,
    pub forward: Duration,
    /// Both passes together, if it has a gradient.
    pub with_backward: Option<Duration>,
}

impl fmt::Display for NodeTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<30} {:<24} forward {:.6}s", self.name, self.op, self.forward.as_secs_f64())?;
        self.with_backward.map_or(Ok(()), |both| write!(f, ", with backward {:.6}s", both.as_secs_f64()))
    }
}

/// Times the layers and ops of `function` in the order in which they run, on a copy that has its own weights.
pub fn time_nodes(function: &Function, arguments: &Arguments) -> Result<Vec<NodeTime>> {
    let kept: Vec<_> = function.arguments().into_iter().map(|input| (input.clone(), input)).collect();
    let copy = function.clone_graph(CloneMethod::Clone, &kept)?;
    let node = |item| if let Item::Function(node) = item { Some(node) } else { None };
    let is_work = |node: &Function| !matches!(node.operation(), Operation::Combine);
    let nodes: Vec<_> = copy.search(0).into_iter().rev().filter_map(node).filter(is_work).collect();
    let computed: Vec<_> = nodes.iter().flat_map(Function::outputs).collect();
    let values = copy.eval_outputs(arguments, &computed)?;
    let values = computed
        .iter()
        .zip(&values)
        .chain(arguments.iter().copied())
        .map(|(variable, value)| (variable.id(), value))
        .collect();
    nodes.iter().map(|node| time_node(node, &values)).collect()
}

fn time_node(node: &Function, values: &FxHashMap<usize, &Value>) -> Result<NodeTime> {
    let (mut stand_ins, mut fed) = (Vec::new(), Vec::new());
    for operand in node.operands() {
        if let Some(&value) = values.get(&operand.id()).filter(|_| stand_ins.iter().all(|(known, _)| *known != operand))
        {
            let input = Variable::input(operand.name(), Type { is_sparse: value.data().is_sparse(), ..operand.ty() })?;
            stand_ins.push((operand, input));
            fed.push(value);
        }
    }
    let alone = as_composite(node, "").clone_graph(CloneMethod::Share, &stand_ins)?;
    let arguments: Vec<_> = stand_ins.iter().map(|(_, input)| input).zip(fed).collect();
    let learned: Vec<_> = alone.stored_inputs().into_iter().filter(Variable::needs_gradient).collect();
    let has_gradient = !learned.is_empty() && alone.outputs()[0].needs_gradient();
    let time = |wrt| shortest_run(&passes(alone.outputs(), wrt), &arguments);
    Ok(NodeTime {
        name: Some(node.name()).filter(|name| !name.is_empty()).unwrap_or_else(|| node.uid().into()),
        op: node.op_name(),
        forward: time(Vec::new())?,
        with_backward: has_gradient.then(|| time(learned)).transpose()?,
    })
}

fn passes(outputs: Vec<Variable>, wrt: Vec<Variable>) -> Computation {
    Computation::new(outputs.clone(), Mode::Training, move |b| {
        let mut results = outputs.iter().map(|output| b.value(output)).collect::<Result<Vec<_>>>()?;
        if !wrt.is_empty() {
            // The output stands in for its own gradient: a constant would be folded away.
            let gradients = b.gradients_from(&[(results[0], results[0])], &wrt)?;
            results.extend(
                gradients
                    .into_iter()
                    .map(|gradient| b.row_sparse(gradient).map_or(gradient, |it| b.sum_all(it.values))),
            );
        }
        Ok(results)
    })
}

fn shortest_run(computation: &Computation, arguments: &Arguments) -> Result<Duration> {
    (0..=REPEATS).try_fold(Duration::MAX, |shortest, _| {
        let started = Instant::now();
        let results = computation.bind(arguments)?.run(&mut [], &[])?;
        // A GPU is done once a result can be read.
        results.last().map(Value::data).map(Array::to_dense).transpose()?;
        Ok(shortest.min(started.elapsed()))
    })
}
