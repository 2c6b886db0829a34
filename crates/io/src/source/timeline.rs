//! The order in which sequences come, sweep after sweep. It follows from the data and the options alone.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use cinetik_core::{Result, ensure, failed, try_reserve};
use rand_mt::Mt64;

use super::builder::{Options, Shuffle};
use crate::chunk::ChunkCache;
use crate::fork::Unforkable;
use crate::{Chunk, Deserializer, StreamInformation};

/// How many chunks of the next window are loaded while the present one is in use.
const CHUNKS_AHEAD: usize = 4;

/// Chunks that are in memory together, and the order of their sequences.
pub(super) struct Window {
    pub sweep: usize,
    /// Where the chunks begin in the sweep's order of chunks.
    pub first: usize,
    /// Each with its index in the deserializer.
    pub chunks: Vec<(usize, Arc<dyn Chunk>)>,
    pub entries: Vec<Entry>,
}

/// A sequence, or in frame mode one of its steps.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// Among the window's chunks.
    pub chunk: u32,
    pub sequence: u32,
    pub step: u32,
    /// What it counts towards a minibatch's size.
    pub samples: u32,
}

pub(super) struct Timeline {
    pub cache: Arc<ChunkCache>,
    pub options: Options,
    /// A sweep, and the order of its chunks.
    order: Option<(usize, Vec<u32>)>,
    /// Holding the result keeps the chunks in the cache.
    ahead: Option<Receiver<Vec<Arc<dyn Chunk>>>>,
}

impl Timeline {
    pub fn new(deserializer: Box<dyn Deserializer>, options: Options) -> Self {
        Self { cache: Arc::new(ChunkCache::new(deserializer)), options, order: None, ahead: None }
    }

    pub fn streams(&self) -> &[StreamInformation] {
        self.cache.deserializer.streams()
    }

    pub fn chunk_count(&self) -> usize {
        self.cache.deserializer.chunk_count()
    }

    pub fn seed(&self, sweep: usize) -> u64 {
        self.options.seed.wrapping_add(sweep as u64)
    }

    /// The sweep and first chunk of the window after `window`.
    pub fn after(&self, window: &Window) -> (usize, usize) {
        let end = window.first + window.chunks.len();
        if end == self.chunk_count() { (window.sweep + 1, 0) } else { (window.sweep, end) }
    }

    /// Loads the window that begins at place `first` in the order of `sweep`. Only a sweep's last can be empty.
    pub fn window(&mut self, sweep: usize, first: usize) -> Result<Window> {
        let (mut window, mut samples) = (Window { sweep, first, chunks: Vec::new(), entries: Vec::new() }, 0);
        for place in first..self.chunk_count() {
            let index = self.chunk_at(sweep, place);
            let chunk = self.cache.get(index)?;
            samples += self.add_entries(&mut window, &*chunk)?;
            window.chunks.push((index, chunk));
            let is_full = match self.options.shuffle {
                Shuffle::Off => true,
                Shuffle::Chunks(count) => window.chunks.len() >= count,
                Shuffle::Samples(count) => samples >= count,
            };
            if is_full && !window.entries.is_empty() {
                break;
            }
        }
        if first == 0 && window.entries.is_empty() {
            return Err(failed!("the data has no sequences"));
        }
        if self.options.shuffle != Shuffle::Off {
            // CNTK's own generator and exchanges, so that data of one chunk comes in the order that CNTK gives it.
            let (mut random, count) = (Mt64::new(self.seed(sweep) ^ (first as u64) << 32), window.entries.len());
            (0..count).for_each(|i| window.entries.swap(i, (random.next_u64() % count as u64) as usize));
        }
        self.load_ahead(self.after(&window));
        Ok(window)
    }

    /// Lists what `chunk` holds, and tells how many samples that is.
    fn add_entries(&self, window: &mut Window, chunk: &dyn Chunk) -> Result<usize> {
        let (streams, count, mut total) = (self.streams(), chunk.sequence_count(), 0);
        let defining = streams.iter().position(|stream| stream.defines_minibatch_size);
        for sequence in 0..count {
            let length = |stream| chunk.length(sequence, stream);
            let samples = defining.map_or_else(|| (0..streams.len()).map(length).max().unwrap_or(0), length);
            ensure!((1..=u32::MAX as usize).contains(&samples), "a sequence of {samples} samples cannot be read");
            if (self.options.frame_mode || self.options.truncation.is_some())
                && let Some(odd) = (0..streams.len()).find(|&stream| length(stream) != samples)
            {
                let key = chunk.key(sequence).map_or("a sequence".into(), |key| format!("sequence {key}"));
                return Err(failed!(
                    "frame mode and truncation need streams of equal lengths, but {key} has {samples} samples, and {} in stream '{}'",
                    length(odd),
                    streams[odd].name
                ));
            }
            let entry = Entry { chunk: window.chunks.len() as u32, sequence: sequence as u32, step: 0, samples: 1 };
            try_reserve(&mut window.entries, if self.options.frame_mode { samples } else { 1 })?;
            match self.options.frame_mode {
                true => window.entries.extend((0..samples as u32).map(|step| Entry { step, ..entry })),
                false => window.entries.push(Entry { samples: samples as u32, ..entry }),
            }
            total += samples;
        }
        Ok(total)
    }

    fn chunk_at(&mut self, sweep: usize, place: usize) -> usize {
        if self.options.shuffle == Shuffle::Off {
            return place;
        }
        let (seed, count) = (self.seed(sweep), self.chunk_count());
        self.order.take_if(|(cached, _)| *cached != sweep);
        let (_, order) = self.order.get_or_insert_with(|| {
            let (mut random, mut order) = (Mt64::new(!seed), (0..count as u32).collect::<Vec<_>>());
            (1..count).for_each(|i| order.swap(i, (random.next_u64() % (i as u64 + 1)) as usize));
            (sweep, order)
        });
        order[place] as usize
    }

    fn load_ahead(&mut self, (sweep, first): (usize, usize)) {
        let deserializer = &self.cache.deserializer;
        let is_worthwhile = deserializer.allows_prefetch() && !deserializer.decodes_on_read() && self.chunk_count() > 1;
        if !is_worthwhile || self.options.max_sweeps.is_some_and(|limit| sweep >= limit) {
            return;
        }
        let count = match self.options.shuffle {
            Shuffle::Chunks(count) => count.min(CHUNKS_AHEAD),
            Shuffle::Off | Shuffle::Samples(_) => 1,
        };
        let indices: Vec<_> =
            (first..self.chunk_count()).take(count).map(|place| self.chunk_at(sweep, place)).collect();
        let (cache, job, (sender, loaded)) = (self.cache.clone(), Unforkable::new(), sync_channel(1));
        let load = move || {
            // An error is dropped here, and met again when the chunk is needed.
            _ = sender.send(indices.into_iter().map_while(|index| cache.get(index).ok()).collect());
            drop((sender, job));
        };
        self.ahead = thread::Builder::new().name("cinetik-prefetch".into()).spawn(load).ok().map(|_| loaded);
    }
}
