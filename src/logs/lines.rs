//! A log as a stream of records, with lines that were wrapped by pasting joined again.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use super::stamp::{TimeFormat, has_time_of_day};

/// The rest of a longer line is skipped, so that no input can fill the memory.
const RECORD_BYTES: usize = 64 << 10;
const BUFFER_BYTES: usize = 256 << 10;
/// How far into a line a collector's prefix can put the start of JSON, or of a banner.
const JSON_REACH: usize = 120;
const BANNER_REACH: usize = 60;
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

    fn clear(&mut self) {
        self.bytes.clear();
        self.breaks.clear();
    }
}

/// Calls `take` with each record. A line with no time of its own is joined to the record before,
/// unless it is part of a start-up banner. Times may also be in one of `time_formats`.
pub(super) fn each_record(
    input: impl Read,
    time_formats: &[&TimeFormat],
    mut take: impl FnMut(&RawRecord),
) -> io::Result<()> {
    let mut input = decoded(input)?;
    let mut record = RawRecord::default();
    let mut line = RawRecord::default();
    let mut number = 0_u32;
    let outcome = loop {
        number = number.saturating_add(1);
        line.clear();
        line.number = number;
        match read_line(&mut input, &mut line.bytes) {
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
        } else if !line.bytes.is_empty() && record.bytes.len() < RECORD_BYTES {
            record.breaks.push(record.bytes.len());
            record.bytes.extend_from_slice(&line.bytes);
        }
    };
    take(&record);
    outcome
}

/// Reads a line without its ending. Returns false at the end of the input.
pub(super) fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    let length = input.by_ref().take(RECORD_BYTES as u64).read_until(b'\n', line)?;
    if length == RECORD_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    while line.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
    Ok(length > 0)
}

/// Opens gzip, xz, zstd, bzip2 and UTF-16, which their first bytes tell apart.
pub(super) fn decoded<'a>(input: impl Read + 'a) -> io::Result<impl BufRead + 'a> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let plain: Box<dyn Read> = match input.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(input, true)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(input)?),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        _ => Box::new(input),
    };
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(plain);
    Ok(BufReader::with_capacity(BUFFER_BYTES, text))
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
        || time_formats.iter().any(|format| format.find(line).is_some())
}

/// HashiCorp's servers begin the parts of their start-up banner with an arrow.
fn is_banner(line: &[u8]) -> bool {
    has_within(line, BANNER_REACH, b"==> ")
}

fn has_within(line: &[u8], reach: usize, wanted: &[u8]) -> bool {
    memchr::memmem::find(&line[..line.len().min(reach)], wanted).is_some()
}
