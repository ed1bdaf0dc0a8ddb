//! The timestamps that servers and log collectors write.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::time::{Nanos, SECOND};

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// Stands in for a year that is not given. It is a leap year, so that any day will do.
const SOME_YEAR: i16 = 2000;
/// How many bytes into a line its time may be, behind the prefixes of collectors.
const TIME_REACH: usize = 600;
/// The same for a time in a system's own format, which is slower to look for.
const OWN_FORMAT_REACH: usize = 200;
/// The most bytes from the start of a date to the first colon of its time.
const DATE_BYTES: usize = 18;
/// The offset of every zone is a multiple of this.
const QUARTER_HOUR_SECONDS: f64 = 900.0;
/// No sum or difference of such times overflows.
const USABLE_TIMES: std::ops::Range<Nanos> = 0..4_000_000_000 * SECOND;

/// A time as a line gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    clock: DateTime,
    offset: Option<Offset>,
    /// Syslog leaves the year out.
    has_year: bool,
    pub has_whole_seconds: bool,
}

/// What to assume where a timestamp does not say.
#[derive(Clone)]
pub(crate) struct TimeDefaults {
    pub zone: TimeZone,
    /// A date without a year is the last such date before this.
    pub now: Timestamp,
}

impl TimeDefaults {
    pub fn utc(now: Timestamp) -> TimeDefaults {
        TimeDefaults { zone: TimeZone::UTC, now }
    }
}

/// A time within a text, and the bytes that it takes.
#[derive(Clone, Copy)]
pub(super) struct FoundStamp {
    pub stamp: Stamp,
    pub start: usize,
    pub end: usize,
}

impl FoundStamp {
    /// For a text that begins `length` bytes sooner.
    pub fn moved_by(self, length: usize) -> FoundStamp {
        FoundStamp { start: self.start + length, end: self.end + length, ..self }
    }
}

impl Stamp {
    /// Reads a time from the start of a text, and returns the rest. Its date is `2026-12-25`,
    /// `2026/12/25`, `25 Dec 2026`, `Dec 25, 2026` or `Dec 25`. The last may have its year after
    /// the time of day.
    pub fn take(text: &str) -> Option<(Stamp, &str)> {
        let mut cursor = Cursor(text);
        let (mut date, mut has_year) = match cursor.digits_ahead() {
            4 => (cursor.date()?, true),
            1 | 2 => (cursor.date_by_day()?, true),
            0 => cursor.date_by_month()?,
            _ => return None,
        };
        cursor.skip(b"T ")?;
        let (time, has_whole_seconds) = cursor.time()?;
        let offset = cursor.offset();
        if !has_year && let Some(year) = cursor.trailing_year() {
            date = date.with().year(year).build().ok()?;
            has_year = true;
        }
        let stamp = Stamp { clock: date.to_datetime(time), offset, has_year, has_whole_seconds };
        Some((stamp, cursor.0))
    }

    /// The first time that is not too far into a text.
    pub fn find(text: &str) -> Option<FoundStamp> {
        let bytes = text.as_bytes();
        let at = |start: usize| {
            let (stamp, rest) = Stamp::take(text.get(start..)?)?;
            Some(FoundStamp { stamp, start, end: text.len() - rest.len() })
        };
        let follows_no_digit = |&start: &usize| start == 0 || !bytes[start - 1].is_ascii_digit();
        at(text.len() - text.trim_ascii_start().len()).or_else(|| {
            times_of_day(bytes).find_map(|colon| {
                (colon.saturating_sub(DATE_BYTES)..colon).filter(follows_no_digit).find_map(at)
            })
        })
    }

    /// Reads a number of seconds since 1970, or of their thousandths, millionths or billionths.
    pub fn from_number(text: &str) -> Option<Stamp> {
        const SECONDS_DIGITS: usize = 10;
        const NANOSECONDS_DIGITS: usize = 19;
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = whole.bytes().chain(fraction.bytes());
        if ![SECONDS_DIGITS, 13, 16, NANOSECONDS_DIGITS].contains(&whole.len())
            || !whole.starts_with(['1', '2'])
            || !digits.clone().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let add_digit = |number, _| 10 * number + i128::from(digits.next().unwrap_or(b'0') - b'0');
        let stamp = Stamp::from_epoch((0..NANOSECONDS_DIGITS).fold(0, add_digit))?;
        Some(Stamp { has_whole_seconds: text.len() == SECONDS_DIGITS, ..stamp })
    }

    pub fn has_year(&self) -> bool {
        self.has_year
    }

