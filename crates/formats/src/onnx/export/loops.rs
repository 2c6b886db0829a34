//! Finds the loops of a graph, and exports each as a Scan unless it is a known cell.

use std::collections::{HashMap, HashSet};

use cinetik_core::{Result, ensure, failed};
use cinetik_graph::primitives::Primitive;
use cinetik_graph::{Function, Operation, Variable};
use petgraph::graph::DiGraph;

use super::builder::Setting;
use super::{Exporter, value_info};
use crate::onnx::proto::Graph;
use crate::order::inputs_first;

pub struct Loop {
    pub members: HashSet<Function>,
    /// The members but for the delays, in the order of one step.
    body: Vec<Function>,
    pub delays: Vec<Delayed>,
    /// What the rest of the graph reads.
    pub results: Vec<Variable>,
}

pub struct Delayed {
    pub offset: isize,
    pub source: Variable,
    pub state: Variable,
    pub output: Variable,
}

impl Loop {
    pub fn computes(&self, variable: &Variable) -> bool {
        variable.owner().is_some_and(|owner| self.members.contains(&owner))
    }
}

fn offset(function: &Function) -> Option<isize> {
    if let Operation::Primitive(Primitive::Delay(delay)) = function.operation() { Some(delay.offset) } else { None }
}

impl Exporter {
    /// Exports all that `outputs` need.
    pub(super) fn functions(&mut self, outputs: &[Variable]) -> Result<()> {
        let mut graph = DiGraph::<Function, ()>::new();
        let places: HashMap<_, _> =
            self.inlined.functions(outputs).into_iter().map(|f| (f.clone(), graph.add_node(f))).collect();
        let mut readers = HashMap::<Variable, Vec<Option<Function>>>::new();
        outputs.iter().for_each(|output| readers.entry(self.inlined.resolve(output)).or_default().push(None));
        for place in graph.node_indices() {
            for operand in self.inlined.operands(&graph[place]) {
                operand.owner().inspect(|owner| _ = graph.add_edge(place, places[owner], ()));
                readers.entry(operand).or_default().push(Some(graph[place].clone()));
            }
        }
        for mut group in petgraph::algo::kosaraju_scc(&graph) {
            if group.len() == 1 && !graph.contains_edge(group[0], group[0]) {
                self.function(&graph[group[0]])?;
                continue;
            }
            group.sort();
            let found = self.describe_loop(group.iter().map(|&place| graph[place].clone()).collect(), &readers)?;
            self.b.stem = graph[group[0]].uid().into();
            if !self.cell(&found)? {
                self.scan(&found)
                    .map_err(|error| error.within(format_args!("the loop through {:?}", graph[group[0]])))?;
            }
        }
        Ok(())
    }

    fn describe_loop(
        &self,
        functions: Vec<Function>,
        readers: &HashMap<Variable, Vec<Option<Function>>>,
    ) -> Result<Loop> {
        let (members, mut delays): (HashSet<_>, _) = (functions.iter().cloned().collect(), Vec::new());
        for function in &functions {
            if let (Some(offset), [source, state]) = (offset(function), &self.inlined.operands(function)[..]) {
                delays.push(Delayed {
                    offset,
                    source: source.clone(),
                    state: state.clone(),
                    output: function.output()?,
                });
            }
        }
        let is_outside = |reader: &Option<Function>| reader.as_ref().is_none_or(|reader| !members.contains(reader));
        let is_result = |output: &Variable| readers.get(output).is_some_and(|readers| readers.iter().any(is_outside));
        let results = functions.iter().flat_map(Function::outputs).filter(is_result).collect();
        let in_step = |function: &Function| members.contains(function) && offset(function).is_none();
        let inputs =
            |f: &Function| self.inlined.operands(f).iter().filter_map(Variable::owner).filter(in_step).collect();
        let body = inputs_first(functions.iter().filter(|function| in_step(function)).cloned().collect(), inputs);
        Ok(Loop { members, body, delays, results })
    }

    fn scan(&mut self, found: &Loop) -> Result<()> {
        let forwards = found.delays.iter().all(|delay| delay.offset > 0);
        ensure!(
            forwards || found.delays.iter().all(|delay| delay.offset < 0),
            "it has both past_value and future_value"
        );
        let mut seen = HashSet::new();
        let read = found.body.iter().flat_map(|function| self.inlined.operands(function));
        let sequences: Vec<_> =
            read.filter(|x| !found.computes(x) && x.dynamic_axes().is_sequence() && seen.insert(x.clone())).collect();
        let whole = sequences.iter().map(|x| Ok(self.operand(x)?.name)).collect::<Result<Vec<_>>>()?;
        let like = whole.first().ok_or_else(|| failed!("it reads no sequence that would give it a length"))?;

        // A delay by several steps is a queue of as many states.
        let (mut inputs, mut body, mut queues) =
            (Vec::new(), Graph { name: self.b.fresh("step"), ..Graph::default() }, Vec::new());
        for delay in &found.delays {
            let (out, state) = (self.typed(&delay.output), self.operand(&delay.state)?);
            let state = self.converted(state, out.data_type);
            let start = self.boundary(&state, delay.offset, like, &out)?;
            let queue: Vec<_> = (0..delay.offset.abs()).map(|_| self.b.fresh("state")).collect();
            inputs.extend(queue.iter().map(|_| start.clone()));
            body.inputs.extend(queue.iter().map(|name| value_info(name, &delay.output, None)));
            self.values.insert(delay.output.clone(), queue[0].clone());
            queues.push(queue);
        }
        let states = inputs.len();
        for sequence in &sequences {
            let step = self.b.fresh("step");
            body.inputs.push(value_info(&step, sequence, None));
            self.values.insert(sequence.clone(), step);
        }

        let (outside, stem) = (std::mem::take(&mut self.b.nodes), self.b.stem.clone());
        self.in_step = true;
        found.body.iter().try_for_each(|function| self.function(function))?;
        let mut outputs = Vec::new();
        for (delay, queue) in found.delays.iter().zip(queues) {
            let source = self.operand(&delay.source)?;
            let newest = if source.shape == delay.output.shape() {
                source.name
            } else {
                self.spread(&source, &queue[0], 0..1, &self.typed(&delay.output))
            };
            outputs.extend(queue.into_iter().skip(1).chain([newest]).map(|name| (name, &delay.output)));
        }
        outputs.extend(found.results.iter().map(|result| (self.values[result].clone(), result)));
        body.outputs =
            outputs.iter().map(|(name, like)| value_info(&self.b.op("Identity", &[name]), like, None)).collect();
        (self.in_step, self.b.stem) = (false, stem);
        body.nodes = std::mem::replace(&mut self.b.nodes, outside);

        let directions = |count| Setting::Ints(vec![i64::from(!forwards); count]);
        let settings = vec![
            ("num_scan_inputs", Setting::size(whole.len())),
            ("scan_input_directions", directions(whole.len())),
            ("scan_output_directions", directions(found.results.len())),
            ("body", Setting::Graph(body)),
        ];
        let inputs: Vec<_> = inputs.iter().chain(&whole).map(String::as_str).collect();
        let names = self.b.node("Scan", &inputs, outputs.len(), settings).split_off(states);
        self.values.extend(sequences.into_iter().zip(whole).chain(found.results.iter().cloned().zip(names)));
        Ok(())
    }
}
