//! An exact linearizability checker.
//!
//! [`check`] splits a history by key and decides each key by the cheapest method that applies.
//! A `pass` rests on an order of operations that was replayed through the model, and a `fail` on a
//! small counterexample that was checked again. When a limit is reached, the verdict is `unknown`.

mod budget;
mod chains;
mod custom;
mod decide;
mod describe;
mod explain;
mod mismatches;
mod models;
mod op;
mod promises;
mod refute;
mod relax;
mod report;
mod rounds;
mod search;
mod self_contradiction;
mod shrink;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

pub use custom::{Model, ModelReport, Operation, check_model};
#[cfg(feature = "controller")]
pub(crate) use describe::{detail, duration};
#[cfg(feature = "controller")]
pub(crate) use explain::{INIT_HINT, NIL_HINT};
pub use models::{Error, ModelKind};
#[cfg(feature = "controller")]
pub(crate) use promises::{NO_LEASE, OWN_COPY, SetTotals};
pub use report::{Detail, Key, Report, Seconds, Verdict, Violation, ViolationKind};

use crate::history::{History, Outcome};
use budget::{Budget, Limit};
use models::Plan;
use relax::Clue;

/// How long shrinking all counterexamples may take, on top of the time limit.
const EXPLAIN_TIME: Duration = Duration::from_secs(5);
/// How much work shrinking one counterexample may take.
const EXPLAIN_WORK: u64 = 100_000_000;

/// What to check a history against, and what the check may cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// `None` chooses the model from the operations.
    pub model: Option<ModelKind>,
    /// The initial state of every key, or for `multi-register` a map from keys to values.
    pub init: Option<serde_json::Value>,
    /// Let a read of null match any state, as Knossos does.
    pub nil_matches_any: bool,
    /// 60 s by default.
    pub time_limit: Option<Duration>,
    /// Bytes that the search may hold beside the history, 2 GiB by default.
    pub memory_limit: Option<u64>,
    /// The recorded times with one leader and no fault. Only then do leases keep their time.
    pub(crate) calm: Vec<std::ops::Range<i64>>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            model: None,
            init: None,
            nil_matches_any: false,
            time_limit: Some(Duration::from_secs(60)),
            memory_limit: Some(2 << 30),
            calm: Vec::new(),
        }
    }
}

impl Options {
    fn budget(&self, started: Instant) -> Budget {
        Budget {
            deadline: self.time_limit.and_then(|limit| started.checked_add(limit)),
            bytes: self.memory_limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX),
            work: u64::MAX,
        }
    }

    fn explain_budget(&self) -> Budget {
        let now = Instant::now();
        Budget { deadline: Some(now + EXPLAIN_TIME), work: EXPLAIN_WORK, ..self.budget(now) }
    }
}

/// Checks whether `history` is linearizable. The error is for operations that fit no model.
pub fn check(history: &History, options: &Options) -> Result<Report, Error> {
    let started = Instant::now();
    if let Some(model) = options
        .model
        .or_else(|| promises::model(history))
        .filter(|model| !model.is_linearizability())
    {
        return promises::check(history, model, &options.calm, started);
    }
    let plan = Plan::new(history, options)?;
    let findings = rounds::judge_all(&plan.sizes(), |part| plan.problem(part), options, started);
    let check_time = started.elapsed();

    let (mut clues, mut undecided) = (Vec::new(), Vec::new());
    for (part, finding) in findings.into_iter().enumerate() {
        match finding {
            Ok(clue) => clues.extend(clue.map(|clue| (part, clue))),
            Err(limit) => undecided.push((limit, part)),
        }
    }
    let mut violations = Vec::new();
    for (violation, (part, _)) in explain_all(&plan, &clues, options).into_iter().zip(&clues) {
        match violation {
            Some(violation) => violations.push(violation),
            None => undecided.push((Limit::Defect, *part)),
        }
    }
    self_contradiction::add_violations(history, &mut violations);
    let mut reasons = reasons(&plan, undecided, options);
    if !history.operations.iter().any(|op| matches!(op.outcome, Outcome::Ok | Outcome::Mismatch)) {
        reasons.push("no operation completed successfully, so there was nothing to check".into());
    }
    Ok(Report {
        verdict: Verdict::of(!violations.is_empty(), !reasons.is_empty()),
        operations: history.operations.len(),
        keys: plan.key_count(),
        seconds: Seconds {
            read: history.read_time.as_secs_f64(),
            check: check_time.as_secs_f64(),
            explain: (started.elapsed() - check_time).as_secs_f64(),
        },
        violations,
        model: plan.model,
        reasons,
        set: None,
    })
}

fn explain_all(plan: &Plan, clues: &[(usize, Clue)], options: &Options) -> Vec<Option<Violation>> {
    let threads = rounds::thread_count(clues.len());
    let budget = options.explain_budget();
    let budget = Budget { bytes: budget.bytes / threads, ..budget };
    rounds::parallel_map(clues, threads, |(part, clue)| {
        let mut problem = plan.problem(*part);
        let counterexample = shrink::shrink(&mut problem, clue.clone(), budget)?;
        Some(explain::violation(plan, *part, &problem, &counterexample))
    })
}

/// One sentence for each limit that was reached, naming its keys.
fn reasons(plan: &Plan, mut undecided: Vec<(Limit, usize)>, options: &Options) -> Vec<String> {
    undecided.sort_unstable();
    let sentence = |group: &[(Limit, usize)]| {
        let names: Vec<_> = group.iter().map(|(_, part)| plan.name(*part)).collect();
        describe::limit(group[0].0, &describe::list(&names, 20), options)
    };
    undecided.chunk_by(|a, b| a.0 == b.0).map(sentence).collect()
}
