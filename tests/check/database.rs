//! A small database that runs transactions at a chosen isolation level, and records their history.
//!
//! It takes every liberty that its level leaves, so that its histories soon fail the stronger ones.
//! The tests and the benchmark share it.

use std::fmt::Write as _;
use std::io::{self, Write};

use fastrand::Rng;
use keelhaul::checker::IsolationLevel::{self, *};

/// How many commits behind a snapshot may be, where the level allows a stale one.
const STALENESS_MAX: u64 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Edn,
    Text,
}

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub transactions: usize,
    pub level: IsolationLevel,
    pub clients: usize,
    /// How many keys are in use at a time. A key is retired after `writes_per_key`.
    pub active_keys: usize,
    pub writes_per_key: u32,
    /// Whether keys are registers, which show only their last write, instead of lists.
    pub registers: bool,
    /// The share of the transactions whose client gives up. Most of them still commit, later.
    pub timeouts: f64,
    pub format: Format,
    pub seed: u64,
}

impl Workload {
    /// One to four steps in a transaction, half of them reads, as in Jepsen's tests.
    pub fn new(transactions: usize, level: IsolationLevel) -> Workload {
        Workload {
            transactions,
            level,
            clients: 10,
            active_keys: 10,
            writes_per_key: 32,
            registers: false,
            timeouts: 0.01,
            format: Format::Json,
            seed: 1,
        }
    }

    pub fn write(self, mut output: impl Write) -> io::Result<()> {
        let mut database = Database::new(self);
        let mut clients: Vec<Client> = (0..self.clients).map(Client::new).collect();
        // The transactions that go on although their clients have given up.
        let mut orphans: Vec<Transaction> = Vec::new();
        let mut unstarted = self.transactions;
        let mut events = 0;
        while unstarted > 0 || clients.iter().any(|client| client.running.is_some()) {
            let turn = database.rng.usize(..clients.len() + orphans.len());
            let Some(client) = clients.get_mut(turn) else {
                let orphan = turn - clients.len();
                if database.advance(&mut orphans[orphan]).is_some() {
                    orphans.swap_remove(orphan);
                }
                continue;
            };
            let mut record = |event_type: &str, process: usize, transaction: &Transaction| {
                events += 1;
                writeln!(output, "{}", self.event(events - 1, event_type, process, transaction))
            };
            match client.running.take() {
                None if unstarted == 0 => {}
                None => {
                    unstarted -= 1;
                    let transaction = database.begin(client.has_seen);
                    record("invoke", client.process, &transaction)?;
                    client.running = Some(transaction);
                }
                Some(transaction) if transaction.times_out => {
                    record("info", client.process, &transaction)?;
                    *client = Client::new(client.process + self.clients);
                    orphans.push(transaction);
                }
                Some(mut transaction) => match database.advance(&mut transaction) {
                    None => client.running = Some(transaction),
                    Some(End::Aborted) => record("fail", client.process, &transaction)?,
                    Some(End::Committed) => {
                        client.has_seen = transaction.snapshot;
                        record("ok", client.process, &transaction)?;
                    }
                },
            }
        }
        output.flush()
    }

    fn event(self, index: u64, event_type: &str, process: usize, txn: &Transaction) -> String {
        let is_json = self.format == Format::Json;
        let comma = if is_json { "," } else { " " };
        let null = if is_json { "null" } else { "nil" };
        let mut steps = Vec::new();
        for Step { key, written, seen } in &txn.steps {
            let mut value = String::new();
            match (written, seen.split_last()) {
                (Some(written), _) => value = written.to_string(),
                (None, Some((last, _))) if event_type == "ok" && self.registers => {
                    value = last.to_string();
                }
                (None, Some((last, others))) if event_type == "ok" => {
                    value.push('[');
                    others.iter().for_each(|element| write!(value, "{element}{comma}").unwrap());
                    write!(value, "{last}]").unwrap();
                }
                (None, _) => value.push_str(null),
            }
            let write = if self.registers { "w" } else { "append" };
            let f = if written.is_some() { write } else { "r" };
            let f = if is_json { format!("\"{f}\"") } else { format!(":{f}") };
            steps.push(format!("[{f}{comma}{key}{comma}{value}]"));
        }
        let value = steps.join(comma);
        let time = index * 50_000;
        match self.format {
            Format::Json => format!(
                "{{\"index\":{index},\"time\":{time},\"type\":\"{event_type}\",\
                 \"process\":{process},\"f\":\"txn\",\"value\":[{value}]}}"
            ),
            Format::Edn => format!(
                "{{:index {index}, :time {time}, :type :{event_type}, :process {process}, \
                 :f :txn, :value [{value}]}}"
            ),
            Format::Text => format!("{process}\t:{event_type}\t:txn\t[{value}]"),
        }
    }
}

struct Client {
    process: usize,
    /// The newest commit that the client has made or read from.
    has_seen: u64,
    running: Option<Transaction>,
}

impl Client {
    fn new(process: usize) -> Client {
        Client { process, has_seen: 0, running: None }
    }
}

