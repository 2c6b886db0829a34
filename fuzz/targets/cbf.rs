//! A byte of settings, then the file.
#![no_main]

use cinetik::io::{CbfDeserializer, MinibatchSource};
use cinetik_fuzz::{file, reader};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&settings, bytes)) = data.split_first() else { return };
    reader::exercise(settings, CbfDeserializer::open(file("data.cbf", bytes)).map(MinibatchSource::builder));
});
