//! A linearizable store under busy clients, which writes the history that they see.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

use fastrand::Rng;

/// The mix is two reads to one write to one CAS. A refused CAS does not say what it saw.
#[derive(Clone, Copy)]
pub struct Shape {
    pub operations: u64,
    pub keys: usize,
    pub clients: usize,
    /// How many different values are written. `None` makes each unique.
    pub values: Option<u64>,
    /// The share of operations that time out. Half of those take effect.
    pub timeouts: f64,
    /// Whether five stretches, together a tenth of the operations, all time out.
    pub outages: bool,
    /// What one read, nine tenths of the way through, returns instead of the truth.
    pub lie: Option<Lie>,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub enum Lie {
    Stale,
    Unwritten,
}

impl Shape {
    pub const fn new(operations: u64, keys: usize, clients: usize) -> Shape {
        Shape {
            operations,
            keys,
            clients,
            values: None,
            timeouts: 0.0,
            outages: false,
            lie: None,
            seed: 1,
        }
    }

    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let store = vec![Vec::new(); self.keys];
        let rng = Rng::with_seed(self.seed);
        Simulation { shape: *self, rng, store, called: 0, events: 0, output }.run()
    }
}

#[derive(Clone, Copy)]
enum Action {
    Read(Option<u64>),
    Write(u64),
    Cas(Option<u64>, u64),
}

#[derive(Clone, Copy)]
struct Call {
    key: usize,
    action: Action,
    /// The completion's `type`, once the store has handled the call.
    outcome: Option<&'static str>,
}

struct Simulation<W> {
    shape: Shape,
    rng: Rng,
    /// Every value that each key has held.
    store: Vec<Vec<u64>>,
    called: u64,
    events: u64,
    output: W,
}

impl<W: Write> Simulation<W> {
    fn run(mut self) -> io::Result<()> {
        let count = self.shape.clients;
        let mut clients: Vec<(usize, Option<Call>)> = (0..count).map(|id| (id, None)).collect();
        let mut agenda: BinaryHeap<_> = (0..count).map(|id| Reverse((id as u64, id))).collect();
        while let Some(Reverse((now, id))) = agenda.pop() {
            let (process, pending) = &mut clients[id];
            match pending.take() {
                Some(call @ Call { outcome: None, .. }) => *pending = Some(self.handle(call)),
                finished => {
                    if let Some(call) = finished {
                        self.record(now, *process, call)?;
                        *process += if call.outcome == Some("info") { count } else { 0 };
                    }
                    if self.called == self.shape.operations {
                        continue;
                    }
                    let call = *pending.insert(self.choose());
                    self.record(now, *process, call)?;
                }
            }
            agenda.push(Reverse((now + self.rng.u64(50_000..1_000_000), id)));
        }
        self.output.flush()
    }

    fn choose(&mut self) -> Call {
        self.called += 1;
        let key = self.rng.usize(..self.shape.keys);
        let new = self.shape.values.map_or(self.called, |count| self.rng.u64(..count));
        let action = match (self.rng.u8(..4), self.shape.values) {
            (0, _) => Action::Write(new),
            (1, Some(count)) => Action::Cas(Some(self.rng.u64(..count)), new),
            (1, None) => Action::Cas(self.store[key].last().copied(), new),
            _ => Action::Read(None),
        };
        Call { key, action, outcome: None }
    }

    fn handle(&mut self, mut call: Call) -> Call {
        let is_down = self.shape.outages && self.called * 50 / self.shape.operations % 10 == 3;
        let times_out = self.rng.f64() < self.shape.timeouts || is_down;
        let is_lost = times_out && self.rng.bool();
        let held = &mut self.store[call.key];
        let mut outcome = "ok";
        match call.action {
            _ if is_lost => {}
            Action::Read(_) if times_out => {}
            Action::Read(_) => {
                let is_due = self.called * 10 >= self.shape.operations * 9;
                call.action = Action::Read(match self.shape.lie.take_if(|_| is_due) {
                    Some(Lie::Stale) => held.iter().rev().nth(4 * self.shape.clients).copied(),
                    Some(Lie::Unwritten) => Some(self.shape.operations + 1),
                    None => held.last().copied(),
                });
            }
            Action::Cas(old, _) if old != held.last().copied() => outcome = "fail",
            Action::Write(new) | Action::Cas(_, new) => held.push(new),
        }
        Call { outcome: Some(if times_out { "info" } else { outcome }), ..call }
    }

    fn record(&mut self, time: u64, process: usize, call: Call) -> io::Result<()> {
        let json = |value: Option<u64>| value.map_or("null".into(), |value| value.to_string());
        let (f, value) = match call.action {
            Action::Read(seen) => ("read", json(seen)),
            Action::Write(new) => ("write", new.to_string()),
            Action::Cas(old, new) => ("cas", format!("[{},{new}]", json(old))),
        };
        let (index, key, phase) = (self.events, call.key, call.outcome.unwrap_or("invoke"));
        let node = process % self.shape.clients % 3 + 1;
        let error = if phase == "fail" { r#","error":"mismatch""# } else { "" };
        self.events += 1;
        writeln!(
            self.output,
            r#"{{"index":{index},"time":{time},"process":{process},"type":"{phase}","f":"{f}","key":"k{key}","value":{value},"node":"n{node}"{error}}}"#
        )
    }
}
