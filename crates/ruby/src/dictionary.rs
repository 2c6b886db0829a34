//! Dictionaries, as pairs of a key and a value. A value is a pair of its `DictionaryValue::Type` and its contents.

use std::path::PathBuf;

use cinetik_core::{Dictionary, DictionaryValue, invalid};
use cinetik_formats::dictionary;
use magnus::Value;

use crate::convert::{FromRuby, converts};
use crate::define::{Modules, methods};
use crate::error::Result;
use crate::lock::compute;

macro_rules! tagged {
    ($($tag:literal $variant:ident),+) => {
        converts! {
            DictionaryValue: |object| match <(usize, Value)>::from_ruby(object)? {
                (0, _) => Self::None,
                (4, number) => Self::Float(f64::from_ruby(number)? as f32),
                $(($tag, contents) => Self::$variant(FromRuby::from_ruby(contents)?),)+
                (tag, _) => Err(invalid!("{tag} is not the type of a DictionaryValue"))?,
            }, |value| match value {
                Self::None => (0, ()).to_ruby()?,
                Self::Float(number) => (4, f64::from(number)).to_ruby()?,
                $(Self::$variant(contents) => ($tag, contents).to_ruby()?,)+
            };
        }
    };
}

tagged!(1 Bool, 2 Int, 3 Size, 5 Double, 6 String, 7 Shape, 8 Axis, 9 Vector, 10 Dictionary, 11 Array);

converts! {
    Dictionary: |object| Vec::<(String, DictionaryValue)>::from_ruby(object)?.into_iter().collect(),
        |entries| entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect::<Vec<_>>().to_ruby()?;
}

pub fn define(modules: Modules) -> Result<()> {
    methods! { self in modules.native;
        load_dictionary(path: PathBuf) => compute(|| dictionary::load(path))?,
        save_dictionary(entries: Dictionary, path: PathBuf) => compute(|| dictionary::save(&entries, path))?,
    }
    Ok(())
}