struct Transaction {
    steps: Vec<Step>,
    steps_done: usize,
    /// The commit whose state the transaction reads. Once it has committed writes, its own.
    snapshot: u64,
    times_out: bool,
}

struct Step {
    key: usize,
    /// `None` for a read.
    written: Option<u32>,
    seen: Vec<u32>,
}

enum End {
    Committed,
    Aborted,
}

#[derive(Clone, Default)]
struct Key {
    /// Each committed element, with the number of its commit.
    elements: Vec<(u32, u64)>,
    /// How many elements have been given out to transactions.
    issued: u32,
    /// Whether a transaction at read committed has written the key and not yet ended.
    is_locked: bool,
}

struct Database {
    workload: Workload,
    rng: Rng,
    keys: Vec<Key>,
    active_keys: Vec<usize>,
    commits: u64,
}

impl Database {
    fn new(workload: Workload) -> Database {
        Database {
            workload,
            rng: Rng::with_seed(workload.seed),
            keys: vec![Key::default(); workload.active_keys],
            active_keys: (0..workload.active_keys).collect(),
            commits: 0,
        }
    }

    fn begin(&mut self, client_has_seen: u64) -> Transaction {
        let steps = (0..self.rng.usize(1..=4)).map(|_| self.random_step()).collect();
        let mut snapshot = self.commits.saturating_sub(self.rng.u64(..=STALENESS_MAX));
        if self.workload.level == StrongSessionSerializable {
            snapshot = snapshot.max(client_has_seen);
        }
        let times_out = self.rng.f64() < self.workload.timeouts;
        Transaction { steps, steps_done: 0, snapshot, times_out }
    }

    fn random_step(&mut self) -> Step {
        let slot = self.rng.usize(..self.active_keys.len());
        let key = self.active_keys[slot];
        let written = self.rng.bool().then(|| {
            self.keys[key].issued += 1;
            self.keys[key].issued
        });
        if written == Some(self.workload.writes_per_key) {
            self.active_keys[slot] = self.keys.len();
            self.keys.push(Key::default());
        }
        Step { key, written, seen: Vec::new() }
    }

    /// Gives the transaction a turn, and says how it ended if it did.
    fn advance(&mut self, transaction: &mut Transaction) -> Option<End> {
        if self.rng.u8(..100) == 0 {
            return Some(self.end(transaction, End::Aborted));
        }
        if transaction.steps_done < transaction.steps.len() {
            return self.perform_steps(transaction);
        }
        let is_current = |step: &Step| {
            let last = self.keys[step.key].elements.last();
            last.is_none_or(|&(_, commit)| commit <= transaction.snapshot)
        };
        let mut writes = transaction.steps.iter().filter(|step| step.written.is_some());
        let may_commit = match self.workload.level {
            ReadCommitted => true,
            SnapshotIsolation => writes.all(is_current),
            _ => writes.next().is_none() || transaction.steps.iter().all(is_current),
        };
        Some(self.end(transaction, if may_commit { End::Committed } else { End::Aborted }))
    }

    fn perform_steps(&mut self, transaction: &mut Transaction) -> Option<End> {
        if self.workload.level == StrictSerializable {
            // The whole transaction happens at one moment between its call and its completion.
            transaction.snapshot = self.commits;
            while transaction.steps_done < transaction.steps.len() {
                self.perform_step(transaction);
            }
            return Some(self.end(transaction, End::Committed));
        }
        if self.workload.level == ReadCommitted {
            transaction.snapshot = self.commits;
            let (done, rest) = transaction.steps.split_at(transaction.steps_done);
            let holds_lock = done.iter().any(|s| s.key == rest[0].key && s.written.is_some());
            let key = &mut self.keys[rest[0].key];
            if rest[0].written.is_some() && !holds_lock {
                if key.is_locked {
                    // The transaction waits for a while, and then aborts, which ends any deadlock.
                    let gives_up = self.rng.u8(..5) == 0;
                    return gives_up.then(|| self.end(transaction, End::Aborted));
                }
                key.is_locked = true;
            }
        }
        self.perform_step(transaction);
        None
    }

    fn perform_step(&self, transaction: &mut Transaction) {
        let (done, rest) = transaction.steps.split_at_mut(transaction.steps_done);
        let step = &mut rest[0];
        if step.written.is_none() {
            let elements = self.keys[step.key].elements.iter();
            let visible = elements.take_while(|&&(_, commit)| commit <= transaction.snapshot);
            let own = done.iter().filter(|own| own.key == step.key).filter_map(|own| own.written);
            step.seen = visible.map(|&(element, _)| element).chain(own).collect();
        }
        transaction.steps_done += 1;
    }

    fn end(&mut self, transaction: &mut Transaction, end: End) -> End {
        let commit = self.commits + 1;
        for step in &transaction.steps[..transaction.steps_done] {
            let Some(element) = step.written else { continue };
            let key = &mut self.keys[step.key];
            key.is_locked = false;
            if let End::Committed = end {
                key.elements.push((element, commit));
                transaction.snapshot = commit;
                self.commits = commit;
            }
        }
        end
    }
}
