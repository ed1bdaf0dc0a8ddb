//! What a check found.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::isolation_level::IsolationLevel;
use super::model_kind::ModelKind;
#[cfg(feature = "controller")]
use crate::{history::excerpt, words::counted};

/// The answer of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// The history fits its model.
    Pass,
    /// The history has a violation.
    Fail,
    /// A limit was reached, or there was nothing to check.
    Unknown,
}

/// The result of [`check`](super::check()). It serialises as `keelhaul check --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The verdict on the whole history.
    pub verdict: Verdict,
    /// How many operations were called, whatever became of them.
    pub operations: usize,
    /// How many keys they used.
    pub keys: usize,
    /// How long it took.
    pub seconds: Seconds,
    /// One violation for each key that has any. For transactions, one for each kind of anomaly.
    pub violations: Vec<Violation>,
    /// The model that was given or chosen.
    pub model: ModelKind,
    /// Why the verdict is `unknown`. Beside a `fail`, the keys that stayed undecided.
    pub reasons: Vec<String>,
    /// The answer for every isolation level, from the models `list-append` and `rw-register`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<IsolationReport>,
    /// What the model `set` counted.
    #[serde(flatten)]
    pub(crate) set: Option<SetTotals>,
    /// What a check of one of Jepsen's histories counted.
    #[serde(flatten)]
    pub(crate) totals: Option<Totals>,
}

#[cfg(feature = "controller")]
impl Report {
    /// What was checked, such as `2000 operations on 5 keys, register model`.
    pub(crate) fn scope(&self) -> String {
        let operations = counted(self.operations, "operation", "operations");
        let keys = counted(self.keys, "key", "keys");
        let mut scope = format!("{operations} on {keys}, {} model", self.model);
        if let Some(isolation) = &self.isolation {
            scope += &format!(" at {}", isolation.level);
        }
        if let Some(set) = &self.set {
            scope += &format!("; {}", set.describe_losses());
            if set.replicas_compared.is_empty() {
                scope += "; replicas not compared";
            }
        }
        if let Some(totals) = &self.totals {
            scope += &format!("; {}", totals.summary);
        }
        scope
    }
}

/// A check's own counts. Each is a field of the report's JSON.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Totals {
    #[serde(flatten)]
    fields: serde_json::Value,
    /// The counts in words, such as `3 of 400 reads wrong`.
    #[serde(skip)]
    #[cfg_attr(not(feature = "controller"), allow(dead_code))]
    summary: String,
}

impl Totals {
    /// `counts` is a struct.
    pub fn new(counts: &impl Serialize, summary: String) -> Totals {
        Totals { fields: serde_json::json!(counts), summary }
    }
}

/// What the set check counted, over all sets.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct SetTotals {
    /// `None`, like `lost_writes`, if no set was ever listed.
    pub acknowledged_writes: Option<usize>,
    /// The acknowledged inserts that some node's last list of their set lacks.
    pub lost_writes: Option<usize>,
    /// The sets that were not listed after their last insert. More writes may be lost in those.
    pub unlisted_sets: usize,
    /// Whether the element of an insert that timed out was listed, and later was not.
    #[serde(skip)]
    #[cfg_attr(not(feature = "controller"), allow(dead_code))]
    pub has_vanished_element: bool,
    /// When the first of the lost writes was acknowledged.
    pub lost_from: Option<i64>,
    /// When the last of the lost writes was acknowledged.
    pub lost_until: Option<i64>,
    /// The nodes whose last copy of every set had an index, and equalled the cluster's list.
    pub replicas_compared: Vec<String>,
}

/// Which isolation levels a history of transactions allows. It displays as a sentence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct IsolationReport {
    /// The level that the verdict is for.
    pub level: IsolationLevel,
    /// The levels that no anomaly rules out.
    pub allowed: Vec<IsolationLevel>,
    /// The levels that an anomaly rules out. A level in neither list stayed undecided.
    pub not_allowed: Vec<IsolationLevel>,
    /// For each level that is not allowed, the gravest anomaly that rules it out.
    pub ruled_out_by: BTreeMap<IsolationLevel, ViolationKind>,
    /// Whether `allowed` is proven. Registers hide the order of their writes, so for `rw-register`
    /// it says only that no anomaly could be inferred.
    pub exact: bool,
}

