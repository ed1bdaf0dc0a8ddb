//! The isolation levels that a history of transactions can be held to.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// What a store promises of concurrent transactions, as Adya defines it.
///
/// ```
/// use keelhaul::checker::{self, IsolationLevel, Options, Verdict, ViolationKind};
/// use keelhaul::history::{History, ReadOptions};
///
/// // Each of two transactions misses what the other appends: a write skew.
/// let events = "
///     {:process 0, :type :invoke, :f :txn, :value [[:r :x nil] [:append :y 1]]}
///     {:process 1, :type :invoke, :f :txn, :value [[:r :y nil] [:append :x 1]]}
///     {:process 0, :type :ok, :f :txn, :value [[:r :x []] [:append :y 1]]}
///     {:process 1, :type :ok, :f :txn, :value [[:r :y []] [:append :x 1]]}
/// ";
/// let history = History::read(events.as_bytes(), &ReadOptions::default())?;
/// let mut options = Options::default();
/// options.isolation = Some(IsolationLevel::SnapshotIsolation);
/// let report = checker::check(&history, &options)?;
///
/// assert_eq!(report.verdict, Verdict::Pass);
/// let levels = report.isolation.unwrap();
/// assert_eq!(levels.ruled_out_by[&IsolationLevel::Serializable], ViolationKind::G2Item);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum IsolationLevel {
    /// A transaction sees its own writes, and otherwise only what others have committed.
    ReadCommitted,
    /// Each transaction reads from one snapshot, and two that write one key do not overlap.
    SnapshotIsolation,
    /// What a transaction has read stays as it is until the transaction ends. That differs from
    /// serializability only in queries by predicate, which these histories do not have.
    RepeatableRead,
    /// The transactions seem to run one at a time, in some order.
    Serializable,
    /// That order also keeps each client's transactions in the order in which the client ran them.
    StrongSessionSerializable,
    /// That order also puts a transaction after all those that ended before it began.
    #[default]
    StrictSerializable,
}

impl IsolationLevel {
    /// Whether every history that this level allows is also allowed by `other`.
    pub(crate) fn implies(self, other: IsolationLevel) -> bool {
        use IsolationLevel::{RepeatableRead, Serializable};
        self >= other || (self == RepeatableRead && other == Serializable)
    }

    /// The name as it stands in a sentence.
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            IsolationLevel::ReadCommitted => "read committed",
            IsolationLevel::SnapshotIsolation => "snapshot isolation",
            IsolationLevel::RepeatableRead => "repeatable read",
            IsolationLevel::Serializable => "serializable",
            IsolationLevel::StrongSessionSerializable => "strong session serializable",
            IsolationLevel::StrictSerializable => "strict serializable",
        }
    }
}

impl FromStr for IsolationLevel {
    type Err = String;

    fn from_str(name: &str) -> Result<IsolationLevel, String> {
        // Elle also calls the strictest level by this name.
        if name == "strong-serializable" {
            return Ok(IsolationLevel::StrictSerializable);
        }
        let levels = IsolationLevel::VARIANTS.iter();
        levels.clone().find(|level| level.to_string() == name).copied().ok_or_else(|| {
            let names: Vec<String> = levels.map(IsolationLevel::to_string).collect();
            format!("the levels are {}", names.join(", "))
        })
    }
}
