//! Loading a model of any format, and saving one in the native format.

use std::path::Path;

use cinetik_core::{Dictionary, Result, failed};
use cinetik_graph::{Function, Variable};

use crate::source::{Source, parse_bytes, parse_file};
use crate::{dictionary, v1, v2};

/// Makes a user function again from what it serialised, its inputs and its name.
pub type UserFactory<'a> = &'a (dyn Fn(&Dictionary, Vec<Variable>, &str) -> Result<Function> + Sync);

/// What a load may need besides the file.
#[derive(Clone)]
pub struct Loader<'a> {
    /// A file never names code to run: only this makes user functions.
    pub user_functions: UserFactory<'a>,
}

impl Default for Loader<'_> {
    fn default() -> Self {
        Self { user_functions: &no_user_functions }
    }
}

fn no_user_functions(state: &Dictionary, _: Vec<Variable>, _: &str) -> Result<Function> {
    let op_name = state.optional::<&str>("op_name")?.unwrap_or_default();
    Err(failed!("it has user function '{op_name}', which this program does not define"))
}

impl Loader<'_> {
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Function> {
        parse_file(path.as_ref(), |source| self.read(source))
    }

    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Function> {
        parse_bytes(bytes, |source| self.read(source))
    }

    fn read(&self, source: &mut Source) -> Result<Function> {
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

/// Gives the parameters and constants of `model` the values that they have in a file. A failure changes nothing.
pub fn restore(model: &Function, path: impl AsRef<Path>) -> Result<()> {
    v2::Restoration::from_file(model, path)?.apply()
}
