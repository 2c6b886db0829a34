//! Messages about bad data, and how much of it a source puts up with.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use cinetik_core::{Error, Result};
use parking_lot::Mutex;

/// How many malformed sequences a source may skip. Each is reported once, and clones share the count.
#[derive(Clone, Debug, Default)]
pub struct Tolerance {
    limit: usize,
    excused: Arc<Mutex<HashSet<String>>>,
}

impl Tolerance {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Warns of `error` while the limit lasts, and returns it afterwards.
    pub fn excuse(&self, error: Error) -> Result<()> {
        let (mut excused, message) = (self.excused.lock(), error.to_string());
        if !excused.contains(&message) {
            if excused.len() >= self.limit {
                return Err(error);
            }
            warn(format_args!("{message}; the sequence is skipped"));
            excused.insert(message);
        }
        Ok(())
    }
}

pub(crate) fn warn(message: impl Display) {
    // A closed stderr must not stop the reading.
    let _ = writeln!(std::io::stderr(), "warning: {message}");
}

pub(crate) fn in_file(path: &Path, cause: impl Display) -> Error {
    Error::Format { place: path.display().to_string(), cause: cause.to_string() }
}

pub(crate) fn in_line(path: &Path, line: usize, cause: impl Display) -> Error {
    Error::Format { place: format!("{}, line {line}", path.display()), cause: cause.to_string() }
}

/// The start of `text` in quotes, with anything invisible spelled out.
pub(crate) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 40;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    let more = if text.len() > SHOWN { "..." } else { "" };
    let hint = if text.contains(&0) { " (the file must be UTF-8 or ASCII text, not UTF-16 or binary)" } else { "" };
    format!("'{}{more}'{hint}", start.escape_debug())
}