    fn from_epoch(nanoseconds: i128) -> Option<Stamp> {
        let clock = Offset::UTC.to_datetime(Timestamp::from_nanosecond(nanoseconds).ok()?);
        Some(Stamp { clock, offset: Some(Offset::UTC), has_year: true, has_whole_seconds: false })
    }

    pub fn has_zone(&self) -> bool {
        self.offset.is_some()
    }

    /// Nanoseconds since 1970. `collected` is the collector's stamp on the same line.
    pub fn resolve(self, collected: Option<Stamp>, defaults: &TimeDefaults) -> Option<Nanos> {
        let clock =
            if self.has_year { self.clock } else { with_latest_year(self.clock, defaults)? };
        let moment = match self.offset.or_else(|| collected?.implied_offset(clock)) {
            Some(offset) => offset.to_timestamp(clock),
            None => defaults.zone.to_timestamp(clock),
        };
        Nanos::try_from(moment.ok()?.as_nanosecond())
            .ok()
            .filter(|time| USABLE_TIMES.contains(time))
    }

    /// The zone in which a server's `clock` is about the moment of this collector's stamp.
    fn implied_offset(self, clock: DateTime) -> Option<Offset> {
        let offset = self.offset.filter(|_| self.has_year)?;
        let in_utc = Offset::UTC.to_datetime(offset.to_timestamp(self.clock).ok()?);
        let quarters = (clock.duration_since(in_utc).as_secs_f64() / QUARTER_HOUR_SECONDS).round();
        Offset::from_seconds((quarters * QUARTER_HOUR_SECONDS) as i32).ok()
    }
}

/// Gives `clock` the latest year in which it is not in the future, allowing a day for zones.
fn with_latest_year(clock: DateTime, defaults: &TimeDefaults) -> Option<DateTime> {
    let latest = defaults.zone.to_datetime(defaults.now + SignedDuration::from_hours(24));
    // The last 29 February may be eight years back.
    let mut dated = (0..8).filter_map(|back| clock.with().year(latest.year() - back).build().ok());
    dated.find(|clock| *clock <= latest)
}

/// The unread rest of a timestamp. The usual forms are read by hand, since nearly every line has
/// one and they vary in ways that no single format allows.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    /// Reads from one to nine digits.
    fn digits<T: TryFrom<u32>>(&mut self, count: usize) -> Option<T> {
        let (digits, rest) = self.0.split_at_checked(count).filter(|_| (1..=9).contains(&count))?;
        let add_digit = |number, byte: u8| Some(10 * number + char::from(byte).to_digit(10)?);
        let number: u32 = digits.bytes().try_fold(0, add_digit)?;
        self.0 = rest;
        number.try_into().ok()
    }

    /// Skips one of the ASCII characters `any`.
    fn skip(&mut self, any: &[u8]) -> Option<&mut Self> {
        self.0.bytes().next().filter(|byte| any.contains(byte))?;
        self.0 = &self.0[1..];
        Some(self)
    }

    fn digits_ahead(&self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn date(&mut self) -> Option<Date> {
        let year = self.digits(4)?;
        let month = self.skip(b"-/")?.digits(2)?;
        let day = self.skip(b"-/")?.digits(2)?;
        Date::new(year, month, day).ok()
    }

    fn month(&mut self) -> Option<i8> {
        let (name, rest) = self.0.split_at_checked(3)?;
        self.0 = rest;
        (1..).zip(MONTHS).find(|(_, month)| *month == name).map(|(number, _)| number)
    }

    fn date_by_day(&mut self) -> Option<Date> {
        let day = self.digits(self.digits_ahead())?;
        let month = self.skip(b" -")?.month()?;
        Date::new(self.skip(b" -")?.digits(4)?, month, day).ok()
    }

    /// The date, and whether it has a year.
    fn date_by_month(&mut self) -> Option<(Date, bool)> {
        let month = self.month()?;
        self.0 = self.0.trim_start();
        let day = self.digits(self.digits_ahead())?;
        let Some(rest) = self.0.strip_prefix(", ") else {
            return Some((Date::new(SOME_YEAR, month, day).ok()?, false));
        };
        self.0 = rest;
        let year = self.digits(4)?;
        // Kibana puts an at sign before the time of day.
        self.0 = self.0.strip_prefix(" @").unwrap_or(self.0);
        Some((Date::new(year, month, day).ok()?, true))
    }

    /// The year in `Dec 25 09:00:00 2026`, which must not be the start of another date.
    fn trailing_year(&mut self) -> Option<i16> {
        let mut ahead = Cursor(self.0.strip_prefix(' ').filter(|rest| rest.starts_with("20"))?);
        let year = ahead.digits(4)?;
        if !ahead.0.is_empty() && !ahead.0.starts_with([' ', ']', ':']) {
            return None;
        }
        self.0 = ahead.0;
        Some(year)
    }

    /// The time of day, and whether it has no fraction of a second.
    fn time(&mut self) -> Option<(Time, bool)> {
        // MariaDB pads the hour with a space.
        let hour_digits = if self.skip(b" ").is_some() { 1 } else { 2 };
        let hour = self.digits(hour_digits)?;
        let minute = self.skip(b":")?.digits(2)?;
        let second = self.skip(b":")?.digits(2)?;
        let places = self.skip(b".,").map_or(0, |cursor| cursor.digits_ahead().min(9));
        let nanosecond = self.digits::<i32>(places).unwrap_or(0) * 10_i32.pow(9 - places as u32);
        Some((Time::new(hour, minute, second, nanosecond).ok()?, places == 0))
    }

    fn offset(&mut self) -> Option<Offset> {
        if let Some(rest) = self.0.strip_prefix('Z').or_else(|| self.0.strip_prefix(" UTC")) {
            self.0 = rest;
            return Some(Offset::UTC);
        }
        let mut ahead = Cursor(self.0.strip_prefix(' ').unwrap_or(self.0));
        let sign = if ahead.0.starts_with('-') { -1 } else { 1 };
        let hours: i32 = ahead.skip(b"+-")?.digits(2)?;
        ahead.skip(b":");
        let minutes: i32 = ahead.digits(2).unwrap_or(0);
        self.0 = ahead.0;
        Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok()
    }
}

