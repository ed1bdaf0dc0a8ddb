//! A window on the input's bytes, unzipped, with the number of the current line.

use std::io::{self, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;

use super::ReadError;

/// The most bytes that one line or event may take.
const RECORD_BYTES_MAX: usize = 16 << 20;
/// How much is read at a time. It is little enough to stay in the processor's cache.
const CHUNK_BYTES: usize = 64 << 10;
/// The most bytes that are kept at hand for the sake of the scanners.
const LOOKAHEAD_BYTES_MAX: usize = 1 << 20;
const GZIP_MARK: &[u8] = b"\x1f\x8b";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) struct Source<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// The bytes from `start` to `end` of the buffer have been read, and not yet consumed.
    start: usize,
    end: usize,
    exhausted: bool,
    line: u32,
    /// How many bytes [`Source::top_up`] keeps at hand.
    lookahead: usize,
}

impl<'a> Source<'a> {
    pub fn open(input: &'a mut dyn Read) -> Result<Source<'a>, ReadError> {
        let mut source = Source::new(Box::new(input))?;
        if source.bytes().starts_with(GZIP_MARK) {
            let head = Cursor::new(source.bytes().to_vec());
            source = Source::new(Box::new(MultiGzDecoder::new(head.chain(source.input))))?;
        }
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] = source.bytes() {
            return Err(ReadError::new(
                "the file is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`",
            ));
        }
        if source.bytes().starts_with(BYTE_ORDER_MARK) {
            source.consume(BYTE_ORDER_MARK.len());
        }
        Ok(source)
    }

    fn new(input: Box<dyn Read + 'a>) -> Result<Source<'a>, ReadError> {
        let buffer = vec![0; CHUNK_BYTES];
        let mut source =
            Source { input, buffer, start: 0, end: 0, exhausted: false, line: 1, lookahead: 0 };
        source.extend()?;
        Ok(source)
    }

    /// The bytes at hand. More may follow.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    pub fn error(&self, message: impl Into<String>) -> ReadError {
        ReadError::at(self.line, message)
    }

    pub fn consume(&mut self, length: usize) {
        let lines = memchr::memchr_iter(b'\n', &self.bytes()[..length]).count();
        self.line = self.line.saturating_add(lines as u32);
        self.start += length;
    }

    /// Consumes bytes that are known to hold no line break.
    #[inline]
    pub fn consume_in_line(&mut self, length: usize) {
        self.start += length;
    }

    /// Skips white space and commas, and returns the next byte without consuming it.
    #[inline]
    pub fn next_token(&mut self) -> Result<Option<u8>, ReadError> {
        loop {
            match self.bytes().first().copied() {
                Some(b'\n') => self.line = self.line.saturating_add(1),
                Some(b' ' | b'\t' | b'\r' | b',') => {}
                Some(byte) => return Ok(Some(byte)),
                None if self.extend()? => continue,
                None => return Ok(None),
            }
            self.start += 1;
        }
    }

    /// Brings the rest of the line to hand, and returns its length without the line break.
    pub fn line_length(&mut self) -> Result<usize, ReadError> {
        loop {
            if let Some(length) = memchr::memchr(b'\n', self.bytes()) {
                return Ok(length);
            }
            if !self.extend()? {
                return Ok(self.bytes().len());
            }
        }
    }

    /// Notes that a record of `length` bytes reached beyond the bytes at hand. The quick scanners
    /// decline such a record, which is costly when a read returns thousands of elements.
    pub fn expect_records_of(&mut self, length: usize) {
        self.lookahead = self.lookahead.max(2 * length).min(LOOKAHEAD_BYTES_MAX);
    }

    /// Makes it likely that the next record is at hand as a whole.
    #[inline]
    pub fn top_up(&mut self) -> Result<(), ReadError> {
        if self.end - self.start < self.lookahead {
            self.extend()?;
        }
        Ok(())
    }

    /// Brings more bytes to hand, keeping those not consumed. False at the end of the input.
    pub fn extend(&mut self) -> Result<bool, ReadError> {
        let kept = self.end - self.start;
        if self.exhausted {
            return Ok(false);
        }
        if kept >= RECORD_BYTES_MAX {
            let limit = RECORD_BYTES_MAX >> 20;
            return Err(self.error(format!(
                "a line or event is longer than the limit of {limit} MiB; \
                 look for an unclosed quote, or record a hash of large values"
            )));
        }
        self.buffer.copy_within(self.start..self.end, 0);
        self.start = 0;
        self.end = kept;
        // Doubling keeps the cost of parsing a long record again and again linear.
        let wanted = (kept * 2).max(self.lookahead * 4);
        self.buffer.resize(wanted.clamp(CHUNK_BYTES, RECORD_BYTES_MAX), 0);
        while self.end < self.buffer.len() && !self.exhausted {
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.exhausted = true,
                Ok(length) => self.end += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.unreadable(&error)),
            }
        }
        Ok(self.end > kept)
    }

    fn unreadable(&self, error: &io::Error) -> ReadError {
        let lines = memchr::memchr_iter(b'\n', self.bytes()).count() as u32;
        let remedy = match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                "; if a gzip file was cut off, `zcat FILE | keelhaul check -` checks what is left"
            }
            _ => "",
        };
        ReadError::at(self.line.saturating_add(lines), format!("cannot read: {error}{remedy}"))
    }
}
