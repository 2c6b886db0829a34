//! Infers the types of outputs, and settles the dimensions that parameters leave to be inferred.

use cinetik_core::{DataType, Error, Result, Shape, ensure, failed, invalid};
use rustc_hash::{FxHashMap, FxHashSet};

use super::node::NodeRef;
use super::order::{Edge, groups};
use super::variable::listed;
use super::walk;
use crate::primitives::Primitive;
use crate::{DynamicAxes, Operation, Type, Variable, VariableKind};

/// Which guesses at a shape are taken up. One that broadcasts to anything, as the 1 in `1 - gate` does, is likely to
/// be wrong, so a loop resorts to it only if it has no better one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trust {
    #[default]
    SeveralElements,
    AnyRank,
    Scalars,
}

impl Trust {
    pub fn accepts(self, guess: &Shape) -> bool {
        match self {
            Self::SeveralElements => guess.iter().any(|&dim| dim != 1),
            Self::AnyRank => !guess.is_scalar(),
            Self::Scalars => true,
        }
    }

    /// This level and the laxer ones.
    pub fn onward(self) -> impl Iterator<Item = Self> {
        [Self::SeveralElements, Self::AnyRank, Self::Scalars].into_iter().filter(move |&level| level >= self)
    }
}

/// Whether the type of `variable` may still change.
pub(crate) fn is_open(variable: &Variable) -> bool {
    match variable.node() {
        Some(node) => node.is_open(),
        None => variable.is_placeholder() || variable.ty().awaits_shape() || variable.data_type().is_none(),
    }
}

/// Infers every type that may have changed in the graph that leads to `root`.
pub(crate) fn graph(root: &NodeRef, trust: Trust) -> Result<()> {
    ordered(&walk::nodes(root, is_open))?.iter().try_for_each(|(members, is_loop)| group(members, *is_loop, trust))
}

/// Sorts `nodes` into single ones and loops, each after those that it reads.
pub(super) fn ordered(nodes: &[NodeRef]) -> Result<Vec<(Vec<NodeRef>, bool)>> {
    let index: FxHashMap<_, _> = nodes.iter().enumerate().map(|(index, node)| (node.id(), index)).collect();
    let mut edges = Vec::new();
    for (to, node) in nodes.iter().enumerate() {
        let operation = node.operation();
        for (position, input) in node.inputs().iter().enumerate() {
            let from = input.node().and_then(|input| index.get(&input.id()));
            edges.extend(from.map(|&from| Edge { from, to, delayed: operation.delays(position) }));
        }
    }
    let groups = groups(nodes.len(), &edges).map_err(|member| cycle_without_delay(&nodes[member].label()))?;
    Ok(groups.iter().map(|group| (group.members.iter().map(|&i| nodes[i].clone()).collect(), group.is_loop)).collect())
}

pub(crate) fn cycle_without_delay(label: &str) -> Error {
    invalid!("{label} depends on its own output without a delay: a loop must pass through past_value or future_value")
}

/// Infers one node, or goes round a loop until its types hold still.
pub(super) fn group(members: &[NodeRef], is_loop: bool, trust: Trust) -> Result<()> {
    for trust in trust.onward() {
        let round = || members.iter().try_fold(false, |changed, member| node(member, trust).map(|now| changed | now));
        let mut rounds = 0;
        while round()? && is_loop {
            rounds += 1;
            ensure!(rounds < members.len() + 4, "the shapes in the loop through {} never settle", members[0].label());
        }
        if !is_loop || !waits_for_itself(members) {
            break;
        }
    }
    if let Some(input) = is_loop.then(|| stands_still(members)).flatten() {
        return Err(failed!("the loop through {} reads no sequence: {input} has no sequence axis", members[0].label()));
    }
    // Members must not keep one another open.
    members.iter().for_each(|member| member.set_open(false));
    let open = members.iter().any(|member| member.inputs().iter().any(is_open));
    members.iter().for_each(|member| member.set_open(open));
    Ok(())
}

/// A batch that enters a loop which nothing has given, or can still give, a sequence axis.
fn stands_still(members: &[NodeRef]) -> Option<Variable> {
    let inside: FxHashSet<_> = members.iter().map(NodeRef::id).collect();
    let is_own = |input: &Variable| input.node().is_some_and(|node| inside.contains(&node.id()));
    let (own, entering): (Vec<_>, Vec<_>) = members.iter().flat_map(|member| member.inputs()).partition(is_own);
    let unknown = |input: &Variable| input.dynamic_axes() == DynamicAxes::Unknown;
    let is_stuck = own.iter().all(unknown) && !entering.iter().any(unknown);
    entering.into_iter().find(|input| is_stuck && input.dynamic_axes() == DynamicAxes::Batch)
}

