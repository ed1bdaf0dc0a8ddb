//! Finding the server's own line in a record, whatever stands around it.
//!
//! No collector is known by name. A server's line is a JSON object, or begins with a time that a
//! level follows. What comes before is a prefix, which may give a host and another time. A record
//! with fields has the line in one of them, and is unwrapped in turn.

use std::borrow::Cow;

use super::fields::{Fields, JsonObject, append_fields, is_servers_record, parse_pairs};
use super::lines::plain_text;
use super::origin::Origin;
use super::prefix::{LevelMark, Prefix, banner_start, level_mark, tag_length};
use super::stamp::{FoundStamp, Stamp, has_time_of_day};

/// How many collectors may have wrapped one line.
const MOST_WRAPPINGS: usize = 5;

#[derive(Debug, Default)]
pub(super) struct Record<'a> {
    /// The server's own time, or else its collector's.
    pub stamp: Option<Stamp>,
    /// The collector's time, where both are given.
    pub collected: Option<Stamp>,
    pub origin: Origin,
    /// What follows the time. JSON is turned into `logger: text: key="value"`.
    pub message: Cow<'a, str>,
    /// The line that was taken out of a field or out of quotation marks, if one was.
    pub inner_line: Option<String>,
    /// The record holds JSON that cannot be parsed.
    pub is_broken: bool,
    /// A server's time and level, or its JSON, were found.
    is_whole_line: bool,
}

impl<'a> Record<'a> {
    pub fn parse(line: &'a str) -> Record<'a> {
        Record::unwrap(line, 0)
    }

    /// Whether the message holds another line, as when line breaks were lost.
    pub fn holds_another_line(&self) -> bool {
        // A time is only looked for within a few hundred bytes of where the search starts.
        const STRIDE: usize = 400;
        let rest = |start: usize| &self.message[self.message.floor_char_boundary(start)..];
        (0..self.message.len()).step_by(STRIDE).any(|start| find_own_line(rest(start)).is_some())
    }

    fn unwrap(line: &'a str, depth: usize) -> Record<'a> {
        let line = line.trim_end();
        if depth > MOST_WRAPPINGS {
            return Record::of_message(line);
        }
        let json_start = find_json(line);
        let own_line = find_own_line(&line[..json_start.unwrap_or(line.len())]);
        // A level before a line of a banner is a collector's.
        let own_line = own_line
            .filter(|(_, level)| *level == LevelMark::Punctuated || banner_start(line).is_none());
        if own_line.is_none_or(|(found, _)| found.start > 0)
            && begins_with_pair(line)
            && let Some(record) = Record::of_fields(&parse_pairs(line), depth)
            && (own_line.is_none() || record.is_whole_line)
        {
            return record;
        }
        let start = own_line.map(|(found, _)| found.start).or(json_start);
        if let Some(record) = start.and_then(|start| Record::of_quoted(line, start, depth)) {
            return record;
        }
        let json = json_start.and_then(|start| Some((start, parse_object(&line[start..])?)));
        if let Some((start, object)) = &json
            && own_line
                .is_none_or(|(_, level)| level == LevelMark::Bare && is_servers_record(object))
            && let Some(record) = Record::of_fields(object, depth)
        {
            return record.behind(&line[..*start]);
        }
        let Some((found, level)) = own_line else {
            let is_broken = json_start.is_some() && json.is_none();
            let record = match json_start {
                Some(0) => Record::of_message(line),
                Some(_) | None => Record::of_line_without_level(line),
            };
            return Record { is_broken, ..record };
        };
        let message = match json.filter(|_| level == LevelMark::Bare) {
            // zap's console format ends a line of text with its fields in JSON.
            Some((start, object)) => {
                let mut message = format!("{}:", with_spaces(line[found.end..start].trim()));
                append_fields(&mut message, &object, "");
                message.into()
            }
            None => with_spaces(line[found.end..].trim_start()),
        };
        // etcd 3.4 glues `raft` to the date.
        let prefix = line[..found.start].strip_suffix("raft").unwrap_or(&line[..found.start]);
        Record { stamp: Some(found.stamp), message, is_whole_line: true, ..Record::default() }
            .behind(prefix)
    }

    fn of_message(message: &'a str) -> Record<'a> {
        Record { message: with_spaces(message.trim_start()), ..Record::default() }
    }

    /// The server's line is the first thing within quotation marks, if it has one before `start`.
    fn of_quoted(line: &str, start: usize, depth: usize) -> Option<Record<'static>> {
        let before = line[..start].trim_end_matches("raft").trim_end();
        let mark = before.chars().next_back().filter(|mark| ['"', '\'', '`'].contains(mark))?;
        let prefix = &before[..before.len() - 1];
        // The mark may instead close something that the prefix quotes.
        if mark != '`' && prefix.matches(mark).count() % 2 == 1 {
            return None;
        }
        let inner = unquoted(&line[before.len()..], mark);
        Some(Record::of_inner_line(&inner, depth).behind(prefix))
    }

    fn of_inner_line(line: &str, depth: usize) -> Record<'static> {
        let line = plain_text(line.as_bytes());
        let Record { stamp, collected, origin, message, inner_line, is_broken, is_whole_line } =
            Record::unwrap(&line, depth + 1);
        let message = message.into_owned().into();
        let inner_line = inner_line.or_else(|| Some(line.to_string()));
        Record { stamp, collected, origin, message, inner_line, is_broken, is_whole_line }
    }

    /// None if no field holds a line or a message.
    fn of_fields(object: &JsonObject, depth: usize) -> Option<Record<'static>> {
        let fields = Fields::new(object);
        let field = fields.text()?;
        let may_be_line = field.servers_fields.is_none() || has_time_of_day(field.text.as_bytes());
        let inner = may_be_line.then(|| Record::of_inner_line(&field.text, depth));
        let inner = inner.filter(|inner| inner.is_whole_line || field.servers_fields.is_none());
        let origin = fields.origin_beside(field.servers_fields.filter(|_| inner.is_none()));
        let record = match (inner, field.servers_fields) {
            (Some(inner), _) => inner,
            (None, Some(own)) => Record {
                stamp: Fields::new(own).stamp(),
                message: field.as_text_message(own).into(),
                is_whole_line: true,
                ..Record::default()
            },
            (None, None) => return None,
        };
        Some(record.collected_by(fields.stamp(), origin))
    }

