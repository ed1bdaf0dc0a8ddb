//! Isolation as a [`Check`].

use std::time::Instant;

use super::accesses::{AccessesByKey, Datatype};
use super::anomaly::Anomaly;
use super::components::Components;
use super::explain::Explainer;
use super::graph::EdgeKind;
use super::inference::Inference;
use super::list_append::ListAppend;
use super::rw_register::RwRegister;
use super::{cycles, unordered_appends};
use crate::checker::budget::{Budget, Limit};
use crate::checker::check::{Check, Findings};
#[cfg(feature = "controller")]
use crate::checker::check::{PassClaim, RunCoverage};
use crate::checker::error::Error;
use crate::checker::isolation_level::IsolationLevel;
use crate::checker::options::Options;
#[cfg(feature = "controller")]
use crate::checker::report::Report;
use crate::checker::report::{IsolationReport, ViolationKind};
use crate::checker::shape::{HistoryShape, TransactionShape};
use crate::history::History;

/// How many keys are worked through between two looks at the clock.
const KEYS_PER_CHARGE: usize = 64;
/// The work, in transactions played, that the search for an order of appends gets when the verdict
/// is for another level than snapshot isolation and does not depend on it. That is a few seconds.
const SIDE_SEARCH_WORK_MAX: u64 = 30_000_000;

pub(in crate::checker) struct Isolation(pub Datatype);

impl Check for Isolation {
    fn name(&self) -> &'static str {
        "isolation"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        use ViolationKind::*;
        &[
            G0,
            G1a,
            G1b,
            G1c,
            GSingle,
            GNonadjacent,
            G2Item,
            G0Process,
            G1cProcess,
            GSingleProcess,
            GNonadjacentProcess,
            G2ItemProcess,
            G0Realtime,
            G1cRealtime,
            GSingleRealtime,
            GNonadjacentRealtime,
            G2ItemRealtime,
            LostUpdate,
            Internal,
            FutureRead,
            DuplicateElements,
            IncompatibleOrder,
            UnwrittenValue,
        ]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        match self.0 {
            Datatype::List => shape.transactions == TransactionShape::Appends,
            Datatype::Register => shape.transactions == TransactionShape::ElleRegisters,
        }
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        mut budget: Budget,
    ) -> Result<Findings, Error> {
        let datatype = self.0;
        let level = options.isolation.unwrap_or_default();
        let is_empty_list =
            |init: &serde_json::Value| init.is_null() || *init == serde_json::json!([]);
        if datatype == Datatype::List && !options.init.as_ref().is_none_or(is_empty_list) {
            return Err(Error::new("list-append takes no --init, since every list starts empty"));
        }
        let accesses = AccessesByKey::new(history, datatype, options.nil_matches_any)?;
        let keys = accesses.keys().count();
        // The doubts that leave every level undecided which no anomaly rules out.
        let mut doubts = Vec::new();
        if !accesses.has_reads(history) {
            doubts
                .push("no transaction that reads succeeded, so there was nothing to check".into());
        }
        let mut inference = Inference::new(history);
        let inferred = infer(history, options, datatype, accesses, &mut inference, &mut budget);
        let mut anomalies: Vec<Anomaly> = inference.flaws.drain(..).map(Anomaly::Flaw).collect();
        let mut snapshot_limit = None;
        match inferred {
            Ok(()) => {
                let cycles = cycles::find(history, &inference.graph);
                anomalies.extend(cycles.found.into_iter().map(Anomaly::Cycle));
                if let Some(tangles) = &cycles.tangles {
                    if level != IsolationLevel::SnapshotIsolation {
                        budget.work = SIDE_SEARCH_WORK_MAX;
                    }
                    snapshot_limit =
                        order_appends(history, tangles, &mut inference, &mut anomalies, budget)
                            .err();
                }
            }
            Err(limit) => doubts.push(limit.reason("the transactions", options)),
        }
        anomalies.sort_by_key(Anomaly::weakest_level_broken);
        let decided_at = Instant::now();

        let explainer = Explainer { history, options, datatype, inference: &inference };
        doubts.extend(explainer.repeated_writes());
        let is_cleared = |level| {
            doubts.is_empty()
                && (level != IsolationLevel::SnapshotIsolation || snapshot_limit.is_none())
        };
        let report =
            IsolationReport::new(level, &anomalies, is_cleared, datatype == Datatype::List);
        if let Some(limit) = snapshot_limit.filter(|_| level == IsolationLevel::SnapshotIsolation) {
            doubts.push(limit.reason("the order of the appends that no read shows", options));
        }
        let forbidden = anomalies.iter().filter(|anomaly| anomaly.rules_out(level));
        Ok(Findings {
            violations: forbidden.map(|anomaly| explainer.violation(anomaly)).collect(),
            doubts,
            keys,
            explain_time: decided_at.elapsed(),
            isolation: Some(report),
            ..Findings::default()
        })
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, coverage: RunCoverage) -> PassClaim {
        PassClaim::Did(match coverage.isolation {
            IsolationLevel::ReadCommitted => "kept its transactions at read committed",
            IsolationLevel::SnapshotIsolation => "kept its transactions at snapshot isolation",
            IsolationLevel::RepeatableRead => "kept its transactions at repeatable read",
            IsolationLevel::Serializable => "kept its transactions serializable",
            IsolationLevel::StrongSessionSerializable => {
                "kept its transactions serializable in each client's order"
            }
            IsolationLevel::StrictSerializable => "kept its transactions strictly serializable",
        })
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, report: &Report) -> String {
        let level = report.isolation.as_ref().map(|isolation| isolation.level).unwrap_or_default();
        format!("ran transactions that break the {} level", level.in_words())
    }
}

/// Fills `inference` from every key. What it holds when a limit is reached is true, but not all.
fn infer(
    history: &History,
    options: &Options,
    datatype: Datatype,
    accesses: AccessesByKey,
    inference: &mut Inference,
    budget: &mut Budget,
) -> Result<(), Limit> {
    let mut lists = ListAppend::new(history);
    let mut registers = RwRegister::new(history, options.init.as_ref());
    for (number, key_accesses) in accesses.keys().enumerate() {
        match datatype {
            Datatype::List => lists.infer(key_accesses, inference),
            Datatype::Register => registers.infer(key_accesses, inference),
        }
        if number % KEYS_PER_CHARGE == 0 {
            budget.charge(0, inference.graph.bytes())?;
        }
    }
    inference.link_sessions(history);
    budget.charge(0, inference.graph.bytes())
}

/// Adds an anomaly if snapshot isolation, which none rules out so far, allows no order of the
/// appends that no read shows.
fn order_appends(
    history: &History,
    tangles: &Components,
    inference: &mut Inference,
    anomalies: &mut Vec<Anomaly>,
    mut budget: Budget,
) -> Result<(), Limit> {
    if anomalies.iter().any(|anomaly| anomaly.rules_out(IsolationLevel::SnapshotIsolation)) {
        return Ok(());
    }
    let Inference { graph, unordered_appends: appends, .. } = inference;
    let Some(assumptions) =
        unordered_appends::refute(history, graph, tangles, appends, &mut budget)?
    else {
        return Ok(());
    };
    for assumption in assumptions {
        graph.link(assumption.first, EdgeKind::AssumedWriteWrite, assumption.second);
    }
    let cycles = cycles::against_snapshots(history, graph, tangles);
    let shortest = cycles.into_iter().min_by_key(|cycle| cycle.0.len()).ok_or(Limit::Defect)?;
    anomalies.push(Anomaly::Cycle(shortest));
    Ok(())
}
