//! Speech data as the HTK toolkit stores it: feature files listed in a script file, and master label files.

mod archive;
mod features;
mod labels;
mod mlf;

pub use features::HtkDeserializer;
pub use labels::MlfDeserializer;

use crate::Key;

/// What matches features with labels: the utterance's logical path, without a leading `*/` or an extension.
fn utterance_key(name: &str) -> Key {
    let name = name.replace('\\', "/");
    let name = name.strip_prefix("*/").unwrap_or(&name);
    name.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(name, |(stem, _)| stem).into()
}
