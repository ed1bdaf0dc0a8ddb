//! Whether the clients reached the servers: every node, and before and during each fault.
//!
//! A fault that no request met has tested nothing, however much succeeded before and after it.

use std::ops::Range;

use anyhow::Result;

use super::interface::{CheckInput, CheckOutput};
use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::requests::{Request, RequestResult, any_ended_as, commonest_error};
use crate::analysis::service::{AFTERMATH, STRAY_FAILURES, ServiceRecord};
use crate::history::fault::Fault;
use crate::ids::NodeId;
use crate::spans::{Spans, length};
use crate::time::{Nanos, SECOND};
use crate::words::counted;

/// Requests this near to a fault's start are "before" it. A shorter fault is widened to this.
const NEAR: Nanos = 3 * SECOND;
/// More unreached faults are only counted.
const MAX_FAULTS_NAMED: usize = 3;
/// Fewer requests than this say nothing about the way to a node.
const LEAST_REQUESTS_TO_A_NODE: usize = 10;

pub(super) fn check(input: &CheckInput) -> Result<CheckOutput> {
    let service = input.service();
    // A fault with no effect, or with no end, has a finding of its own.
    let ran_its_course =
        |fault: &&Fault| (fault.confirmed || fault.was_not_looked_for()) && fault.healed;
    let faults = input.run.faults.iter().filter(ran_its_course);
    let mut findings: Vec<Finding> =
        faults.filter_map(|fault| unreached_fault(&service, fault)).collect();
    if findings.len() > MAX_FAULTS_NAMED {
        let more = counted(findings.len() - MAX_FAULTS_NAMED, "more fault", "more faults");
        findings.truncate(MAX_FAULTS_NAMED);
        let text = format!("The same holds for {more}.");
        findings.push(Finding::new(Outcome::Unknown, "unreached", None, text));
    }
    if findings.is_empty() && !input.run.ended_early() {
        let nodes = service.cluster.nodes.keys();
        findings.extend(nodes.filter_map(|node| unreached_node(&service, node)));
    }
    Ok(CheckOutput { findings, report: None })
}

fn unreached_fault(service: &ServiceRecord, fault: &Fault) -> Option<Finding> {
    let before = fault.start - NEAR..fault.start;
    let during = in_force(fault);
    let was_reached_before = was_reached(service, &before) && !writes_failed(service, &before);
    let (when, span) = match (was_reached_before, was_reached(service, &during)) {
        (true, true) => return None,
        (false, true) => ("just before", before),
        (true, false) => ("during", during),
        (false, false) => ("before or during", before.start..during.end),
    };
    let text = format!(
        "Too few requests are known to have reached a server {when} the fault \"{}\", \
         so it tested nothing. {}",
        fault.description,
        likely_cause(service, span)
    );
    Some(Finding::new(Outcome::Unknown, "unreached", Some(fault.start), text))
}

/// A node that the clients could not talk to was not tested, although the other nodes were.
fn unreached_node(service: &ServiceRecord, node: NodeId) -> Option<Finding> {
    let with_aftermath = |fault: &Fault| fault.start..fault.until().saturating_add(AFTERMATH);
    // A server may stay down for long after a heal, as a deposed primary does while it rejoins.
    let recoveries = service.timeline.recoveries.iter();
    let recovering = recoveries.filter_map(|heal| Some(heal.healed..heal.healed + heal.took?));
    let faulty: Spans =
        service.cluster.faults.iter().map(with_aftermath).chain(recovering).collect();
    let is_in_calm = |request: &&Request| faulty.within(request.time.clone()).next().is_none();
    let to_node = service.requests.all.iter().filter(|request| request.node == Some(node));
    let requests: Vec<&Request> = to_node.filter(is_in_calm).collect();
    let unsent = requests.iter().copied().filter(|request| request.was_not_sent());
    let unsent_count = unsent.clone().count();
    if requests.len() < LEAST_REQUESTS_TO_A_NODE || 2 * unsent_count <= requests.len() {
        return None;
    }
    let text = format!(
        "With no fault in force, {unsent_count} of {} requests to {} were never sent, so that \
         node was hardly tested. Clients mostly got \"{}\".",
        requests.len(),
        service.cluster.nodes[node],
        commonest_error(service.history, unsent).unwrap_or_default()
    );
    Some(Finding::new(Outcome::Unknown, "unreached", None, text))
}

