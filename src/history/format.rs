//! Tells the format of a history from its first bytes.

use super::pairing::Pairing;
use super::source::Source;
use super::{ReadError, edn, json, log};

pub(super) fn read(source: &mut Source, pairing: &mut Pairing) -> Result<(), ReadError> {
    source.next_token()?;
    // The first record may begin at the very end of the bytes at hand.
    source.extend()?;
    let bytes = source.bytes();
    let start: Vec<_> =
        bytes.iter().copied().filter(|b| !b.is_ascii_whitespace()).take(3).collect();
    let reader = match start.strip_prefix(b"[").unwrap_or(&start) {
        [b'{', b':' | b';', ..] | [b'(' | b';', ..] => edn::read,
        [b'#', b'_' | b'a'..=b'z', ..] if !bytes.starts_with(b"# ") => edn::read,
        [] | [b'{' | b']' | b'[', ..] => return json::read(source, pairing),
        _ => log::read,
    };
    // Comments and log entries end at a line feed. Without one, the whole file would be one line.
    if !bytes.contains(&b'\n') && bytes.trim_ascii_end().contains(&b'\r') {
        return Err(source.error("lines end in a bare CR; convert them with `tr '\\r' '\\n'`"));
    }
    reader(source, pairing)
}
