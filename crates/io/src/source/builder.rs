use cinetik_core::{Result, ensure};

use super::join::Join;
use crate::stream::check_streams;
use crate::{Deserializer, MinibatchSource, Tolerance};

/// How much data is shuffled together. Chunks come in a new order in each sweep, and the sequences of as many as fill
/// the window are mixed. Only the window, and a few chunks ahead of it, are held in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// Sequences come in the order of the data.
    Off,
    Chunks(usize),
    /// The fewest chunks that hold this many samples.
    Samples(usize),
}

impl Default for Shuffle {
    fn default() -> Self {
        Self::Chunks(128)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub shuffle: Shuffle,
    pub seed: u64,
    pub max_samples: Option<usize>,
    pub max_sweeps: Option<usize>,
    pub frame_mode: bool,
    pub truncation: Option<usize>,
    pub tolerance: Tolerance,
}

/// The settings of a [`MinibatchSource`]. By default it shuffles 128 chunks together and repeats for ever.
#[must_use]
pub struct Builder {
    deserializers: Vec<Box<dyn Deserializer>>,
    options: Options,
}

impl Builder {
    /// The first deserializer sets the order of the sequences, and the others are joined to it.
    pub fn new(deserializers: Vec<Box<dyn Deserializer>>) -> Self {
        Self { deserializers, options: Options::default() }
    }

    /// Adds the streams of another deserializer, whose sequences are matched by key.
    pub fn join(mut self, deserializer: impl Deserializer) -> Self {
        self.deserializers.push(Box::new(deserializer));
        self
    }

    pub fn shuffle(mut self, shuffle: Shuffle) -> Self {
        self.options.shuffle = shuffle;
        self
    }

    /// The seed of the first sweep's order and random transforms. Each sweep adds one.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Ends the data once this many samples are out. The last sequence comes whole.
    pub fn max_samples(mut self, samples: usize) -> Self {
        self.options.max_samples = Some(samples);
        self
    }

    pub fn max_sweeps(mut self, sweeps: usize) -> Self {
        self.options.max_sweeps = Some(sweeps);
        self
    }

    /// Makes each step of a sequence a sequence of its own, which is shuffled alone.
    pub fn frame_mode(mut self) -> Self {
        self.options.frame_mode = true;
        self
    }

    /// Delivers sequences side by side, `steps` at a time, for truncated back-propagation through time.
    pub fn truncate(mut self, steps: usize) -> Self {
        self.options.truncation = Some(steps);
        self
    }

    /// Skips up to `count` malformed sequences, with a warning for each.
    pub fn max_errors(mut self, count: usize) -> Self {
        self.options.tolerance = Tolerance::new(count);
        self
    }

    pub fn build(self) -> Result<MinibatchSource> {
        let Self { mut deserializers, options } = self;
        ensure!(!deserializers.is_empty(), "a minibatch source needs at least one deserializer");
        ensure!(
            options.max_samples.is_none() || options.max_sweeps.is_none(),
            "max_samples and max_sweeps exclude each other"
        );
        ensure!(!options.frame_mode || options.truncation.is_none(), "frame mode and truncation exclude each other");
        ensure!(options.truncation != Some(0), "the truncation length must be positive");
        ensure!(!matches!(options.shuffle, Shuffle::Chunks(0) | Shuffle::Samples(0)), "the shuffling window is empty");
        ensure!(!deserializers[0].broadcasts(), "a broadcast stream cannot be in the first deserializer");
        check_streams(&deserializers.iter().flat_map(|one| one.streams().to_vec()).collect::<Vec<_>>())?;
        for deserializer in &mut deserializers {
            let count = deserializer.chunk_count();
            ensure!((1..=1 << 30).contains(&count), "a deserializer must have 1 to 2^30 chunks, not {count}");
            deserializer.tolerate(&options.tolerance);
        }
        let whole =
            if deserializers.len() == 1 { deserializers.remove(0) } else { Box::new(Join::new(deserializers)?) };
        Ok(MinibatchSource::new(whole, options))
    }
}
