use std::path::Path;
use std::sync::Arc;

use cinetik_core::{Result, invalid};

use super::mlf::{Transcripts, read_states};
use crate::fault::{in_file, in_line};
use crate::{Chunk, Deserializer, Key, Samples, Selection, StreamInformation, Tolerance};

/// Reads master label files as a one-hot class for each frame. All labels stay in memory, as runs of equal ones.
pub struct MlfDeserializer {
    stream: [StreamInformation; 1],
    labels: Labels,
    tolerance: Tolerance,
}

#[derive(Clone)]
struct Labels {
    transcripts: Arc<Transcripts>,
    marks_boundaries: bool,
}

impl MlfDeserializer {
    /// Reads text files. `states` lists the states' names, one a line; without it, a fourth column gives each class.
    pub fn open(files: &[impl AsRef<Path>], states: Option<&Path>, stream: StreamInformation) -> Result<Self> {
        let (states, mut transcripts) = (states.map(read_states).transpose()?, Transcripts::default());
        files.iter().try_for_each(|file| transcripts.read_text(file.as_ref(), states.as_ref(), stream.width()?))?;
        Self::new(files, transcripts, stream)
    }

    /// Reads files in CNTK's binary form.
    pub fn open_binary(files: &[impl AsRef<Path>], stream: StreamInformation) -> Result<Self> {
        let mut transcripts = Transcripts::default();
        files.iter().try_for_each(|file| transcripts.read_binary(file.as_ref(), stream.width()?))?;
        Self::new(files, transcripts, stream)
    }

    fn new(files: &[impl AsRef<Path>], transcripts: Transcripts, stream: StreamInformation) -> Result<Self> {
        let first = files.first().ok_or_else(|| invalid!("stream '{}' has no label files", stream.name))?;
        if transcripts.utterances.is_empty() && transcripts.faults.is_empty() {
            return Err(in_file(first.as_ref(), "has no utterances"));
        }
        let labels = Labels { transcripts: Arc::new(transcripts), marks_boundaries: false };
        Ok(Self { stream: [stream], labels, tolerance: Tolerance::default() })
    }

    /// Gives the first frame of each label a 2 instead of a 1, which is what CTC training takes.
    pub fn phone_boundaries(mut self) -> Self {
        self.labels.marks_boundaries = true;
        self
    }
}

impl Deserializer for MlfDeserializer {
    fn streams(&self) -> &[StreamInformation] {
        &self.stream
    }

    fn chunk_count(&self) -> usize {
        1
    }

    fn chunk(&self, _index: usize) -> Result<Arc<dyn Chunk>> {
        for (path, line, cause) in &self.labels.transcripts.faults {
            self.tolerance.excuse(in_line(path, *line, format_args!("stream '{}': {cause}", self.stream[0].name)))?;
        }
        Ok(Arc::new(self.labels.clone()))
    }

    fn tolerate(&mut self, tolerance: &Tolerance) {
        self.tolerance = tolerance.clone();
    }
}

impl Chunk for Labels {
    fn sequence_count(&self) -> usize {
        self.transcripts.utterances.len()
    }

    fn length(&self, sequence: usize, _stream: usize) -> usize {
        self.transcripts.utterances[sequence].1.last().map_or(0, |run| run.end as usize)
    }

    fn key(&self, sequence: usize) -> Option<Key> {
        Some(self.transcripts.utterances[sequence].0.clone())
    }

    fn read(&self, Selection { sequence, mut steps, .. }: Selection, out: &mut Samples) -> Result<()> {
        let runs = &self.transcripts.utterances[sequence].1;
        steps.try_for_each(|step| {
            let run = runs.partition_point(|run| run.end as usize <= step);
            let is_first = step == runs[..run].last().map_or(0, |before| before.end as usize);
            out.push_sparse(&[runs[run].class], &[if is_first && self.marks_boundaries { 2u8 } else { 1 }])
        })
    }
}
