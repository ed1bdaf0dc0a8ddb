//! Linearizability as a [`Check`].

use std::time::Instant;

use super::models::{Input, ObjectModel, Partition};
use super::relax::Relaxation;
use super::rounds::{self, KeyVerdict};
use super::{explain, parallel, self_contradiction, shrink};
use crate::checker::budget::{Budget, Limit};
use crate::checker::check::{Check, Findings};
#[cfg(feature = "controller")]
use crate::checker::check::{PassClaim, RunCoverage};
use crate::checker::describe;
use crate::checker::error::Error;
use crate::checker::options::Options;
#[cfg(feature = "controller")]
use crate::checker::report::Report;
use crate::checker::report::{Violation, ViolationKind};
use crate::checker::shape::HistoryShape;
use crate::history::{History, Outcome};

/// The most undecided keys that a reason names. The rest are counted.
const NAMED_KEYS_MAX: usize = 20;

const NOTHING_OBSERVED: &str = "no read or CAS told anything of the state, and writes alone fit \
                                any order, so there was nothing to check";

pub(in crate::checker) struct Linearizability(pub ObjectModel);

impl Check for Linearizability {
    fn name(&self) -> &'static str {
        "linearizability"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        &[
            ViolationKind::StaleRead,
            ViolationKind::StaleCas,
            ViolationKind::Fork,
            ViolationKind::UnwrittenValue,
            ViolationKind::FutureValue,
            ViolationKind::FailedWriteSeen,
            ViolationKind::FalseMismatch,
            ViolationKind::DoubleAcquire,
            ViolationKind::NoOrder,
        ]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        self.0.recognises(shape)
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error> {
        let partition = Partition::new(Input { history, options, model: self.0 })?;
        let verdicts =
            rounds::judge_all(&partition.sizes(), |part| partition.problem(part), budget);
        let decided_at = Instant::now();

        let mut invalid_parts = Vec::new();
        let mut undecided_parts = Vec::new();
        for (part, verdict) in verdicts.into_iter().enumerate() {
            match verdict {
                KeyVerdict::Valid => {}
                KeyVerdict::Invalid(relaxation) => invalid_parts.push((part, relaxation)),
                KeyVerdict::Undecided(limit) => undecided_parts.push((limit, part)),
            }
        }
        let explained = explain_all(&partition, &invalid_parts, budget);
        let mut violations = Vec::new();
        for (violation, &(part, _)) in explained.into_iter().zip(&invalid_parts) {
            match violation {
                Some(violation) => violations.push(violation),
                None => undecided_parts.push((Limit::Defect, part)),
            }
        }
        self_contradiction::add_violations(
            history,
            &partition.self_contradictions,
            &mut violations,
        );

        let mut doubts = limit_reasons(&partition, undecided_parts, options);
        let mut outcomes = history.operations.iter().map(|operation| operation.outcome);
        if !outcomes.any(|outcome| matches!(outcome, Outcome::Ok | Outcome::Mismatch)) {
            doubts
                .push("no operation completed successfully, so there was nothing to check".into());
        } else if violations.is_empty() && !partition.has_observation() {
            doubts.push(NOTHING_OBSERVED.to_owned());
        }
        Ok(Findings {
            violations,
            doubts,
            keys: partition.key_count(),
            explain_time: decided_at.elapsed(),
            ..Findings::default()
        })
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, _: RunCoverage) -> PassClaim {
        PassClaim::Stayed("linearizable")
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, _: &Report) -> String {
        "gave results that are not linearizable".to_owned()
    }

    /// Writes that nobody reads are linearizable in any order.
    #[cfg(feature = "controller")]
    fn relies_on_reads(&self) -> bool {
        true
    }
}

/// Shrinks and describes the violation of each part. `None` stands for a part whose counterexample
/// turned out to be valid when it was checked again.
fn explain_all(
    partition: &Partition,
    invalid_parts: &[(usize, Relaxation)],
    search_budget: Budget,
) -> Vec<Option<Violation>> {
    let threads = parallel::thread_count(invalid_parts.len());
    let mut budget = shrink::budget_after(search_budget);
    budget.bytes /= threads;
    parallel::map(invalid_parts, threads, |(part, relaxation)| {
        let mut problem = partition.problem(*part);
        let counterexample = shrink::shrink(&mut problem, relaxation, budget)?;
        Some(explain::violation(partition, *part, &problem, &counterexample))
    })
}

/// One sentence for each limit that was reached, naming the keys that it left undecided.
fn limit_reasons(
    partition: &Partition,
    mut undecided_parts: Vec<(Limit, usize)>,
    options: &Options,
) -> Vec<String> {
    undecided_parts.sort_unstable();
    let mut reasons = Vec::new();
    for group in undecided_parts.chunk_by(|(a, _), (b, _)| a == b) {
        let (limit, _) = group[0];
        let names: Vec<_> = group.iter().map(|&(_, part)| partition.name(part)).collect();
        reasons.push(limit.reason(&describe::list(&names, NAMED_KEYS_MAX), options));
    }
    reasons
}