#[cfg(feature = "controller")]
impl SetTotals {
    /// `3 of 100 acknowledged writes lost`
    fn describe_losses(&self) -> String {
        let Some((lost, acknowledged)) = self.lost_writes.zip(self.acknowledged_writes) else {
            return "no set was listed".to_owned();
        };
        let acknowledged = counted(acknowledged, "acknowledged write", "acknowledged writes");
        if self.unlisted_sets == 0 {
            return format!("{lost} of {acknowledged} lost");
        }
        let unlisted = counted(self.unlisted_sets, "set", "sets");
        format!("at least {lost} of {acknowledged} lost, with {unlisted} not listed at the end")
    }
}

/// The duration of each phase.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Seconds {
    /// Parsing, and pairing calls with completions.
    pub read: f64,
    /// All that follows, up to the verdict.
    pub check: f64,
    /// Shrinking and describing the violations.
    pub explain: f64,
}

/// A key as the history spelled it. It displays without quotes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Key(pub(super) serde_json::Value);

impl Key {
    /// Null in a history without keys, and a list for keys that transactions tie together.
    pub fn as_json(&self) -> &serde_json::Value {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_str() {
            Some(name) => f.pad(name),
            None => f.pad(&self.0.to_string()),
        }
    }
}

/// A few operations on one key that no order can explain.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// The key.
    pub key: Key,
    /// What went wrong, in a word.
    pub kind: ViolationKind,
    /// What went wrong, in a sentence or two.
    pub explanation: String,
    /// The index of each operation's invoke, in the order of their calls.
    pub operations: Vec<u64>,
    /// The same operations, described.
    pub details: Vec<Detail>,
    /// The `system` of the key, if the history names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// The parts of `explanation`, for an anomaly of transactions.
    #[serde(flatten)]
    pub(crate) anomaly: Option<AnomalyStory>,
}

/// What an anomaly of transactions means, and how the history shows it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(not(feature = "controller"), allow(dead_code))]
pub(crate) struct AnomalyStory {
    /// What the anomaly means for an application, in one line.
    pub meaning: &'static str,
    /// Each edge starts where the one before it ends. Empty if the anomaly is no cycle.
    pub cycle: Vec<CycleEdge>,
    /// What shows the anomaly: for a cycle, the sentences of its first few edges.
    #[serde(skip)]
    pub evidence: Vec<String>,
    /// The keys in words, such as `keys x and y`.
    #[serde(skip)]
    pub keys: String,
}

/// Why one transaction must come before another.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(not(feature = "controller"), allow(dead_code))]
pub(crate) struct CycleEdge {
    /// The index of the earlier transaction's invoke.
    pub from: u64,
    pub to: u64,
    #[serde(rename = "type")]
    pub kind: CycleEdgeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    pub explanation: String,
    /// The position of the earlier transaction among the history's operations.
    #[serde(skip)]
    pub position: usize,
    /// Which step of the earlier transaction and which of the later give rise to an edge on a key.
    #[serde(skip)]
    pub steps: Option<(usize, usize)>,
}

/// The names are Elle's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum CycleEdgeKind {
    #[serde(rename = "ww")]
    WriteWrite,
    #[serde(rename = "wr")]
    WriteRead,
    #[serde(rename = "rw")]
    ReadWrite,
    #[serde(rename = "process")]
    Process,
    #[serde(rename = "realtime")]
    RealTime,
}

#[cfg(feature = "controller")]
impl Violation {
    /// Its kind and where it is, such as `stale-read on key k1`.
    pub(crate) fn title(&self) -> String {
        let mut title = self.kind.to_string();
        if let Some(anomaly) = &self.anomaly {
            title += &format!(" on {}", anomaly.keys);
        } else if !self.key.0.is_null() {
            title += &format!(" on key {}", excerpt(&self.key.to_string()));
        }
        if let Some(system) = &self.system {
            title += &format!(" of {}", excerpt(system));
        }
        title
    }

