#![no_main]

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    howdah_fuzz::check_splits("in", "SequenceFileInputFormat", content);
});
