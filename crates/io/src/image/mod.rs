//! Images, and the transforms that prepare them for a network.
//!
//! A sample has shape (channels, height, width), in the order blue, green, red, with values from 0 to 255.

mod color;
mod crop;
mod list;
mod mean;
mod picture;
mod scale;
mod transform;

use std::path::Path;
use std::sync::Arc;

use cinetik_core::{DataType, Result, Shape};

pub use color::Color;
pub use crop::{Crop, Extent, Placement};
pub use mean::Mean;
pub use scale::{Fit, Interpolation, Scale};
pub use transform::Transform;

use self::list::List;
use self::picture::Picture;
use crate::{Chunk, Deserializer, Key, Samples, Selection, StreamInformation};

/// Reads images and their labels. JPEG, PNG, BMP and PNM are decoded.
///
/// Each image is a chunk, so shuffling spans the whole list while only a few minibatches are in memory.
#[derive(Clone)]
pub struct ImageDeserializer {
    list: Arc<List>,
    streams: Vec<StreamInformation>,
    /// For each stream of images its transforms, and `None` for one of labels.
    pipelines: Arc<Vec<Option<Vec<Transform>>>>,
    is_grayscale: bool,
}

impl ImageDeserializer {
    /// Opens a map file, whose lines are an optional key, a path and a label, with tabs between.
    ///
    /// A path may begin with `...` for the map's folder, and `photos.zip@/cat.jpg` names a file in an archive.
    pub fn open(map: impl AsRef<Path>) -> Result<Self> {
        List::of_paths(map.as_ref()).map(Self::new)
    }

    /// Opens a file whose lines are an optional key, a label and an image in base64, with tabs between.
    pub fn open_base64(path: impl AsRef<Path>) -> Result<Self> {
        List::of_base64(path.as_ref()).map(Self::new)
    }

    fn new(list: List) -> Self {
        Self { list: Arc::new(list), streams: Vec::new(), pipelines: Arc::default(), is_grayscale: false }
    }

    /// Adds a stream of the images, each passed through `transforms`.
    pub fn images(mut self, name: impl Into<String>, transforms: impl IntoIterator<Item = Transform>) -> Result<Self> {
        let (name, transforms): (_, Vec<_>) = (name.into(), transforms.into_iter().collect());
        transforms
            .iter()
            .try_for_each(Transform::check)
            .map_err(|error| error.within(format_args!("stream '{name}'")))?;
        let shape = transforms.iter().fold([Shape::FREE; 3], |shape, transform| transform.shape_after(shape));
        self.streams.push(StreamInformation::dense(name, shape));
        Arc::make_mut(&mut self.pipelines).push(Some(transforms));
        Ok(self)
    }

    /// Adds a sparse stream of the labels, one-hot among `classes`.
    pub fn labels(mut self, name: impl Into<String>, classes: usize) -> Result<Self> {
        let stream = StreamInformation::sparse(name, classes);
        self.list.check_labels(&stream)?;
        self.streams.push(stream);
        Arc::make_mut(&mut self.pipelines).push(None);
        Ok(self)
    }

    /// Decodes to one channel instead of three.
    pub fn grayscale(self) -> Self {
        Self { is_grayscale: true, ..self }
    }

    /// Delivers the streams added so far in `data_type`.
    pub fn data_type(mut self, data_type: DataType) -> Self {
        self.streams.iter_mut().for_each(|stream| stream.data_type = data_type);
        self
    }
}

impl Deserializer for ImageDeserializer {
    fn streams(&self) -> &[StreamInformation] {
        &self.streams
    }

    fn chunk_count(&self) -> usize {
        self.list.entries.len()
    }

    fn chunk(&self, index: usize) -> Result<Arc<dyn Chunk>> {
        let (list, pipelines) = (self.list.clone(), self.pipelines.clone());
        Ok(Arc::new(Views { list, pipelines, index, is_grayscale: self.is_grayscale }))
    }

    fn decodes_on_read(&self) -> bool {
        true
    }
}

/// One image, not yet decoded. It is one sequence for each view that its transforms take.
struct Views {
    list: Arc<List>,
    pipelines: Arc<Vec<Option<Vec<Transform>>>>,
    index: usize,
    is_grayscale: bool,
}

impl Chunk for Views {
    fn sequence_count(&self) -> usize {
        self.pipelines.iter().flatten().flatten().map(Transform::views).max().unwrap_or(1)
    }

    fn length(&self, _sequence: usize, _stream: usize) -> usize {
        1
    }

    fn key(&self, _sequence: usize) -> Option<Key> {
        Some(self.list.entries[self.index].key.clone().unwrap_or(Key::Number(self.index as u64)))
    }

    fn read(&self, Selection { sequence: view, stream, seed, .. }: Selection, out: &mut Samples) -> Result<()> {
        let entry = &self.list.entries[self.index];
        let Some(transforms) = &self.pipelines[stream] else {
            return out.push_sparse(&[entry.label.unwrap_or_default() as u32], &[1u8]);
        };
        let bytes = self.list.load(entry)?;
        let picture = Picture::decode(&bytes, self.is_grayscale).map_err(|cause| self.list.fault(entry, cause))?;
        transform::apply_all(transforms, picture, view, seed).write(out)
    }
}
