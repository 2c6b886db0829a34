//! Master label files, as text and in CNTK's binary form.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cinetik_core::Result;

use super::utterance_key;
use crate::Key;
use crate::bytes::Bytes;
use crate::fault::{in_file, in_line, quoted};
use crate::file::{DataFile, natural, unquoted};

/// HTK counts time in 100 ns, and a frame lasts 10 ms.
const TICKS_PER_FRAME: u64 = 100_000;

/// Frames of one class, up to but without frame `end`.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub end: u32,
    pub class: u32,
}

#[derive(Default)]
pub(super) struct Transcripts {
    pub utterances: Vec<(Key, Vec<Run>)>,
    /// The file, line and cause for each utterance that was left out.
    pub faults: Vec<(PathBuf, usize, String)>,
}

/// The class of each state's name: its place in the file.
pub(super) fn read_states(path: &Path) -> Result<HashMap<String, u64>> {
    let mut states = HashMap::new();
    DataFile::open(path)?.each_line(|name, _| match states.insert(unquoted(name).to_owned(), states.len() as u64) {
        Some(_) => Err(format!("state {} is listed twice", quoted(name.as_bytes()))),
        None => Ok(()),
    })?;
    Ok(states)
}

impl Transcripts {
    pub fn read_text(&mut self, path: &Path, states: Option<&HashMap<String, u64>>, classes: usize) -> Result<()> {
        let mut open: Option<(Key, usize, Result<Vec<Run>, _>)> = None;
        DataFile::open(path)?.each_line(|text, line| {
            match (open.take(), text) {
                (None, "#!MLF!#") => {}
                (None, _) if unquoted(text) != text => {
                    open = Some((utterance_key(unquoted(text)), line.number, Ok(Vec::new())))
                }
                (None, _) => {
                    return Err(format!("expected an utterance's name in quotes, found {}", quoted(text.as_bytes())));
                }
                (Some((key, start, runs)), ".") => match runs {
                    Ok(runs) if runs.is_empty() => {
                        self.faults.push((path.into(), start, "the utterance has no frames".into()))
                    }
                    Ok(runs) => self.utterances.push((key, runs)),
                    Err((line, cause)) => self.faults.push((path.into(), line, cause)),
                },
                (Some((key, ..)), _) if text.starts_with('"') => {
                    return Err(format!("utterance {key} has no line '.' to end it"));
                }
                (Some((key, start, runs)), _) => {
                    let add = |runs| add_run(runs, text, states, classes).map_err(|cause| (line.number, cause));
                    open = Some((key, start, runs.and_then(add)));
                }
            }
            Ok(())
        })?;
        open.map_or(Ok(()), |(key, start, _)| {
            Err(in_line(path, start, format!("utterance {key} has no line '.' to end it")))
        })
    }

    /// The file is `MLF` and a `u16` version. Each utterance is its key (a `u32` in version 1, a `u16` length and text in
    /// 2), a `u32` count of frames, a `u16` count of runs, and a `u16` class and length for each.
    pub fn read_binary(&mut self, path: &Path, classes: usize) -> Result<()> {
        let bytes = DataFile::open(path)?.read_all()?;
        let mut bytes = Bytes(bytes.strip_prefix(b"MLF").ok_or_else(|| in_file(path, "is not a binary label file"))?);
        let version = bytes.u16().map_err(|cause| in_file(path, cause))?;
        while !bytes.0.is_empty() {
            let index = self.utterances.len();
            let utterance = binary_utterance(&mut bytes, version, classes);
            self.utterances.push(utterance.map_err(|cause| in_file(path, format_args!("utterance {index}: {cause}")))?);
        }
        Ok(())
    }
}

/// A line is `start end state`, or without a list of states `start end state class`. Times may count frames.
fn add_run(
    mut runs: Vec<Run>,
    text: &str,
    states: Option<&HashMap<String, u64>>,
    classes: usize,
) -> Result<Vec<Run>, String> {
    let mut words = text.split_whitespace();
    let (Some(start), Some(end), Some(state)) =
        (words.next().and_then(natural), words.next().and_then(natural), words.next())
    else {
        return Err(format!("expected a start, an end and a state, found {}", quoted(text.as_bytes())));
    };
    let class = match states {
        Some(states) => states
            .get(unquoted(state))
            .copied()
            .ok_or_else(|| format!("state {} is not in the list", quoted(state.as_bytes()))),
        None => words
            .next()
            .and_then(natural)
            .ok_or_else(|| "without a list of states, a fourth column must give the class".into()),
    }?;
    let unit = if end.saturating_sub(start) >= TICKS_PER_FRAME - 1 { TICKS_PER_FRAME } else { 1 };
    let [first, after] = [start, end].map(|time| time.saturating_add(unit / 2) / unit);
    let due = runs.last().map_or(0, |run| run.end.into());
    if start == end && (start == due || start == due * TICKS_PER_FRAME) {
        return Ok(runs);
    }
    if first != due || after <= first {
        return Err(format!("the label covers frames {first} to {after}, but the next is frame {due}"));
    }
    runs.push(checked_run(after, class, classes)?);
    Ok(runs)
}

fn binary_utterance(bytes: &mut Bytes, version: usize, classes: usize) -> Result<(Key, Vec<Run>), String> {
    let key = match version {
        1 => Key::Number(bytes.u32()? as u64),
        2 => Key::from(&*String::from_utf8_lossy(bytes.u16().and_then(|length| bytes.take(length))?)),
        _ => return Err(format!("version {version} of the format is neither 1 nor 2")),
    };
    let (frames, mut end, mut runs) = (bytes.u32()?, 0, Vec::new());
    for _ in 0..bytes.u16()? {
        let class = bytes.u16()?;
        end += bytes.u16()?;
        runs.push(checked_run(end as u64, class as u64, classes)?);
    }
    if end == frames && end > 0 {
        Ok((key, runs))
    } else {
        Err(format!("it has {frames} frames, and labels for {end}"))
    }
}

fn checked_run(end: u64, class: u64, classes: usize) -> Result<Run, String> {
    const MAX_FRAMES: u64 = 1 << 24;
    if class >= classes as u64 {
        return Err(format!("class {class} is out of range for size {classes}"));
    }
    if end > MAX_FRAMES {
        return Err(format!("frame {end} is past the limit of {MAX_FRAMES} for an utterance"));
    }
    Ok(Run { end: end as u32, class: class as u32 })
}
