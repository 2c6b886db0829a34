//! A byte of settings, then the text.
#![no_main]

use cinetik::prelude::*;
use cinetik_fuzz::{file, reader};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&settings, text)) = data.split_first() else { return };
    let data_type = if settings & 32 == 0 { DataType::Float32 } else { DataType::Float64 };
    let streams = [
        StreamInformation::dense("tags", 2).data_type(data_type),
        StreamInformation::sparse("words", 6).data_type(data_type),
        StreamInformation::dense("pixels", 40),
    ];
    let streams = streams.into_iter().take(if settings & 64 == 0 { 2 } else { 3 });
    let chunk_bytes = if settings & 128 == 0 { 1 << 20 } else { 24 };
    let opened = CtfDeserializer::open(file("data.ctf", text), streams).and_then(|it| it.chunk_bytes(chunk_bytes));
    reader::exercise(settings, opened.map(MinibatchSource::builder));
});
