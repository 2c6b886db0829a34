use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cinetik_core::{Result, ensure};
use rayon::prelude::*;

use super::archive::Archive;
use super::utterance_key;
use crate::fault::{in_file, in_line, quoted, warn};
use crate::file::{DataFile, natural, unquoted};
use crate::pool::pool;
use crate::{Chunk, Deserializer, Key, Samples, Selection, StreamInformation};

/// A quarter of an hour of speech.
const CHUNK_FRAMES: usize = 90_000;

/// Reads the HTK feature files that a script file lists, one utterance a line: `name.mfc=archive[first,last]`.
///
/// The name and the range of frames may each be left out.
pub struct HtkDeserializer {
    script: PathBuf,
    stream: [StreamInformation; 1],
    utterances: Vec<Utterance>,
    chunks: Vec<Range<usize>>,
    frame_width: usize,
    /// How many frames before and after each one are joined to it.
    context: (usize, usize),
    broadcasts: bool,
}

struct Utterance {
    key: Key,
    path: Arc<Path>,
    frames: Range<usize>,
    line: usize,
}

impl HtkDeserializer {
    /// A stream of 3, 5, ... times a frame's size gets the neighbours on both sides of each frame with it.
    pub fn open(script: impl AsRef<Path>, stream: StreamInformation) -> Result<Self> {
        let (file, mut utterances) = (DataFile::open(script.as_ref())?, Vec::<Utterance>::new());
        file.each_line(|text, line| {
            utterances.push(Utterance::parse(&file, unquoted(text), line.number, utterances.last())?);
            Ok(())
        })?;
        let first = utterances.first().ok_or_else(|| in_file(&file.path, "lists no utterances"))?;
        let frame_width = Archive::open(&first.path).map_err(|error| in_line(&file.path, first.line, error))?.width;
        let (width, name) = (stream.width()?, &stream.name);
        ensure!(!stream.is_sparse, "stream '{name}': HTK features are dense");
        ensure!(
            width % frame_width == 0 && width / frame_width % 2 == 1,
            "stream '{name}' has {width} values a sample, but the frames of {} have {frame_width}",
            first.path.display()
        );
        let (context, chunks) = ((width / frame_width / 2, width / frame_width / 2), chunks_of(&utterances));
        Ok(Self { script: file.path, stream: [stream], utterances, chunks, frame_width, context, broadcasts: false })
    }

    /// Joins to each frame `before` and `after` others, which widens the stream. At the ends, frames repeat.
    pub fn context(mut self, before: usize, after: usize) -> Result<Self> {
        self.stream[0].shape = self.frame_width.saturating_mul(before.saturating_add(after).saturating_add(1)).into();
        self.stream[0].width()?;
        Ok(Self { context: (before, after), ..self })
    }

    /// Repeats each utterance's one frame, such as an i-vector, for the length of the first deserializer's.
    pub fn broadcast(self) -> Result<Self> {
        match self.utterances.iter().find(|utterance| utterance.frames.len() != 1) {
            Some(long) => Err(in_line(&self.script, long.line, "an utterance to broadcast must have one frame")),
            None => Ok(Self { broadcasts: true, ..self }),
        }
    }

    /// Leaves out utterances of more than `frames`, with a warning.
    pub fn max_length(mut self, frames: usize) -> Self {
        let long: Vec<_> = self.utterances.extract_if(.., |utterance| utterance.frames.len() > frames).collect();
        if let Some(first) = long.first() {
            let cause = format_args!("this utterance has over {frames} frames; {} such are skipped", long.len());
            warn(in_line(&self.script, first.line, cause));
        }
        Self { chunks: chunks_of(&self.utterances), ..self }
    }

    fn read(&self, utterance: &Utterance, open: &mut Option<Archive>) -> Result<Vec<f32>> {
        let archive = match open.take().filter(|archive| *archive.file.path == *utterance.path) {
            Some(archive) => open.insert(archive),
            None => open.insert(Archive::open(&utterance.path)?),
        };
        if archive.width != self.frame_width || utterance.frames.end > archive.frames {
            let (has, due) = ((archive.frames, archive.width), (utterance.frames.end, self.frame_width));
            let cause = format!("has {} frames of {} values, but {} of {} are needed", has.0, has.1, due.0, due.1);
            return Err(in_file(&utterance.path, cause));
        }
        archive.read(utterance.frames.clone())
    }
}

