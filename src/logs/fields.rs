//! A record that has named fields: which of them holds the text, the time and the host.
//!
//! JSON, CSV and `key=value` records are all read as JSON objects. A field is known by the last
//! part of its name, at any depth and in any case, so `_source.host.name` is a `host`.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt::Write;

use serde_json::{Map, Value};

use super::origin::Origin;
use super::stamp::{Stamp, has_time_of_day};

pub(super) type JsonObject = Map<String, Value>;

/// Of several such fields, the longest has the text.
const TEXT_KEYS: [&str; 11] = [
    "raw",
    "line",
    "log",
    "textPayload",
    "message",
    "msg",
    "content",
    "body",
    "text",
    "logEntry",
    "logMessage",
];
// In each of the next lists, an earlier name is preferred.
const TIME_KEYS: [&str; 8] = [
    "timestamp",
    "ts",
    "time",
    "realtime_timestamp",
    "date",
    "datetime",
    "timeGenerated",
    "timeUnixNano",
];
const HOST_KEYS: [&str; 17] = [
    "pod",
    "pod_name",
    "podName",
    "hostname",
    "host",
    "host_name",
    "computer",
    "instance",
    "instance_id",
    "node_name",
    "nodeName",
    "logStream",
    "logStreamName",
    "log_stream",
    "node",
    "filename",
    "source",
];
const UNIT_KEYS: [&str; 11] = [
    "container_name",
    "containerName",
    "container",
    "syslog_identifier",
    "unit",
    "service",
    "service_name",
    "ident",
    "appname",
    "app",
    "program",
];
/// Among a server's own fields only these are a collector's. The others name what a line is about.
const ADDED_KEYS: [&str; 7] =
    ["pod", "pod_name", "hostname", "host", "host_name", "computer", "container_name"];
const DEEPEST_FIELD: usize = 5;

/// The fields of an object and of the objects within it, outermost first.
pub(super) struct Fields<'a> {
    leaves: Vec<Leaf<'a>>,
}

#[derive(Clone, Copy)]
struct Leaf<'a> {
    /// The part of its name that tells what it holds.
    name: &'a str,
    key: &'a str,
    value: &'a Value,
    holder: &'a JsonObject,
}

/// The field with a record's text.
pub(super) struct TextField<'a> {
    pub text: Cow<'a, str>,
    key: &'a str,
    /// The server's own fields, if it logs JSON and the text is only its message.
    pub servers_fields: Option<&'a JsonObject>,
}

pub(super) fn is_known_key(key: &str) -> bool {
    let name = telling_name("", key);
    let mut known = TEXT_KEYS.iter().chain(&TIME_KEYS).chain(&HOST_KEYS);
    known.any(|known| known.eq_ignore_ascii_case(name))
}

pub(super) fn is_text_key(key: &str) -> bool {
    TEXT_KEYS.iter().any(|known| known.eq_ignore_ascii_case(telling_name("", key)))
}

/// `host` from `_HOST`, from `host.name`, or from the key `name` within the object `host`.
fn telling_name<'a>(outer: &'a str, key: &'a str) -> &'a str {
    let mut parts = key.rsplit('.').chain([outer]);
    let name = parts.find(|part| !["name", "stringValue"].contains(part));
    name.unwrap_or_default().trim_start_matches(['@', '_'])
}

impl<'a> Fields<'a> {
    pub fn new(object: &'a JsonObject) -> Fields<'a> {
        let mut fields = Fields { leaves: Vec::with_capacity(object.len()) };
        fields.add("", object, 0);
        fields
    }

    fn add(&mut self, outer: &'a str, holder: &'a JsonObject, depth: usize) {
        for (key, value) in holder.iter().filter(|(_, value)| !value.is_object()) {
            self.leaves.push(Leaf { name: telling_name(outer, key), key, value, holder });
        }
        for (key, value) in holder.iter().filter(|_| depth < DEEPEST_FIELD) {
            if let Some(inner) = value.as_object() {
                self.add(telling_name(outer, key), inner, depth + 1);
            }
        }
    }

    fn named(&self, names: &'static [&'static str]) -> impl Iterator<Item = Leaf<'a>> {
        names.iter().flat_map(|name| {
            self.leaves.iter().copied().filter(|leaf| leaf.name.eq_ignore_ascii_case(name))
        })
    }

    pub fn has_text(&self) -> bool {
        self.text().is_some()
    }

    pub fn text(&self) -> Option<TextField<'a>> {
        let with_text = |leaf: Leaf<'a>| Some((leaf, as_text(leaf.value)?));
        let is_servers_message =
            |leaf: &Leaf| ["msg", "@message"].contains(&leaf.key) && is_servers_record(leaf.holder);
        let longest_named = || {
            self.named(&TEXT_KEYS).filter_map(with_text).min_by_key(|(_, text)| Reverse(text.len()))
        };
        let (leaf, text) = (self.leaves.iter().copied().filter(is_servers_message))
            .find_map(with_text)
            .or_else(longest_named)
            .or_else(|| with_text(self.longest_line()?))?;
        // A collector that parses the server's JSON may move all but the message into one field.
        let moved = self.leaves.iter().find(|leaf| ["@module", "caller"].contains(&leaf.key));
        let holder = Some(leaf.holder).filter(|holder| is_servers_record(holder));
        Some(TextField {
            text,
            key: leaf.key,
            servers_fields: moved.map(|leaf| leaf.holder).or(holder),
        })
    }

    /// The longest field that looks like a line of a log, whatever it is called.
    fn longest_line(&self) -> Option<Leaf<'a>> {
        let length = |leaf: &Leaf| {
            let text = leaf.value.as_str()?;
            let has_words = text.split_whitespace().nth(4).is_some() || text.starts_with("{\"");
            (has_words && has_time_of_day(text.as_bytes())).then_some(text.len())
        };
        self.leaves.iter().copied().filter(|leaf| length(leaf).is_some()).max_by_key(length)
    }

    pub fn stamp(&self) -> Option<Stamp> {
        self.named(&TIME_KEYS).find_map(|leaf| Fields::stamp_in(leaf.value))
    }

    /// The time that a value begins with, in words or as a number since 1970.
    pub fn stamp_in(value: &Value) -> Option<Stamp> {
        match value {
            Value::String(text) => {
                Stamp::take(text).map(|(stamp, _)| stamp).or_else(|| Stamp::from_number(text))
            }
            Value::Number(number) => Stamp::from_number(&number.to_string()),
            Value::Null | Value::Bool(_) | Value::Array(_) | Value::Object(_) => None,
        }
    }

    pub fn origin(&self) -> Origin {
        self.origin_beside(None)
    }

    /// The origin of a record that holds a server's own fields, if it does.
    pub fn origin_beside(&self, servers_fields: Option<&JsonObject>) -> Origin {
        let first_name = |names: &'static [&'static str]| {
            let is_topic = |leaf: &Leaf| {
                servers_fields.is_some_and(|own| std::ptr::eq(own, leaf.holder))
                    && !ADDED_KEYS.iter().any(|key| key.eq_ignore_ascii_case(leaf.name))
            };
            let leaves = self.named(names).filter(|leaf| !is_topic(leaf));
            let mut texts = leaves.filter_map(|leaf| leaf.value.as_str()).map(str::trim);
            texts.find(|text| !text.is_empty() && !text.contains(' ')).unwrap_or_default()
        };
        Origin::new(first_name(&HOST_KEYS), first_name(&UNIT_KEYS))
    }
}

