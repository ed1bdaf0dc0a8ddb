//! No empty pass: what a history must hold before a check that finds nothing means something. Pure.

use std::collections::BTreeSet;

use super::requests::{Request, RequestResult, Requests};
use super::traffic::only_reads;
use super::verdict::{Finding, Outcome};
use super::{Analysis, SystemAnalysis};
use crate::history::client_errors::{CANNOT_START_CLIENT, CLIENT_RESTARTED};
use crate::history::{self, History};
use crate::time::Nanos;
use crate::words::{counted, listed};

const MOST_KEYS_NAMED: usize = 5;

/// What [`findings`] needs of a history, gathered while its requests are at hand.
pub(crate) struct Substance {
    /// The successful operations, not counting the final reads and a watcher's calls.
    served: u64,
    /// Whether anything was read, or compared, before the final reads.
    has_read_under_load: bool,
    /// The keys that were not read once the writes had ended.
    unread_keys: Vec<String>,
}

impl Substance {
    pub(super) fn of(history: &History, requests: &Requests) -> Substance {
        let end = requests.workload_end().unwrap_or(Nanos::MIN);
        let is_served = |request: &&Request| request.result == RequestResult::Served;
        let under_load =
            requests.all.iter().filter(|request| request.time.start <= end).filter(is_served);
        Substance {
            served: under_load.clone().count() as u64,
            has_read_under_load: under_load.clone().any(|request| !request.is_write),
            unread_keys: unread_keys(history, end),
        }
    }
}

fn unread_keys(history: &History, workload_end: Nanos) -> Vec<String> {
    let mut is_read = vec![false; history.keys.len()];
    let at_the_end = history.operations.iter().rev();
    for operation in at_the_end.take_while(|operation| operation.call_time.0 > workload_end) {
        is_read[operation.key as usize] |=
            only_reads(operation) && operation.outcome == history::Outcome::Ok;
    }
    let unread = history.keys.iter().zip(is_read).filter(|(_, is_read)| !is_read);
    unread.map(|(key, _)| history::excerpt(&history.values.label(key.name))).collect()
}

pub(super) fn findings(analysis: &Analysis, system: &SystemAnalysis) -> Vec<Finding> {
    let too_few = too_few_operations(analysis, system).into_iter();
    let mut findings: Vec<Finding> = too_few
        .map(|text| Finding::new(Outcome::Unknown, "too-few-operations", None, text))
        .collect();
    findings.extend(unread_keys_finding(analysis, system));
    findings.extend(uncompared_replicas(system));
    findings.extend(client_restarts(system));
    findings
}

fn too_few_operations(analysis: &Analysis, system: &SystemAnalysis) -> Vec<String> {
    let mut found = Vec::new();
    let needed = analysis.manifest.min_ok;
    if system.substance.served < needed {
        found.push(format!(
            "Only {} operations succeeded before the final reads, and a pass needs {needed} (workload.min_ok).",
            system.substance.served
        ));
    } else if system.report.model.check().relies_on_reads() && !system.substance.has_read_under_load
    {
        found.push("No read succeeded before the final reads.".to_owned());
    }
    let last_heal = analysis.faults.iter().map(|fault| fault.until()).max();
    let latest = [("write", system.traffic.last_write), ("read", system.traffic.last_read)];
    let lacking = latest.into_iter().filter(|&(_, last)| last <= last_heal);
    let lacking: Vec<&str> = lacking.map(|(what, _)| what).collect();
    if !lacking.is_empty() {
        let when = if last_heal.is_some() { " after the last heal" } else { "" };
        found.push(format!("No {} succeeded{when}.", lacking.join(" and no ")));
    }
    found
}

/// A write that was lost from such a key would go unseen. The other models have their own endings.
fn unread_keys_finding(analysis: &Analysis, system: &SystemAnalysis) -> Option<Finding> {
    let keys = &system.substance.unread_keys;
    if keys.is_empty() || !system.report.model.check().relies_on_reads() || analysis.ended_early {
        return None;
    }
    let mut named: Vec<String> = keys.iter().take(MOST_KEYS_NAMED).cloned().collect();
    if keys.len() > MOST_KEYS_NAMED {
        named.push(format!("{} more", keys.len() - MOST_KEYS_NAMED));
    }
    let text = format!(
        "{} could not be read at the end: {}. The errors are in operations.csv.",
        counted(keys.len(), "key", "keys"),
        listed(&named)
    );
    Some(Finding::new(Outcome::Unknown, "unread-keys", None, text))
}

/// keelhaul's own clients ask every replica, so in their runs a replica that is missing is a doubt.
fn uncompared_replicas(system: &SystemAnalysis) -> Option<Finding> {
    let uncompared = system.uncompared_replicas();
    if uncompared.is_empty() || system.report.verdict != crate::checker::Verdict::Pass {
        return None;
    }
    let mut text = format!("The replicas on {} were not compared.", listed(&uncompared));
    let mut outcome = Outcome::Unknown;
    if system.deployment.definition.is_some() {
        text += " For that, the client's `list` has to heed `own` and give an `index`.";
        outcome = Outcome::Pass;
    }
    Some(Finding::new(outcome, "uncompared-replicas", None, text))
}

fn client_restarts(system: &SystemAnalysis) -> Option<Finding> {
    let history = &system.history;
    let failed =
        history.operations.iter().filter(|operation| operation.outcome != history::Outcome::Ok);
    let errors = failed.filter(|_| system.about.client_is_program).filter_map(|operation| {
        let error = history.values.name(operation.error)?;
        let is_restart =
            error.starts_with(CLIENT_RESTARTED) || error.starts_with(CANNOT_START_CLIENT);
        is_restart.then_some((operation, error))
    });
    let restarts: Vec<_> = errors.collect();
    let (first, error) = restarts.first()?;
    let nodes: BTreeSet<String> =
        restarts.iter().filter_map(|(operation, _)| history.values.name(operation.node)).collect();
    let text = format!(
        "The client program had to be started again {}, for {}. The first time, the error was \"{error}\". Its messages are in each node's client.log.",
        counted(restarts.len(), "time", "times"),
        listed(&Vec::from_iter(nodes))
    );
    Some(Finding::new(Outcome::Pass, "client-restarts", first.call_time.get(), text))
}
