//! A log as a stream of records, with lines that were wrapped by pasting joined again.

use std::io::{self, BufRead, BufReader, Read};

use super::stamp::is_stamped;

/// The rest of a longer line is skipped, so that no input can fill the memory.
const RECORD_BYTES: usize = 64 << 10;
const BUFFER_BYTES: usize = 256 << 10;

/// A record, as one line or several.
#[derive(Default)]
pub(super) struct Raw {
    pub number: u32,
    pub bytes: Vec<u8>,
    /// Where in `bytes` each later line begins.
    pub breaks: Vec<usize>,
    /// The longest first line of any record so far, which in a wrapped log is the column of the wrap.
    width: usize,
}

impl Raw {
    /// Whether it has a time or is JSON, and holds none of the zero bytes of a binary format.
    pub fn is_timed_text(&self) -> bool {
        (is_stamped(&self.bytes) || self.bytes.starts_with(b"{\"")) && !self.bytes.contains(&0)
    }

    /// A wrap at a word drops a space, where a wrap at a column does not. This puts one back at
    /// every break that is not at the log's widest column or, with `all`, at every break.
    pub fn with_spaces(&self, all: bool) -> Vec<u8> {
        let starts = || [0].into_iter().chain(self.breaks.iter().copied());
        let pieces = || {
            starts()
                .zip(self.breaks.iter().copied().chain([self.bytes.len()]))
                .map(|(from, to)| &self.bytes[from..to])
        };

        let spaced = |piece: &[u8]| (all || piece.len() != self.width) && !piece.ends_with(b" ");
        pieces()
            .flat_map(|piece| piece.iter().copied().chain(spaced(piece).then_some(b' ')))
            .collect()
    }
}

/// Opens gzip, xz, zstd, bzip2 and UTF-16, told from the first bytes.
fn decoded<'a>(input: impl Read + 'a) -> io::Result<impl BufRead + 'a> {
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

/// Calls `take` with each record. A line with no time of its own is joined to the record before,
/// unless it is part of a start-up banner.
pub(super) fn each_record(input: impl Read, mut take: impl FnMut(&Raw)) -> io::Result<()> {
    let mut input = decoded(input)?;
    let (mut record, mut line) = (Raw::default(), Raw::default());
    let outcome = loop {
        let number = line.number.max(record.number).saturating_add(1);
        line.bytes.clear();
        line.breaks.clear();
        line.number = number;
        match input.by_ref().take(RECORD_BYTES as u64).read_until(b'\n', &mut line.bytes) {
            Ok(0) => break Ok(()),
            Ok(RECORD_BYTES) if !line.bytes.ends_with(b"\n") => drop(input.skip_until(b'\n')?),
            Ok(_) => {}
            Err(error) => break Err(error),
        }
        while line.bytes.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
        let head = &line.bytes[..line.bytes.len().min(120)];
        if is_stamped(&line.bytes)
            || memchr::memmem::find(head, b"{\"").is_some()
            || is_banner(head)
        {
            take(&record);
            line.width = record.width.max(line.bytes.len());
            std::mem::swap(&mut record, &mut line);
        } else if record.bytes.is_empty() || is_banner(&record.bytes) {
            take(&record);
            record.bytes.clear();
            record.breaks.clear();
            take(&line);
        } else if !line.bytes.is_empty() && record.bytes.len() < RECORD_BYTES {
            record.breaks.push(record.bytes.len());
            record.bytes.extend_from_slice(&line.bytes);
        }
    };
    take(&record);
    outcome
}

fn is_banner(line: &[u8]) -> bool {
    memchr::memmem::find(&line[..line.len().min(60)], b"==> ").is_some()
}
