//! Several deserializers as one.

use std::collections::HashMap;
use std::sync::Arc;

use cinetik_core::{Result, failed};
use parking_lot::Mutex;

use crate::chunk::ChunkCache;
use crate::fault::warn;
use crate::{Chunk, Deserializer, Key, Samples, Selection, StreamInformation};

/// How many chunks of a joined deserializer stay loaded when no window needs them. Neighbouring windows often do.
const CHUNKS_KEPT: usize = 4;

/// The chunks of the first deserializer, with each sequence completed by those of the same key in the others.
pub(super) struct Join {
    first: Box<dyn Deserializer>,
    /// The number of sequences before each chunk of `first`.
    starts: Vec<usize>,
    others: Vec<Other>,
    streams: Vec<StreamInformation>,
    origins: Arc<[Origin]>,
}

/// Where a stream comes from.
#[derive(Clone, Copy)]
struct Origin {
    deserializer: usize,
    stream: usize,
    broadcasts: bool,
}

struct Other {
    cache: ChunkCache,
    /// The chunk of each key, and its sequence there.
    places: HashMap<Key, (usize, usize)>,
    recent: Mutex<Vec<Arc<dyn Chunk>>>,
}

fn key_of(chunk: &dyn Chunk, chunk_start: usize, sequence: usize) -> Key {
    chunk.key(sequence).unwrap_or(Key::Number((chunk_start + sequence) as u64))
}

fn names(deserializer: &dyn Deserializer) -> String {
    deserializer.streams().iter().map(|stream| format!("'{}'", stream.name)).collect::<Vec<_>>().join(", ")
}

impl Other {
    fn new(deserializer: Box<dyn Deserializer>) -> Result<Self> {
        let mut places = HashMap::new();
        for index in 0..deserializer.chunk_count() {
            let (keys, start) = (deserializer.keys(index)?, places.len());
            for (sequence, key) in keys.into_iter().enumerate() {
                let key = key.unwrap_or(Key::Number((start + sequence) as u64));
                if places.insert(key.clone(), (index, sequence)).is_some() {
                    return Err(failed!("streams {} have two sequences with the key {key}", names(&*deserializer)));
                }
            }
        }
        Ok(Self { cache: ChunkCache::new(deserializer), places, recent: Mutex::default() })
    }

    fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        let (chunk, mut recent) = (self.cache.get(index)?, self.recent.lock());
        if !recent.iter().any(|kept| Arc::ptr_eq(kept, &chunk)) {
            recent.insert(0, chunk.clone());
            recent.truncate(CHUNKS_KEPT);
        }
        Ok(chunk)
    }
}

impl Join {
    /// Goes through all the data once, to find the keys.
    pub fn new(mut deserializers: Vec<Box<dyn Deserializer>>) -> Result<Self> {
        let streams = deserializers.iter().flat_map(|one| one.streams().to_vec()).collect();
        let origins = deserializers.iter().enumerate().flat_map(|(deserializer, one)| {
            (0..one.streams().len()).map(move |stream| Origin { deserializer, stream, broadcasts: one.broadcasts() })
        });
        let origins = origins.collect();
        let first = deserializers.remove(0);
        let others = deserializers.into_iter().map(Other::new).collect::<Result<Vec<_>>>()?;
        let (mut starts, mut total, mut unmatched, mut example) = (Vec::new(), 0, 0, None);
        for index in 0..first.chunk_count() {
            starts.push(total);
            for key in first.keys(index)? {
                let key = key.unwrap_or(Key::Number(total as u64));
                total += 1;
                if let Some(other) = others.iter().find(|other| !other.places.contains_key(&key)) {
                    unmatched += 1;
                    example.get_or_insert_with(|| {
                        format!("streams {} lack the key {key}", names(&*other.cache.deserializer))
                    });
                }
            }
        }
        match example {
            Some(example) if unmatched == total => {
                return Err(failed!("no sequence is in all deserializers: {example}"));
            }
            Some(example) => warn(format_args!(
                "{unmatched} of {total} sequences are not in all deserializers and are skipped; first, {example}"
            )),
            None => {}
        }
        for other in others.iter().filter(|other| other.places.len() > total) {
            let (count, names) = (other.places.len(), names(&*other.cache.deserializer));
            warn(format_args!(
                "streams {names} have {count} sequences, but only the first deserializer's {total} are read"
            ));
        }
        Ok(Self { first, starts, others, streams, origins })
    }

    fn all(&self) -> impl Iterator<Item = &dyn Deserializer> {
        [&*self.first].into_iter().chain(self.others.iter().map(|other| &*other.cache.deserializer))
    }
}

impl Deserializer for Join {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn chunk_count(&self) -> usize {
        self.starts.len()
    }

    fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        let (first, mut parts, mut keys) = (self.first.chunk(index)?, Vec::new(), Vec::new());
        for sequence in 0..first.sequence_count() {
            let key = key_of(&*first, self.starts[index], sequence);
            let places = self.others.iter().map(|other| other.places.get(&key).map(|place| (other, *place)));
            let Some(places) = places.collect::<Option<Vec<_>>>() else { continue };
            parts.push((first.clone(), sequence));
            for (other, (index, sequence)) in places {
                let chunk = other.chunk(index)?;
                if sequence >= chunk.sequence_count() {
                    return Err(failed!("chunk {index} of streams {} has changed", names(&*other.cache.deserializer)));
                }
                parts.push((chunk, sequence));
            }
            keys.push(key);
        }
        Ok(Arc::new(Joined { parts, keys, deserializers: self.others.len() + 1, origins: self.origins.clone() }))
    }

    fn allows_prefetch(&self) -> bool {
        self.all().all(Deserializer::allows_prefetch)
    }

    fn decodes_on_read(&self) -> bool {
        self.all().any(Deserializer::decodes_on_read)
    }
}

struct Joined {
    /// For each sequence and then each deserializer, a chunk and a sequence of it.
    parts: Vec<(Arc<dyn Chunk>, usize)>,
    keys: Vec<Key>,
    deserializers: usize,
    origins: Arc<[Origin]>,
}

impl Joined {
    fn find(&self, sequence: usize, stream: usize) -> (&dyn Chunk, usize, usize) {
        let Origin { deserializer, stream, .. } = self.origins[stream];
        let (chunk, sequence) = &self.parts[sequence * self.deserializers + deserializer];
        (&**chunk, *sequence, stream)
    }
}

impl Chunk for Joined {
    fn sequence_count(&self) -> usize {
        self.keys.len()
    }

    fn length(&self, sequence: usize, stream: usize) -> usize {
        let (chunk, sequence, stream) = self.find(sequence, if self.origins[stream].broadcasts { 0 } else { stream });
        chunk.length(sequence, stream)
    }

    fn key(&self, sequence: usize) -> Option<Key> {
        Some(self.keys[sequence].clone())
    }

    fn read(&self, mut selection: Selection, out: &mut Samples) -> Result<()> {
        let (chunk, sequence, stream) = self.find(selection.sequence, selection.stream);
        if self.origins[selection.stream].broadcasts {
            let only = Selection { sequence, stream, steps: 0..1, ..selection };
            return selection.steps.try_for_each(|_| chunk.read(only.clone(), out));
        }
        chunk.read(Selection { sequence, stream, ..selection }, out)
    }
}
