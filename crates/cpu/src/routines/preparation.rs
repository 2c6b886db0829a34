//! Work on weights that has to come before a routine, such as packing them, and that lasts while they do.

use cinetik_ir::plan::{Home, View};
use cinetik_kernels::{Kernels, Real, Span};
use rustc_hash::FxHashMap;

use crate::context::{Frame, Part};

/// A rearrangement of weights, which is made again only when they have changed.
pub trait Preparation<T: Real>: Send + Sync {
    /// The weights, and a name for what is done to them. Preparations that agree on both are made once.
    fn key(&self) -> (View, String);

    /// The number of elements in the result.
    fn size(&self, kernels: &(dyn Kernels<T> + 'static)) -> usize;

    fn make(&self, frame: &Frame<T>, out: Span<T>, part: Part);
}

/// A plan's preparations, laid out one after another.
#[derive(Default)]
pub struct Preparations<T: Real> {
    entries: Vec<Entry<T>>,
    known: FxHashMap<(View, String), usize>,
}

struct Entry<T> {
    preparation: Box<dyn Preparation<T>>,
    source: usize,
    offset: usize,
    size: usize,
}

impl<T: Real> Preparations<T> {
    pub fn add(&mut self, preparation: Box<dyn Preparation<T>>, kernels: &(dyn Kernels<T> + 'static)) -> usize {
        let offset = self.size() as usize;
        *self.known.entry(preparation.key()).or_insert_with_key(|(view, _)| {
            let size = preparation.size(kernels).next_multiple_of(Home::ALIGNMENT);
            self.entries.push(Entry { preparation, source: view.buffer, offset, size });
            self.entries.len() - 1
        })
    }

    /// The plain packing of these weights for products.
    pub fn packed(&self, weights: &View) -> Option<usize> {
        self.known.get(&(weights.clone(), String::new())).copied()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The elements of all together.
    pub fn size(&self) -> u128 {
        self.entries.last().map_or(0, |last| last.offset as u128 + last.size as u128)
    }

    pub fn offset(&self, index: usize) -> usize {
        self.entries[index].offset
    }

    pub fn source(&self, index: usize) -> usize {
        self.entries[index].source
    }

    /// The buffer that each is made from.
    pub fn sources(&self) -> impl Iterator<Item = usize> + '_ {
        self.entries.iter().map(|entry| entry.source)
    }

    pub fn cycles(&self, index: usize) -> f64 {
        self.entries[index].size as f64 / 2.0
    }

    pub fn make(&self, index: usize, frame: &Frame<T>, memory: Span<T>, part: Part) {
        let entry = &self.entries[index];
        entry.preparation.make(frame, memory.skip(entry.offset).take(entry.size), part);
    }
}
