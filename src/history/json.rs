//! JSON records: one a line, or in an array.

use super::pairing::Pairing;
use super::source::Source;
use super::stream::{self, Parsed};
use super::{ReadError, scan};

pub(super) fn read(source: &mut Source, pairing: &mut Pairing) -> Result<(), ReadError> {
    let mut scratch = scan::Scratch::new();
    stream::read(source, pairing, |source, pairing| {
        let scanned = scan::json::event(source.bytes(), &mut scratch, &mut pairing.values);
        if let Some((record, length)) = scanned {
            pairing.push(&record, source.line())?;
            source.consume_in_line(length);
            return Ok(());
        }
        stream::record(source, pairing, parse)
    })
}

fn parse(bytes: &[u8]) -> Parsed {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    match values.next() {
        Some(Ok(json)) => Parsed::Complete(json, values.byte_offset()),
        Some(Err(error)) if !error.is_eof() => {
            let message = error.to_string();
            let reason = message.split(" at line ").next().unwrap_or_default();
            Parsed::Invalid(match reason {
                "recursion limit exceeded" => stream::too_deep(),
                _ => format!("invalid JSON: {reason}"),
            })
        }
        _ => Parsed::Incomplete,
    }
}
