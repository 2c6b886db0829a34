//! CNTK's v1 models, as BrainScript and NDL wrote them: a list of nodes, then each node's inputs by name.
//!
//! A node's fields have no length before them, so a file with a node that is unknown here cannot be read past it.

mod build;
mod fields;
mod nodes;
mod parse;
mod write;

use cinetik_core::Result;
use cinetik_graph::Function;

use crate::source::Source;

pub use write::save;

/// "BCN" in UTF-16.
pub(crate) const MAGIC: &[u8] = b"B\0C\0N\0\0\0";
const LAST_VERSION: u64 = 31;

/// The names of the axes of an input that is not a sequence, and of one on the default sequence axis.
const NO_SEQUENCE_AXIS: &str = "__noSequenceAxis";
const DEFAULT_AXIS: &str = "*";

/// A node that came from a v2 graph has both its uid and its name, after these.
const UID_PREFIX: &str = "__v2libuid__";
const NAME_PREFIX: &str = "__v2libname__";

pub(crate) fn read(source: &mut Source) -> Result<Function> {
    build::build(&parse::parse(source)?)
}
