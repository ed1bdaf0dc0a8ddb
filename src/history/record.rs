//! The fields of one record, whatever the format that spelled them.

use serde_json::{Map, Value as Json};

use super::operation::Time;
use super::steps;
use super::values::whole_number;
use super::{Function, Outcome, Payload, Symbol, Value, Values};

/// The `mode` of a read that Jepsen marks with `:final? true`.
pub(crate) const FINAL_MODE: &str = "final";

/// An event, or a whole operation with its call and return times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Record {
    pub phase: Phase,
    pub index: Option<u64>,
    pub time: Time,
    pub process: Value,
    pub f: Symbol,
    pub function: Function,
    pub key: Value,
    pub value: Payload,
    /// The record has a field `value`, even if that is null.
    pub has_value: bool,
    pub observed: Value,
    pub system: Symbol,
    pub node: Symbol,
    pub mode: Symbol,
    pub error: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Invoke,
    Complete(Outcome),
    /// A call and its completion in one record. The record's `time` is that of the call.
    Whole(Outcome, Time),
}

impl Phase {
    pub fn named(name: &[u8]) -> Option<Phase> {
        match name {
            b"invoke" => Some(Phase::Invoke),
            b"ok" => Some(Phase::Complete(Outcome::Ok)),
            b"fail" => Some(Phase::Complete(Outcome::Fail)),
            b"info" => Some(Phase::Complete(Outcome::Info)),
            _ => None,
        }
    }
}

impl Record {
    pub const BLANK: Record = Record {
        phase: Phase::Invoke,
        index: None,
        time: Time::NONE,
        process: Value::MISSING,
        f: Symbol::NONE,
        function: Function::Other,
        key: Value::NULL,
        value: Payload::NULL,
        has_value: false,
        observed: Value::MISSING,
        system: Symbol::NONE,
        node: Symbol::NONE,
        mode: Symbol::NONE,
        error: Symbol::NONE,
    };

    /// The error says what is wrong with the record, without its place.
    pub fn from_json(json: &Json, values: &mut Values) -> Result<Record, String> {
        let fields = Fields(json.as_object().ok_or("expected a map with process, type and f")?);
        let process = ["process", "client", "client_id", "clientid"]
            .iter()
            .find_map(|name| fields.present(name))
            // Examples for Elle leave the process out where transactions run one at a time.
            .or_else(|| fields.has_steps().then_some(&Json::Null))
            .ok_or_else(|| fields.lacks("process"))?;
        if word(process).as_deref() == Some("nemesis") {
            return Ok(Record { process: Symbol::NEMESIS.value(), ..Record::BLANK });
        }
        let f = fields.f()?;
        let function = Function::named(f.as_bytes());
        let (phase, time) = fields.phase()?;
        fields.refuse_misnamed_result(phase, function)?;
        let value = fields.get("value").unwrap_or(&Json::Null);
        let key = fields.get("key").unwrap_or(&Json::Null);
        if loses_digits(value) || loses_digits(key) {
            return Err("a number is too large for 64 bits; write it as a string".into());
        }
        let is_final = fields.get("final?").is_some_and(|is_final| is_final == true);
        let final_mode = if is_final { values.symbol(&FINAL_MODE.into()) } else { Symbol::NONE };
        let mut symbol = |name| fields.get(name).map_or(Symbol::NONE, |json| values.symbol(json));
        let system = symbol("system");
        let node = symbol("node");
        let mode = symbol("mode").or(final_mode);
        let is_mismatch = fields.get("error").and_then(word).as_deref() == Some("mismatch");
        Ok(Record {
            error: if is_mismatch { Symbol::MISMATCH } else { symbol("error") },
            index: fields.get("index").and_then(integer).and_then(|index| index.try_into().ok()),
            process: values.intern(process),
            function,
            f: values.symbol(&f.into()),
            key: values.intern(key),
            value: (function == Function::Txn)
                .then(|| values.transaction(value))
                .flatten()
                .unwrap_or_else(|| values.payload(value)),
            has_value: fields.get("value").is_some(),
            observed: fields.get("observed").map_or(Value::MISSING, |json| values.intern(json)),
            phase,
            time,
            system,
            node,
            mode,
        })
    }
}

struct Fields<'a>(&'a Map<String, Json>);

