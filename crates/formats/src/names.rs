use std::collections::HashMap;

/// Hands out names, each once.
#[derive(Default)]
pub(crate) struct Names {
    /// How often each was asked for again.
    repeats: HashMap<String, usize>,
}

impl Names {
    /// `wanted` or, if that is taken, `wanted_1`, `wanted_2` and so on.
    pub fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_string();
        while self.repeats.contains_key(&name) {
            let repeats = self.repeats.entry(wanted.into()).or_default();
            *repeats += 1;
            name = format!("{wanted}_{repeats}");
        }
        self.repeats.insert(name.clone(), 0);
        name
    }
}
