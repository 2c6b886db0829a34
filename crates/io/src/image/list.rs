//! The list of a data set's images, and where their bytes are.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use cinetik_core::{Error, Result};
use parking_lot::Mutex;
use zip::ZipArchive;

use crate::fault::{in_file, in_line, quoted};
use crate::file::{DataFile, natural, unquoted};
use crate::{Key, StreamInformation};

const MAX_IMAGE_BYTES: u64 = 1 << 30;

pub(super) struct List {
    file: DataFile,
    pub entries: Vec<Entry>,
    archives: Mutex<HashMap<PathBuf, ZipArchive<BufReader<File>>>>,
}

pub(super) struct Entry {
    pub key: Option<Key>,
    pub label: Option<u64>,
    line: usize,
    place: Place,
}

enum Place {
    /// As the map spells it.
    Listed(Box<str>),
    /// The last column of the line at these bytes.
    Base64(Range<u64>),
}

fn columns(line: &str) -> Vec<&str> {
    line.split('\t').map(|column| unquoted(column.trim())).filter(|column| !column.is_empty()).collect()
}

fn parse_label(text: &str) -> Result<u64, String> {
    natural(text).ok_or_else(|| format!("the label {} is not a whole number from 0 up", quoted(text.as_bytes())))
}

impl List {
    pub fn of_paths(map: &Path) -> Result<Self> {
        Self::read(map, |text, _| {
            let (key, path, label) = match columns(text)[..] {
                [key, path, label] => (Some(key), path, Some(label)),
                [path, label] => (None, path, Some(label)),
                [only] => match only.rsplit_once(' ').filter(|(_, label)| natural(label).is_some()) {
                    Some((path, label)) => (None, unquoted(path.trim_end()), Some(label)),
                    None => (None, only, None),
                },
                _ => return Err("expected an optional key, a path and a label, with tabs between".into()),
            };
            Ok((key.map(Key::from), label.map(parse_label).transpose()?, Place::Listed(path.into())))
        })
    }

    pub fn of_base64(path: &Path) -> Result<Self> {
        Self::read(path, |text, bytes| match columns(text)[..] {
            [key, label, _] => Ok((Some(key.into()), Some(parse_label(label)?), Place::Base64(bytes))),
            [label, _] => Ok((None, Some(parse_label(label)?), Place::Base64(bytes))),
            _ => Err("expected an optional key, a label and an image in base64, with tabs between".into()),
        })
    }

    fn read(
        path: &Path,
        parse: impl Fn(&str, Range<u64>) -> Result<(Option<Key>, Option<u64>, Place), String>,
    ) -> Result<Self> {
        let (file, mut entries) = (DataFile::open(path)?, Vec::new());
        file.each_line(|text, line| {
            let (key, label, place) = parse(text, line.bytes.clone())?;
            entries.push(Entry { key, label, line: line.number, place });
            Ok(())
        })?;
        if entries.is_empty() {
            return Err(in_file(path, "lists no images"));
        }
        Ok(Self { file, entries, archives: Mutex::default() })
    }

    pub fn check_labels(&self, stream: &StreamInformation) -> Result<()> {
        let classes = stream.width()?;
        let Some(entry) = self.entries.iter().find(|entry| entry.label.is_none_or(|label| label >= classes as u64))
        else {
            return Ok(());
        };
        let cause = match entry.label {
            Some(label) => format!("label {label} is out of range for size {classes}"),
            None => "no label follows the path; a tab must stand between them".into(),
        };
        Err(in_line(&self.file.path, entry.line, format_args!("stream '{}': {cause}", stream.name)))
    }

    /// An error that names the image and the line that lists it.
    pub fn fault(&self, entry: &Entry, cause: impl Display) -> Error {
        match &entry.place {
            Place::Listed(path) => in_line(&self.file.path, entry.line, format_args!("image '{path}': {cause}")),
            Place::Base64(_) => in_line(&self.file.path, entry.line, format_args!("image: {cause}")),
        }
    }

    /// The bytes of the image's file.
    pub fn load(&self, entry: &Entry) -> Result<Vec<u8>> {
        let loaded = match &entry.place {
            Place::Listed(listed) => match listed.replace('\\', "/").split_once("@/") {
                Some((archive, name)) if !self.file.resolve(&format!("{archive}@")).is_dir() => {
                    self.unzip(self.file.resolve(archive), name)
                }
                _ => self.read_file(&self.file.resolve(listed)),
            },
            Place::Base64(bytes) => self.unbase64(bytes.clone()),
        };
        loaded.map_err(|cause| self.fault(entry, cause))
    }

    fn read_file(&self, path: &Path) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        match DataFile::open(path) {
            Ok(file) => Ok(file.read(0..file.size.min(MAX_IMAGE_BYTES))?),
            Err(error) if path.is_relative() && self.file.path.with_file_name(path).is_file() => {
                Err(format!("{error}; a path counts from the working directory unless it begins with '.../'").into())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn unzip(&self, path: PathBuf, name: &str) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        use std::collections::hash_map::Entry::{Occupied, Vacant};
        let (mut archives, mut bytes) = (self.archives.lock(), Vec::new());
        let archive = match archives.entry(path) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => {
                let archive = ZipArchive::new(BufReader::new(DataFile::open(new.key())?.into_file()))?;
                new.insert(archive)
            }
        };
        archive.by_name(name)?.take(MAX_IMAGE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn unbase64(&self, line: Range<u64>) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let line = String::from_utf8(self.file.read(line)?)?;
        let text = columns(&line).pop().unwrap_or_default();
        Ok(STANDARD_PAD_INDIFFERENT.decode(text).map_err(|error| format!("the text is not base64: {error}"))?)
    }
}
