//! Computes cheap maps again in the later stages that use them, where that saves a trip through memory.
//!
//! A convolution's output has to wait in memory for batch normalisation's statistics. What follows from it by a shift,
//! a scale and a ReLU then need not wait there too.

use cinetik_ir::{Op, Scalar, Space};
use rustc_hash::FxHashMap;

use crate::stages::Place;
use crate::work::{Graph, Work};

/// The most maps that one value is worth.
const MOST_MAPS: usize = 4;
/// A row of fewer elements is not worth a kernel's start.
const LEAST_WIDTH: usize = 64;

/// How a value follows from one that is in memory.
#[derive(Clone, Copy)]
struct Recipe {
    source: usize,
    maps: usize,
}

/// Gives stages their own copies of maps. `places` holds for the graph as it was; says whether that has changed.
pub fn recompute(graph: &mut Graph, order: &[usize], places: &[Place]) -> bool {
    let (users, old) = (graph.users(), &*graph);
    let readers =
        |id: usize| users[id].iter().copied().filter(move |&user| places[user] != places[id] && old.reads(user, id));
    let mut recipes: Vec<Option<Recipe>> = vec![None; graph.nodes.len()];
    let mut dropped = vec![false; graph.nodes.len()];
    for &id in order {
        let (work, leaves) = (&graph.nodes[id], readers(id).next().is_some());
        let takes_copy = |user: usize| places[user].and_then(|place| place.1.rows()) == Some(work.ty.space);
        let is_shifted = users[id].iter().any(|&user| matches!(graph.nodes[user].op, Op::Rows { .. }));
        let is_kept = work.is_given() || is_shifted || graph.outputs.contains(&id);
        let recipe = recipe(graph, id, &recipes).filter(|_| !is_kept && readers(id).all(takes_copy));
        dropped[id] = recipe.is_some();
        recipes[id] = recipe.or((leaves || is_kept).then_some(Recipe { source: id, maps: 0 }));
    }

    let mut copies = Copies { graph, dropped: &dropped, made: FxHashMap::default() };
    for (user, place) in places.iter().enumerate() {
        for read in 0..copies.graph.nodes[user].reads.len() {
            let need = copies.graph.nodes[user].reads[read].buffer;
            if let Some((stage, _)) = place.filter(|_| places[need] != *place) {
                copies.graph.nodes[user].reads[read].buffer = copies.of(need, stage);
            }
        }
    }
    for copy in places.len()..graph.nodes.len() {
        // An assignment that waits for the original to read its input has to wait for the copy too.
        let original = graph.nodes[copy].copy_of.unwrap_or(copy);
        for &user in &users[original] {
            let after = &mut graph.nodes[user].after;
            after.extend(after.contains(&original).then_some(copy));
        }
    }
    drop_unread(graph, order.iter().copied().filter(|&id| dropped[id]));
    graph.nodes.len() > places.len()
}

/// Removes those of `nodes` that nothing reads any more, and the maps that only they read.
fn drop_unread(graph: &mut Graph, nodes: impl Iterator<Item = usize>) {
    let mut readings = vec![0; graph.nodes.len()];
    graph.nodes.iter().flat_map(|work| &work.reads).for_each(|view| readings[view.buffer] += 1);
    let mut pending: Vec<usize> = nodes.collect();
    while let Some(id) = pending.pop() {
        if readings[id] == 0 {
            for view in graph.remove(id).reads {
                readings[view.buffer] -= 1;
                pending.extend(
                    Some(view.buffer).filter(|&need| is_cheap(&graph.nodes[need]) && !graph.outputs.contains(&need)),
                );
            }
        }
    }
}

fn is_cheap(work: &Work) -> bool {
    use Scalar::*;
    matches!(work.op, Op::Map(Neg | Add | Sub | Mul | Max | Min | Less | MulAdd)) && work.target.is_none()
}

/// How a node follows from a single value of its size in memory, and from small ones.
fn recipe(graph: &Graph, id: usize, recipes: &[Option<Recipe>]) -> Option<Recipe> {
    let work = &graph.nodes[id];
    if !is_cheap(work) || work.ty.space == Space::Single || work.ty.width() < LEAST_WIDTH {
        return None;
    }
    let (mut source, mut maps) = (None, 1);
    for view in &work.reads {
        let (operand, ty) = (view.buffer, &graph.nodes[view.buffer].ty);

        if ty.space != Space::Single && ty.width() * 8 > work.ty.width() {
            let recipe = recipes[operand].filter(|_| graph.is_whole(view, work.ty.space))?;
            (*source.get_or_insert(recipe.source) == recipe.source).then_some(())?;
            maps += recipe.maps;
        }
    }
    Some(Recipe { source: source?, maps }).filter(|_| maps <= MOST_MAPS)
}

struct Copies<'a> {
    graph: &'a mut Graph,
    dropped: &'a [bool],
    /// By the original and the stage.
    made: FxHashMap<(usize, usize), usize>,
}

impl Copies<'_> {
    /// The node from which `stage` gets the value of `id`.
    fn of(&mut self, id: usize, stage: usize) -> usize {
        let original = self.graph.nodes[id].copy_of.unwrap_or(id);
        if !self.dropped[original] {
            return id;
        }
        if let Some(&copy) = self.made.get(&(original, stage)) {
            return copy;
        }
        let mut copy = Work { cycle: None, copy_of: Some(original), ..self.graph.nodes[original].clone() };
        copy.reads.iter_mut().for_each(|view| view.buffer = self.of(view.buffer, stage));
        let copy = self.graph.push(copy);
        self.made.insert((original, stage), copy);
        copy
    }
}
