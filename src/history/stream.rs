//! What JSON and EDN files share: a run of maps, bare or within one pair of brackets.

use serde_json::Value as Json;

use super::pairing::Pairing;
use super::record::Record;
use super::source::Source;
use super::{ReadError, excerpt};

/// The deepest nesting within a record. It is `serde_json`'s limit, which EDN follows.
pub(super) const DEPTH_MAX: usize = 127;

/// The result of parsing one value from the start of some bytes.
pub(super) enum Parsed {
    /// The value, and the number of bytes that it took.
    Complete(Json, usize),
    /// So many bytes held only a discarded form.
    Nothing(usize),
    /// More bytes could complete the value.
    Incomplete,
    Invalid(String),
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {DEPTH_MAX} levels")
}

pub(super) fn left_out(line: u32) -> String {
    format!("line {line} is cut off and was left out")
}

/// Calls `item` at the start of each record, to consume it.
pub(super) fn read(
    source: &mut Source,
    pairing: &mut Pairing,
    mut item: impl FnMut(&mut Source, &mut Pairing) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let mut closer = None;
    while let Some(byte) = source.next_token()? {
        match byte {
            b'[' | b'(' if closer.is_none() => {
                closer = Some(if byte == b'[' { b']' } else { b')' });
                source.consume(1);
            }
            _ if closer == Some(byte) => {
                closer = None;
                source.consume(1);
            }
            _ => {
                source.top_up()?;
                item(source, pairing)?;
            }
        }
    }
    if closer.is_some() {
        pairing.cut_off("the list of events is never closed, so the file seems cut off".into());
    }
    Ok(())
}

/// Parses and consumes one record, fetching input until it is whole.
pub(super) fn record(
    source: &mut Source,
    pairing: &mut Pairing,
    parse: fn(&[u8]) -> Parsed,
) -> Result<(), ReadError> {
    let mut was_cut = false;
    loop {
        match parse(source.bytes()) {
            Parsed::Complete(json, length) => {
                if was_cut {
                    source.expect_records_of(length);
                }
                let record = Record::from_json(&json, &mut pairing.values)
                    .map_err(|message| damaged(source, &message))?;
                pairing.push(&record, source.line())?;
                source.consume(length);
                return Ok(());
            }
            Parsed::Nothing(length) => {
                source.consume(length);
                return Ok(());
            }
            Parsed::Invalid(message) => return Err(damaged(source, &message)),
            Parsed::Incomplete if source.extend()? => was_cut = true,
            Parsed::Incomplete if source.bytes().trim_ascii_end().contains(&b'\n') => {
                return Err(damaged(source, "the event that starts here never ends"));
            }
            Parsed::Incomplete => {
                pairing.cut_off(left_out(source.line()));
                source.consume(source.bytes().len());
                return Ok(());
            }
        }
    }
}

/// An error about the current line, which it quotes.
pub(super) fn damaged(source: &Source, message: &str) -> ReadError {
    let line = source.bytes().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let line = excerpt(String::from_utf8_lossy(&line[..line.len().min(400)]).trim_end());
    source.error(format!("{message}. Correct or remove: {line}"))
}
