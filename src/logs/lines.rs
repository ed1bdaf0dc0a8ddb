//! A log as a stream of records, with lines that were wrapped by pasting joined again.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use super::prefix::banner_start;
use super::stamp::{TimeFormat, has_time_of_day};

/// The rest of a longer line is skipped, so that no input can fill the memory.
const RECORD_BYTES: usize = 64 << 10;
pub(super) const BUFFER_BYTES: usize = 256 << 10;
/// How far into a line a collector's prefix can put the start of JSON.
const JSON_REACH: usize = 120;
const ESCAPE: u8 = 0x1b;

/// A record as it is in the file, on one line or several.
#[derive(Default)]
pub(super) struct RawRecord {
    /// The number of its first line.
    pub number: u32,
    pub bytes: Vec<u8>,
    /// Where in `bytes` each later line begins.
    breaks: Vec<usize>,
    /// The longest first line of any record so far. In a wrapped log, the column of the wrap.
    widest: usize,
}

impl RawRecord {
    /// Whether it has a time or is JSON, and holds none of the zero bytes of a binary format.
    pub fn is_timed_text(&self) -> bool {
        (has_time_of_day(&self.bytes) || self.bytes.starts_with(b"{\"")) && !self.bytes.contains(&0)
    }

    pub fn is_one_line(&self) -> bool {
        self.breaks.is_empty()
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.breaks.iter().copied());
        let ends = self.breaks.iter().copied().chain([self.bytes.len()]);
        starts.zip(ends).map(|(start, end)| &self.bytes[start..end])
    }

    /// The ways to join its lines. A wrap at a word drops a space, and a wrap at a column does not.
    /// So they have a space at every break, at none, and at those short of the widest column.
    pub fn joins(&self) -> [Vec<u8>; 3] {
        [self.join(|_| true), self.bytes.clone(), self.join(|line| line.len() != self.widest)]
    }

    fn join(&self, lost_a_space: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        let mut joined = Vec::with_capacity(self.bytes.len() + self.breaks.len() + 1);
        for line in self.lines() {
            joined.extend_from_slice(line);
            if lost_a_space(line) && !line.ends_with(b" ") {
                joined.push(b' ');
            }
        }
        joined
    }

    /// Empties it, to hold the record that has this number.
    pub fn restart(&mut self, number: u32) {
        self.number = number;
        self.clear();
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.breaks.clear();
    }
}

/// Calls `take` with each record. A line with no time of its own is joined to the record before,
/// unless it is part of a start-up banner. Times may also be in one of `time_formats`.
pub(super) fn each_record(
    mut input: impl BufRead,
    line_ending: u8,
    time_formats: &[&TimeFormat],
    mut take: impl FnMut(&RawRecord),
) -> io::Result<()> {
    let mut record = RawRecord::default();
    let mut line = RawRecord::default();
    let mut number = 0_u32;
    let outcome = loop {
        number = number.saturating_add(1);
        line.restart(number);
        match read_line(&mut input, line_ending, &mut line.bytes) {
            Ok(true) => {}
            Ok(false) => break Ok(()),
            Err(error) => break Err(error),
        }
        if starts_record(&line.bytes, time_formats) {
            take(&record);
            line.widest = record.widest.max(line.bytes.len());
            std::mem::swap(&mut record, &mut line);
        } else if record.bytes.is_empty() || is_banner(&record.bytes) {
            take(&record);
            record.clear();
            take(&line);
        } else if is_separator(&line.bytes) {
            take(&record);
            record.clear();
        } else if !line.bytes.is_empty() && record.bytes.len() < RECORD_BYTES {
            record.breaks.push(record.bytes.len());
            record.bytes.extend_from_slice(&line.bytes);
        }
    };
    take(&record);
    outcome
}

/// Reads a line without its ending. Returns false at the end of the input.
pub(super) fn read_line(
    input: &mut impl BufRead,
    ending: u8,
    line: &mut Vec<u8>,
) -> io::Result<bool> {
    let length = input.by_ref().take(RECORD_BYTES as u64).read_until(ending, line)?;
    if length == RECORD_BYTES && !line.ends_with(&[ending]) {
        input.skip_until(ending)?;
    }
    while line.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
    Ok(length > 0)
}

/// Turns UTF-16, which its byte order mark tells, into UTF-8.
pub(super) fn decoded(input: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// A line as text, without a terminal's colours.
pub(super) fn plain_text(bytes: &[u8]) -> Cow<'_, str> {
    // The lossy conversion is several times slower, even on valid text.
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
    match memchr::memchr(ESCAPE, bytes) {
        Some(_) => console::strip_ansi_codes(&text).into_owned().into(),
        None => text,
    }
}

fn starts_record(line: &[u8], time_formats: &[&TimeFormat]) -> bool {
    has_time_of_day(line)
        || has_within(line, JSON_REACH, b"{\"")
        || is_banner(line)
        || begins_with_seconds(line)
        || time_formats.iter().any(|format| format.find(line).is_some())
}

/// grep and journalctl put dashes between groups of lines, and Markdown puts a fence around them.
fn is_separator(line: &[u8]) -> bool {
    line == b"--" || line.starts_with(b"-- ") || line.starts_with(b"```")
}

fn is_banner(line: &[u8]) -> bool {
    str::from_utf8(line).is_ok_and(|line| banner_start(line).is_some())
}

/// `journalctl -o short-unix` gives seconds since 1970, to six places.
fn begins_with_seconds(line: &[u8]) -> bool {
    let is_number =
        |range| line.get(range).is_some_and(|part: &[u8]| part.iter().all(u8::is_ascii_digit));
    is_number(0..10) && line.get(10) == Some(&b'.') && is_number(11..17)
}

fn has_within(line: &[u8], reach: usize, wanted: &[u8]) -> bool {
    memchr::memmem::find(&line[..line.len().min(reach)], wanted).is_some()
}
