use std::fmt;
use std::sync::Arc;

use cinetik_core::{Axis, DataType, Result, Shape, ensure, invalid};

/// The axes of a variable whose lengths each minibatch sets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum DynamicAxes {
    /// Not known until a placeholder is replaced.
    Unknown,
    /// One value serves the whole minibatch.
    #[default]
    None,
    /// One value for each item of the minibatch.
    Batch,
    /// The batch axis and the sequence axis of this name.
    Sequence(Arc<str>),
}

impl DynamicAxes {
    /// The batch axis and the sequence axis that inputs have unless they name another.
    pub fn default_sequence() -> Self {
        Self::Sequence(Axis::default_sequence().name().unwrap_or_default().into())
    }

    /// Reads a list of axes, in either order.
    pub fn from_axes(axes: &[Axis]) -> Result<Self> {
        match axes {
            [] => Ok(Self::None),
            [Axis::Unknown] => Ok(Self::Unknown),
            [Axis::Batch] => Ok(Self::Batch),
            [Axis::Batch, Axis::Sequence(name)] | [Axis::Sequence(name), Axis::Batch] => {
                Ok(Self::Sequence(name.clone()))
            }
            _ => Err(invalid!("dynamic axes are the batch axis and at most one sequence axis, not {axes:?}")),
        }
    }

    /// The axes, outermost first.
    pub fn to_vec(&self) -> Vec<Axis> {
        match self {
            Self::Unknown => vec![Axis::Unknown],
            Self::None => vec![],
            Self::Batch => vec![Axis::Batch],
            Self::Sequence(name) => vec![Axis::Batch, Axis::Sequence(name.clone())],
        }
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::Sequence(_))
    }

    /// The axes to which all of `types` broadcast. Of several sequence axes it is the first.
    pub fn common(types: &[Type]) -> Self {
        let reach = |axes: &&Self| match axes {
            Self::None => 0,
            Self::Batch => 1,
            Self::Unknown => 2,
            Self::Sequence(_) => 3,
        };
        types.iter().rev().map(|ty| &ty.axes).max_by_key(reach).cloned().unwrap_or_default()
    }
}

impl fmt::Display for DynamicAxes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("[???]"),
            Self::None => f.write_str("[]"),
            Self::Batch => f.write_str("[#]"),
            _ if *self == Self::default_sequence() => f.write_str("[#, *]"),
            Self::Sequence(name) => write!(f, "[#, {name}]"),
        }
    }
}

/// All that the graph knows of a variable's values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The shape of one sample.
    pub shape: Shape,
    /// `None` until the graph around the variable tells.
    pub data_type: Option<DataType>,
    pub axes: DynamicAxes,
    pub is_sparse: bool,
    pub needs_gradient: bool,
}

impl Type {
    /// A dense `f32` tensor without dynamic axes.
    pub fn tensor(shape: impl Into<Shape>) -> Self {
        let data_type = Some(DataType::Float32);
        Self { shape: shape.into(), data_type, axes: DynamicAxes::None, is_sparse: false, needs_gradient: false }
    }

    /// A batch of dense `f32` samples.
    pub fn batch(shape: impl Into<Shape>) -> Self {
        Self::tensor(shape).with_axes(DynamicAxes::Batch)
    }

    /// A batch of sequences of dense `f32` samples, along the default sequence axis.
    pub fn sequence(shape: impl Into<Shape>) -> Self {
        Self::tensor(shape).with_axes(DynamicAxes::default_sequence())
    }

    /// The type of a placeholder that anything may replace.
    pub fn unknown() -> Self {
        Self::tensor(Shape::unknown()).with_data_type(None).with_axes(DynamicAxes::Unknown)
    }

    pub fn with_shape(self, shape: impl Into<Shape>) -> Self {
        Self { shape: shape.into(), ..self }
    }

    pub fn with_data_type(self, data_type: impl Into<Option<DataType>>) -> Self {
        Self { data_type: data_type.into(), ..self }
    }

    pub fn with_axes(self, axes: DynamicAxes) -> Self {
        Self { axes, ..self }
    }

    /// The same samples along the sequence axis called `name`.
    pub fn along(self, name: &str) -> Self {
        self.with_axes(DynamicAxes::Sequence(name.into()))
    }

    pub fn sparse(self) -> Self {
        Self { is_sparse: true, ..self }
    }

    pub fn with_gradient(self) -> Self {
        Self { needs_gradient: true, ..self }
    }

    /// Whether the shape waits for the graph to tell its rank or a dimension.
    pub(crate) fn awaits_shape(&self) -> bool {
        self.shape.is_unknown() || self.shape.has_inferred_dimension()
    }

    /// Fails if there are too many dimensions, or those that are settled already make too many elements.
    pub(crate) fn check_size(&self) -> Result<()> {
        let rank = self.shape.rank();
        ensure!(rank <= Shape::MAX_RANK, "a shape of rank {rank} is over the limit of {}", Shape::MAX_RANK);
        let sizes: Shape = self.shape.iter().copied().filter(|&dim| Shape::is_size(dim)).collect();
        sizes.total_size().map(drop)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.axes, self.shape)
    }
}
