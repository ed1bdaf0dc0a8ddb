//! Exports that are JSON, but not one record to a line: lists of records, at any depth, and records
//! that are printed over several lines.
//!
//! The document is read as a stream. Each record is passed on and dropped as soon as it ends.

use std::fmt;
use std::io::{self, Read};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::logs::fields::{Fields, JsonObject};
use crate::logs::lines::RawRecord;

/// Of a list or an object that holds no records, only this many items are kept.
const MOST_ITEMS_KEPT: usize = 1000;

/// Whether a file that begins with `head` must be read as a document, rather than line by line.
pub(super) fn begins(head: &[u8]) -> bool {
    let head = head.trim_ascii_start();
    if !head.starts_with(b"{") && !head.starts_with(b"[") {
        return false;
    }
    let mut values = serde_json::Deserializer::from_slice(head).into_iter::<Value>();
    match values.next() {
        Some(Ok(first)) => head[..values.byte_offset()].contains(&b'\n') || lists_records(&first),
        Some(Err(error)) => error.is_eof(),
        None => false,
    }
}

fn lists_records(value: &Value) -> bool {
    match value {
        Value::Array(items) => {
            items.iter().any(|item| as_record(item.clone()).is_ok() || lists_records(item))
        }
        Value::Object(fields) => {
            !Fields::new(fields).has_text() && fields.values().any(lists_records)
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}

/// A record's number is its place among the records, since a document may be a single line.
pub(super) fn each_record(input: impl Read, take: &mut dyn FnMut(&RawRecord)) -> io::Result<()> {
    let mut walker = Walker { enclosing: Vec::new(), record: RawRecord::default(), take };
    let mut document = serde_json::Deserializer::from_reader(input);
    // Several values may follow each other, and `end` fails as long as there is another.
    let outcome = loop {
        match (&mut walker).deserialize(&mut document) {
            Ok(value) => drop(walker.offer(value, &mut None)),
            Err(error) => break Err(error),
        }
        match document.end() {
            Err(error) if error.is_syntax() => {}
            end => break end,
        }
    };
    match outcome {
        // JSON with no record in it is no log, whether or not it is valid.
        Err(error) if error.is_syntax() && walker.record.number == 0 => Ok(()),
        outcome => Ok(outcome?),
    }
}

struct Walker<'t> {
    /// The objects that are open, outermost first, with the fields that have been read so far.
    enclosing: Vec<JsonObject>,
    record: RawRecord,
    take: &'t mut dyn FnMut(&RawRecord),
}

impl Walker<'_> {
    /// Passes `value` on if it is a record, and otherwise gives it back. `labels` are those of its
    /// list, which are looked up for the first record.
    fn offer(&mut self, value: Value, labels: &mut Option<JsonObject>) -> Option<Value> {
        let mut fields = match as_record(value) {
            Ok(fields) => fields,
            Err(value) => return Some(value),
        };
        for (key, label) in &*labels.get_or_insert_with(|| self.labels()) {
            fields.entry(key).or_insert_with(|| label.clone());
        }
        self.record.restart(self.record.number.saturating_add(1));
        if serde_json::to_writer(&mut self.record.bytes, &fields).is_ok() {
            (self.take)(&self.record);
        }
        None
    }

    /// The host and unit that the enclosing objects give to all records of a list.
    fn labels(&self) -> JsonObject {
        let mut origins = self.enclosing.iter().rev().map(|object| Fields::new(object).origin());
        let mut labels = JsonObject::new();
        if let Some(origin) = origins.find(|origin| !origin.host.is_empty()) {
            labels.insert("host".into(), origin.host.into());
            labels.insert("unit".into(), origin.unit.into());
        }
        labels
    }
}

/// The fields of a record, or else the value as it was.
fn as_record(value: Value) -> Result<JsonObject, Value> {
    let fields = match value {
        Value::Object(fields) if Fields::new(&fields).has_text() => return Ok(fields),
        Value::Array(ref cells) => row_as_fields(cells),
        Value::String(ref line) => JsonObject::from_iter([(String::new(), line.as_str().into())]),
        other => return Err(other),
    };
    if Fields::new(&fields).has_text() { Ok(fields) } else { Err(value) }
}

/// A row such as `[TIME, LINE]`, `[TIME, {…}]`, or one whose cells have no known order.
fn row_as_fields(cells: &[Value]) -> JsonObject {
    if let [time, others @ ..] = cells
        && Fields::stamp_in(time).is_some()
    {
        let length = |cell: &&Value| match cell.is_object() {
            true => usize::MAX,
            false => cell.as_str().map_or(0, str::len),
        };
        let line = others.iter().max_by_key(length).cloned().unwrap_or_default();
        return JsonObject::from_iter([("time".into(), time.clone()), ("line".into(), line)]);
    }
    cells.iter().enumerate().map(|(column, cell)| (column.to_string(), cell.clone())).collect()
}

/// A list of `{"key": K, "value": V}` stands for an object.
fn pairs_as_object(items: &[Value]) -> Option<JsonObject> {
    let pair = |item: &Value| {
        let key = item.get("key").or(item.get("field"))?.as_str()?;
        Some((key.to_owned(), item.get("value")?.clone()))
    };
    items.first()?;
    items.iter().map(pair).collect()
}

impl<'de> DeserializeSeed<'de> for &mut Walker<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Builds a value as serde_json would, but without the records that its lists held.
impl<'de> Visitor<'de> for &mut Walker<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut labels = None;
        let mut kept = Vec::new();
        while let Some(item) = items.next_element_seed(&mut *self)? {
            // A list that begins with a bare time is itself a record.
            let is_in_row = kept.first().is_some_and(|first| Fields::stamp_in(first).is_some());
            let is_pair = pairs_as_object(std::slice::from_ref(&item)).is_some();
            let item =
                if is_in_row || is_pair { Some(item) } else { self.offer(item, &mut labels) };
            kept.extend(item.filter(|_| kept.len() < MOST_ITEMS_KEPT));
        }
        Ok(pairs_as_object(&kept).map_or(Value::Array(kept), Value::Object))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        self.enclosing.push(JsonObject::new());
        while let Some(key) = entries.next_key::<String>()? {
            let value = entries.next_value_seed(&mut *self)?;
            if let Some(object) = self.enclosing.last_mut()
                && object.len() < MOST_ITEMS_KEPT
            {
                object.insert(key, value);
            }
        }
        Ok(self.enclosing.pop().map_or(Value::Null, Value::Object))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}
