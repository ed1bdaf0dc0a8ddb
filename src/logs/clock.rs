//! The clock of a run's log, which puts its lines on the controller's time axis.

use std::io::{self, BufReader, Read};

use super::format::LogFormat;
use super::lines::{self, plain_text};
use super::record::Record;
use super::stamp::{Stamp, TimeDefaults, TimeFormat};
use crate::history::fault::CLOCK_MARK;
use crate::time::{MILLISECOND, Nanos};

/// A greater shift, of about 35 years, is no fault's and could overflow.
const LONGEST_SHIFT_MILLISECONDS: u64 = 1 << 40;

pub(crate) struct LogClock {
    pub defaults: TimeDefaults,
    /// What the host's clock showed at the origin of the run, in nanoseconds since 1970.
    pub origin: Nanos,
    time_format: Option<TimeFormat>,
}

impl LogClock {
    pub fn new(format: &LogFormat, defaults: TimeDefaults, origin: Nanos) -> LogClock {
        LogClock { defaults, origin, time_format: format.time_format.clone() }
    }

    /// For showing a log, where no rule applies. Calls `take` with each line's number, its time,
    /// and its message without the wrappings.
    pub fn each_line(
        &self,
        log: impl Read,
        mut take: impl FnMut(u32, Option<Nanos>, &str),
    ) -> io::Result<()> {
        let mut input = BufReader::new(lines::decoded(log));
        let mut line = Vec::new();
        let mut number = 0_u32;
        let mut shift = 0;
        while lines::read_line(&mut input, b'\n', &mut line)? {
            number = number.saturating_add(1);
            shift = clock_shift(&line).unwrap_or(shift);
            let text = plain_text(&line);
            let record = Record::parse(&text);
            let time =
                time_of(&record, &text, self.time_format.as_ref().as_slice(), &self.defaults);
            let time = time.map(|time| time - self.origin - shift);
            let message = if record.message.is_empty() { text.trim() } else { &record.message };
            take(number, time, message);
            line.clear();
        }
        Ok(())
    }
}

/// The time of a line in nanoseconds since 1970, by a system's own format or else a usual one.
pub(super) fn time_of(
    record: &Record,
    line: &str,
    own_formats: &[&TimeFormat],
    defaults: &TimeDefaults,
) -> Option<Nanos> {
    match own_formats.iter().find_map(|format| format.find(line.as_bytes())) {
        Some(stamp) => stamp.resolve(None, defaults),
        None => {
            let stamp = record.stamp.or_else(|| Some(Stamp::find(line)?.stamp))?;
            stamp.resolve(record.collected, defaults)
        }
    }
}

/// How far the host's clock is now shifted, if this is the line that a clock fault wrote.
pub(super) fn clock_shift(line: &[u8]) -> Option<Nanos> {
    let mark = memchr::memmem::find(line, CLOCK_MARK.as_bytes())?;
    let rest = String::from_utf8_lossy(line[mark + CLOCK_MARK.len()..].trim_ascii_start());
    let number = rest.split(|c: char| !c.is_ascii_digit() && c != '-').next()?;
    let milliseconds: i64 = number.parse().ok()?;
    (milliseconds.unsigned_abs() < LONGEST_SHIFT_MILLISECONDS).then(|| milliseconds * MILLISECOND)
}