impl<'a> Fields<'a> {
    /// Go's encoder capitalises names, and some converters keep the colon of a keyword. Missing
    /// such a `Key` or `Value` would check another history than the one recorded.
    fn get(&self, name: &str) -> Option<&'a Json> {
        let spells = |spelling: &str| bare(spelling).eq_ignore_ascii_case(name);
        self.0.iter().find(|(spelling, _)| spells(spelling)).map(|(_, json)| json)
    }

    fn present(&self, name: &str) -> Option<&'a Json> {
        self.get(name).filter(|json| !json.is_null())
    }

    fn has_steps(&self) -> bool {
        self.get("value").and_then(steps::parse).is_some()
    }

    /// Elle asks for no `f` on a transaction, whose value says what it is.
    fn f(&self) -> Result<String, String> {
        match self.present("f") {
            Some(f) => {
                word(f).ok_or_else(|| format!("f is {f}, but must be a name such as \"read\""))
            }
            None if self.has_steps() => Ok("txn".to_owned()),
            None => Err(self.lacks("f")),
        }
    }

    fn lacks(&self, name: &str) -> String {
        let found: Vec<_> = self.0.keys().take(12).map(String::as_str).collect();
        format!(
            "no `{name}` among the fields ({}); an event needs process, type and f, \
             and a whole operation process, f, call and return",
            super::excerpt(&found.join(", "))
        )
    }

    /// A read with no `value` saw null, since encoders may leave nulls out. But one that holds its
    /// result under another name would be misread as that.
    fn refuse_misnamed_result(&self, phase: Phase, function: Function) -> Result<(), String> {
        const OTHER_NAMES: [&str; 8] =
            ["val", "v", "values", "result", "res", "output", "returned", "data"];
        let is_ok = matches!(phase, Phase::Complete(Outcome::Ok) | Phase::Whole(Outcome::Ok, _));
        let misnamed = OTHER_NAMES.into_iter().find(|name| self.present(name).is_some());
        let Some(name) = misnamed.filter(|_| is_ok && self.get("value").is_none()) else {
            return Ok(());
        };
        if function.is_read() {
            Err(format!("a read has no `value`; rename `{name}` if that is what it saw"))
        } else if function.writes_its_value() && name == "val" {
            Err(format!("a write has no `value`; rename `{name}` if that is what it wrote"))
        } else {
            Ok(())
        }
    }

    fn phase(&self) -> Result<(Phase, Time), String> {
        let phase = self.present("type").map(|name| {
            word(name).and_then(|name| Phase::named(name.as_bytes())).ok_or_else(|| {
                let name = super::excerpt(&name.to_string());
                format!("type is {name}, but must be invoke, ok, fail or info")
            })
        });
        let is_whole =
            self.present("call").is_some() && (phase.is_none() || self.get("time").is_none());
        match phase.transpose()? {
            Some(Phase::Complete(outcome)) if is_whole => self.whole(Some(outcome)),
            None if is_whole => self.whole(None),
            Some(phase) => Ok((phase, self.get("time").and_then(integer).map_or(Time::NONE, Time))),
            None => Err(self.lacks("type")),
        }
    }

    fn whole(&self, outcome: Option<Outcome>) -> Result<(Phase, Time), String> {
        let time = |name| match self.present(name) {
            None => Ok(Time::NONE),
            Some(json) => integer(json).map(Time).ok_or_else(|| {
                let json = super::excerpt(&json.to_string());
                format!("{name} is {json}, but must be a whole number of nanoseconds")
            }),
        };
        let call = time("call")?;
        let ret = time("return")?;
        if ret != Time::NONE && ret < call {
            return Err("return is before call; leave return out for a call that timed out".into());
        }
        // These fields hold another tool's result. Ignoring them would take the operation for a
        // successful write or read of null.
        let foreign = ["input", "output", "ok", "error"].into_iter().find(|name| {
            self.present(name).is_some_and(|json| json != true && json != "") && ret != Time::NONE
        });
        let outcome = match (outcome, foreign) {
            (None, Some(name)) => {
                return Err(format!(
                    "`{name}` leaves the result unclear; put what was read or written in `value`, \
                     and ok, fail or info in `type`"
                ));
            }
            (Some(Outcome::Ok | Outcome::Fail), _) if ret == Time::NONE => {
                return Err(self.lacks("return"));
            }
            (None, None) if ret == Time::NONE => Outcome::Info,
            _ => outcome.unwrap_or(Outcome::Ok),
        };
        Ok((Phase::Whole(outcome, ret), call))
    }
}

fn bare(name: &str) -> &str {
    name.trim().trim_start_matches(':')
}

/// A name, without regard to case or a keyword's colon.
pub(crate) fn word(json: &Json) -> Option<String> {
    json.as_str().map(|name| bare(name).to_ascii_lowercase())
}

/// Encoders that guard against JavaScript write 64-bit integers as strings.
fn integer(json: &Json) -> Option<i64> {
    whole_number(json).or_else(|| json.as_str()?.trim().parse().ok())
}

/// Integers beyond 64 bits are parsed as floats, which would make distinct values equal.
fn loses_digits(json: &Json) -> bool {
    match json {
        Json::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|float| float.abs() >= 2f64.powi(63))
        }
        Json::Array(items) => items.iter().any(loses_digits),
        Json::Object(fields) => fields.values().any(loses_digits),
        _ => false,
    }
}
