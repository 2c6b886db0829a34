use std::collections::HashMap;
use std::sync::{Arc, Weak};

use cinetik_core::Result;
use parking_lot::Mutex;

use crate::{Chunk, Deserializer};

/// Loads a chunk only if nothing holds it already. It keeps none alive itself.
pub(crate) struct ChunkCache {
    pub deserializer: Box<dyn Deserializer>,
    loaded: Mutex<HashMap<usize, Weak<dyn Chunk>>>,
}

impl ChunkCache {
    pub fn new(deserializer: Box<dyn Deserializer>) -> Self {
        Self { deserializer, loaded: Mutex::default() }
    }

    /// Never call this from the pool: a thread that holds the lock may be waiting for the pool's work.
    pub fn get(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        let mut loaded = self.loaded.lock();
        if let Some(chunk) = loaded.get(&index).and_then(Weak::upgrade) {
            return Ok(chunk);
        }
        let chunk = self.deserializer.chunk(index)?;
        if loaded.len() == loaded.capacity() {
            loaded.retain(|_, chunk| chunk.strong_count() > 0);
        }
        loaded.insert(index, Arc::downgrade(&chunk));
        Ok(chunk)
    }
}
