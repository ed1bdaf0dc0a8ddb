//! The timestamps that servers and log collectors write.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::time::{Nanos, SECOND};

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    clock: DateTime,
    offset: Option<Offset>,
    /// Syslog leaves the year out.
    has_year: bool,
    pub whole_seconds: bool,
}

/// What to assume where a timestamp does not say.
#[derive(Clone)]
pub(crate) struct Assume {
    pub zone: TimeZone,
    /// A date without a year is the last such before this.
    pub now: Timestamp,
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn digits<T: std::str::FromStr>(&mut self, count: usize) -> Option<T> {
        let (digits, rest) = self
            .0
            .split_at_checked(count)
            .filter(|(digits, _)| digits.bytes().all(|b| b.is_ascii_digit()))?;
        self.0 = rest;
        digits.parse().ok()
    }

    fn skip(&mut self, any: &[char]) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(any)?;
        Some(self)
    }

    fn run_of_digits(&self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn offset(&mut self) -> Option<Offset> {
        if let Some(rest) = self.0.strip_prefix('Z').or_else(|| self.0.strip_prefix(" UTC")) {
            self.0 = rest;
            return Some(Offset::UTC);
        }
        let mut ahead = Cursor(self.0.strip_prefix(' ').unwrap_or(self.0));
        let sign = if ahead.0.starts_with('-') { -1 } else { 1 };
        let hours: i32 = ahead.skip(&['+', '-'])?.digits(2)?;
        ahead.skip(&[':']);
        let minutes: i32 = ahead.digits(2).unwrap_or(0);
        self.0 = ahead.0;
        Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok()
    }
}

impl Stamp {
    /// Reads `2026-12-25T09:00:00.123+0100`, `2026/12/25 09:00:00` or `Dec 25 09:00:00` from the
    /// start of a text, and returns the rest.
    pub fn take(text: &str) -> Option<(Stamp, &str)> {
        let mut at = Cursor(text);
        let named_month = MONTHS.iter().position(|month| text.starts_with(month));
        let (year, month, day) = match named_month {
            Some(month) => {
                at.0 = text[3..].trim_start();
                // A leap year, so that any day will do until the real one is chosen.
                (2000, month as i8 + 1, at.digits(at.run_of_digits())?)
            }
            None => {
                (at.digits(4)?, at.skip(&['-', '/'])?.digits(2)?, at.skip(&['-', '/'])?.digits(2)?)
            }
        };
        at.skip(&['T', ' '])?;
        // MariaDB pads the hour with a space.
        let width = if at.skip(&[' ']).is_some() { 1 } else { 2 };
        let (hour, minute, second) =
            (at.digits(width)?, at.skip(&[':'])?.digits(2)?, at.skip(&[':'])?.digits(2)?);
        let places = at.skip(&['.', ',']).map_or(0, |at| at.run_of_digits().min(9));
        let fraction = at.digits::<i32>(places).unwrap_or(0) * 10_i32.pow(9 - places as u32);
        let clock = DateTime::new(year, month, day, hour, minute, second, fraction).ok()?;
        let stamp = Stamp {
            clock,
            offset: at.offset(),
            has_year: named_month.is_none(),
            whole_seconds: places == 0,
        };
        Some((stamp, at.0))
    }

    pub fn from_epoch(nanoseconds: i128) -> Option<Stamp> {
        let clock = Offset::UTC.to_datetime(Timestamp::from_nanosecond(nanoseconds).ok()?);
        Some(Stamp { clock, offset: Some(Offset::UTC), has_year: true, whole_seconds: false })
    }

    pub fn has_zone(&self) -> bool {
        self.offset.is_some()
    }

    /// Nanoseconds since 1970. `outer` is the collector's stamp on the same line, which gives
    /// away the zone that the server left out.
    pub fn resolve(mut self, outer: Option<Stamp>, assume: &Assume) -> Option<Nanos> {
        if !self.has_year {
            let today = assume.zone.to_datetime(assume.now + SignedDuration::from_hours(24));
            let dated =
                (0..8).filter_map(|back| self.clock.with().year(today.year() - back).build().ok());
            self.clock = dated.into_iter().find(|clock| *clock <= today)?;
        }
        let implied = outer.filter(|outer| outer.has_year).and_then(|outer| {
            let collected = Offset::UTC.to_datetime(outer.offset?.to_timestamp(outer.clock).ok()?);
            let quarters = (self.clock.duration_since(collected).as_secs_f64() / 900.0).round();
            Offset::from_seconds((quarters * 900.0) as i32).ok()
        });
        let moment = match self.offset.or(implied) {
            Some(offset) => offset.to_timestamp(self.clock),
            None => assume.zone.to_timestamp(self.clock),
        };
        // Within these years, no sum or difference of times overflows.
        Nanos::try_from(moment.ok()?.as_nanosecond())
            .ok()
            .filter(|time| (0..4_000_000_000 * SECOND).contains(time))
    }
}

/// Whether a line has `00:00:00` early on. Quick, since every line is asked.
pub(super) fn is_stamped(line: &[u8]) -> bool {
    let head = &line[..line.len().min(200)];
    memchr::memchr_iter(b':', head).any(|at| {
        let time = head.get(at.wrapping_sub(2)..at + 6);
        time.is_some_and(|time| {
            time[5] == b':' && [0, 1, 3, 4, 6, 7].iter().all(|&i| time[i].is_ascii_digit())
        })
    })
}
