use std::ops::Index;

use cinetik_core::{Result, Value, invalid};

/// What one stream holds in one minibatch.
#[derive(Clone, Debug, PartialEq)]
pub struct MinibatchData {
    pub value: Value,
    pub sequences: usize,
    pub samples: usize,
    /// Whether a sweep over the data ends within this minibatch.
    pub ends_sweep: bool,
}

impl MinibatchData {
    /// Counts the sequences and samples of `value`. In a plain batch each item is one of both.
    pub fn new(value: Value, ends_sweep: bool) -> Self {
        let samples = value.data().shape().first().copied().unwrap_or(1);
        Self { sequences: value.layout().map_or(samples, |layout| layout.count()), samples, value, ends_sweep }
    }
}

/// The data of every stream, by the stream's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Minibatch(Vec<(String, MinibatchData)>);

impl Minibatch {
    pub fn get(&self, stream: &str) -> Option<&MinibatchData> {
        self.iter().find_map(|(name, data)| (name == stream).then_some(data))
    }

    /// Like [`Minibatch::get`], with an error for a stream that is not there.
    pub fn require(&self, stream: &str) -> Result<&MinibatchData> {
        self.get(stream).ok_or_else(|| invalid!("the minibatch has no stream '{stream}'"))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &MinibatchData)> {
        self.0.iter().map(|(name, data)| (name.as_str(), data))
    }

    /// Whether a sweep over the data ends within this minibatch.
    pub fn ends_sweep(&self) -> bool {
        self.iter().any(|(_, data)| data.ends_sweep)
    }
}

impl Index<&str> for Minibatch {
    type Output = MinibatchData;

    /// Panics if there is no such stream; [`Minibatch::get`] does not.
    fn index(&self, stream: &str) -> &MinibatchData {
        self.get(stream).unwrap_or_else(|| panic!("the minibatch has no stream '{stream}'"))
    }
}

impl<N: Into<String>> FromIterator<(N, MinibatchData)> for Minibatch {
    fn from_iter<I: IntoIterator<Item = (N, MinibatchData)>>(streams: I) -> Self {
        Self(streams.into_iter().map(|(name, data)| (name.into(), data)).collect())
    }
}

impl IntoIterator for Minibatch {
    type Item = (String, MinibatchData);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
