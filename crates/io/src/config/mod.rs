//! Sources from a [`Dictionary`], with the keys of CNTK's composite reader.

mod deserializers;
mod transforms;

use cinetik_core::{Dictionary, DictionaryValue, Result, invalid};

pub use deserializers::deserializers_from_config;

use crate::{Builder, MinibatchSource, Shuffle};

/// As a limit in a configuration: none.
pub const INFINITELY_REPEAT: usize = usize::MAX;
/// As a limit of samples in a configuration: one sweep.
pub const FULL_DATA_SWEEP: usize = usize::MAX - 1;

impl MinibatchSource {
    /// A source from a list under `deserializers`, and the settings that [`Builder::configure`] knows.
    pub fn from_config(config: &Dictionary) -> Result<Self> {
        let mut deserializers = Vec::new();
        for own in config.required::<Vec<&Dictionary>>("deserializers")? {
            // What a deserializer does not set, such as `precision`, it takes from the whole.
            deserializers.extend(deserializers_from_config(
                &config.iter().chain(own.iter()).map(|(k, v)| (k, v.clone())).collect(),
            )?);
        }
        Builder::new(deserializers).configure(config)?.build()
    }
}

impl Builder {
    /// Applies `randomize`, `randomizationWindow`, `sampleBasedRandomizationWindow`, `randomizationSeed`, `maxSamples`
    /// (or `epochSize`), `maxSweeps`, `frameMode`, `truncationLength` and `maxErrors`.
    pub fn configure(self, config: &Dictionary) -> Result<Self> {
        let shuffle = match config.optional("randomizationWindow")? {
            _ if flag(config, "randomize")? == Some(false) => Shuffle::Off,
            Some(0) => Shuffle::Off,
            Some(samples) if flag(config, "sampleBasedRandomizationWindow")? == Some(true) => Shuffle::Samples(samples),
            window => window.map_or_else(Shuffle::default, Shuffle::Chunks),
        };
        let count = |key| config.optional::<usize>(key).map(Option::unwrap_or_default);
        let mut builder =
            self.shuffle(shuffle).seed(count("randomizationSeed")? as u64).max_errors(count("maxErrors")?);
        let limit = |key| config.optional(key).map(|limit| limit.filter(|&limit: &usize| limit != INFINITELY_REPEAT));
        builder = match (limit("maxSamples")?.or(limit("epochSize")?), limit("maxSweeps")?) {
            (None, None) => builder,
            (Some(FULL_DATA_SWEEP), None) => builder.max_sweeps(1),
            (Some(samples), None) => builder.max_samples(samples),
            (None, Some(sweeps)) => builder.max_sweeps(sweeps),
            (Some(samples), Some(sweeps)) => builder.max_samples(samples).max_sweeps(sweeps),
        };
        if flag(config, "frameMode")? == Some(true) {
            builder = builder.frame_mode();
        }
        Ok(match count("truncationLength")? {
            steps @ 1.. if flag(config, "truncated")? != Some(false) => builder.truncate(steps),
            _ => builder,
        })
    }
}

/// CNTK's configurations spell truth values as words too.
fn flag(config: &Dictionary, key: &str) -> Result<Option<bool>> {
    match config.get(key) {
        Some(DictionaryValue::String(_)) => choice(config, key, &[("true", true), ("false", false)]),
        _ => config.optional(key),
    }
}

/// What the word under `key` stands for. Case does not matter.
fn choice<T: Copy>(config: &Dictionary, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(word) = config.optional::<&str>(key)? else { return Ok(None) };
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    found.map(|&(_, value)| Some(value)).ok_or_else(|| invalid!("{key} is '{word}', which is none of {}", names()))
}

/// The entry `key`, which is a list, one item alone, or numbers with colons between.
fn items(config: &Dictionary, key: &str) -> Vec<DictionaryValue> {
    match config.get(key) {
        Some(DictionaryValue::Vector(items)) => items.clone(),
        Some(DictionaryValue::String(text)) => {
            let numbers = text.split(':').map(|word| word.trim().parse().map(DictionaryValue::Double));
            numbers.collect::<Result<_, _>>().unwrap_or_else(|_| vec![text.as_str().into()])
        }
        other => other.into_iter().cloned().collect(),
    }
}

/// The two numbers under `key`, where one stands for both.
fn pair(config: &Dictionary, key: &str) -> Result<Option<(f64, f64)>> {
    match items(config, key).iter().map(f64::try_from).collect::<Result<Vec<_>>>().as_deref() {
        Ok([]) => Ok(None),
        Ok(&[both]) => Ok(Some((both, both))),
        Ok(&[first, second]) => Ok(Some((first, second))),
        _ => Err(invalid!("{key} must be one number or two")),
    }
}

/// The same, for sizes.
fn size_pair(config: &Dictionary, key: &str) -> Result<Option<(usize, usize)>> {
    let size =
        |x: f64| (x >= 0.0 && x.fract() == 0.0).then_some(x as usize).ok_or_else(|| invalid!("{key} cannot be {x}"));
    pair(config, key)?.map(|(first, second)| Ok((size(first)?, size(second)?))).transpose()
}