impl Utterance {
    fn parse(script: &DataFile, text: &str, line: usize, previous: Option<&Self>) -> Result<Self, String> {
        let (name, place) =
            text.split_once('=').map_or((None, text), |(name, place)| (Some(name.trim()), place.trim()));
        let ranged = place.strip_suffix(']').and_then(|place| place.rsplit_once('['));
        let listed = ranged.map_or(place, |(listed, _)| listed.trim());
        let path = script.resolve(listed);
        let frames = match ranged {
            Some((_, range)) => parse_range(range).ok_or_else(|| {
                format!("expected [first,last] as a range of frames, found {}", quoted(range.as_bytes()))
            })?,
            None => 0..Archive::open(&path).map_err(|error| error.to_string())?.frames,
        };
        if frames.is_empty() {
            return Err("the utterance has no frames".into());
        }
        let path =
            previous.filter(|previous| *previous.path == *path).map_or_else(|| path.into(), |same| same.path.clone());
        Ok(Self { key: utterance_key(name.unwrap_or(listed)), path, frames, line })
    }
}

fn parse_range(text: &str) -> Option<Range<usize>> {
    let (first, last) = text.split_once(',')?;
    let frame = |text: &str| Some(u32::try_from(natural(text.trim())?).ok()? as usize);
    Some(frame(first)?..frame(last)? + 1)
}

fn chunks_of(utterances: &[Utterance]) -> Vec<Range<usize>> {
    let (mut chunks, mut start, mut frames) = (Vec::new(), 0, 0);
    for (end, utterance) in (1..).zip(utterances) {
        frames += utterance.frames.len();
        if frames > CHUNK_FRAMES || end == utterances.len() {
            chunks.push(start..end);
            (start, frames) = (end, 0);
        }
    }
    chunks
}

impl Deserializer for HtkDeserializer {
    fn streams(&self) -> &[StreamInformation] {
        &self.stream
    }

    fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        let read = |open: &mut _, utterance: &Utterance| match self.read(utterance, open) {
            Ok(values) => Ok((utterance.key.clone(), values)),
            Err(error) => Err(in_line(&self.script, utterance.line, error)),
        };
        let listed = &self.utterances[self.chunks[index].clone()];
        let results: Vec<_> = pool()?.install(|| listed.par_iter().map_init(|| None, read).collect());
        let utterances = results.into_iter().collect::<Result<_>>()?;
        Ok(Arc::new(Frames { utterances, width: self.frame_width, context: self.context }))
    }

    fn keys(&self, index: usize) -> Result<Vec<Option<Key>>> {
        Ok(self.utterances[self.chunks[index].clone()].iter().map(|utterance| Some(utterance.key.clone())).collect())
    }

    fn broadcasts(&self) -> bool {
        self.broadcasts
    }
}

/// Context is joined as frames are read, so it takes no memory in the window.
struct Frames {
    utterances: Vec<(Key, Vec<f32>)>,
    width: usize,
    context: (usize, usize),
}

impl Chunk for Frames {
    fn sequence_count(&self) -> usize {
        self.utterances.len()
    }

    fn length(&self, sequence: usize, _stream: usize) -> usize {
        self.utterances[sequence].1.len() / self.width
    }

    fn key(&self, sequence: usize) -> Option<Key> {
        Some(self.utterances[sequence].0.clone())
    }

    fn read(&self, Selection { sequence, steps, .. }: Selection, out: &mut Samples) -> Result<()> {
        let (values, last, (before, after)) =
            (&self.utterances[sequence].1, self.length(sequence, 0) - 1, self.context);
        let mut sample = Vec::with_capacity((before + 1 + after) * self.width);
        for step in steps {
            sample.clear();
            for frame in (step..=step + before + after).map(|shifted| shifted.saturating_sub(before).min(last)) {
                sample.extend_from_slice(&values[frame * self.width..][..self.width]);
            }
            out.push_dense(&sample)?;
        }
        Ok(())
    }
}
