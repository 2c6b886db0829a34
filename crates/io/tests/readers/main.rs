//! The readers, through their public interface.

mod cbf;
mod ctf;
mod images;
mod memory;
mod source;
mod speech;

use std::path::PathBuf;

use cinetik_io::{
    Builder, CtfDeserializer, Deserializer, Minibatch, MinibatchSource, Shuffle, Source, StreamInformation,
};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Sequences of these lengths in a stream "a". Step `j` of sequence `i` is `10 * i + j`.
    fn counting(&self, lengths: &[usize]) -> CtfDeserializer {
        let steps =
            lengths.iter().enumerate().flat_map(|(i, &n)| (0..n).map(move |j| format!("{i} |a {}\n", 10 * i + j)));
        CtfDeserializer::open(self.write("counting.ctf", steps.collect::<String>()), [StreamInformation::dense("a", 1)])
            .unwrap()
    }
}

fn in_order(deserializer: impl Deserializer) -> Builder {
    MinibatchSource::builder(deserializer).shuffle(Shuffle::Off)
}

/// All the data as one minibatch, or the message of the error.
fn read_all(deserializer: impl Deserializer) -> Result<Minibatch, String> {
    let minibatch =
        in_order(deserializer).max_sweeps(1).build().and_then(|mut source| source.next_minibatch(usize::MAX));
    minibatch.map(Option::unwrap).map_err(|error| error.to_string())
}

fn sequences(minibatch: &Minibatch, stream: &str) -> Vec<Vec<f32>> {
    minibatch[stream].value.to_arrays().unwrap().iter().map(|array| array.to_vec().unwrap()).collect()
}

#[track_caller]
fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should mention {parts:?}");
}
