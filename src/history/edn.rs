//! Jepsen's EDN, read into JSON values.
//!
//! Keywords, symbols and characters become strings, lists and sets become arrays, and tags are
//! dropped. It also takes what Clojure prints although EDN has no word for it, such as
//! `#object[Thread 0x1f "worker"]`, since errors are full of those.

use serde_json::{Map, Number, Value as Json};

use super::pairing::Pairing;
use super::source::Source;
use super::stream::{self, DEPTH_MAX, Parsed};
use super::{ReadError, scan};

pub(super) fn read(source: &mut Source, pairing: &mut Pairing) -> Result<(), ReadError> {
    let mut scratch = scan::Scratch::new();
    stream::read(source, pairing, |source, pairing| {
        let scanned = scan::edn::event(source.bytes(), &mut scratch, &mut pairing.values);
        if let Some((record, length)) = scanned {
            pairing.push(&record, source.line())?;
            source.consume_in_line(length);
            return Ok(());
        }
        if source.bytes().starts_with(b";") {
            let length = source.line_length()?;
            source.consume(length);
            return Ok(());
        }
        stream::record(source, pairing, parse)
    })
}

fn parse(bytes: &[u8]) -> Parsed {
    let mut parser = Parser { rest: bytes, is_last: false };
    match parser.form(0) {
        Ok(Some(json)) => Parsed::Complete(json, bytes.len() - parser.rest.len()),
        Ok(None) => Parsed::Nothing(bytes.len() - parser.rest.len()),
        Err(Stop::Incomplete) => Parsed::Incomplete,
        Err(Stop::Invalid(message)) => Parsed::Invalid(message),
    }
}

/// The first value in a line of text, and what follows it.
pub(super) fn value_in(line: &[u8]) -> Result<(Json, &[u8]), Stop> {
    let mut parser = Parser { rest: line, is_last: true };
    Ok((parser.value(1)?, parser.rest))
}

/// Why parsing stopped without a value.
pub(super) enum Stop {
    Incomplete,
    Invalid(String),
}

fn invalid<T>(message: &str) -> Result<T, Stop> {
    Err(Stop::Invalid(format!("invalid EDN: {message}")))
}

