use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use cinetik_core::{Dictionary, DictionaryValue, Result, ensure, invalid};
use parking_lot::RwLock;

use super::infer::{self, Trust};
use super::node::{Node, NodeRef};
use super::variable::listed;
use super::{edits, uid};
use crate::execute::passes::Passes;
use crate::primitives::{OpCode, Primitive};
use crate::table::Operands;
use crate::{Block, DynamicAxes, Operation, Type, UserFunction, Variable};

/// A primitive, block or user function, or a *composite*: one of those with all the graph that leads to it.
///
/// Ops return composites. Clones are the same function; [`Function::clone_graph`] makes a new one.
#[derive(Clone)]
pub struct Function {
    pub(crate) root: NodeRef,
    composite: Option<Arc<Composite>>,
}

struct Composite {
    uid: Arc<str>,
    name: RwLock<String>,
    passes: Passes,
    captured: Vec<Variable>,
    /// Known for good once there is no placeholder among them.
    arguments: OnceLock<Vec<Variable>>,
}

/// Refers to a primitive, block or user function without keeping it alive.
#[derive(Clone, Default)]
pub struct WeakFunction(Weak<Node>);

impl WeakFunction {
    pub fn upgrade(&self) -> Option<Function> {
        NodeRef::upgrade(&self.0).map(Function::of_node)
    }
}

static RENAMING: AtomicBool = AtomicBool::new(false);

/// Lets [`Function::set_name`] change a name that is already set.
pub fn allow_renaming_functions() {
    RENAMING.store(true, Ordering::Relaxed);
}

/// A function whose outputs are those of all `operands`.
pub fn combine(operands: impl Operands, name: &str) -> Result<Function> {
    Function::new(Operation::Combine, operands.into_variables()?, name, None)
}

/// The whole graph that leads to `root`. Without a name it takes that of `root`.
pub fn as_composite(root: &Function, name: &str) -> Function {
    if root.is_composite() && name.is_empty() {
        return root.clone();
    }
    root.restore_composite(if name.is_empty() { root.name() } else { name.into() }.as_str(), None)
}

impl Function {
    /// Applies `operation` to `inputs`, and returns the composite. A `uid` is given only to rebuild a stored model.
    pub fn new(operation: Operation, inputs: Vec<Variable>, name: &str, uid: Option<&str>) -> Result<Self> {
        let mut user_types = None;
        let output_names = match &operation {
            Operation::Primitive(primitive) => {
                let suffix = |index| if index > 0 && !name.is_empty() { primitive.code().second_output() } else { "" };
                (0..primitive.family().output_count()).map(|index| format!("{name}{}", suffix(index))).collect()
            }
            Operation::Combine => {
                ensure!(!inputs.is_empty(), "combine needs at least one operand");
                Vec::new()
            }
            Operation::Block(block) => {
                block.claim(&inputs)?;
                vec![name.into(); block.body().outputs().len()]
            }
            Operation::User(user) => {
                let outputs = user.infer(&inputs)?;
                ensure!(!outputs.is_empty(), "user function {} declares no output", user.op_name());
                user_types = Some(outputs.iter().map(|output| output.ty.clone()).collect());
                outputs.into_iter().map(|output| output.name).collect()
            }
        };
        let node = NodeRef::new(operation, inputs, name, uid, output_names);
        match user_types {
            Some(types) => *node.output_types.write() = types,
            None => _ = infer::node(&node, Trust::default())?,
        }
        node.set_open(node.inputs().iter().any(infer::is_open));
        if let Operation::User(user) = node.operation() {
            user.attach(WeakFunction(node.downgrade()));
        }
        Ok(Self::of_node(node).restore_composite(name, None))
    }

    /// Applies a primitive to `inputs`.
    pub fn primitive(op: impl Into<Primitive>, inputs: impl Into<Vec<Variable>>, name: &str) -> Result<Self> {
        Self::new(Operation::Primitive(op.into()), inputs.into(), name, None)
    }

    /// Applies a function whose forward and backward passes the user wrote.
    pub fn user(function: impl UserFunction, inputs: impl Operands, name: &str) -> Result<Self> {
        Self::new(Operation::User(Arc::new(function)), inputs.into_variables()?, name, None)
    }

    /// A new composite with the same root. A `uid` is given only to rebuild a stored model.
    pub fn restore_composite(&self, name: &str, uid: Option<&str>) -> Self {
        self.composite(name, uid, Vec::new())
    }

    /// The same graph, with the arguments among `outer` left out of its [`signature`](Self::signature).
    pub fn capturing(&self, outer: Vec<Variable>) -> Self {
        if outer == self.captured() { self.clone() } else { self.composite(&self.name(), None, outer) }
    }

    /// The variables that belong to the graph around this function.
    pub fn captured(&self) -> &[Variable] {
        self.composite.as_ref().map_or(&[], |composite| &composite.captured)
    }

    fn composite(&self, name: &str, uid: Option<&str>, captured: Vec<Variable>) -> Self {
        let composite = Composite {
            uid: uid::make("CompositeFunction", uid),
            name: RwLock::new(name.into()),
            passes: Passes::default(),
            captured,
            arguments: OnceLock::new(),
        };
        Self { root: self.root.clone(), composite: Some(Arc::new(composite)) }
    }

