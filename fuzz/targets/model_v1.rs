#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| cinetik_fuzz::model::exercise(data));
