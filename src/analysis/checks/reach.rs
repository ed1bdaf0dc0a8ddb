//! Whether the clients reached the servers before and during each fault.
//!
//! A fault that no request met has tested nothing, however much succeeded before and after it.

use std::ops::Range;

use anyhow::Result;

use super::interface::{CheckInput, CheckOutput};
use crate::analysis::availability::ServiceRecord;
use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::majority::Period;
use crate::analysis::requests::{Request, RequestResult, any_ended_as, commonest_error};
use crate::history::fault::Fault;
use crate::spans::length;
use crate::time::{Nanos, SECOND};
use crate::words::counted;

/// Requests this near to a fault's start are "before" it. A shorter fault is widened to this.
const NEAR: Nanos = 3 * SECOND;
/// A request that takes this long was waiting for a server.
const LONG_WAIT: Nanos = SECOND;
/// More unreached faults are only counted.
const MAX_FAULTS_NAMED: usize = 3;

pub(super) fn check(input: &CheckInput) -> Result<CheckOutput> {
    let service = input.service();
    // A fault with no effect, or with no end, has a finding of its own.
    let ran_its_course =
        |fault: &&Fault| (fault.confirmed || fault.was_not_looked_for()) && fault.healed;
    let faults = input.run.faults.iter().filter(ran_its_course);
    let mut findings: Vec<Finding> = faults.filter_map(|fault| finding(&service, fault)).collect();
    if findings.len() > MAX_FAULTS_NAMED {
        let more = counted(findings.len() - MAX_FAULTS_NAMED, "more fault", "more faults");
        findings.truncate(MAX_FAULTS_NAMED);
        let text = format!("The same holds for {more}.");
        findings.push(Finding::new(Outcome::Unknown, "unreached", None, text));
    }
    Ok(CheckOutput { findings, report: None })
}

fn finding(service: &ServiceRecord, fault: &Fault) -> Option<Finding> {
    let before = fault.start - NEAR..fault.start;
    let during = in_force(fault);
    let (when, span) = match (was_reached(service, &before), was_reached(service, &during)) {
        (true, true) => return None,
        (false, true) => ("just before", before),
        (true, false) => ("during", during),
        (false, false) => ("before or during", before.start..during.end),
    };
    let text = format!(
        "No request is known to have reached a server {when} the fault \"{}\", \
         so it tested nothing. {}",
        fault.description,
        likely_cause(service, span)
    );
    Some(Finding::new(Outcome::Unknown, "unreached", Some(fault.start), text))
}

fn likely_cause(service: &ServiceRecord, span: Range<Nanos>) -> String {
    let was_mostly_stalled = 2 * service.stalls.time_within(span.clone()) > length(&span);
    if was_mostly_stalled {
        return "A host or the controller was stalled. Run again on a quieter machine.".to_owned();
    }
    match commonest_error(service.history, service.requests.during(span)) {
        Some(error) => format!("Clients mostly got \"{error}\"."),
        None => "No request was made in that time; raise workload.rate.".to_owned(),
    }
}

/// From when the effect was seen until the heal began, widened to [`NEAR`] if that is shorter.
fn in_force(fault: &Fault) -> Range<Nanos> {
    let start = fault.confirmed_at.unwrap_or(fault.start);
    let end = fault.end.unwrap_or(start).max(start);
    let margin = (NEAR - (end - start)).max(0) / 2;
    start - margin..end + margin
}

fn was_reached(service: &ServiceRecord, span: &Range<Nanos>) -> bool {
    // A request that spans a stall of the controller only seems to have been under way.
    let was_running = |request: &&Request| {
        let overlap = request.time.start.max(span.start)..request.time.end.min(span.end);
        length(&overlap) < NEAR || service.stalls.time_within(overlap.clone()) < length(&overlap)
    };
    let requests: Vec<&Request> =
        service.requests.during(span.clone()).filter(was_running).collect();
    any_ended_as(&requests, RequestResult::Served)
        || any_ended_as(&requests, RequestResult::ServerFailed)
        || faults_explain_the_silence(service, &requests, span)
}

/// None of `requests` shows that it reached a server. That will do if the faults left the servers
/// unable to answer: none was running, or a client program took the requests while the cluster
/// had no leader or no majority.
fn faults_explain_the_silence(
    service: &ServiceRecord,
    requests: &[&Request],
    span: &Range<Nanos>,
) -> bool {
    let served = service.requests.all.iter().filter(|request| request.was_served());
    let earlier = served.map(|request| request.time.end).filter(|&end| end <= span.start);
    let Some(last_served) = earlier.max() else { return false };
    let silence = last_served..span.end;
    if !service.began_under_a_fault(service.requests.during(silence.clone()), last_served) {
        return false;
    }
    let periods = service.cluster.periods(silence.clone());
    if periods.iter().any(|period| !period.has_running_node) {
        return true;
    }
    let was_disrupted = if service.timeline.has_leader {
        !service.timeline.kept_one_leader(silence.start..silence.end + NEAR)
    } else {
        requests.iter().any(|request| length(&request.time) >= LONG_WAIT)
    };
    let lost_its_majority = !periods.iter().all(Period::has_majority);
    let reached_the_program = any_ended_as(requests, RequestResult::ProgramFailed)
        || any_ended_as(requests, RequestResult::ProgramHung);
    reached_the_program && (was_disrupted || lost_its_majority)
}
