//! What the scanners of all formats share.

use crate::history::record::Record;
use crate::history::steps::StepKind;
use crate::history::{Function, Payload, Symbol, Value, Values};

/// What a scanner keeps from one event to the next.
pub(in crate::history) struct Scratch {
    /// The symbols of short names, which saves hashing the same few on every line.
    names: Box<[(u128, Symbol); 1024]>,
    /// The elements of the list that is being read.
    elements: Vec<Value>,
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch { names: Box::new([(0, Symbol::NONE); 1024]), elements: Vec::new() }
    }
}

/// How a format spells values.
pub(super) trait Syntax {
    fn scalar(scanner: &mut Scanner) -> Option<Value>;

    /// A string or a keyword: its text without quotes or colon, and its symbol.
    fn name<'a>(scanner: &mut Scanner<'a, '_>) -> Option<(&'a [u8], Symbol)>;

    /// Consumes what follows an item of a list. True if another item comes, and false if the list
    /// has ended.
    fn has_next_item(scanner: &mut Scanner) -> Option<bool>;
}

pub(super) struct Scanner<'a, 'v> {
    pub rest: &'a [u8],
    scratch: &'v mut Scratch,
    values: &'v mut Values,
}

impl<'a, 'v> Scanner<'a, 'v> {
    /// Runs `read` on `bytes`, and returns its record with the number of bytes that it took. If it
    /// declines, the steps that it has stored are taken back.
    #[inline(always)]
    pub fn run(
        bytes: &'a [u8],
        scratch: &'v mut Scratch,
        values: &'v mut Values,
        read: impl FnOnce(&mut Scanner<'a, 'v>) -> Option<Record>,
    ) -> Option<(Record, usize)> {
        let steps_before = values.steps.count();
        let mut scanner = Scanner { rest: bytes, scratch, values };
        let Some(record) = read(&mut scanner).and_then(|record| scanner.finish(record)) else {
            scanner.values.steps.truncate(steps_before);
            return None;
        };
        Some((record, bytes.len() - scanner.rest.len()))
    }

    /// Declines a record whose `f` or `process` needs the full parser's care.
    #[inline(always)]
    fn finish(&mut self, mut record: Record) -> Option<Record> {
        if record.value.steps().is_some() {
            if record.f == Symbol::NONE {
                record.f = self.values.intern_text(b"\"txn\"")?;
                record.function = Function::Txn;
            }
            (record.function == Function::Txn).then_some(())?;
        }
        let is_plain = record.function != Function::Other && record.process.as_integer().is_some();
        is_plain.then_some(record)
    }

    /// Consumes `text` and one space after it, if `text` comes next.
    #[inline(always)]
    pub fn take<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let found = self.rest.first_chunk() == Some(text);
        if found {
            self.rest = &self.rest[N..];
            if let [b' ', rest @ ..] = self.rest {
                self.rest = rest;
            }
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        self.take(&[byte]).then_some(())
    }

    /// A fraction or an exponent is left unread, which makes the caller decline.
    #[inline(always)]
    pub fn integer(&mut self) -> Option<i64> {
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
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let inside = self.rest.strip_prefix(b"\"")?;
        let end = inside.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ')?;
        let (text, rest) = self.rest.split_at(end + 2);
        self.rest = rest;
        (inside[end] == b'"').then_some(text)
    }

    /// A string without escapes: its text without the quotes, and its symbol.
    #[inline(always)]
    pub fn quoted_name(&mut self) -> Option<(&'a [u8], Symbol)> {
        let start = self.rest;
        let text = self.string()?;
        let symbol = self.remember(start, text.len(), |values| values.intern_text(text))?;
        Some((unquoted(text), symbol))
    }

    /// The symbol of the first `length` of `bytes`, for which `intern` is called only if need be.
    #[inline(always)]
    pub fn remember(
        &mut self,
        bytes: &[u8],
        length: usize,
        intern: impl FnOnce(&mut Values) -> Option<Symbol>,
    ) -> Option<Symbol> {
        let Some(&chunk) = bytes.first_chunk().filter(|_| length <= 16) else {
            return intern(self.values);
        };
        // Shifting out what follows leaves a word that is unique, as a name holds no zero byte.
        let word = u128::from_le_bytes(chunk) << (8 * (16 - length));
        let hash =
            (word as u64 ^ (word >> 64) as u64).swap_bytes().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let entry = &mut self.scratch.names[(hash >> 54) as usize];
        if entry.0 != word {
            *entry = (word, intern(self.values)?);
        }
        Some(entry.1)
    }

    /// The name of an error. The full parser takes any spelling of `mismatch` for that one.
    pub fn error<S: Syntax>(&mut self) -> Option<Symbol> {
        let (name, symbol) = S::name(self)?;
        let mentions_mismatch = name.windows(8).any(|word| word.eq_ignore_ascii_case(b"mismatch"));
        (symbol == Symbol::MISMATCH || !mentions_mismatch).then_some(symbol)
    }

    /// A scalar, a pair of scalars, or the steps of a transaction.
    #[inline(always)]
    pub fn payload<S: Syntax>(&mut self) -> Option<Payload> {
        if self.expect(b'[').is_none() {
            return S::scalar(self).map(Payload::one);
        }
        if self.rest.starts_with(b"[") {
            return self.steps::<S>();
        }
        let first = S::scalar(self)?;
        S::has_next_item(self)?.then_some(())?;
        let second = S::scalar(self)?;
        (!S::has_next_item(self)?).then_some(Payload::two(first, second))
    }

    /// Reads on from within the bracket that opens a transaction.
    #[inline(never)]
    fn steps<S: Syntax>(&mut self) -> Option<Payload> {
        let start = self.values.steps.count();
        loop {
            self.step::<S>()?;
            if !S::has_next_item(self)? {
                return Some(Payload::of_steps(start..self.values.steps.count()));
            }
        }
    }

    #[inline(always)]
    fn step<S: Syntax>(&mut self) -> Option<()> {
        self.expect(b'[')?;
        let (name, f) = S::name(self)?;
        let kind = StepKind::named(name)?;
        S::has_next_item(self)?.then_some(())?;
        let key = S::scalar(self)?;
        S::has_next_item(self)?.then_some(())?;
        if kind == StepKind::Read && self.take(b"[") {
            self.elements::<S>()?;
            self.values.steps.push_list_read(f, key, &self.scratch.elements);
        } else {
            let value = S::scalar(self)?;
            self.values.steps.push(f, key, kind.with(value));
        }
        (!S::has_next_item(self)?).then_some(())
    }

    /// Reads on from within the bracket that opens a list of scalars.
    #[inline(always)]
    fn elements<S: Syntax>(&mut self) -> Option<()> {
        self.scratch.elements.clear();
        let mut has_next = !self.take(b"]");
        while has_next {
            let element = S::scalar(self)?;
            self.scratch.elements.push(element);
            has_next = S::has_next_item(self)?;
        }
        Some(())
    }
}

#[inline(always)]
pub(super) fn unquoted(text: &[u8]) -> &[u8] {
    &text[1..text.len() - 1]
}