fn likely_cause(service: &ServiceRecord, span: Range<Nanos>) -> String {
    let was_mostly_stalled = 2 * service.stalls.time_within(span.clone()) > length(&span);
    if was_mostly_stalled {
        return "A host or the controller was stalled. Run again on a quieter machine.".to_owned();
    }
    match commonest_error(service.history, service.requests.during(span)) {
        Some(error) => format!("Clients mostly got \"{error}\"."),
        None => "Hardly a request was made in that time; raise workload.rate.".to_owned(),
    }
}

/// From when the effect was seen until the heal began, widened to [`NEAR`] if that is shorter.
fn in_force(fault: &Fault) -> Range<Nanos> {
    let start = fault.confirmed_at.unwrap_or(fault.start);
    let end = fault.end.unwrap_or(start).max(start);
    let margin = (NEAR - (end - start)).max(0) / 2;
    start - margin..end + margin
}

/// Whether servers served requests, or had a reason not to, for at least half of `window`.
fn was_reached(service: &ServiceRecord, window: &Range<Nanos>) -> bool {
    let requests = requests_in(service, window);
    let served = requests.filter(|request| request.was_served());
    let served: Spans = served.map(|request| request.time.clone()).collect();
    let mut silences = served.gaps(window.clone());
    silences.retain(|silence| silence == window || length(silence) >= NEAR);
    silences.retain(|silence| !is_the_systems_silence(service, silence));

    let unstalled = |span: &Range<Nanos>| length(span) - service.stalls.time_within(span.clone());
    let unreached: Nanos = silences.iter().map(unstalled).sum();
    !silences.contains(window) && 2 * unreached <= unstalled(window)
}

/// The requests of `window`, less those that only seem to have been under way during a stall.
fn requests_in<'a>(
    service: &'a ServiceRecord,
    window: &'a Range<Nanos>,
) -> impl Iterator<Item = &'a Request> {
    service.requests.during(window.clone()).filter(|request| {
        let overlap = request.time.start.max(window.start)..request.time.end.min(window.end);
        length(&overlap) < NEAR || service.stalls.time_within(overlap.clone()) < length(&overlap)
    })
}

/// No request was served in `silence`. That still tests the system if a fault or a lost leader set
/// the silence off, and the requests got as far as they could.
fn is_the_systems_silence(service: &ServiceRecord, silence: &Range<Nanos>) -> bool {
    let Some(since) = service.requests.last_served_by(silence.start, |_| true) else {
        return false;
    };
    if !service.began_under_a_fault(service.requests.during(since..silence.end), since) {
        return false;
    }
    let requests: Vec<&Request> = requests_in(service, silence).collect();
    let periods = service.cluster.periods(since..silence.end);
    let all_nodes_were_down = periods.iter().any(|period| !period.has_running_node);
    // A client program's errors may be its own, so the cluster must have been in trouble too.
    let reached_a_program = any_ended_as(&requests, RequestResult::ProgramFailed)
        || any_ended_as(&requests, RequestResult::ProgramHung);
    all_nodes_were_down
        || any_ended_as(&requests, RequestResult::ServerFailed)
        || (reached_a_program && service.was_disrupted_soon_after(since, &requests))
}

/// Whether every write in `window` failed with no fault to blame, although reads may have worked.
fn writes_failed(service: &ServiceRecord, window: &Range<Nanos>) -> bool {
    let writes = |span| service.requests.during(span).filter(|request| request.is_write);
    if writes(window.clone()).count() <= STRAY_FAILURES
        || writes(window.clone()).any(Request::was_served)
    {
        return false;
    }
    match service.requests.last_served_by(window.start, |request| request.is_write) {
        Some(since) => !service.began_under_a_fault(writes(since..window.end), since),
        None => true,
    }
}
