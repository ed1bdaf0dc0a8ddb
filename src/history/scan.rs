//! A shortcut for the plain JSON events that make up large files.
//!
//! It reads flat objects of integers, nulls, pairs and strings without escapes, and declines all
//! else. `serde_json` reads what it declines, and finds every error.

use super::operation::Time;
use super::record::{Phase, Record};
use super::{Function, Payload, Symbol, Value, Values};

/// Remembers the symbols of short strings, which saves hashing the same few names on every line.
pub(super) struct Names(Box<[(u128, Symbol); 1024]>);

impl Names {
    pub fn new() -> Names {
        Names(Box::new([(0, Symbol::NONE); 1024]))
    }

    /// The symbol of the first `length` of `bytes`.
    #[inline(always)]
    fn symbol(&mut self, bytes: &[u8], length: usize, values: &mut Values) -> Option<Symbol> {
        let Some(&chunk) = bytes.first_chunk().filter(|_| length <= 16) else {
            return values.intern_text(&bytes[..length]);
        };
        // Shifting out what follows leaves a word that is unique, as a string holds no zero byte.
        let word = u128::from_le_bytes(chunk) << (8 * (16 - length));
        let hash =
            (word as u64 ^ (word >> 64) as u64).swap_bytes().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let entry = &mut self.0[(hash >> 54) as usize];
        if entry.0 != word {
            *entry = (word, values.intern_text(&bytes[..length])?);
        }
        Some(entry.1)
    }
}

/// The event at the start of `bytes` and its length, unless it is unusual in any way.
#[inline]
pub(super) fn event(
    bytes: &[u8],
    names: &mut Names,
    values: &mut Values,
) -> Option<(Record, usize)> {
    let mut scanner = Scanner { rest: bytes, names, values, has_other_fields: false };
    let mut record = Record::BLANK;
    let mut phase = None;
    scanner.expect(b'{')?;
    loop {
        scanner.field(&mut record, &mut phase)?;
        if scanner.expect(b',').is_none() {
            break;
        }
    }
    scanner.expect(b'}')?;
    record.phase = phase?;
    let is_plain = record.function != Function::Other && record.process.as_integer().is_some();
    // Another field may hold the value under a wrong name.
    let may_be_misnamed =
        scanner.has_other_fields && !record.has_value && record.phase != Phase::Invoke;
    (is_plain && !may_be_misnamed).then_some((record, bytes.len() - scanner.rest.len()))
}

struct Scanner<'a, 'v> {
    rest: &'a [u8],
    names: &'v mut Names,
    values: &'v mut Values,
    has_other_fields: bool,
}

impl<'a> Scanner<'a, '_> {
    #[inline(always)]
    fn field(&mut self, record: &mut Record, phase: &mut Option<Phase>) -> Option<()> {
        if self.name(b"\"index\":") {
            record.index = self.integer()?.try_into().ok();
        } else if self.name(b"\"time\":") {
            record.time = Time(self.integer()?);
        } else if self.name(b"\"process\":") {
            record.process = Value::integer(self.integer()?)?;
        } else if self.name(b"\"type\":") {
            *phase = Some(Phase::named(unquoted(self.string()?))?);
        } else if self.name(b"\"f\":") {
            let start = self.rest;
            let text = self.string()?;
            record.function = Function::named(unquoted(text));
            record.f = self.names.symbol(start, text.len(), self.values)?;
        } else if self.name(b"\"key\":") {
            record.key = self.scalar()?;
        } else if self.name(b"\"value\":") {
            record.value = self.payload()?;
            record.has_value = true;
        } else if self.name(b"\"node\":") {
            record.node = self.symbol()?;
        } else if self.name(b"\"system\":") {
            record.system = self.symbol()?;
        } else if self.name(b"\"mode\":") {
            record.mode = self.symbol()?;
        } else if self.name(b"\"error\":") {
            record.error = self.error()?;
        } else if self.name(b"\"observed\":") {
            record.observed = self.scalar()?;
        } else {
            self.ignored_field()?;
            self.has_other_fields = true;
        }
        Some(())
    }

    /// Skips a field that cannot be another spelling of one that matters.
    fn ignored_field(&mut self) -> Option<()> {
        let name = unquoted(self.string()?);
        let is_plain = name.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'-'));
        if !is_plain || name == b"call" {
            return None;
        }
        // A space before the colon would let a known field through.
        self.name(b":").then_some(())?;
        match self.rest.first()? {
            b'"' => str::from_utf8(self.string()?).ok().map(drop),
            _ => self.scalar().map(drop),
        }
    }

    /// Consumes `name` if the input goes on with it, and returns whether it did.
    #[inline(always)]
    fn name<const N: usize>(&mut self, name: &[u8; N]) -> bool {
        let found = self.rest.first_chunk() == Some(name);
        if found {
            self.rest = &self.rest[N..];
            self.skip_space();
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Option<()> {
        self.name(&[byte]).then_some(())
    }

    #[inline(always)]
    fn skip_space(&mut self) {
        if let [b' ', rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    /// A fraction or an exponent is left unread, which makes the caller decline.
    #[inline(always)]
    fn integer(&mut self) -> Option<i64> {
        let (sign, digits) = match self.rest {
            [b'-', digits @ ..] => (-1, digits),
            digits => (1, digits),
        };
        let mut number = 0u64;
        let mut length = 0;
        while let Some(digit @ 0..=9) = digits.get(length).map(|byte| byte.wrapping_sub(b'0')) {
            number = number.wrapping_mul(10).wrapping_add(digit.into());
            length += 1;
        }
        if !(1..=19).contains(&length) || (length > 1 && digits[0] == b'0') {
            return None;
        }
        self.rest = &digits[length..];
        Some(sign * i64::try_from(number).ok()?)
    }

    /// A string with its quotes.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a [u8]> {
        let inside = self.rest.strip_prefix(b"\"")?;
        let end = inside.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ')?;
        let (text, rest) = self.rest.split_at(end + 2);
        self.rest = rest;
        (inside[end] == b'"').then_some(text)
    }

    #[inline(always)]
    fn symbol(&mut self) -> Option<Symbol> {
        if self.name(b"null") {
            return Some(Symbol::NONE);
        }
        let start = self.rest;
        let text = self.string()?;
        self.names.symbol(start, text.len(), self.values)
    }

    fn error(&mut self) -> Option<Symbol> {
        if self.name(b"\"mismatch\"") {
            return Some(Symbol::MISMATCH);
        }
        let before = self.rest;
        let symbol = self.symbol()?;
        let text = &before[..before.len() - self.rest.len()];
        let respelled = text.windows(8).any(|word| word.eq_ignore_ascii_case(b"mismatch"));
        (!respelled).then_some(symbol)
    }

    #[inline(always)]
    fn scalar(&mut self) -> Option<Value> {
        match self.rest.first()? {
            b'"' | b'n' => self.symbol().map(Symbol::value),
            _ => Value::integer(self.integer()?),
        }
    }

    #[inline(always)]
    fn payload(&mut self) -> Option<Payload> {
        if self.expect(b'[').is_none() {
            return self.scalar().map(Payload::one);
        }
        let first = self.scalar()?;
        self.expect(b',')?;
        let second = self.scalar()?;
        self.expect(b']')?;
        Some(Payload::two(first, second))
    }
}

#[inline(always)]
fn unquoted(text: &[u8]) -> &[u8] {
    &text[1..text.len() - 1]
}
