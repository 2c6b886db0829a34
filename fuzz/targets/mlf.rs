//! A byte of settings, the labels as text or in binary, and perhaps a list of states.
#![no_main]

use cinetik::io::{MinibatchSource, MlfDeserializer, StreamInformation};
use cinetik_fuzz::{file, parts, reader};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&settings, files)) = data.split_first() else { return };
    let ([labels, states], stream) = (parts(files), StreamInformation::sparse("y", 3));
    let (paths, states) = ([file("labels.mlf", labels)], (!states.is_empty()).then(|| file("states", states)));
    let opened = if labels.starts_with(b"MLF") {
        MlfDeserializer::open_binary(&paths, stream)
    } else {
        MlfDeserializer::open(&paths, states.as_deref(), stream)
    };
    reader::exercise(settings, opened.map(MlfDeserializer::phone_boundaries).map(MinibatchSource::builder));
});
