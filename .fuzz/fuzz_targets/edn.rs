//! The EDN parser, on a value within a map and within a line of a text log.

#![no_main]

libfuzzer_sys::fuzz_target!(|value: &[u8]| {
    keelhaul_fuzz::survive(&[b"{:process 0 :type :invoke :f :write :value ", value, b"}"].concat());
    keelhaul_fuzz::survive(&[b"0 :invoke :read nil\n0 :ok :read ", value].concat());
});
