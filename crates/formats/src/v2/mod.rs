//! CNTK's v2 models: a [dictionary](crate::dictionary) that lists a graph's variables and functions.
//!
//! Functions come after their inputs, which they name by uid. Where a loop makes that impossible, the file has a
//! placeholder with the uid of the output to come.

mod read;
mod restore;
mod write;

pub use read::from_dictionary;
pub use restore::Restoration;
pub(crate) use restore::fits;
pub use write::to_dictionary;

const COMPOSITE: &str = "CompositeFunction";
const COMPOSITE_VERSION: usize = 3;
const PRIMITIVE_VERSION: usize = 24;
const USER_FUNCTION: &str = "UserDefinedFunction";

const BLOCK_BODY: &str = "block_function_composite";
const BLOCK_OP_NAME: &str = "block_function_op_name";
const BLOCK_PLACEHOLDERS: &str = "block_function_composite_arguments_map_keys";
const BLOCK_ARGUMENTS: &str = "block_function_composite_arguments_map_values";
const CUSTOM_ATTRIBUTES: &str = "customAttributes";
const USER_STATE: &str = "user_defined_state";

fn output_uid(function_uid: &str, index: usize) -> String {
    format!("{function_uid}_Output_{index}")
}