/// Whether a server's logger wrote the object, rather than a collector.
pub(super) fn is_servers_record(object: &JsonObject) -> bool {
    let has = |key: &str| object.contains_key(key);
    // A collector may have moved or renamed the level, and left zap's other two fields.
    ["level", "@level", "@module", "caller"].into_iter().any(has) || (has("ts") && has("msg"))
}

/// journald gives a message that has colours or is not UTF-8 as a list of bytes.
fn as_text(value: &Value) -> Option<Cow<'_, str>> {
    if let Some(text) = value.as_str() {
        return Some(text.into());
    }
    let byte = |item: &Value| u8::try_from(item.as_u64()?).ok();
    let items = value.as_array().filter(|items| !items.is_empty())?;
    let bytes: Vec<u8> = items.iter().map(byte).collect::<Option<_>>()?;
    Some(String::from_utf8_lossy(&bytes).into_owned().into())
}

impl TextField<'_> {
    /// The record as the server would have written it in text, so that one rule reads both.
    pub fn as_text_message(&self, fields: &JsonObject) -> String {
        let text = self.text.trim();
        let mut message = match fields.get("@module").and_then(Value::as_str) {
            Some(logger) => format!("{logger}: {text}:"),
            None => format!("{text}:"),
        };
        append_fields(&mut message, fields, self.key);
        message
    }
}

/// Appends ` key="value"` for each field but `except` and those that every record has.
pub(super) fn append_fields(message: &mut String, fields: &JsonObject, except: &str) {
    for (key, value) in fields {
        // With its time left out, a message that repeats is matched only once.
        if !key.starts_with('@') && key != except && key != "ts" {
            let value = as_text_value(key, value).replace('"', "");
            let _ = write!(message, " {key}=\"{value}\"");
        }
    }
}

/// Reads `key=value key="quoted value"`. Words that are neither are skipped.
pub(super) fn parse_pairs(mut text: &str) -> JsonObject {
    let mut object = JsonObject::new();
    while let Some((before, after)) = text.split_once('=') {
        let key = before.rsplit([' ', '\t', ',', '{', '[']).next().unwrap_or_default();
        let mut quoted = serde_json::Deserializer::from_str(after).into_iter::<String>();
        let (value, length) = match after.starts_with('"').then(|| quoted.next()) {
            Some(Some(Ok(value))) => (value, quoted.byte_offset()),
            Some(_) | None => {
                let word = after.split([' ', '\t', ',']).next().unwrap_or_default();
                (word.trim_end_matches(['}', ']']).to_owned(), word.len())
            }
        };
        object.entry(key).or_insert(value.into());
        text = &after[length..];
    }
    object
}

fn as_text_value(key: &str, value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(|item| as_text_value(key, item)).collect();
            format!("[{}]", items.join(" "))
        }
        Value::Object(fields) if fields.contains_key("Suffrage") => raft_server_as_text(key, value),
        Value::Object(_) | Value::Number(_) | Value::Bool(_) | Value::Null => value.to_string(),
    }
}

/// hashicorp/raft names a server's fields only in its list of `servers`.
fn raft_server_as_text(key: &str, server: &Value) -> String {
    let is_voter = server["Suffrage"] == 0 || server["Suffrage"] == "Voter";
    let suffrage = if is_voter { "Voter" } else { "Nonvoter" };
    let id = server["ID"].as_str().unwrap_or_default();
    let address = server["Address"].as_str().unwrap_or_default();
    if key == "servers" {
        format!("{{Suffrage:{suffrage} ID:{id} Address:{address}}}")
    } else {
        format!("{{{suffrage} {id} {address}}}")
    }
}
