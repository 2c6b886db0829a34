use std::collections::{HashMap, HashSet};

use cinetik_graph::{Function, Item, Operation, Variable};
use petgraph::graph::DiGraph;

use crate::model::label;
use crate::table::table;

/// The layers and other functions of `model`, inputs first. The members of a loop form one group.
pub fn groups(model: &Function) -> Vec<Vec<Function>> {
    let mut graph = DiGraph::<Function, ()>::new();
    for item in model.search(0) {
        if let Item::Function(function) = item
            && !matches!(function.operation(), Operation::Combine)
        {
            graph.add_node(function);
        }
    }
    let places: HashMap<_, _> = graph.node_indices().map(|place| (graph[place].clone(), place)).collect();
    for place in graph.node_indices() {
        for owner in graph[place].operands().iter().filter_map(Variable::owner) {
            graph.add_edge(place, places[&owner], ());
        }
    }
    let groups = petgraph::algo::kosaraju_scc(&graph).into_iter();
    groups.map(|group| group.into_iter().map(|place| graph[place].clone()).collect()).collect()
}

fn size(variable: &Variable) -> usize {
    variable.shape().total_size().unwrap_or(0)
}

pub fn report(model: &Function) -> String {
    let row = |variable: &Variable| {
        let data_type = variable.data_type().map_or("unknown", |data_type| data_type.name());
        let form = if variable.is_sparse() { "sparse " } else { "" };
        [
            label(variable),
            format!("{form}{data_type}"),
            variable.dynamic_axes().to_string(),
            variable.shape().to_string(),
        ]
    };
    // A shared parameter counts for the first layer that has it.
    let mut counted = HashSet::new();
    let layer = |function: Function| {
        let own = function.operands().into_iter().filter(|input| input.is_parameter() && counted.insert(input.clone()));
        let (count, outputs) = (own.map(|parameter| size(&parameter)).sum::<usize>(), function.outputs());
        let shapes = outputs.iter().map(|output| output.shape().to_string()).collect::<Vec<_>>().join(" ");
        [label(&outputs[0]), function.op_name(), shapes, count.to_string()]
    };
    let parameters = model.parameters();
    let total: usize = parameters.iter().map(|parameter| size(parameter)).sum();
    table(["Input", "Type", "Dynamic axes", "Shape"], model.arguments().iter().map(row))
        + &table(["Output", "Type", "Dynamic axes", "Shape"], model.outputs().iter().map(row))
        + &table(["Layer", "Op", "Shape", "Parameters"], groups(model).into_iter().flatten().map(layer))
        + &format!("{total} parameters in {} tensors\n", parameters.len())
}