    pub(crate) fn of_node(root: NodeRef) -> Self {
        Self { root, composite: None }
    }

    /// The compiled passes, which only a composite keeps.
    pub(crate) fn passes(&self) -> Option<&Passes> {
        self.composite.as_ref().map(|composite| &composite.passes)
    }

    pub(super) fn known_arguments(&self) -> Option<&OnceLock<Vec<Variable>>> {
        self.composite.as_ref().map(|composite| &composite.arguments)
    }

    /// The primitive, block or user function that computes the outputs.
    pub fn root_function(&self) -> Self {
        Self::of_node(self.root.clone())
    }

    /// A weak reference to the root function.
    pub fn downgrade(&self) -> WeakFunction {
        WeakFunction(self.root.downgrade())
    }

    /// What the root function does.
    pub fn operation(&self) -> Operation {
        self.root.operation()
    }

    /// The root function's block, if it is one.
    pub fn block(&self) -> Option<Arc<Block>> {
        if let Operation::Block(block) = self.operation() { Some(block) } else { None }
    }

    pub fn is_composite(&self) -> bool {
        self.composite.is_some()
    }

    pub fn is_primitive(&self) -> bool {
        !self.is_composite()
    }

    pub fn is_block(&self) -> bool {
        self.block().is_some()
    }

    pub fn uid(&self) -> &str {
        self.composite.as_ref().map_or(&self.root.uid, |composite| &composite.uid)
    }

    /// A number that no other living function has.
    pub fn id(&self) -> usize {
        self.composite.as_ref().map_or(self.root.id(), |composite| Arc::as_ptr(composite).addr())
    }

    pub fn op_name(&self) -> String {
        if self.is_composite() { "CompositeFunctionOpName".into() } else { self.operation().op_name() }
    }

    pub fn name(&self) -> String {
        self.name_cell().read().clone()
    }

    /// Names a function that has no name yet.
    pub fn set_name(&self, name: &str) -> Result<()> {
        let mut own = self.name_cell().write();
        ensure!(own.is_empty() || RENAMING.load(Ordering::Relaxed), "function '{own}' cannot be renamed to '{name}'");
        *own = name.into();
        Ok(())
    }

    fn name_cell(&self) -> &RwLock<String> {
        self.composite.as_ref().map_or(&self.root.name, |composite| &composite.name)
    }

    pub fn outputs(&self) -> Vec<Variable> {
        self.root.outputs()
    }

    /// The only output.
    pub fn output(&self) -> Result<Variable> {
        match <[Variable; 1]>::try_from(self.outputs()) {
            Ok([output]) => Ok(output),
            Err(outputs) => Err(invalid!("{} has {} outputs where one is needed", self.root.label(), outputs.len())),
        }
    }

    /// The root function's attributes, as [`Primitive::attributes`] describes them.
    pub fn attributes(&self) -> Dictionary {
        match self.operation() {
            Operation::Primitive(op) => {
                let mut attributes = op.attributes(&self.operands().iter().map(Variable::ty).collect::<Vec<Type>>());
                // CNTK cannot name a new axis again as it loads a block, and so needs it written out.
                let axes = self.root.output(0).dynamic_axes();
                if matches!(op.code(), OpCode::Where | OpCode::ToSequenceOp) && axes != DynamicAxes::Unknown {
                    attributes.set("newDynamicAxes", Vec::from_iter(axes.to_vec().into_iter().rev()));
                }
                attributes
            }
            Operation::Block(block) => block.attributes().clone(),
            Operation::User(user) => user.attributes(),
            Operation::Combine => Dictionary::new(),
        }
    }

    /// Changes the root function's `dropoutRate` or `rngSeed`, the only attributes that may change.
    pub fn set_attribute(&self, key: &str, value: impl Into<DictionaryValue>) -> Result<()> {
        let attributes = self.attributes();
        match self.operation() {
            Operation::Primitive(op) if matches!(key, "dropoutRate" | "rngSeed") && attributes.contains_key(key) => {
                let changed = Primitive::from_attributes(op.code(), &attributes.with(key, value))?;
                *self.root.operation.write() = Operation::Primitive(changed);
                if key == "rngSeed" {
                    self.set_draws(0);
                }
                edits::note();
                Ok(())
            }
            _ => Err(invalid!("{} has no attribute '{key}' that may change", self.root.label())),
        }
    }

    /// How many calls have drawn random numbers from the root function. With its seed, this decides the next draw.
    pub fn draws(&self) -> u64 {
        self.root.draws.load(Ordering::Relaxed)
    }

    pub fn set_draws(&self, draws: u64) {
        self.root.draws.store(draws, Ordering::Relaxed);
    }

    /// The user's own notes on the root function, which clones and files keep.
    pub fn custom_attributes(&self) -> Dictionary {
        self.root.custom_attributes.read().clone()
    }

    pub fn set_custom_attributes(&self, attributes: Dictionary) {
        *self.root.custom_attributes.write() = attributes;
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} -> {}", self.root.label(), listed(&self.arguments()), listed(&self.outputs()))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root.label())
    }
}
