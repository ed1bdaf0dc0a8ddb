//! Writes a history as EDN for Jepsen's tools.

use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};

use serde_json::{Value as Json, json};

use super::{Function, History, NEVER, Operation, Outcome, Symbol, Value, word};

impl History {
    /// Writes one EDN map for each event, a line each, as Jepsen's `history.edn` has them.
    ///
    /// Keys become the `[key value]` tuples of `jepsen.independent`. Indexes count from 0, and
    /// processes are integers that are not used again after a timeout, as Knossos demands.
    pub fn write_edn(&self, output: impl Write) -> io::Result<()> {
        let mut events = Vec::with_capacity(self.operations.len() * 2);
        for (at, operation) in self.operations.iter().enumerate() {
            events.push((operation.call, false, at));
            events.extend((operation.ret != NEVER).then_some((operation.ret, true, at)));
        }
        events.sort_unstable();
        let processes = self.process_numbers();
        let has_keys = self.keys.len() > 1 || self.keys.iter().any(|key| key.name != Value::NULL);
        let has_systems = self.keys.iter().any(|key| key.system != self.keys[0].system);
        let mut output = BufWriter::new(output);
        for (index, (_, is_return, at)) in events.into_iter().enumerate() {
            let operation = &self.operations[at];
            let mut value = self.edn_value(operation, is_return);
            if has_keys {
                let id = self.keys[operation.key as usize];
                let system = self.values.json(id.system.value());
                let name = self.values.json(id.name);
                value = format!(
                    "[{} {value}]",
                    edn(&if has_systems { json!([system, name]) } else { name })
                );
            }
            let phase = if is_return { operation.outcome.name() } else { "invoke" };
            let f = keyword(&self.values.json(operation.f.value()));
            let process = processes[at];
            let rest = self.edn_extras(operation, is_return);
            writeln!(
                output,
                "{{:index {index}, :process {process}, :type :{phase}, :f {f}, \
                 :value {value}{rest}}}"
            )?;
        }
        output.flush()
    }

    /// Each operation's own process number, or a fresh one if that is taken or is no integer.
    fn process_numbers(&self) -> Vec<i64> {
        let numbers = self.operations.iter().filter_map(|operation| operation.process.as_integer());
        let mut fresh = numbers.max().map_or(0, |greatest| greatest.max(0) + 1)..;
        // The number that each process last had, and the rank until which that number is busy.
        let mut clients = rustc_hash::FxHashMap::<Value, (i64, u32)>::default();
        let number = |operation: &Operation| {
            let free = match clients.get(&operation.process) {
                Some(&(number, busy_until)) => (busy_until < operation.call).then_some(number),
                None => operation.process.as_integer(),
            };
            let number = free.or_else(|| fresh.next()).unwrap_or_default();
            let busy_until = if operation.outcome == Outcome::Info { NEVER } else { operation.ret };
            clients.insert(operation.process, (number, busy_until));
            number
        };
        self.operations.iter().map(number).collect()
    }

    fn edn_value(&self, operation: &Operation, is_return: bool) -> String {
        let has_result = is_return && operation.outcome == Outcome::Ok;
        let value = self.values.payload_json(operation.value);
        match (operation.function, value.as_array()) {
            (Function::Read | Function::Get, _) if !has_result => "nil".into(),
            (Function::Txn, Some(steps)) => {
                let step = |step: &Json| {
                    let f = word(&step[0]).unwrap_or_default();
                    let is_blank = !has_result && Function::named(f.as_bytes()).is_read();
                    let value = if is_blank { &Json::Null } else { &step[2] };
                    format!("[{} {} {}]", keyword(&step[0]), keyword(&step[1]), edn(value))
                };
                format!("[{}]", steps.iter().map(step).collect::<Vec<_>>().join(" "))
            }
            _ => edn(&value),
        }
    }

    fn edn_extras(&self, operation: &Operation, is_return: bool) -> String {
        let time = if is_return { operation.ret_time } else { operation.call_time };
        let mut text = time.get().map(|time| format!(", :time {time}")).unwrap_or_default();
        let present = |symbol: Symbol| Some(symbol.value()).filter(|&value| value != Value::NULL);
        let fields = [
            ("node", present(operation.node)),
            ("mode", present(operation.mode)),
            ("error", present(operation.error).filter(|_| is_return)),
            ("observed", Some(operation.observed).filter(|&v| is_return && v != Value::MISSING)),
        ];
        for (name, value) in fields {
            if let Some(value) = value {
                let _ = write!(text, ", :{name} {}", edn(&self.values.json(value)));
            }
        }
        text
    }
}

/// A plain name as a keyword, and anything else as it is.
fn keyword(json: &Json) -> String {
    let is_plain = |name: &&str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    };
    json.as_str().filter(is_plain).map_or_else(|| edn(json), |name| format!(":{name}"))
}

fn edn(json: &Json) -> String {
    match json {
        Json::Null => "nil".into(),
        Json::Array(items) => format!("[{}]", items.iter().map(edn).collect::<Vec<_>>().join(" ")),
        Json::Object(fields) => {
            let field =
                |(name, value): (&String, _)| format!("{} {}", keyword(&json!(name)), edn(value));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}