struct Parser<'a> {
    rest: &'a [u8],
    /// Whether the input ends with `rest`, so that a token may too.
    is_last: bool,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Json, Stop> {
        loop {
            if let Some(json) = self.form(depth)? {
                return Ok(json);
            }
        }
    }

    /// A value, or `None` for one that is discarded with `#_`.
    fn form(&mut self, depth: usize) -> Result<Option<Json>, Stop> {
        if depth > DEPTH_MAX || (depth == DEPTH_MAX && b"{[(".contains(&self.peek()?)) {
            return Err(Stop::Invalid(stream::too_deep()));
        }
        let json = match self.peek()? {
            b'{' => self.map("", depth)?,
            b'[' => self.items(b']', depth)?.into(),
            b'(' => self.items(b')', depth)?.into(),
            b'"' => self.string()?.into(),
            b'#' => return self.dispatch(depth),
            b'\\' => self.token(2)?[1..].into(),
            b'}' | b']' | b')' => return invalid("a bracket closes what was not opened"),
            _ => atom(self.token(1)?),
        };
        Ok(Some(json))
    }

    /// Skips white space, commas and comments, and returns the next byte.
    fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            let skip = match *self.rest.first().ok_or(Stop::Incomplete)? {
                b';' => memchr::memchr(b'\n', self.rest).ok_or(Stop::Incomplete)?,
                byte if byte.is_ascii_whitespace() || byte == b',' => 1,
                byte => return Ok(byte),
            };
            self.rest = &self.rest[skip..];
        }
    }

    /// The bytes up to the next delimiter, of which the first `least` count whatever they are.
    fn token(&mut self, least: usize) -> Result<&'a str, Stop> {
        let is_delimiter = |byte: &u8| byte.is_ascii_whitespace() || b",;\"(){}[]".contains(byte);
        let tail = self.rest.get(least..).ok_or(Stop::Incomplete)?;
        let length = tail.iter().position(is_delimiter).or(self.is_last.then_some(tail.len()));
        let (token, rest) = self.rest.split_at(least + length.ok_or(Stop::Incomplete)?);
        self.rest = rest;
        str::from_utf8(token).or_else(|_| invalid("the text is not UTF-8"))
    }

    /// Parses a form that begins with `#`.
    fn dispatch(&mut self, depth: usize) -> Result<Option<Json>, Stop> {
        self.rest = &self.rest[1..];
        let json = match *self.rest.first().ok_or(Stop::Incomplete)? {
            b'_' => {
                self.rest = &self.rest[1..];
                return self.value(depth + 1).map(|_| None);
            }
            b'{' => {
                let mut members = self.items(b'}', depth)?;
                members.sort_by_cached_key(Json::to_string);
                members.into()
            }
            b'"' => self.string()?.into(),
            b'#' | b'\'' => self.token(1)?.into(),
            b':' => {
                let namespace = format!("{}/", &self.token(1)?[1..]);
                if self.peek()? != b'{' {
                    return invalid("a namespace must be followed by a map");
                }
                self.map(&namespace, depth)?
            }
            _ => {
                self.token(1)?;
                self.value(depth + 1)?
            }
        };
        Ok(Some(json))
    }

    fn items(&mut self, closer: u8, depth: usize) -> Result<Vec<Json>, Stop> {
        self.rest = &self.rest[1..];
        let mut items = Vec::with_capacity(if depth == 0 { 16 } else { 0 });
        while self.peek()? != closer {
            items.extend(self.form(depth + 1)?);
        }
        self.rest = &self.rest[1..];
        Ok(items)
    }

    fn map(&mut self, namespace: &str, depth: usize) -> Result<Json, Stop> {
        let mut items = self.items(b'}', depth)?.into_iter();
        let mut map = Map::with_capacity(items.len() / 2);
        while let Some(key) = items.next() {
            let mut key = match key {
                Json::String(name) => name,
                // Quoting the quotes of keys within keys would double the text at each level.
                other => other.to_string().replace(['"', '\\'], "'"),
            };
            key.insert_str(0, namespace);
            match items.next() {
                Some(value) => map.insert(key, value),
                None => return invalid("a map has a key without a value"),
            };
        }
        Ok(map.into())
    }

    fn string(&mut self) -> Result<String, Stop> {
        let mut end = 1;
        loop {
            let tail = self.rest.get(end..).ok_or(Stop::Incomplete)?;
            end += memchr::memchr2(b'"', b'\\', tail).ok_or(Stop::Incomplete)?;
            if self.rest[end] == b'"' {
                break;
            }
            end += 2;
        }
        let (quoted, rest) = self.rest.split_at(end + 1);
        self.rest = rest;
        let Ok(quoted) = str::from_utf8(quoted) else { return invalid("the text is not UTF-8") };
        // The escapes are JSON's. What has others, such as a regular expression, stays as written.
        let unescaped = quoted.contains('\\').then(|| {
            let quoted = quoted.replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t");
            serde_json::from_str(&quoted).ok()
        });
        Ok(unescaped.flatten().unwrap_or_else(|| quoted[1..quoted.len() - 1].to_owned()))
    }
}

fn atom(token: &str) -> Json {
    match token {
        "nil" => Json::Null,
        "true" => true.into(),
        "false" => false.into(),
        _ => number(token).unwrap_or_else(|| token.strip_prefix(':').unwrap_or(token).into()),
    }
}

/// `None` for a symbol. A number that 64 bits cannot hold gives `None` too, so that it keeps all
/// of its digits as a string.
fn number(token: &str) -> Option<Json> {
    let digits = token.strip_prefix(['+', '-']).unwrap_or(token);
    digits.starts_with(|first: char| first.is_ascii_digit()).then_some(())?;
    let token = token.strip_suffix(['N', 'M']).unwrap_or(token);
    if token.contains(['.', 'e', 'E']) {
        return Number::from_f64(token.parse().ok()?).map(Json::Number);
    }
    token.parse::<i64>().map(Json::from).or_else(|_| token.parse::<u64>().map(Json::from)).ok()
}
