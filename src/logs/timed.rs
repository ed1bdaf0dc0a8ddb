//! Every line of a run's log, with its time on the controller's clock.

use std::io::{BufRead, BufReader, Read};

use super::record::Record;
use super::stamp::{Assume, Stamp};
use crate::history::fault::CLOCK_MARK;
use crate::time::{MILLISECOND, Nanos};

/// A line that does not begin with its time may have it within this many bytes.
const HEAD: usize = 60;

/// One host's clock.
pub(crate) struct Timed {
    pub assume: Assume,
    /// What it showed at the origin of the run, in nanoseconds since 1970.
    pub origin: Nanos,
}

/// The new shift of the clock, if this is the line that a fault wrote.
pub(super) fn shift(line: &[u8]) -> Option<Nanos> {
    let rest = &line[memchr::memmem::find(line, CLOCK_MARK.as_bytes())? + CLOCK_MARK.len()..];
    let word = String::from_utf8_lossy(rest.trim_ascii_start()).into_owned();
    let number = word.split(|c: char| !c.is_ascii_digit() && c != '-').next()?;
    number
        .parse::<Nanos>()
        .ok()
        .filter(|shift| shift.unsigned_abs() < 1 << 40)
        .map(|shift| shift * MILLISECOND)
}

fn stamp_of(record: &Record, line: &str) -> Option<Stamp> {
    let within_head = || {
        let years = line.match_indices('2').take_while(|(at, _)| *at < HEAD);
        years.map(|(at, _)| &line[at..]).find_map(Stamp::take).map(|(stamp, _)| stamp)
    };
    record.stamp.or_else(within_head)
}

/// Whether a line gives its time without a fraction of a second.
pub(super) fn has_whole_seconds(line: &str) -> bool {
    stamp_of(&Record::parse(line), line).is_some_and(|stamp| stamp.whole_seconds)
}

impl Timed {
    /// Calls `take` with each line's number, text and time, and its message without the wrappings.
    pub fn each_line(
        &self,
        log: impl Read,
        mut take: impl FnMut(u32, &str, Option<Nanos>, &str),
    ) -> std::io::Result<()> {
        let mut shifted = 0;
        for (number, line) in (1..).zip(BufReader::new(log).split(b'\n')) {
            let line = line?;
            let text = super::plain_text(&line);
            let record = Record::parse(&text);
            let stamp = stamp_of(&record, &text);
            shifted = shift(&line).unwrap_or(shifted);
            let time = stamp.and_then(|stamp| stamp.resolve(record.outer, &self.assume));
            let message = if record.message.is_empty() { text.trim() } else { &record.message };
            take(number, text.trim(), time.map(|time| time - self.origin - shifted), message);
        }
        Ok(())
    }
}
