//! Tells the format of a history from its first bytes.

use super::pairing::Pairing;
use super::source::Source;
use super::{ReadError, edn, json, log};

pub(super) fn read(source: &mut Source, pairing: &mut Pairing) -> Result<(), ReadError> {
    source.next_token()?;
    // The first record may begin at the very end of the bytes at hand.
    source.extend()?;
    let mut tokens = source.bytes().iter().filter(|byte| !byte.is_ascii_whitespace());
    let start: Vec<_> = tokens.by_ref().take(3).copied().collect();
    let start = start.strip_prefix(b"[").unwrap_or(&start);
    match start {
        [b'{', b':' | b';', ..] | [b'(' | b';', ..] => edn::read(source, pairing),
        [b'#', b'_' | b'a'..=b'z', ..] if !source.bytes().starts_with(b"# ") => {
            edn::read(source, pairing)
        }
        [] | [b'{' | b']' | b'[', ..] => json::read(source, pairing),
        _ => log::read(source, pairing),
    }
}
