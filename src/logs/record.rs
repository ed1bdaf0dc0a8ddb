//! One log record taken out of its wrappings: journald, syslog, docker, and JSON.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::{Map, Value};

use super::stamp::Stamp;

type JsonObject = Map<String, Value>;

#[derive(Debug, Default)]
pub(super) struct Record<'a> {
    /// The server's own time, or else its collector's.
    pub stamp: Option<Stamp>,
    /// The collector's time, where both are given.
    pub collected: Option<Stamp>,
    /// The host or container that a prefix names.
    pub host: Cow<'a, str>,
    /// The program or unit that a prefix names.
    pub unit: Cow<'a, str>,
    /// What follows the time. JSON is turned into `logger: text: key="value"`.
    pub message: Cow<'a, str>,
}

/// `HOST PROGRAM[PID]: `, where the host may be missing.
struct SyslogTag<'a> {
    host: &'a str,
    program: &'a str,
    rest: &'a str,
}

impl<'a> Record<'a> {
    pub fn parse(line: &'a str) -> Record<'a> {
        let mut record = Record::default();
        let mut text = line.trim();
        if let Some((container, rest)) = container_prefix(text) {
            record.host = container.into();
            text = rest;
        }
        while let Some((stamp, rest)) = leading_stamp(text) {
            record.add_stamp(stamp);
            text = without_stream_name(rest.trim_start());
            if let Some(tag) = syslog_tag(text).filter(|_| record.unit.is_empty()) {
                record.host = tag.host.into();
                record.unit = tag.program.into();
                text = tag.rest;
            }
            text = text.trim_start();
        }
        if !text.starts_with('{') {
            record.message = text.into();
        } else if let Ok(object) = serde_json::from_str(text) {
            record.read_json(&object);
        }
        record
    }

    /// Stamps are met from the outside in, so the first is a collector's and the last the server's.
    fn add_stamp(&mut self, stamp: Stamp) {
        self.collected = self.collected.or(self.stamp);
        self.stamp = Some(stamp);
    }

    fn read_json(&mut self, object: &JsonObject) {
        if let Some(stamp) = json_stamp(object) {
            self.add_stamp(stamp);
        }
        if let Some(text) = first_text(object, &["@message", "msg"]) {
            self.message = as_text_message(object, text).into();
        } else if let Some(line) = first_text(object, &["MESSAGE", "log"]) {
            self.read_collected_line(object, line);
        }
    }

    /// `object` is journald's or docker's record of the server's `line`.
    fn read_collected_line(&mut self, object: &JsonObject, line: &str) {
        let inner = Record::parse(line);
        if let Some(stamp) = inner.stamp {
            self.add_stamp(stamp);
        }
        if let Some(host) = first_text(object, &["_HOSTNAME"]) {
            self.host = host.to_owned().into();
        }
        let unit = first_text(object, &["CONTAINER_NAME", "SYSLOG_IDENTIFIER"]);
        self.unit = unit.unwrap_or_default().to_owned().into();
        self.message = inner.message.into_owned().into();
    }
}

fn leading_stamp(text: &str) -> Option<(Stamp, &str)> {
    // etcd 3.4 glues `raft` to the date, and journalctl can put a weekday and a space first.
    let begins_with_word = || text.bytes().take(3).all(|byte| byte.is_ascii_alphabetic());
    Stamp::take(text).or_else(|| Stamp::take(text.get(4..).filter(|_| begins_with_word())?))
}

/// Kubernetes names the stream after its own time.
fn without_stream_name(text: &str) -> &str {
    text.strip_prefix("stdout F ").or_else(|| text.strip_prefix("stderr F ")).unwrap_or(text)
}

/// Splits off `NAME |` from docker compose, or `[pod/NAME/CONTAINER]` from kubectl.
fn container_prefix(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.split_once(' ')?;
    if let Some(rest) = rest.trim_start().strip_prefix('|') {
        return Some((word, rest.trim_start()));
    }
    let pod = word.strip_prefix("[pod/")?.split('/').next()?;
    Some((pod, rest.trim_start()))
}

fn syslog_tag(text: &str) -> Option<SyslogTag<'_>> {
    if !text.starts_with(char::is_alphanumeric) {
        return None;
    }
    let (tag, rest) = text.split_once(": ")?;
    // With no host, only a process id tells a tag from a logger's name.
    let (host, program) = tag.split_once(' ').or(tag.ends_with(']').then_some(("", tag)))?;
    let program = program.split('[').next()?;
    let is_name = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_.@/".contains(c));
    let is_tag = is_name(host) && is_name(program) && !program.is_empty();
    is_tag.then_some(SyslogTag { host, program, rest })
}

/// The value of the first of `keys` that holds a string.
fn first_text<'a>(object: &'a JsonObject, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| object.get(*key)?.as_str())
}

fn json_stamp(object: &JsonObject) -> Option<Stamp> {
    let written = first_text(object, &["@timestamp", "ts", "time"]).and_then(Stamp::take);
    if let Some((stamp, _)) = written {
        return Some(stamp);
    }
    let journald = first_text(object, &["__REALTIME_TIMESTAMP"]);
    if let Some(microseconds) = journald.and_then(|text| text.parse::<i64>().ok()) {
        return Stamp::from_epoch(i128::from(microseconds) * 1000);
    }
    let seconds = object.get("ts")?.as_f64()?;
    Stamp::from_epoch((seconds * 1e9) as i128)
}

/// A JSON record as its logger would have written it in text, so that one rule reads both.
fn as_text_message(object: &JsonObject, text: &str) -> String {
    let mut message = match first_text(object, &["@module"]) {
        Some(logger) => format!("{logger}: {text}:"),
        None => format!("{text}:"),
    };
    for (key, value) in object {
        if !key.starts_with('@') && key != "msg" {
            let value = as_text_value(key, value).replace('"', "");
            let _ = write!(message, " {key}=\"{value}\"");
        }
    }
    message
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
