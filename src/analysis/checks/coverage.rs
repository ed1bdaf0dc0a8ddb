//! No empty pass: what a history must hold before it means something that no violation was found.

use std::collections::BTreeSet;

use anyhow::Result;

use super::interface::{CheckInput, CheckOutput};
use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::requests::{Request, only_reads};
use crate::analysis::system::SystemAnalysis;
use crate::checker::Verdict;
use crate::history::client_errors::{CANNOT_START_CLIENT, CLIENT_RESTARTED};
use crate::history::{self, History};
use crate::time::Nanos;
use crate::words::{counted, listed};

const MAX_KEYS_NAMED: usize = 5;

pub(super) fn check(input: &CheckInput) -> Result<CheckOutput> {
    let workload_end = input.requests.workload_end().unwrap_or(Nanos::MIN);
    let findings = [
        too_few_under_load(input, workload_end),
        none_after_the_last_heal(input),
        unread_keys(input, workload_end),
        uncompared_replicas(input.system),
        client_restarts(input.system),
    ];
    Ok(CheckOutput { findings: findings.into_iter().flatten().collect(), report: None })
}

fn too_few_operations(text: impl Into<String>) -> Finding {
    Finding::new(Outcome::Unknown, "too-few-operations", None, text)
}

/// The final reads and a watcher's calls do not count as load.
fn too_few_under_load(input: &CheckInput, workload_end: Nanos) -> Option<Finding> {
    let is_served_under_load =
        |request: &&Request| request.time.start <= workload_end && request.was_served();
    let served = || input.requests.all.iter().filter(is_served_under_load);
    let count = served().count() as u64;
    let needed = input.run.manifest.min_ok;
    if count < needed {
        return Some(too_few_operations(format!(
            "Only {count} operations succeeded before the final reads, \
             and a pass needs {needed} (workload.min_ok)."
        )));
    }
    let needs_reads = input.system.report.model.check().relies_on_reads();
    let lacks_reads = needs_reads && served().all(|request| request.is_write);
    lacks_reads.then(|| too_few_operations("No read succeeded before the final reads."))
}

fn none_after_the_last_heal(input: &CheckInput) -> Option<Finding> {
    let last_heal = input.run.faults.iter().map(|fault| fault.until()).max();
    let traffic = &input.system.traffic;
    let mut lacking = Vec::new();
    // `None` is less than any time, so these also hold if no such operation ever succeeded.
    if traffic.last_write <= last_heal {
        lacking.push("write");
    }
    if traffic.last_read <= last_heal {
        lacking.push("read");
    }
    if lacking.is_empty() {
        return None;
    }
    let when = if last_heal.is_some() { " after the last heal" } else { "" };
    Some(too_few_operations(format!("No {} succeeded{when}.", lacking.join(" and no "))))
}

/// A lost write would go unseen on a key that was not read once the writes had ended.
fn unread_keys(input: &CheckInput, workload_end: Nanos) -> Option<Finding> {
    if !input.system.report.model.check().relies_on_reads() || input.run.ended_early() {
        return None;
    }
    let keys = keys_not_read_after(&input.system.history, workload_end);
    if keys.is_empty() {
        return None;
    }
    let mut named: Vec<String> = keys.iter().take(MAX_KEYS_NAMED).cloned().collect();
    if keys.len() > MAX_KEYS_NAMED {
        named.push(format!("{} more", keys.len() - MAX_KEYS_NAMED));
    }
    let text = format!(
        "{} could not be read at the end: {}. The errors are in operations.csv.",
        counted(keys.len(), "key", "keys"),
        listed(&named)
    );
    Some(Finding::new(Outcome::Unknown, "unread-keys", None, text))
}

fn keys_not_read_after(history: &History, moment: Nanos) -> Vec<String> {
    let mut was_read = vec![false; history.keys.len()];
    let latest_first = history.operations.iter().rev();
    for operation in latest_first.take_while(|operation| operation.call_time.0 > moment) {
        if only_reads(operation) && operation.outcome == history::Outcome::Ok {
            was_read[operation.key as usize] = true;
        }
    }
    let unread = history.keys.iter().zip(was_read).filter(|(_, was_read)| !was_read);
    unread.map(|(key, _)| history::excerpt(&history.values.label(key.name))).collect()
}

/// keelhaul's own clients ask every replica, so with them a missing replica leaves doubt. A
/// user's client may be unable to ask, which gets only a warning.
fn uncompared_replicas(system: &SystemAnalysis) -> Option<Finding> {
    let uncompared = system.uncompared_replicas();
    let has_replicas = system.deployment.nodes.len() > 1;
    if uncompared.is_empty() || !has_replicas || system.report.verdict != Verdict::Pass {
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
    if !system.about.client_is_program {
        return None;
    }
    let history = &system.history;
    let error_of = |operation: &history::Operation| history.values.name(operation.error);
    let is_restart = |error: String| {
        error.starts_with(CLIENT_RESTARTED) || error.starts_with(CANNOT_START_CLIENT)
    };
    let failed =
        history.operations.iter().filter(|operation| operation.outcome != history::Outcome::Ok);
    let restarts: Vec<_> =
        failed.filter(|operation| error_of(operation).is_some_and(is_restart)).collect();

    let first = restarts.first()?;
    let nodes: BTreeSet<String> =
        restarts.iter().filter_map(|operation| history.values.name(operation.node)).collect();
    let text = format!(
        "The client program had to be started again {}, for {}. \
         The first time, the error was \"{}\". Its messages are in each node's client.log.",
        counted(restarts.len(), "time", "times"),
        listed(&Vec::from_iter(nodes)),
        error_of(first)?
    );
    Some(Finding::new(Outcome::Pass, "client-restarts", first.call_time.get(), text))
}
