//! Cinetik's compiler, from a [`Program`] to the [`Plan`] that a back end runs.
//!
//! [`differentiate`] adds gradients to a program while it is built. [`compile`] then runs one pass after another.

mod differentiate;
mod split;

mod buffers;
mod flatten;
mod fuse;
mod loops;
mod order;
mod recompute;
mod scatter;
mod stages;

mod views;
mod work;

use cinetik_core::Result;
use cinetik_ir::plan::Plan;
use cinetik_ir::{Backend, Executable, Program};

pub use differentiate::differentiate;
pub use split::split;

/// Plans a verified program for any back end.
pub fn compile(program: &Program) -> Result<Plan> {
    plan(program, false)
}

/// Plans a verified program to suit a back end, and loads it there.
pub fn load(program: &Program, backend: &dyn Backend) -> Result<Box<dyn Executable>> {
    backend.load(plan(program, backend.works_in_blocks())?)
}

fn plan(program: &Program, in_blocks: bool) -> Result<Plan> {
    let mut graph = flatten::flatten(program)?;
    if in_blocks {
        scatter::descents(&mut graph);
    }
    loops::find(&mut graph)?;
    fuse::addends(&mut graph);
    let arrange = |graph: &mut work::Graph| {
        loops::widen(graph);
        order::order(graph).map(|order| (stages::schedule(graph, fuse::groups(graph, &order)), order))
    };
    let ((mut stages, places), order) = arrange(&mut graph)?;
    if in_blocks && recompute::recompute(&mut graph, &order, &places) {
        ((stages, _), _) = arrange(&mut graph)?;
    }
    Ok(buffers::place(graph, stages))
}
