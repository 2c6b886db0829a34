//! Pictures of a graph.

mod svg;

use std::collections::HashMap;
use std::fmt::Write;

use cinetik_graph::{Function, Item, Operation, Variable, VariableKind};

use crate::order::inputs_first;

/// One line for each function, from the inputs to the root: `Plus(Input3, Parameter5) -> Plus7_Output_0;`.
pub fn text(model: &Function) -> String {
    let uids = |variables: Vec<Variable>| variables.iter().map(Variable::uid).collect::<Vec<_>>().join(", ");
    let line = |item| match item {
        Item::Function(f) => Some(format!("{}({}) -> {};\n", f.op_name(), uids(f.operands()), uids(f.outputs()))),
        Item::Variable(_) => None,
    };
    items(model).into_iter().filter_map(line).collect()
}

/// The graph in Graphviz's language.
pub fn dot(model: &Function) -> String {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let (picture, mut dot) = (Picture::of(model), String::from("digraph model {\n"));
    dot += "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=11];\n";
    for (index, node) in picture.nodes.iter().enumerate() {
        let label = node.lines.iter().map(|line| quoted(line)).collect::<Vec<_>>().join("\\n");
        _ = writeln!(dot, "  n{index} [label=\"{label}\", fillcolor=\"{}\"];", node.colour);
    }
    picture.edges.iter().for_each(|(from, to)| _ = writeln!(dot, "  n{from} -> n{to};"));
    dot + "}\n"
}

/// The graph as an image, laid out without Graphviz.
pub fn svg(model: &Function) -> String {
    svg::draw(&Picture::of(model))
}

fn item(variable: Variable) -> Item {
    variable.owner().map_or(Item::Variable(variable), Item::Function)
}

fn inputs(of: &Item) -> Vec<Item> {
    let Item::Function(function) = of else { return Vec::new() };
    // The unnamed constants inside a block are details of its formula.
    let inside = function.block().map_or(0, |block| block.values().len());
    let shown =
        |(place, input): &(usize, Variable)| *place >= inside || input.is_parameter() || !input.name().is_empty();
    function.operands().into_iter().enumerate().filter(shown).map(|(_, input)| item(input)).collect()
}

fn items(model: &Function) -> Vec<Item> {
    inputs_first(vec![Item::Function(model.root_function())], inputs)
}

/// Boxes and arrows. An arrow goes to a later box, unless it closes a loop.
struct Picture {
    nodes: Vec<Node>,
    edges: Vec<(usize, usize)>,
}

struct Node {
    lines: Vec<String>,
    colour: &'static str,
}

impl Picture {
    fn of(model: &Function) -> Self {
        let items = items(model);
        let places: HashMap<_, _> = items.iter().enumerate().map(|(place, item)| (item, place)).collect();
        let mut edges = Vec::new();
        for (to, item) in items.iter().enumerate() {
            edges.extend(inputs(item).iter().filter_map(|input| Some((*places.get(input)?, to))));
        }
        Self { nodes: items.iter().map(Node::of).collect(), edges }
    }
}

impl Node {
    fn of(item: &Item) -> Self {
        let (title, types, colour) = match item {
            Item::Function(function) => {
                let colour = if let Operation::Block(_) = function.operation() { "#cfe2f3" } else { "#ffffff" };
                (function.op_name(), function.outputs(), colour)
            }
            Item::Variable(variable) => {
                let colour = match variable.kind() {
                    VariableKind::Parameter => "#d9ead3",
                    VariableKind::Constant => "#eeeeee",
                    _ => "#fff2cc",
                };
                (format!("{:?}", variable.kind()), vec![variable.clone()], colour)
            }
        };
        let lines = [title, item.name()].into_iter().chain(types.iter().map(|variable| variable.ty().to_string()));
        // Control characters are valid in neither format.
        let printable =
            |line: String| line.replace(|c: char| c.is_control() || c == '\u{fffe}' || c == '\u{ffff}', " ");
        Self { lines: lines.filter(|line| !line.is_empty()).map(printable).collect(), colour }
    }
}
