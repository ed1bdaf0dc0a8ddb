//! Values as machine words, so that a million operations allocate nothing each.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::Value as Json;

/// Any JSON value. Equal values have equal words: an integer is held inline with the low bit set,
/// and anything else is an index into [`Values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(i64);

impl Value {
    /// No value at all, as opposed to a null.
    pub const MISSING: Value = Value(-2);
    pub const NULL: Value = Symbol::NONE.value();
    pub const EMPTY_STRING: Value = Symbol(1).value();

    pub fn integer(number: i64) -> Option<Value> {
        number.checked_mul(2).map(|double| Value(double | 1))
    }

    pub fn as_integer(self) -> Option<i64> {
        (self.0 & 1 == 1).then_some(self.0 >> 1)
    }

    pub fn or(self, other: Value) -> Value {
        if self == Value::MISSING { other } else { self }
    }
}

/// A name that repeats: of a function, node, system, read mode or error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(u32);

impl Symbol {
    pub const NONE: Symbol = Symbol(0);
    pub const NEMESIS: Symbol = Symbol(2);
    pub const MISMATCH: Symbol = Symbol(3);
    /// The texts of the constants here and in [`Value`], by index.
    const PRESET: [&str; 4] = ["null", "\"\"", "\"nemesis\"", "\"mismatch\""];

    pub const fn value(self) -> Value {
        Value((self.0 as i64) << 1)
    }

    pub fn or(self, other: Symbol) -> Symbol {
        if self == Symbol::NONE { other } else { self }
    }
}

/// An event's `value`. A list of two is held apart, since it may be a CAS or a keyed value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Payload(Value, Value);

impl Payload {
    pub const NULL: Payload = Payload::one(Value::NULL);

    pub const fn one(value: Value) -> Payload {
        Payload(value, Value::MISSING)
    }

    pub fn two(first: Value, second: Value) -> Payload {
        Payload(first, second)
    }

    pub fn pair(self) -> Option<(Value, Value)> {
        (self.1 != Value::MISSING).then_some((self.0, self.1))
    }

    pub fn single(self) -> Option<Value> {
        (self.1 == Value::MISSING).then_some(self.0)
    }
}

/// The values of one history that are not small integers, as canonical JSON text.
#[derive(Clone, Debug)]
pub(crate) struct Values(IndexSet<Box<[u8]>, FxBuildHasher>);

impl Default for Values {
    fn default() -> Values {
        Values(Symbol::PRESET.iter().map(|text| text.as_bytes().into()).collect())
    }
}

impl Values {
    /// Interns text that is canonical JSON already. `None` if it is not UTF-8.
    #[inline]
    pub fn intern_text(&mut self, text: &[u8]) -> Option<Symbol> {
        if let Some(index) = self.0.get_index_of(text) {
            return Some(Symbol(index as u32));
        }
        str::from_utf8(text).ok()?;
        Some(self.insert(text))
    }

    fn insert(&mut self, text: &[u8]) -> Symbol {
        Symbol(self.0.insert_full(text.into()).0 as u32)
    }

    pub fn symbol(&mut self, json: &Json) -> Symbol {
        self.insert(json.to_string().as_bytes())
    }

    pub fn intern(&mut self, json: &Json) -> Value {
        let json = canonical(json);
        json.as_i64().and_then(Value::integer).unwrap_or_else(|| self.symbol(&json).value())
    }

    pub fn payload(&mut self, json: &Json) -> Payload {
        match json.as_array().map(Vec::as_slice) {
            Some([first, second]) => Payload(self.intern(first), self.intern(second)),
            _ => Payload::one(self.intern(json)),
        }
    }

    /// The word of `json`, if it is a small integer or occurs in the history.
    pub fn find(&self, json: &Json) -> Option<Value> {
        let json = canonical(json);
        json.as_i64().and_then(Value::integer).or_else(|| {
            let index = self.0.get_index_of(json.to_string().as_bytes())?;
            Some(Symbol(index as u32).value())
        })
    }

    pub fn json(&self, value: Value) -> Json {
        if let Some(number) = value.as_integer() {
            return number.into();
        }
        self.text(value).and_then(|text| serde_json::from_slice(text).ok()).unwrap_or_default()
    }

    fn text(&self, value: Value) -> Option<&[u8]> {
        let index = usize::try_from(value.0 >> 1).ok().filter(|_| value.as_integer().is_none())?;
        self.0.get_index(index).map(|text| &**text)
    }

    pub fn is_string(&self, value: Value) -> bool {
        self.text(value).is_some_and(|text| text.starts_with(b"\""))
    }

    pub fn payload_json(&self, payload: Payload) -> Json {
        match payload.pair() {
            Some((first, second)) => Json::Array(vec![self.json(first), self.json(second)]),
            None => self.json(payload.0),
        }
    }

    /// A value as people write a name: a string without its quotes.
    pub fn label(&self, value: Value) -> String {
        match self.json(value) {
            Json::String(text) => text,
            other => other.to_string(),
        }
    }

    pub fn name(&self, symbol: Symbol) -> Option<String> {
        (symbol != Symbol::NONE).then(|| self.label(symbol.value()))
    }
}

/// The integer that a number stands for, also when a tool wrote it as `3.0`.
pub(super) fn whole_number(json: &Json) -> Option<i64> {
    json.as_i64().or_else(|| {
        let float = json.as_f64()?;
        (float.fract() == 0.0 && float.abs() < 2f64.powi(63)).then_some(float as i64)
    })
}

/// One spelling for each value: maps sorted, whole numbers as integers.
fn canonical(json: &Json) -> Json {
    match json {
        Json::Number(_) => whole_number(json).map_or_else(|| json.clone(), Json::from),
        Json::Array(items) => items.iter().map(canonical).collect(),
        Json::Object(fields) => {
            let mut fields: serde_json::Map<_, _> =
                fields.iter().map(|(name, value)| (name.clone(), canonical(value))).collect();
            fields.sort_keys();
            fields.into()
        }
        _ => json.clone(),
    }
}
