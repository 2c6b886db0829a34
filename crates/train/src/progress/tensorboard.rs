//! Event files for TensorBoard.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use cinetik_core::{Array, Error, Result, ensure, failed, invalid};
use cinetik_graph::{Function, Item, Variable};
use parking_lot::Mutex;
use prost::Message;
use rustc_hash::FxHashMap;

use super::events::{Entry, Event, Graph, Image, Node, Summary as Entries};
use super::{Cadence, Meters, Phase, ProgressWriter, Summary, Update};

/// A file of numbers, pictures and graphs that TensorBoard shows.
pub struct EventFile {
    path: PathBuf,
    out: BufWriter<File>,
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

impl EventFile {
    /// Starts a new file in `folder`, which is made if need be.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self> {
        static FILES: AtomicUsize = AtomicUsize::new(0);
        let (folder, count) = (folder.as_ref(), FILES.fetch_add(1, Ordering::Relaxed));
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let path = folder.join(format!("events.out.tfevents.{}.{}.{count}", now() as u64, std::process::id()));
        let mut file = Self { out: BufWriter::new(File::create_new(&path).map_err(Error::io(&path))?), path };
        file.append(Event { file_version: Some("brain.Event:2".into()), ..Default::default() })?;
        Ok(file)
    }

    pub fn write_value(&mut self, name: &str, value: f64, step: usize) -> Result<()> {
        self.append_entries(vec![Entry { tag: name.into(), simple_value: Some(value as f32), image: None }], step)
    }

    /// Writes pictures of shape (count, channels, height, width), with one, three or four channels from 0 to 255.
    pub fn write_images(&mut self, name: &str, images: &Array, step: usize) -> Result<()> {
        let shape = images.shape();
        let &[_, channels, height, width] = &shape[..] else {
            return Err(invalid!("pictures '{name}' have shape {shape}, not (count, channels, height, width)"));
        };
        let color = match channels {
            1 => png::ColorType::Grayscale,
            3 => png::ColorType::Rgb,
            4 => png::ColorType::Rgba,
            _ => return Err(invalid!("pictures '{name}' have {channels} channels, where 1, 3 or 4 would fit")),
        };
        ensure!(height * width > 0, "pictures '{name}' of shape {shape} have no pixels");
        let entry = |(index, planes): (usize, &[f32])| {
            // CNTK's readers give blue first.
            let plane = |channel: usize| if channels > 1 && channel < 3 { 2 - channel } else { channel };
            let level = |i: usize| planes[plane(i % channels) * height * width + i / channels].round() as u8;
            let mut png = Vec::new();
            let mut encoder = png::Encoder::new(&mut png, width as u32, height as u32);
            encoder.set_color(color);
            let pixels: Vec<u8> = (0..planes.len()).map(level).collect();
            let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
            written.map_err(|error| failed!("pictures '{name}': {error}"))?;
            let image = Image { height: height as i32, width: width as i32, channels: channels as i32, png };
            Ok(Entry { tag: format!("{name}/image/{index}"), simple_value: None, image: Some(image) })
        };
        let entries =
            images.values::<f32>()?.chunks(channels * height * width).enumerate().map(entry).collect::<Result<_>>()?;
        self.append_entries(entries, step)
    }

    /// Writes the layers of `model` and how they are connected.
    pub fn write_graph(&mut self, model: &Function) -> Result<()> {
        let items = model.search(0);
        let mut uses = FxHashMap::<String, usize>::default();
        items.iter().for_each(|item| *uses.entry(item.name()).or_default() += 1);
        let title = |item: &Item| {
            let uid = match item {
                Item::Function(function) => function.uid().into(),
                Item::Variable(variable) => variable.uid(),
            };
            match item.name() {
                name if name.is_empty() => uid,
                name if uses[&name] > 1 => format!("{name}_{uid}"),
                name => name,
            }
        };
        let source = |input: Variable| title(&input.owner().map_or(Item::Variable(input), Item::Function));
        let node = |item: &Item| match item {
            Item::Function(function) => {
                let inputs = function.operands().into_iter().map(source).collect();
                Node { name: title(item), op: function.op_name(), inputs }
            }
            Item::Variable(variable) => {
                Node { name: title(item), op: format!("{:?}", variable.kind()), inputs: vec![] }
            }
        };
        let graph = Graph { nodes: items.iter().rev().map(node).collect() };
        self.append(Event { graph: Some(graph.encode_to_vec()), ..Default::default() })
    }

    fn append_entries(&mut self, entries: Vec<Entry>, step: usize) -> Result<()> {
        self.append(Event { step: step as u64, summary: Some(Entries { entries }), ..Default::default() })
    }

    /// A record is a length and then that many bytes, each followed by its masked checksum. It is flushed at once,
    /// since TensorBoard follows the file as it grows.
    fn append(&mut self, event: Event) -> Result<()> {
        let bytes = Event { wall_time: now(), ..event }.encode_to_vec();
        let written = [&(bytes.len() as u64).to_le_bytes()[..], &bytes].into_iter().try_for_each(|part| {
            self.out.write_all(part)?;
            self.out.write_all(&crc32c::crc32c(part).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes())
        });
        written.and_then(|()| self.out.flush()).map_err(Error::io(&self.path))
    }

    /// Writes the means of an update, which came after `minibatches` in all, under CNTK's names.
    pub fn write_update(&mut self, update: &Update, minibatches: usize) -> Result<()> {
        self.write_value("minibatch/avg_loss", update.recent().mean_loss(), minibatches)?;
        self.write_value("minibatch/avg_metric", update.recent().mean_metric(), minibatches)
    }

    /// Writes the means of a summary, which came after `minibatches` of training in all, under CNTK's names.
    pub fn write_summary(&mut self, phase: Phase, summary: &Summary, minibatches: usize) -> Result<()> {
        let Summary { number, totals, .. } = *summary;
        match phase {
            Phase::Test if minibatches > 0 => {
                self.write_value("minibatch/test_avg_metric", totals.mean_metric(), minibatches)
            }
            Phase::Test => self.write_value("summary/test_avg_metric", totals.mean_metric(), number),
            Phase::Training => {
                self.write_value("summary/avg_loss", totals.mean_loss(), number)?;
                self.write_value("summary/avg_metric", totals.mean_metric(), number)
            }
        }
    }
}

/// Writes progress to an [`EventFile`].
pub struct TensorBoardWriter {
    file: Mutex<EventFile>,
    meters: Meters,
}

impl TensorBoardWriter {
    pub fn new(file: EventFile, training: Cadence) -> Self {
        Self { file: file.into(), meters: Meters::new(training, Cadence::Never) }
    }
}

impl ProgressWriter for TensorBoardWriter {
    fn meters(&self) -> &Meters {
        &self.meters
    }

    fn update(&self, _: Phase, update: &Update) -> Result<()> {
        self.file.lock().write_update(update, self.meters.minibatches(Phase::Training))
    }

    fn summary(&self, phase: Phase, summary: &Summary) -> Result<()> {
        self.file.lock().write_summary(phase, summary, self.meters.minibatches(Phase::Training))
    }
}
