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
const TIME_REACH: usize = 200;
/// How many bytes of its own a server may put before its time.
const OWN_PREFIX_REACH: usize = 60;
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

impl Stamp {
    /// Reads `2026-12-25T09:00:00.123+0100`, `2026/12/25 09:00:00` or `Dec 25 09:00:00` from the
    /// start of a text, and returns the rest.
    pub fn take(text: &str) -> Option<(Stamp, &str)> {
        let mut cursor = Cursor(text);
        let month = MONTHS.iter().position(|month| text.starts_with(month));
        let date = match month {
            Some(index) => cursor.date_without_year(index as i8 + 1)?,
            None => cursor.date()?,
        };
        cursor.skip(b"T ")?;
        let (time, has_whole_seconds) = cursor.time()?;
        let stamp = Stamp {
            clock: date.to_datetime(time),
            offset: cursor.offset(),
            has_year: month.is_none(),
            has_whole_seconds,
        };
        Some((stamp, cursor.0))
    }

    /// Finds a time with a year early in a line that does not begin with one.
    pub fn find_in_head(line: &str) -> Option<Stamp> {
        let mut years = line.match_indices('2').take_while(|(start, _)| *start < OWN_PREFIX_REACH);
        years.find_map(|(start, _)| Stamp::take(&line[start..])).map(|(stamp, _)| stamp)
    }

    pub fn from_epoch(nanoseconds: i128) -> Option<Stamp> {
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

    /// The cursor is at the three letters that name `month`.
    fn date_without_year(&mut self, month: i8) -> Option<Date> {
        self.0 = self.0[3..].trim_start();
        Date::new(SOME_YEAR, month, self.digits(self.digits_ahead())?).ok()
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
        let mut starts = (0..line.len().min(TIME_REACH)).filter(begins_word);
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
    let head = &line[..line.len().min(TIME_REACH)];
    memchr::memchr_iter(b':', head).any(|colon| {
        let Some(&[tens, hour, _, m1, m2, b':', s1, s2]) =
            head.get(colon.wrapping_sub(2)..colon + 6)
        else {
            return false;
        };
        (tens == b' ' || tens.is_ascii_digit())
            && [hour, m1, m2, s1, s2].iter().all(u8::is_ascii_digit)
    })
}
