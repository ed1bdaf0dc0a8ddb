//! One log record taken out of its wrappings: journald, syslog, docker, and JSON.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::{Map, Value};

use super::stamp::Stamp;

#[derive(Debug, Default)]
pub(super) struct Record<'a> {
    /// The server's own time, or else its collector's.
    pub stamp: Option<Stamp>,
    /// The collector's, where both are given.
    pub outer: Option<Stamp>,
    /// The host or container that a prefix names.
    pub host: Cow<'a, str>,
    /// The program or unit that it names.
    pub unit: Cow<'a, str>,
    pub message: Cow<'a, str>,
}

impl<'a> Record<'a> {
    pub fn parse(line: &'a str) -> Record<'a> {
        let mut record = Record::default();
        let mut text = line.trim();
        if let Some((container, rest)) = container(text) {
            (record.host, text) = (container.into(), rest);
        }
        // etcd 3.4 glues its logger's name to the date, and journalctl can put the weekday first.
        while let Some((stamp, rest)) = Stamp::take(text)
            .or_else(|| Stamp::take(text.get(4..).filter(|_| starts_with_word(text))?))
        {
            record.stamp_with(stamp);
            text = rest.trim_start();
            text = ["stdout F ", "stderr F "]
                .iter()
                .find_map(|stream| text.strip_prefix(stream))
                .unwrap_or(text);
            if let Some((host, unit, rest)) = syslog_tag(text).filter(|_| record.unit.is_empty()) {
                (record.host, record.unit, text) = (host.into(), unit.into(), rest);
            }
            text = text.trim_start();
        }
        match text.starts_with('{').then(|| serde_json::from_str(text)) {
            Some(Ok(object)) => record.read_json(&object),
            Some(Err(_)) => {}
            None => record.message = text.into(),
        }
        record
    }

    fn stamp_with(&mut self, stamp: Stamp) {
        self.outer = self.outer.or(self.stamp);
        self.stamp = Some(stamp);
    }

    fn read_json(&mut self, object: &Map<String, Value>) {
        let text = |keys: &[&str]| keys.iter().find_map(|key| object.get(*key)?.as_str());
        let micros = text(&["__REALTIME_TIMESTAMP"])
            .and_then(|micros| micros.parse::<i64>().ok())
            .map(|micros| i128::from(micros) * 1000);
        let seconds =
            object.get("ts").and_then(Value::as_f64).map(|seconds| (seconds * 1e9) as i128);
        let written =
            text(&["@timestamp", "ts", "time"]).and_then(Stamp::take).map(|(stamp, _)| stamp);
        if let Some(stamp) = written.or_else(|| Stamp::from_epoch(micros.or(seconds)?)) {
            self.stamp_with(stamp);
        }
        if let Some(said) = text(&["@message", "msg"]) {
            let mut message =
                text(&["@module"]).map(|module| format!("{module}: ")).unwrap_or_default()
                    + said
                    + ":";
            for (key, value) in
                object.iter().filter(|(key, _)| !key.starts_with('@') && *key != "msg")
            {
                let _ = write!(
                    message,
                    " {key}=\"{}\"",
                    as_text(value, key == "servers").replace('"', "")
                );
            }
            self.message = message.into();
        } else if let Some(wrapped) = text(&["MESSAGE", "log"]) {
            let inner = Record::parse(wrapped);
            if let Some(stamp) = inner.stamp {
                self.stamp_with(stamp);
            }
            if let Some(host) = text(&["_HOSTNAME"]) {
                self.host = host.to_owned().into();
            }
            self.unit = text(&["CONTAINER_NAME", "SYSLOG_IDENTIFIER"])
                .unwrap_or_default()
                .to_owned()
                .into();
            self.message = inner.message.into_owned().into();
        }
    }
}

/// A field of a JSON record as the text format has it.
fn as_text(value: &Value, labelled: bool) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(|item| as_text(item, labelled)).collect::<Vec<_>>().join(" ")
        ),
        Value::Object(server) if server.contains_key("Suffrage") => {
            let suffrage = if value["Suffrage"] == 0 || value["Suffrage"] == "Voter" {
                "Voter"
            } else {
                "Nonvoter"
            };
            let [id, address] =
                ["ID", "Address"].map(|key| value[key].as_str().unwrap_or_default());
            if labelled {
                format!("{{Suffrage:{suffrage} ID:{id} Address:{address}}}")
            } else {
                format!("{{{suffrage} {id} {address}}}")
            }
        }
        other => other.to_string(),
    }
}

fn starts_with_word(text: &str) -> bool {
    text.bytes().take(3).all(|byte| byte.is_ascii_alphabetic())
}

/// `NAME | …` from docker compose, or `[pod/NAME/CONTAINER] …` from kubectl.
fn container(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = text.split_once(' ')?;
    let piped = rest.trim_start().strip_prefix('|').map(|rest| (word, rest));
    let pod = || Some((word.strip_prefix("[pod/")?.split('/').next()?, rest));
    piped.or_else(pod).map(|(name, rest)| (name, rest.trim_start()))
}

/// `HOST PROGRAM[PID]: …`, or without the host.
fn syslog_tag(text: &str) -> Option<(&str, &str, &str)> {
    let (tag, rest) = text.split_once(": ").filter(|_| text.starts_with(char::is_alphanumeric))?;
    let (host, program) = tag.split_once(' ').or(tag.ends_with(']').then_some(("", tag)))?;
    let program = program.split('[').next()?;
    let plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_.@/".contains(c));
    (plain(host) && plain(program) && !program.is_empty()).then_some((host, program, rest))
}
