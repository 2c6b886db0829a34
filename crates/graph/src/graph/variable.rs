use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use cinetik_core::{DataType, Result, Shape};

use super::leaf::Leaf;
use super::node::NodeRef;
use crate::{Contents, DynamicAxes, Function, Type};

/// The role of a variable. The numbers are those of CNTK's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VariableKind {
    /// Given with each minibatch.
    Input = 0,
    /// Computed by a function.
    Output = 1,
    /// Holds a value that training changes.
    Parameter = 2,
    /// Holds a value that training leaves alone.
    Constant = 3,
    /// Stands for a variable that is supplied later.
    Placeholder = 4,
}

/// A symbolic value. Clones are the same variable, and only they compare equal.
#[derive(Clone)]
pub struct Variable(pub(crate) Source);

#[derive(Clone)]
pub(crate) enum Source {
    Leaf(Arc<Leaf>),
    Output(NodeRef, usize),
}

impl Variable {
    /// A variable whose values come with each minibatch.
    ///
    /// ```
    /// # use cinetik_graph::{Type, Variable};
    /// let image = Variable::input("image", Type::batch([3, 32, 32]))?;
    /// let words = Variable::input("words", Type::sequence(10_000).sparse())?;
    /// # Ok::<(), cinetik_core::Error>(())
    /// ```
    pub fn input(name: &str, ty: Type) -> Result<Self> {
        Self::leaf(VariableKind::Input, None, name, ty, Contents::None)
    }

    /// A variable to be replaced later, of which nothing is known yet.
    pub fn placeholder(name: &str) -> Self {
        Self::typed_placeholder(name, Type::unknown())
    }

    /// A variable to be replaced later by one of type `ty`, parts of which may be unknown.
    pub fn typed_placeholder(name: &str, ty: Type) -> Self {
        Leaf::variable(VariableKind::Placeholder, None, name, ty, Contents::None)
    }

    pub fn kind(&self) -> VariableKind {
        self.as_leaf().map_or(VariableKind::Output, |leaf| leaf.kind)
    }

    pub fn is_input(&self) -> bool {
        self.kind() == VariableKind::Input
    }

    pub fn is_output(&self) -> bool {
        self.kind() == VariableKind::Output
    }

    pub fn is_parameter(&self) -> bool {
        self.kind() == VariableKind::Parameter
    }

    pub fn is_constant(&self) -> bool {
        self.kind() == VariableKind::Constant
    }

    pub fn is_placeholder(&self) -> bool {
        self.kind() == VariableKind::Placeholder
    }

    /// Whether this is a parameter or a constant.
    pub fn has_value(&self) -> bool {
        self.is_parameter() || self.is_constant()
    }

    pub fn uid(&self) -> String {
        match &self.0 {
            Source::Leaf(leaf) => leaf.uid.to_string(),
            Source::Output(node, index) => format!("{}_Output_{index}", node.uid),
        }
    }

    pub fn name(&self) -> &str {
        match &self.0 {
            Source::Leaf(leaf) => &leaf.name,
            Source::Output(node, index) => &node.output_names[*index],
        }
    }

    /// The shape, element type and dynamic axes as they are known now.
    pub fn ty(&self) -> Type {
        self.read(Type::clone)
    }

    pub fn shape(&self) -> Shape {
        self.read(|ty| ty.shape.clone())
    }

    pub fn data_type(&self) -> Option<DataType> {
        self.read(|ty| ty.data_type)
    }

    pub fn dynamic_axes(&self) -> DynamicAxes {
        self.read(|ty| ty.axes.clone())
    }

    pub fn is_sparse(&self) -> bool {
        self.read(|ty| ty.is_sparse)
    }

    pub fn needs_gradient(&self) -> bool {
        self.read(|ty| ty.needs_gradient)
    }

    /// The primitive, block or user function that computes this variable, if it is an output.
    pub fn owner(&self) -> Option<Function> {
        self.node().cloned().map(Function::of_node)
    }

    /// A number that no other living variable has.
    pub fn id(&self) -> usize {
        match &self.0 {
            Source::Leaf(leaf) => Arc::as_ptr(leaf).addr(),
            Source::Output(node, index) => std::ptr::from_ref(&node.output_names[*index]).addr(),
        }
    }

    pub(crate) fn node(&self) -> Option<&NodeRef> {
        if let Source::Output(node, _) = &self.0 { Some(node) } else { None }
    }

    pub(crate) fn as_leaf(&self) -> Option<&Leaf> {
        if let Source::Leaf(leaf) = &self.0 { Some(leaf) } else { None }
    }

    fn read<T>(&self, part: impl FnOnce(&Type) -> T) -> T {
        match &self.0 {
            Source::Leaf(leaf) => part(&leaf.ty.read()),
            Source::Output(node, index) => part(&node.output_types.read()[*index]),
        }
    }
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Variable {}

impl Hash for Variable {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.name().is_empty() { self.uid() } else { self.name().into() };
        write!(f, "{:?}('{label}', {})", self.kind(), self.ty())
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The variables, for a message.
pub(crate) fn listed(variables: &[Variable]) -> String {
    variables.iter().map(Variable::to_string).collect::<Vec<_>>().join(", ")
}
