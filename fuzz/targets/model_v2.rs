#![no_main]

use cinetik_fuzz::{model, protobuf};

libfuzzer_sys::fuzz_target!(|data: &[u8]| model::exercise(data));
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    protobuf::mutate(data, size, max, seed)
});
