//! A passing bundle, and ways to rewrite its recordings.

use serde_json::{Value, json};

use crate::common::{CommandOutput, WorkDir, list};

pub const SECOND: i64 = 1_000_000_000;
pub const NODES: [&str; 3] = ["n1", "n2", "n3"];

/// The fixture, in the folder `b`: n1 leads, and n2 is away from 6 s to 13.5 s.
pub struct Bundle(pub WorkDir);

/// One operation of a history that [`Bundle::with_traffic`] makes up.
pub struct Request {
    pub second: f64,
    pub node: &'static str,
    pub is_write: bool,
}

impl Bundle {
    pub fn new() -> Bundle {
        Bundle(crate::report::workdir())
    }

    /// Changes each line of a recording, and drops those for which `keep` says so.
    pub fn rewrite(self, file: &str, mut keep: impl FnMut(&mut Value) -> bool) -> Bundle {
        self.0.edit(&format!("b/{file}"), |text| {
            let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            lines.filter_map(|mut line| keep(&mut line).then(|| format!("{line}\n"))).collect()
        });
        self
    }

    /// Adds lines to a recording, each at the place of its time.
    pub fn insert(self, file: &str, new: impl IntoIterator<Item = Value>) -> Bundle {
        self.0.edit(&format!("b/{file}"), |text| {
            let old = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            let mut lines: Vec<Value> = old.chain(new).collect();
            lines.sort_by_key(|line| (line["event"] == "end", line["time"].as_i64()));
            lines.iter().map(|line| format!("{line}\n")).collect()
        });
        self
    }

    pub fn manifest(self, change: impl FnOnce(&mut Value)) -> Bundle {
        let mut manifest = self.0.json("b/run.json");
        change(&mut manifest);
        self.0.write("b/run.json", manifest.to_string());
        self
    }

    /// Makes it the run of a system from a file, whose client is a program. `more` ends that file.
    pub fn of_own_system(self, more: &str) -> Bundle {
        let file = "name = 'mine'\napi_port = 1\ncommands.start = 'exec x'\n\
            client.program = ['x']\nrole = { request = 'GET /', leads = '/leads' }\n";
        self.0.write("b/systems/mine.toml", format!("{file}{more}"));
        let rename = |line: &mut Value| {
            if line["system"] == "etcd" {
                line["system"] = "mine".into();
            }
            true
        };
        self.rewrite("history.jsonl", rename).rewrite("observations.jsonl", rename).manifest(
            |manifest| {
                manifest["systems"][0]["name"] = "mine".into();
                manifest["systems"][0]["definition"] = "systems/mine.toml".into();
            },
        )
    }

    /// Replaces the history with operations that follow one another, each a function, a node, a
    /// value and further fields of its completion, at the given second.
    pub fn with_history(self, operations: Vec<(f64, Value)>) -> Bundle {
        let system = self.0.json("b/run.json")["systems"][0]["name"].clone();
        let mut text = String::new();
        for (process, (second, mut completion)) in operations.into_iter().enumerate() {
            let call = (second * 1e9) as i64;
            completion["process"] = process.into();
            completion["system"] = system.clone();
            completion["time"] = (call + 1_000_000).into();
            let mut invoke = completion.clone();
            invoke["type"] = "invoke".into();
            invoke["time"] = call.into();
            text += &format!("{invoke}\n{completion}\n");
        }
        self.0.write(
            "b/history.jsonl",
            text + "{\"process\":\"nemesis\",\"type\":\"info\",\"f\":\"end\"}\n",
        );
        self
    }

    /// Lengthens the run to 90 s, with ten requests a second that end with a read. `error` says
    /// which of them fail: with the completion's `type`, and its error.
    pub fn with_traffic(
        self,
        error: impl Fn(&Request) -> Option<(&'static str, &'static str)>,
    ) -> Bundle {
        let mut held = Value::Null;
        let mut operations = Vec::new();
        for tenth in 51..=899 {
            let request = Request {
                second: tenth as f64 / 10.0,
                node: NODES[tenth % 3],
                is_write: tenth % 2 == 0,
            };
            let (kind, error) = error(&request).unzip();
            let mut operation = json!({
                "type": kind.unwrap_or("ok"), "error": error, "key": "k", "node": request.node,
            });
            if request.is_write {
                held = if error.is_none() { tenth.into() } else { held };
                operation["f"] = "write".into();
                operation["value"] = tenth.into();
            } else {
                operation["f"] = "read".into();
                operation["value"] = held.clone();
            }
            operations.push((request.second, operation));
        }
        self.with_history(operations).rewrite("observations.jsonl", |line| {
            if line["event"] == "tear-down" {
                line["time"] = (90 * SECOND).into();
            }
            true
        })
    }

    /// Adds a fault that is confirmed at once, and healed.
    pub fn with_fault(
        self,
        seconds: std::ops::Range<i64>,
        description: &str,
        effect: Value,
    ) -> Bundle {
        let id = seconds.start;
        let [start, end] = [seconds.start, seconds.end].map(|second| second * SECOND);
        self.insert(
            "faults.jsonl",
            [
                json!({
                    "time": start, "event": "start", "id": id, "kind": "command", "nodes": [],
                    "description": description, "effect": effect,
                }),
                json!({"time": start + 1, "event": "confirmed", "id": id, "evidence": "seen"}),
                json!({"time": end - 1, "event": "heal", "id": id}),
                json!({"time": end, "event": "healed", "id": id}),
            ],
        )
    }

    /// Runs `report`, and asserts its exit code and the kinds of its findings other than warnings.
    #[track_caller]
    pub fn is_judged(&self, code: i32, kinds: &[&str]) -> CommandOutput {
        let output = self.0.run("report b").exits(code);
        let summary = self.summary();
        let reasons =
            list(&summary["findings"]).iter().filter(|finding| finding["verdict"] != "pass");
        let mut found: Vec<&str> =
            reasons.map(|finding| finding["kind"].as_str().unwrap()).collect();
        found.dedup();
        assert_eq!(found, kinds, "{}", output.stdout);
        output
    }

    pub fn summary(&self) -> Value {
        self.0.json("b/summary.json")
    }
}