    /// The explanation, for an anomaly of transactions with a line for each of its parts.
    pub(crate) fn explanation_lines(&self) -> Vec<&str> {
        let Some(anomaly) = &self.anomaly else { return vec![&self.explanation] };
        anomaly.evidence.iter().map(String::as_str).chain([anomaly.meaning]).collect()
    }
}

/// The pattern of a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[cfg_attr(test, derive(strum::EnumIter))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum ViolationKind {
    /// A read returned a value that had been replaced before it began.
    StaleRead,
    /// A CAS succeeded on, or reported, a value that had been replaced before it began.
    StaleCas,
    /// Several CASes succeeded from one value.
    Fork,
    /// An operation saw a value that nothing wrote.
    UnwrittenValue,
    /// An operation saw a value before any write of it was called.
    FutureValue,
    /// An operation saw the value of a write that is recorded as failed.
    FailedWriteSeen,
    /// A CAS was refused although the key held the value that it expected.
    FalseMismatch,
    /// A lock was acquired while it was held.
    DoubleAcquire,
    /// An acknowledged write is missing at the end.
    LostWrite,
    /// Two replicas hold different contents at one index of the store.
    Diverged,
    /// A watcher that stayed connected never reached the final state.
    MissedFinalState,
    /// A watcher of a store that promises every change was not told of one.
    MissedEvent,
    /// A watcher of a store that promises every change was told of one twice, or out of order.
    EventOutOfOrder,
    /// A node denied a lease that was alive.
    UnknownLease,
    /// A key vanished while its lease was alive.
    EarlyExpiry,
    /// A key outlived its lease.
    LateExpiry,
    /// Any other set of operations that fit no order.
    NoOrder,
    /// Transactions overwrote one another in a cycle.
    #[serde(rename = "G0")]
    #[strum(serialize = "G0")]
    G0,
    /// A transaction read what an aborted one wrote.
    #[serde(rename = "G1a")]
    #[strum(serialize = "G1a")]
    G1a,
    /// A transaction read a state that another left only halfway through.
    #[serde(rename = "G1b")]
    #[strum(serialize = "G1b")]
    G1b,
    /// Transactions saw or overwrote one another's writes in a cycle.
    #[serde(rename = "G1c")]
    #[strum(serialize = "G1c")]
    G1c,
    /// A cycle in which one transaction missed a write: read skew.
    #[serde(rename = "G-single")]
    #[strum(serialize = "G-single")]
    GSingle,
    /// A cycle with several missed writes, no two of them in a row, such as a long fork.
    #[serde(rename = "G-nonadjacent")]
    #[strum(serialize = "G-nonadjacent")]
    GNonadjacent,
    /// A cycle with two missed writes in a row: write skew.
    #[serde(rename = "G2-item")]
    #[strum(serialize = "G2-item")]
    G2Item,
    /// A G0 cycle that rests on the order of one client's transactions.
    #[serde(rename = "G0-process")]
    #[strum(serialize = "G0-process")]
    G0Process,
    /// A G1c cycle that rests on the order of one client's transactions.
    #[serde(rename = "G1c-process")]
    #[strum(serialize = "G1c-process")]
    G1cProcess,
    /// A G-single cycle that rests on the order of one client's transactions.
    #[serde(rename = "G-single-process")]
    #[strum(serialize = "G-single-process")]
    GSingleProcess,
    /// A G-nonadjacent cycle that rests on the order of one client's transactions.
    #[serde(rename = "G-nonadjacent-process")]
    #[strum(serialize = "G-nonadjacent-process")]
    GNonadjacentProcess,
    /// A G2-item cycle that rests on the order of one client's transactions.
    #[serde(rename = "G2-item-process")]
    #[strum(serialize = "G2-item-process")]
    G2ItemProcess,
    /// A G0 cycle that rests on the order of transactions in real time.
    #[serde(rename = "G0-realtime")]
    #[strum(serialize = "G0-realtime")]
    G0Realtime,
    /// A G1c cycle that rests on the order of transactions in real time.
    #[serde(rename = "G1c-realtime")]
    #[strum(serialize = "G1c-realtime")]
    G1cRealtime,
    /// A G-single cycle that rests on the order of transactions in real time.
    #[serde(rename = "G-single-realtime")]
    #[strum(serialize = "G-single-realtime")]
    GSingleRealtime,
    /// A G-nonadjacent cycle that rests on the order of transactions in real time.
    #[serde(rename = "G-nonadjacent-realtime")]
    #[strum(serialize = "G-nonadjacent-realtime")]
    GNonadjacentRealtime,
    /// A G2-item cycle that rests on the order of transactions in real time.
    #[serde(rename = "G2-item-realtime")]
    #[strum(serialize = "G2-item-realtime")]
    G2ItemRealtime,
    /// Two transactions read one version of a key, and both went on to change it.
    LostUpdate,
    /// A read contradicts its own transaction's earlier reads or writes.
    Internal,
    /// A transaction read what it wrote only later.
    FutureRead,
    /// A list holds an element twice that was appended once.
    DuplicateElements,
    /// The reads of a list fit no single order of its appends.
    IncompatibleOrder,
    /// A counter was read as less, or more, than its adds allow.
    WrongCount,
    /// A read of all accounts found another total than they hold.
    WrongTotal,
    /// An account was overdrawn.
    NegativeBalance,
    /// A read found an account without a number as its balance.
    NilBalance,
    /// A read found an account that was never opened.
    UnexpectedAccount,
}

