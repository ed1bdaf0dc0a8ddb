//! Jepsen's text logs: `history.txt`, and the lines of `jepsen.log` that record events.
//!
//! An event is a process, a type, an f, a value and perhaps an error, after the logger's prefix.

use serde_json::{Value as Json, json};

use super::edn::{self, Stop};
use super::pairing::Pairing;
use super::record::{Phase, Record};
use super::source::Source;
use super::{ReadError, excerpt, scan, stream};

/// An event follows the logger's prefix at once. Further on, a line can only be quoting one.
const PREFIX_WORDS_MAX: usize = 12;

pub(super) fn read(source: &mut Source, pairing: &mut Pairing) -> Result<(), ReadError> {
    let first_line = source.line();
    let mut first_text = None;
    let mut has_events = false;
    let mut scratch = scan::Scratch::new();
    while source.next_token()?.is_some() {
        let length = source.line_length()?;
        let line = &source.bytes()[..length];
        let number = source.line();
        let is_unfinished = length == source.bytes().len();
        first_text.get_or_insert_with(|| excerpt(String::from_utf8_lossy(line).trim_end()));
        let text = event_text(line);
        let from_process = text.map(|text| &source.bytes()[length - text.len()..]);
        if let Some(bytes) = from_process.map(<[u8]>::trim_ascii_start)
            && let Some(record) = scan::edn::log_event(bytes, &mut scratch, &mut pairing.values)
        {
            pairing.push(&record, number)?;
            has_events = true;
            source.consume_in_line(length);
            continue;
        }
        match text.map(event) {
            Some(Ok(json)) => {
                let record = Record::from_json(&json, &mut pairing.values)
                    .map_err(|message| stream::damaged(source, &message))?;
                pairing.push(&record, number)?;
                has_events = true;
                if is_unfinished && line.last().is_some_and(u8::is_ascii_digit) {
                    pairing.warn(format!("line {number} has no end, so its value may be cut off"));
                }
            }
            _ if is_unfinished => pairing.cut_off(stream::left_out(number)),
            Some(Err(message)) => return Err(stream::damaged(source, &message)),
            None => {}
        }
        source.consume(length);
    }
    match first_text.filter(|_| !has_events) {
        None => Ok(()),
        Some(text) => Err(ReadError::at(
            first_line,
            format!(
                "this is not JSON, EDN or a Jepsen log. If a history follows a heading, \
                 remove the heading: {text}"
            ),
        )),
    }
}

/// The part of a line from its process on, if it is meant as a client's event.
///
/// All other lines are skipped. A damaged event must be reported rather than skipped, so after the
/// name of Jepsen's logger any number and keyword count as an event.
fn event_text(line: &[u8]) -> Option<&[u8]> {
    let mut rest = line;
    let mut previous: &[u8] = b"";
    let mut is_from_jepsen = false;
    for _ in 0..PREFIX_WORDS_MAX {
        let (word, tail) = split_word(rest)?;
        if word.iter().all(u8::is_ascii_digit)
            && matches!(previous.last(), None | Some(b'-' | b':'))
        {
            let keyword = split_word(tail).and_then(|(next, _)| next.strip_prefix(b":"));
            let is_event = keyword.is_some_and(|name| {
                is_from_jepsen || previous.is_empty() || Phase::named(name).is_some()
            });
            if is_event || (is_from_jepsen && tail.trim_ascii().is_empty()) {
                return Some(rest);
            }
        }
        is_from_jepsen |= word.starts_with(b"jepsen.util") || word.starts_with(b"jepsen.print");
        previous = word;
        rest = tail;
    }
    None
}

fn split_word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.trim_ascii_start();
    let end = text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len());
    (end > 0).then(|| text.split_at(end))
}

fn event(mut text: &[u8]) -> Result<Json, String> {
    let mut next = || match edn::value_in(text) {
        Ok((json, rest)) => {
            text = rest;
            Ok(json)
        }
        Err(Stop::Invalid(message)) => Err(message),
        Err(Stop::Incomplete) => Err("an event needs a process, a type, an f and a value".into()),
    };
    let process = next()?;
    let phase = next()?;
    let f = next()?;
    let value = next()?;
    let error = String::from_utf8_lossy(text.trim_ascii());
    let error = Some(error.trim_start_matches(':')).filter(|error| !error.is_empty());
    if phase == "invoke" && error.is_some() {
        return Err("text follows the value of an invoke".into());
    }
    Ok(json!({"process": process, "type": phase, "f": f, "value": value, "error": error}))
}
