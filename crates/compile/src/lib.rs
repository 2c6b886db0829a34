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
mod stages;

mod views;
mod work;

use cinetik_core::Result;
use cinetik_ir::Program;
use cinetik_ir::plan::Plan;

pub use differentiate::differentiate;
pub use split::split;

/// Plans a verified program.
pub fn compile(program: &Program) -> Result<Plan> {
    let mut graph = flatten::flatten(program)?;
    loops::find(&mut graph)?;
    fuse::addends(&mut graph);
    loops::widen(&mut graph);
    let order = order::order(&graph)?;
    let groups = fuse::groups(&graph, &order);
    let stages = stages::schedule(&graph, groups);
    Ok(buffers::place(graph, stages))
}