    /// A line with no level, or whose time is only its collector's, or a line of a banner.
    fn of_line_without_level(line: &'a str) -> Record<'a> {
        let banner = banner_start(line);
        let head = &line[..banner.unwrap_or(line.len())];
        let mut last_stamp = None;
        let mut start = 0;
        // `journalctl -o short-unix` begins a line with a number of seconds.
        if let Some((word, rest)) = head.split_once(' ')
            && let Some(stamp) = Stamp::from_number(word)
        {
            start = head.len() - rest.len() + tag_length("", stamp, rest);
        }
        while let Some(found) = Stamp::find(&head[start..]).map(|found| found.moved_by(start)) {
            let gap = &head[start..found.start];
            // After the first time, words are the message, which may mention another time.
            if Prefix::parse(gap).is_prose || (start > 0 && gap.contains(char::is_lowercase)) {
                break;
            }
            last_stamp = Some(found);
            start = found.end + tag_length(&line[..found.start], found.stamp, &line[found.end..]);
            if start >= head.len() {
                break;
            }
        }
        let start = banner.filter(|&banner| banner > start).unwrap_or(start);
        if start > 0 && banner == Some(start) && Prefix::parse(&line[..start]).is_prose {
            return Record::of_message(line);
        }
        let record = Record::of_message(&line[start..]);
        match last_stamp {
            Some(found) if found.end == start => {
                Record { stamp: Some(found.stamp), ..record }.behind(&line[..found.start])
            }
            Some(_) | None => record.behind(&line[..start]),
        }
    }

    fn behind(self, prefix: &str) -> Record<'a> {
        if prefix.trim_start().is_empty() {
            return self;
        }
        let prefix = Prefix::parse(prefix);
        self.collected_by(prefix.stamp, prefix.origin)
    }

    fn collected_by(mut self, stamp: Option<Stamp>, origin: Origin) -> Record<'a> {
        match self.stamp {
            Some(own) => self.collected = stamp.filter(|stamp| *stamp != own).or(self.collected),
            None => self.stamp = stamp,
        }
        Record { origin: self.origin.or(origin), ..self }
    }
}

/// The time with which the server's line begins. A bare level may be a collector's, so a later
/// time with a level is preferred to it.
fn find_own_line(line: &str) -> Option<(FoundStamp, LevelMark)> {
    let mut bare = None;
    let mut start = 0;
    while let Some(found) = Stamp::find(&line[start..]).map(|found| found.moved_by(start)) {
        if bare.is_some() && Prefix::parse(&line[start..found.start]).is_prose {
            break;
        }
        match level_mark(&line[found.end..]) {
            Some(LevelMark::Punctuated) => return Some((found, LevelMark::Punctuated)),
            Some(LevelMark::Bare) => bare = Some((found, LevelMark::Bare)),
            None => {}
        }
        start = found.end;
    }
    bare
}

/// Where the first JSON object begins, also one whose quotation marks are escaped.
fn find_json(line: &str) -> Option<usize> {
    memchr::memchr_iter(b'{', line.as_bytes()).find(|&brace| {
        let rest = line[brace + 1..].trim_start();
        rest.starts_with('"') || rest.starts_with("\\\"")
    })
}

/// Whatever follows the object is ignored.
fn parse_object(text: &str) -> Option<JsonObject> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn begins_with_pair(line: &str) -> bool {
    let is_of_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.@".contains(byte);
    let key_length = line.bytes().take_while(is_of_key).count();
    key_length > 0 && line[key_length..].starts_with('=')
}

/// The text up to the closing `mark`, with the escapes of CSV and of programs' strings undone.
fn unquoted(text: &str, mark: char) -> String {
    let mut inner = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let next = chars.peek().copied();
        if c == '\\' && mark != '`' && next.is_some() {
            inner.extend(chars.next().map(|c| if "ntr".contains(c) { ' ' } else { c }));
        } else if c == mark && next == Some(mark) {
            inner.extend(chars.next());
        } else if c == mark && next.is_none_or(|next| ",;}\t".contains(next)) {
            break;
        } else {
            inner.push(c);
        }
    }
    inner
}

/// Rules expect spaces between words, where zap's console format has tabs.
fn with_spaces(text: &str) -> Cow<'_, str> {
    if text.contains('\t') { text.replace('\t', " ").into() } else { text.into() }
}
