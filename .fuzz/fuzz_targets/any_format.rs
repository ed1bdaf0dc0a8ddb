//! Every reader, as the content selects it.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    keelhaul_fuzz::survive(bytes);
});
