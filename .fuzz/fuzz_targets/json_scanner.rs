//! The quick JSON scanner must read exactly what the full parser does.

#![no_main]

use keelhaul_fuzz::survive;

libfuzzer_sys::fuzz_target!(|rest: &[u8]| {
    // Both are JSON, but the scanner declines the tab.
    let [quick, full] = [&b"{\"process\":0,"[..], b"{\"process\":0\t,"].map(|start| {
        let call = b"{\"process\":0,\"type\":\"invoke\",\"f\":\"cas\",\"value\":[1,2]}\n";
        [survive(&[start, rest].concat()), survive(&[call, start, rest].concat())]
    });
    assert_eq!(quick, full);
});