/// Whether a loop has shapes that are unknown, although none that enters it is.
fn waits_for_itself(members: &[NodeRef]) -> bool {
    let inside: FxHashSet<_> = members.iter().map(NodeRef::id).collect();
    let unknown = members.iter().flat_map(|member| member.inputs()).filter(|input| input.shape().is_unknown());
    let mut unknown = unknown.peekable();
    unknown.peek().is_some() && unknown.all(|input| input.node().is_some_and(|node| inside.contains(&node.id())))
}

/// Infers the outputs of `node` from its inputs as they are now, and tells whether any changed.
pub(super) fn node(node: &NodeRef, trust: Trust) -> Result<bool> {
    let inputs = node.inputs();
    if let Operation::Primitive(op) = node.operation()
        && let Some(completed) = op.family().completed(&inputs).map_err(|error| error.within(op.code().name()))?
    {
        *node.operation.write() = Operation::Primitive(completed);
    }
    let types = match node.operation() {
        Operation::Primitive(op) => of_primitive(&op, &inputs, trust)
            .map_err(|error| error.within(format_args!("{} of {}", op.code().name(), listed(&inputs)))),
        Operation::Combine => Ok(Vec::new()),
        Operation::Block(block) => block.infer(&inputs, trust).map_err(|error| error.within(node.label())),
        Operation::User(user) => user.infer(&inputs).map(|all| all.into_iter().map(|output| output.ty).collect()),
    }?;
    if types.len() != node.output_names.len() {
        return Err(failed!("{} went from {} outputs to {}", node.label(), node.output_names.len(), types.len()));
    }
    let mut known = node.output_types.write();
    let changed = *known != types;
    *known = types;
    Ok(changed)
}

fn of_primitive(op: &Primitive, inputs: &[Variable], trust: Trust) -> Result<Vec<Type>> {
    let mut types: Vec<_> = inputs.iter().map(Variable::ty).collect();
    let origins: Vec<_> = inputs.iter().map(Variable::origin).collect();
    let data_type = common_data_type(&types, &origins, op.family().mixes_data_types())?;
    let mut outputs = op.infer(&mut types, data_type, trust)?;
    if let Some(prefix) = op.family().new_axis_prefix().filter(|_| outputs[0].axes.is_sequence()) {
        outputs[0].axes = DynamicAxes::Sequence(format!("{prefix}{}", origins[0].1).into());
    }
    inputs.iter().zip(types).try_for_each(|(input, ty)| refine(input, &ty.with_data_type(data_type)))?;
    Ok(outputs)
}

/// The element type of an op's result. Constants give way to other operands, which must agree unless `mixed`.
fn common_data_type(types: &[Type], origins: &[(VariableKind, String)], mixed: bool) -> Result<Option<DataType>> {
    // So does what follows from constants alone, such as the reciprocal in `x / 2`.
    let is_fixed = |ty: &Type| ty.axes == DynamicAxes::None && !ty.needs_gradient && ty.data_type.is_some();
    let role =
        |ty: &Type, kind| if kind == VariableKind::Output && is_fixed(ty) { VariableKind::Constant } else { kind };
    let operands = || types.iter().zip(origins).map(|(ty, (kind, _))| (ty.data_type, role(ty, *kind)));
    let mut binding = operands().filter(|(_, kind)| *kind != VariableKind::Constant).filter_map(|(known, _)| known);
    if let Some(first) = binding.next() {
        return match binding.find(|&other| other != first && !mixed) {
            Some(other) => Err(invalid!("the operands mix {first} and {other}: cast one of them")),
            None => Ok(Some(first)),
        };
    }
    let waiting = operands().any(|(_, kind)| !matches!(kind, VariableKind::Constant | VariableKind::Parameter));
    Ok((!waiting).then(|| operands().filter_map(|(known, _)| known).max().unwrap_or_default()))
}

/// Fills in from `ty` what the type of a parameter or constant leaves open.
pub(crate) fn refine(variable: &Variable, ty: &Type) -> Result<()> {
    let Some(leaf) = variable.as_leaf() else { return Ok(()) };
    let kind = leaf.stands_for.read().as_ref().map_or(leaf.kind, |(kind, _)| *kind);
    if matches!(kind, VariableKind::Parameter | VariableKind::Constant) {
        let mut known = leaf.ty.write();
        known.data_type = known.data_type.or(ty.data_type);
        if known.awaits_shape() && !ty.shape.is_unknown() {
            ty.check_size()?;
            known.shape = ty.shape.iter().map(|&dim| if dim == Shape::FREE { Shape::INFERRED } else { dim }).collect();
        }
    }
    Ok(())
}
