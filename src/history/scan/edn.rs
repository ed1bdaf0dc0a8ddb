//! Scans an EDN map that stands on one line, or the four columns of an event in Jepsen's text.

use super::scanner::{Scanner, Scratch, Syntax};
use crate::history::operation::Time;
use crate::history::record::{Phase, Record};
use crate::history::{Function, Symbol, Value, Values};

/// The event at the start of `bytes` and its length, unless it is unusual in any way.
#[inline]
pub(in crate::history) fn event(
    bytes: &[u8],
    scratch: &mut Scratch,
    values: &mut Values,
) -> Option<(Record, usize)> {
    Scanner::run(bytes, scratch, values, map)
}

/// The event whose process starts `bytes`, if its line ends after its value.
#[inline]
pub(in crate::history) fn log_event(
    bytes: &[u8],
    scratch: &mut Scratch,
    values: &mut Values,
) -> Option<Record> {
    Scanner::run(bytes, scratch, values, columns).map(|(record, _)| record)
}

#[inline(always)]
fn map(scanner: &mut Scanner) -> Option<Record> {
    let mut record = Record::BLANK;
    let mut phase = None;
    if !scanner.take(b"#jepsen.history.Op{") {
        scanner.expect(b'{')?;
    }
    while !scanner.take(b"}") {
        if scanner.take(b":index ") {
            record.index = integer(scanner)?.try_into().ok();
        } else if scanner.take(b":time ") {
            record.time = Time(integer(scanner)?);
        } else if scanner.take(b":type ") {
            phase = Some(Phase::named(keyword(scanner)?)?);
        } else if scanner.take(b":process ") {
            record.process = Value::integer(integer(scanner)?)?;
        } else if scanner.take(b":f ") {
            read_f(scanner, &mut record)?;
        } else if scanner.take(b":value ") {
            record.value = scanner.payload::<Edn>()?;
            record.has_value = true;
        } else if scanner.take(b":key ") {
            record.key = Edn::scalar(scanner)?;
        } else if scanner.take(b":node ") {
            record.node = Edn::name(scanner)?.1;
        } else if scanner.take(b":error ") {
            record.error = scanner.error::<Edn>()?;
        } else {
            return None;
        }
        skip_blanks(scanner);
    }
    record.phase = phase?;
    Some(record)
}

#[inline(always)]
fn columns(scanner: &mut Scanner) -> Option<Record> {
    let mut record = Record { has_value: true, ..Record::BLANK };
    record.process = Value::integer(integer(scanner)?)?;
    skip_blanks(scanner);
    record.phase = Phase::named(keyword(scanner)?)?;
    skip_blanks(scanner);
    read_f(scanner, &mut record)?;
    skip_blanks(scanner);
    record.value = scanner.payload::<Edn>()?;
    matches!(scanner.rest, [b'\n', ..] | [b'\r' | b'\t', b'\n', ..]).then_some(record)
}

#[inline(always)]
fn read_f(scanner: &mut Scanner, record: &mut Record) -> Option<()> {
    let (name, f) = Edn::name(scanner)?;
    record.function = Function::named(name);
    record.f = f;
    Some(())
}

#[inline(always)]
fn skip_blanks(scanner: &mut Scanner) {
    while let [b' ' | b',' | b'\t', rest @ ..] = scanner.rest {
        scanner.rest = rest;
    }
}

/// Declines a token that goes on, such as `1N`, `1/2` or `nil?`.
#[inline(always)]
fn end_of_token(scanner: &Scanner) -> Option<()> {
    matches!(scanner.rest.first()?, b' ' | b',' | b']' | b'}' | b'\t' | b'\r' | b'\n').then_some(())
}

#[inline(always)]
fn integer(scanner: &mut Scanner) -> Option<i64> {
    let number = scanner.integer()?;
    end_of_token(scanner).map(|()| number)
}

/// The name of a keyword, without its colon.
#[inline(always)]
fn keyword<'a>(scanner: &mut Scanner<'a, '_>) -> Option<&'a [u8]> {
    let text = scanner.rest.strip_prefix(b":")?;
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let (name, rest) = text.split_at(text.iter().position(|byte| !is_plain(byte))?);
    scanner.rest = rest;
    end_of_token(scanner).map(|()| name)
}

struct Edn;

impl Syntax for Edn {
    #[inline(always)]
    fn scalar(scanner: &mut Scanner) -> Option<Value> {
        match scanner.rest {
            [b'"' | b':', ..] => Edn::name(scanner).map(|(_, symbol)| symbol.value()),
            [b'n', b'i', b'l', rest @ ..] => {
                scanner.rest = rest;
                end_of_token(scanner).map(|()| Value::NULL)
            }
            _ => Value::integer(integer(scanner)?),
        }
    }

    #[inline(always)]
    fn name<'a>(scanner: &mut Scanner<'a, '_>) -> Option<(&'a [u8], Symbol)> {
        let start = scanner.rest;
        if start.starts_with(b"\"") {
            return scanner.quoted_name();
        }
        let name = keyword(scanner)?;
        // A keyword equals the string of the same name.
        let intern = |values: &mut Values| values.intern_text(&[b"\"", name, b"\""].concat());
        Some((name, scanner.remember(start, 1 + name.len(), intern)?))
    }

    #[inline(always)]
    fn has_next_item(scanner: &mut Scanner) -> Option<bool> {
        skip_blanks(scanner);
        Some(!scanner.take(b"]"))
    }
}
