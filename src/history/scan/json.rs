//! Scans a JSON object that stands on one line.

use super::scanner::{Scanner, Scratch, Syntax, unquoted};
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
    Scanner::run(bytes, scratch, values, object)
}

#[inline(always)]
fn object(scanner: &mut Scanner) -> Option<Record> {
    let mut record = Record::BLANK;
    let mut phase = None;
    let mut has_other_fields = false;
    scanner.expect(b'{')?;
    loop {
        if scanner.take(b"\"index\":") {
            record.index = scanner.integer()?.try_into().ok();
        } else if scanner.take(b"\"time\":") {
            record.time = Time(scanner.integer()?);
        } else if scanner.take(b"\"process\":") {
            record.process = Value::integer(scanner.integer()?)?;
        } else if scanner.take(b"\"type\":") {
            phase = Some(Phase::named(unquoted(scanner.string()?))?);
        } else if scanner.take(b"\"f\":") {
            let (name, f) = scanner.quoted_name()?;
            record.function = Function::named(name);
            record.f = f;
        } else if scanner.take(b"\"key\":") {
            record.key = Json::scalar(scanner)?;
        } else if scanner.take(b"\"value\":") {
            record.value = scanner.payload::<Json>()?;
            record.has_value = true;
        } else if scanner.take(b"\"node\":") {
            record.node = symbol(scanner)?;
        } else if scanner.take(b"\"system\":") {
            record.system = symbol(scanner)?;
        } else if scanner.take(b"\"mode\":") {
            record.mode = symbol(scanner)?;
        } else if scanner.take(b"\"error\":") {
            let is_null = scanner.take(b"null");
            record.error = if is_null { Symbol::NONE } else { scanner.error::<Json>()? };
        } else if scanner.take(b"\"observed\":") {
            record.observed = Json::scalar(scanner)?;
        } else {
            ignored_field(scanner)?;
            has_other_fields = true;
        }
        if scanner.expect(b',').is_none() {
            break;
        }
    }
    scanner.expect(b'}')?;
    record.phase = phase?;
    // Another field may hold the value under a wrong name.
    let may_be_misnamed = has_other_fields && !record.has_value && record.phase != Phase::Invoke;
    (!may_be_misnamed).then_some(record)
}

/// Skips a field that cannot be another spelling of one that matters.
fn ignored_field(scanner: &mut Scanner) -> Option<()> {
    let name = unquoted(scanner.string()?);
    let is_plain = name.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'-'));
    if !is_plain || name == b"call" {
        return None;
    }
    // A space before the colon would let a known field through.
    scanner.expect(b':')?;
    match scanner.rest.first()? {
        b'"' => str::from_utf8(scanner.string()?).ok().map(drop),
        _ => Json::scalar(scanner).map(drop),
    }
}

#[inline(always)]
fn symbol(scanner: &mut Scanner) -> Option<Symbol> {
    if scanner.take(b"null") {
        return Some(Symbol::NONE);
    }
    scanner.quoted_name().map(|(_, symbol)| symbol)
}

struct Json;

impl Syntax for Json {
    #[inline(always)]
    fn scalar(scanner: &mut Scanner) -> Option<Value> {
        match scanner.rest.first()? {
            b'"' | b'n' => symbol(scanner).map(Symbol::value),
            _ => Value::integer(scanner.integer()?),
        }
    }

    #[inline(always)]
    fn name<'a>(scanner: &mut Scanner<'a, '_>) -> Option<(&'a [u8], Symbol)> {
        scanner.quoted_name()
    }

    #[inline(always)]
    fn has_next_item(scanner: &mut Scanner) -> Option<bool> {
        if scanner.take(b",") { Some(true) } else { scanner.expect(b']').map(|()| false) }
    }
}
