use std::sync::Arc;

use cinetik_core::Result;
use parking_lot::Mutex;

/// Keeps what was used most recently.
pub(super) struct Recent<K, V> {
    entries: Mutex<Vec<(K, Arc<V>)>>,
    capacity: usize,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self::new(64)
    }
}

impl<K, V> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: Mutex::default(), capacity }
    }

    /// The entry that `count` others have been used after.
    pub fn behind(&self, count: usize) -> Option<Arc<V>> {
        self.entries.lock().get(count).map(|(_, value)| value.clone())
    }

    /// The entry whose key `matches`, or else a new one. No lock is held while that is made.
    pub fn get(&self, matches: impl Fn(&K) -> bool, make: impl FnOnce() -> Result<(K, V)>) -> Result<Arc<V>> {
        let find = |entries: &mut Vec<(K, Arc<V>)>| {
            let index = entries.iter().position(|(key, _)| matches(key))?;
            entries[..=index].rotate_right(1);
            Some(entries[0].1.clone())
        };
        if let Some(found) = find(&mut self.entries.lock()) {
            return Ok(found);
        }
        let (key, value) = make()?;
        let (value, mut entries) = (Arc::new(value), self.entries.lock());
        if let Some(found) = find(&mut entries) {
            return Ok(found);
        }
        entries.insert(0, (key, value.clone()));
        let evicted = (entries.len() > self.capacity).then(|| entries.pop());
        drop((entries, evicted));
        Ok(value)
    }
}
