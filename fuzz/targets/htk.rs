//! A byte of settings, the script, and the archive `.../a`.
#![no_main]

use cinetik::io::{HtkDeserializer, MinibatchSource, StreamInformation};
use cinetik_fuzz::{file, parts, reader};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&settings, files)) = data.split_first() else { return };
    let [script, archive] = parts(files);
    file("a", archive);
    let stream = StreamInformation::dense("x", if settings & 32 == 0 { 2 } else { 6 });
    reader::exercise(settings, HtkDeserializer::open(file("list.scp", script), stream).map(MinibatchSource::builder));
});