/// A system's own way of writing times, with the specifiers of `strptime`.
#[derive(Clone)]
pub(super) struct TimeFormat(String);

impl TimeFormat {
    /// None unless a time that is written in `format` can be read back, to the second.
    pub fn new(format: &str) -> Option<TimeFormat> {
        let sample = jiff::civil::datetime(SOME_YEAR, 12, 25, 13, 14, 15, 0);
        let written =
            strtime::format(format, &sample.to_zoned_datetime(TimeZone::UTC).ok()?).ok()?;
        let format = TimeFormat(format.to_owned());
        (format.take(written.as_bytes())?.clock == sample).then_some(format)
    }

    /// The first time in this format that begins a word early in `line`.
    pub fn find(&self, line: &[u8]) -> Option<Stamp> {
        let begins_word = |&start: &usize| start == 0 || !line[start - 1].is_ascii_alphanumeric();
        let mut starts = (0..line.len().min(OWN_FORMAT_REACH)).filter(begins_word);
        starts.find_map(|start| self.take(&line[start..]))
    }

    fn take(&self, text: &[u8]) -> Option<Stamp> {
        let (mut fields, _) = BrokenDownTime::parse_prefix(&self.0, text).ok()?;
        let fraction = fields.subsec_nanosecond();
        let has_whole_seconds = fraction.is_none();
        if let Some(moment) = fields.timestamp() {
            // Any number reads as seconds since 1970, so a process's id must not be taken for one.
            const YEAR_2000: i64 = 946_684_800;
            let seconds = Some(moment.as_second()).filter(|&seconds| seconds >= YEAR_2000)?;
            let exact =
                i128::from(seconds) * i128::from(SECOND) + i128::from(fraction.unwrap_or(0));
            return Some(Stamp { has_whole_seconds, ..Stamp::from_epoch(exact)? });
        }
        let has_year = fields.year().is_some();
        if !has_year {
            fields.set_year(Some(SOME_YEAR)).ok()?;
            // A weekday of the real year would contradict the stand-in.
            fields.set_weekday(None);
        }
        let clock = fields.to_datetime().ok()?;
        Some(Stamp { clock, offset: fields.offset(), has_year, has_whole_seconds })
    }
}

/// Whether a line has a time such as `09:00:00` early on. It is quick, since every line is asked.
pub(super) fn has_time_of_day(line: &[u8]) -> bool {
    times_of_day(line).next().is_some()
}

/// The place of the first colon of each such time.
fn times_of_day(line: &[u8]) -> impl Iterator<Item = usize> {
    let head = &line[..line.len().min(TIME_REACH)];
    memchr::memchr_iter(b':', head).filter(move |&colon| {
        let Some(&[tens, hour, _, m1, m2, b':', s1, s2]) =
            head.get(colon.wrapping_sub(2)..colon + 6)
        else {
            return false;
        };
        (tens == b' ' || tens.is_ascii_digit())
            && [hour, m1, m2, s1, s2].iter().all(u8::is_ascii_digit)
    })
}
