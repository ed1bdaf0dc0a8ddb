//! The forms that a file of logs can have. Each is turned into a stream of records.
//!
//! A record of an export is passed on as one line of JSON, so that all exports are then read alike.

mod csv_table;
mod journal_export;
mod json_document;

use std::io::{self, BufReader, Read};

use super::lines::{self, RawRecord};
use super::peek::Peeked;
use super::stamp::TimeFormat;

/// The form of a file is told from this many bytes.
const HEAD_BYTES: u64 = 64 << 10;

/// Calls `take` with each record. Times may also be in one of `time_formats`.
pub(super) fn each_record(
    input: impl Read,
    time_formats: &[&TimeFormat],
    mut take: impl FnMut(&RawRecord),
) -> io::Result<()> {
    let input = Peeked::new(lines::decoded(input), HEAD_BYTES);
    let head = input.head();
    let is_document = json_document::begins(head);
    let is_journal = journal_export::begins(head);
    let line_ending = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
    let table = csv_table::Layout::find(head, line_ending);
    let input = BufReader::with_capacity(lines::BUFFER_BYTES, input);
    if is_document {
        json_document::each_record(input, &mut take)
    } else if is_journal {
        journal_export::each_record(input, &mut take)
    } else if let Some(layout) = table {
        csv_table::each_record(input, &layout, &mut take)
    } else {
        lines::each_record(input, line_ending, time_formats, take)
    }
}