/// One operation of a violation. It displays as one line.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Detail {
    /// The index of its invoke.
    pub index: u64,
    /// The client that called it.
    pub process: String,
    /// Its function, such as `read`.
    pub f: String,
    /// The node that it was sent to.
    pub node: Option<String>,
    /// The mode of a read.
    pub mode: Option<String>,
    /// What it did, such as `cas 4 → 9`.
    pub action: String,
    /// `ok`, `fail` or `info`.
    pub outcome: &'static str,
    /// The error that it was completed with.
    pub error: Option<String>,
    /// The recorded time of its call, in nanoseconds.
    pub call: Option<i64>,
    /// The recorded time of its completion, in nanoseconds.
    #[serde(rename = "return")]
    pub ret: Option<i64>,
    /// Whether it is shown only to complete the picture, and the conflict is among the others.
    pub context: bool,
    /// Its position among the history's operations.
    #[serde(skip)]
    #[cfg_attr(not(feature = "controller"), allow(dead_code))]
    pub(crate) position: usize,
    /// What explanations call it: `#12`, or `T12` in an anomaly of transactions.
    #[serde(skip)]
    pub(crate) name: String,
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} process {}", self.name, self.process)?;
        if let Some(node) = &self.node {
            write!(f, " on {node}")?;
        }
        write!(f, ": {}", self.action)?;
        if let Some(mode) = &self.mode {
            write!(f, " ({mode})")?;
        }
        write!(f, ", {}", self.outcome)?;
        if let Some(error) = &self.error {
            write!(f, " ({error})")?;
        }
        let seconds = |nanoseconds| nanoseconds as f64 / 1e9;
        match (self.call, self.ret) {
            // Histories written by hand count in small numbers, which would all show as 0 s.
            (Some(call), Some(ret)) if ret < 1_000_000 => write!(f, ", {call} to {ret} ns")?,
            (Some(call), Some(ret)) => {
                write!(f, ", {:.6} to {:.6} s", seconds(call), seconds(ret))?
            }
            (Some(call), None) => write!(f, ", from {:.6} s", seconds(call))?,
            (None, _) => {}
        }
        if self.context {
            write!(f, " [context]")?;
        }
        Ok(())
    }
}
