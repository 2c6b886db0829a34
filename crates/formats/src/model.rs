//! Loading and saving a model, whatever its format.

use std::path::Path;
use std::str::FromStr;

use cinetik_core::{Dictionary, Error, Result, failed, invalid};
use cinetik_graph::{Function, Variable};

use crate::source::{Source, parse_bytes, parse_file};
use crate::{dictionary, onnx, v1, v2, weights};

/// The formats that a model can be saved in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cntk,
    /// For feed-forward networks only.
    CntkV1,
    Onnx(onnx::Weights),
    /// The weights without the graph.
    Safetensors,
}

impl Format {
    pub const NAMES: [(&str, Self); 5] = [
        ("cntk", Self::Cntk),
        ("cntk-v1", Self::CntkV1),
        ("onnx", Self::Onnx(onnx::Weights::Inside)),
        ("onnx-external", Self::Onnx(onnx::Weights::External)),
        ("safetensors", Self::Safetensors),
    ];

    /// The format whose name is the extension of `path`, or else the native one.
    pub fn of(path: &Path) -> Self {
        path.extension().and_then(|extension| extension.to_str()?.parse().ok()).unwrap_or(Self::Cntk)
    }

    /// Replaces the file at `path` atomically.
    pub fn save(self, model: &Function, path: impl AsRef<Path>) -> Result<()> {
        match self {
            Self::Cntk => save(model, path),
            Self::CntkV1 => v1::save(model, path),
            Self::Onnx(weights) => onnx::save(model, path, weights),
            Self::Safetensors => weights::save(model, path),
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::NAMES.iter().find(|known| known.0.eq_ignore_ascii_case(name)).map(|known| known.1);
        found.ok_or_else(|| invalid!("format '{name}' is none of {}", Self::NAMES.map(|known| known.0).join(", ")))
    }
}

/// Makes a user function again from what it serialised, its inputs and its name.
pub type UserFactory<'a> = &'a (dyn Fn(&Dictionary, Vec<Variable>, &str) -> Result<Function> + Sync);

/// What a load may need besides the file.
#[derive(Clone)]
pub struct Loader<'a> {
    /// A file never names code to run: only this makes user functions.
    pub user_functions: UserFactory<'a>,
    /// Sizes for named dimensions of an ONNX model's inputs, which are otherwise free.
    pub dimensions: Vec<(String, usize)>,
}

impl Default for Loader<'_> {
    fn default() -> Self {
        Self { user_functions: &no_user_functions, dimensions: Vec::new() }
    }
}

fn no_user_functions(state: &Dictionary, _: Vec<Variable>, _: &str) -> Result<Function> {
    let op_name = state.optional::<&str>("op_name")?.unwrap_or_default();
    Err(failed!("it has user function '{op_name}', which this program does not define"))
}

impl Loader<'_> {
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Function> {
        parse_file(path.as_ref(), |source| self.read(source, path.as_ref().parent()))
    }

    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Function> {
        parse_bytes(bytes, |source| self.read(source, None))
    }

    fn read(&self, source: &mut Source, folder: Option<&Path>) -> Result<Function> {
        if onnx::is_onnx(source)? {
            return onnx::read(source, &self.dimensions, folder);
        }
        if source.starts_with(v1::MAGIC)? {
            return v1::read(source);
        }
        v2::from_dictionary(&dictionary::read(source)?, self.user_functions)
    }
}

/// Opens a model that has no user functions.
pub fn load(path: impl AsRef<Path>) -> Result<Function> {
    Loader::default().load(path)
}

pub fn from_bytes(bytes: &[u8]) -> Result<Function> {
    Loader::default().load_bytes(bytes)
}

/// Saves `model` as CNTK 2.7 does, atomically.
pub fn save(model: &Function, path: impl AsRef<Path>) -> Result<()> {
    dictionary::save(&v2::to_dictionary(model)?, path)
}

pub fn to_bytes(model: &Function) -> Result<Vec<u8>> {
    dictionary::to_bytes(&v2::to_dictionary(model)?)
}

/// Gives the parameters and constants of `model` the values that they have in a model or `.safetensors` file.
/// A failure changes nothing.
pub fn restore(model: &Function, path: impl AsRef<Path>) -> Result<()> {
    if Format::of(path.as_ref()) == Format::Safetensors {
        return weights::restore(model, path);
    }
    v2::Restoration::from_file(model, path)?.apply()
}
