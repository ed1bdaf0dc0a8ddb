//! The table that gives the values of one history their meaning.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde_json::Value as Json;

use super::steps::{self, Action, Step, StepJson, StepKind, Steps};
use super::value::{Payload, Symbol, Value};

/// The values of one history that are not small integers, as canonical JSON text.
#[derive(Clone, Debug)]
pub(crate) struct Values {
    texts: IndexSet<Box<[u8]>, FxBuildHasher>,
    pub steps: Steps,
}

/// What sort of JSON a value is.
pub(crate) enum ValueKind {
    Null,
    Number,
    /// A string or a boolean.
    Word,
    List,
    Map,
}

impl Default for Values {
    fn default() -> Values {
        let texts = Symbol::PRESET.iter().map(|text| text.as_bytes().into()).collect();
        Values { texts, steps: Steps::default() }
    }
}

impl Values {
    /// Interns text that is canonical JSON already. `None` if it is not UTF-8.
    #[inline]
    pub fn intern_text(&mut self, text: &[u8]) -> Option<Symbol> {
        if let Some(index) = self.texts.get_index_of(text) {
            return Some(Symbol(index as u32));
        }
        str::from_utf8(text).ok()?;
        Some(self.insert(text))
    }

    fn insert(&mut self, text: &[u8]) -> Symbol {
        Symbol(self.texts.insert_full(text.into()).0 as u32)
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
            Some([first, second]) => Payload::two(self.intern(first), self.intern(second)),
            _ => Payload::one(self.intern(json)),
        }
    }

    /// Stores `json` as the steps of a transaction, if it is a list of `[f, key, value]`.
    pub(super) fn transaction(&mut self, json: &Json) -> Option<Payload> {
        let steps = steps::parse(json)?;
        let start = self.steps.count();
        for StepJson { kind, f, key, value } in steps {
            let f = self.symbol(f);
            let key = self.intern(key);
            match value.as_array().filter(|_| kind == StepKind::Read) {
                Some(elements) => {
                    let elements: Vec<Value> = elements.iter().map(|e| self.intern(e)).collect();
                    self.steps.push_list_read(f, key, &elements);
                }
                None => {
                    let value = self.intern(value);
                    self.steps.push(f, key, kind.with(value));
                }
            }
        }
        Some(Payload::of_steps(start..self.steps.count()))
    }

    /// What a step read, wrote or appended.
    pub fn action_json(&self, action: Action) -> Json {
        match action {
            Action::Read(value) | Action::Write(value) | Action::Append(value) => self.json(value),
            Action::ReadList(list) => {
                self.steps.elements(list).iter().map(|&element| self.json(element)).collect()
            }
        }
    }

    fn step_json(&self, step: &Step) -> Json {
        let key = self.json(self.steps.key_name(step.key));
        Json::Array(vec![self.json(step.f.value()), key, self.action_json(step.action)])
    }

    /// The word of `json`, if it is a small integer or occurs in the history.
    pub fn find(&self, json: &Json) -> Option<Value> {
        let json = canonical(json);
        json.as_i64().and_then(Value::integer).or_else(|| {
            let index = self.texts.get_index_of(json.to_string().as_bytes())?;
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
        self.texts.get_index(value.index()?).map(|text| &**text)
    }

    #[inline]
    pub fn kind(&self, value: Value) -> ValueKind {
        if value.as_integer().is_some() {
            return ValueKind::Number;
        }
        match self.text(value).and_then(<[u8]>::first) {
            None | Some(b'n') => ValueKind::Null,
            Some(b'[') => ValueKind::List,
            Some(b'{') => ValueKind::Map,
            Some(b'"' | b't' | b'f') => ValueKind::Word,
            Some(_) => ValueKind::Number,
        }
    }

    pub fn is_string(&self, value: Value) -> bool {
        self.text(value).is_some_and(|text| text.starts_with(b"\""))
    }

    pub fn payload_json(&self, payload: Payload) -> Json {
        if let Some(steps) = payload.steps() {
            return steps.map(|step| self.step_json(self.steps.get(step))).collect();
        }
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
