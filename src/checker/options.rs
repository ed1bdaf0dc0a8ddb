//! What the caller may choose about a check.

use std::ops::Range;
use std::time::Duration;

use super::isolation_level::IsolationLevel;
use super::model_kind::ModelKind;

/// What to check a history against, and what the check may cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// `None` chooses the model from the operations.
    pub model: Option<ModelKind>,
    /// The level that the verdict of `list-append` and `rw-register` is for. `None` stands for
    /// strict serializability, and leaves transactions of reads and writes to `multi-register`.
    pub isolation: Option<IsolationLevel>,
    /// The initial state of every key, or for `multi-register` a map from keys to values.
    /// For `bank` it is the total, or a map from accounts to balances.
    pub init: Option<serde_json::Value>,
    /// Whether a bank's balances may be negative. `None` leaves that to the history, and gives the
    /// verdict `unknown` if it has a negative balance and does not tell.
    pub negative_balances: Option<bool>,
    /// Let a read of null match any state, as Knossos does.
    pub nil_matches_any: bool,
    /// 60 s by default.
    pub time_limit: Option<Duration>,
    /// Bytes that the search may hold beside the history, 2 GiB by default.
    pub memory_limit: Option<u64>,
    /// The recorded times with one leader and no fault. Only then do leases keep their time.
    pub(crate) calm: Vec<Range<i64>>,
    /// Whether an explanation may suggest `--init` or `--nil-matches-any`. Those flags describe
    /// histories from other tools, so they would mislead the reader of a run's report.
    pub(crate) suggest_flags: bool,
}

impl Options {
    /// Whether the caller has asked that every read see all that was acknowledged before it. A set,
    /// for one, may otherwise lag.
    pub(super) fn demands_fresh_reads(&self) -> bool {
        self.isolation == Some(IsolationLevel::StrictSerializable)
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            model: None,
            isolation: None,
            init: None,
            negative_balances: None,
            nil_matches_any: false,
            time_limit: Some(Duration::from_secs(60)),
            memory_limit: Some(2 << 30),
            calm: Vec::new(),
            suggest_flags: true,
        }
    }
}
