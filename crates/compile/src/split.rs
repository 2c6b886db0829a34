//! Cuts a program in two, for callers who run a forward pass now and its backward pass later.

use cinetik_ir::{Id, Input, Op, Program, Role};

/// Cuts `program` before node `cut`. The first `outputs` outputs, and effects before the cut, go to the first half.
///
/// The first half gives, after those outputs, the values that the second needs. The second takes them after the
/// inputs that both halves share, and gives the remaining outputs.
pub fn split(program: &Program, cut: Id, outputs: usize) -> (Program, Program) {
    let (mut first, mut second) = (program.clone(), program.clone());
    second.outputs = first.outputs.split_off(outputs);
    (first.effects, second.effects) = program.effects.iter().partition(|&&effect| effect < cut);

    let mut seen = vec![false; program.nodes.len()];
    let mut pending: Vec<Id> = second.outputs.iter().chain(&second.effects).copied().collect();
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut seen[id.0], true) {
            continue;
        }
        let node = &mut second.nodes[id.0];
        let is_free = node.op.is_view() || matches!(node.op, Op::Const(_) | Op::Literal(_) | Op::Dense(_));
        if id >= cut || is_free || matches!(node.op, Op::Input(_) | Op::Scalar(_)) {
            pending.extend(&node.args);
        } else {
            first.outputs.push(id);
            (node.op, node.args) = (Op::Input(second.signature.inputs.len()), Default::default());
            second.signature.inputs.push(Input { ty: node.ty.clone(), role: Role::Data });
        }
    }
    (first, second)
}
