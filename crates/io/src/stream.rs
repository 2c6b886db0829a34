use std::collections::HashSet;
use std::fmt;

use cinetik_core::{DataType, Result, Shape, ensure};

/// One named input that a source delivers, such as features or labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StreamInformation {
    pub name: String,
    /// The shape of one sample. An image stream whose size no transform settles has free dimensions.
    pub shape: Shape,
    pub data_type: DataType,
    pub is_sparse: bool,
    /// Whether minibatch sizes count this stream's samples, instead of those of the longest stream.
    pub defines_minibatch_size: bool,
    /// What the file calls the stream, if not `name`.
    pub field: Option<String>,
}

impl StreamInformation {
    /// A stream of dense `f32` samples.
    pub fn dense(name: impl Into<String>, shape: impl Into<Shape>) -> Self {
        let (name, shape, data_type) = (name.into(), shape.into(), DataType::Float32);
        Self { name, shape, data_type, is_sparse: false, defines_minibatch_size: false, field: None }
    }

    /// A stream of sparse `f32` samples.
    pub fn sparse(name: impl Into<String>, shape: impl Into<Shape>) -> Self {
        Self { is_sparse: true, ..Self::dense(name, shape) }
    }

    /// The same stream, read from what the file calls `field`.
    pub fn field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub fn data_type(self, data_type: DataType) -> Self {
        Self { data_type, ..self }
    }

    /// The same stream, made the one whose samples a minibatch size counts.
    pub fn defines_minibatch_size(self) -> Self {
        Self { defines_minibatch_size: true, ..self }
    }

    pub(crate) fn name_in_file(&self) -> &str {
        self.field.as_deref().unwrap_or(&self.name)
    }

    /// The number of values in a sample.
    pub(crate) fn width(&self) -> Result<usize> {
        let width = self.shape.total_size().map_err(|error| error.within(format_args!("stream '{}'", self.name)))?;
        let limit = u32::MAX as usize;
        ensure!(
            (1..=limit).contains(&width),
            "stream '{}' must have 1 to {limit} values a sample, not {width}",
            self.name
        );
        Ok(width)
    }
}

impl fmt::Display for StreamInformation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims: Vec<_> = self.shape.to_signed().iter().map(i64::to_string).collect();
        write!(f, "{}([{}])", self.name, dims.join(" x "))
    }
}

/// Checks that there are streams, that their names differ, and that at most one defines the minibatch size.
pub(crate) fn check_streams(streams: &[StreamInformation]) -> Result<()> {
    ensure!(!streams.is_empty(), "a reader needs at least one stream");
    let mut names = HashSet::new();
    for stream in streams {
        ensure!(names.insert(&stream.name), "two streams are named '{}'", stream.name);
    }
    let defining: Vec<_> = streams.iter().filter(|stream| stream.defines_minibatch_size).map(|s| &s.name).collect();
    ensure!(defining.len() <= 1, "only one stream may define the minibatch size, but {defining:?} do");
    Ok(())
}
