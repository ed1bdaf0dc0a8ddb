//! Whether the clients reached the servers before and during each fault. Pure.
//!
//! A fault that no request met has tested nothing, however much succeeded before and after it.

use std::ops::Range;

use super::availability::{Inputs, began_under_a_fault};
use super::majority::Period;
use super::requests::{Request, RequestResult, commonest_error};
use super::verdict::{Finding, Outcome};
use crate::history::fault::Fault;
use crate::spans::length;
use crate::time::{Nanos, SECOND};
use crate::words::counted;

/// Requests this near to a fault are "before" it, or "during" one that is shorter than this.
const NEAR: Nanos = 3 * SECOND;
/// A request that takes this long was waiting for a server.
const WAITED: Nanos = SECOND;
const MOST_TOLD: usize = 3;

pub(super) fn findings(inputs: &Inputs) -> Vec<Finding> {
    // A fault with no effect, or with no end, has a finding of its own.
    let took_effect = |fault: &&Fault| fault.confirmed || fault.was_not_looked_for();
    let faults = inputs.cluster.faults.iter().filter(took_effect).filter(|fault| fault.healed);
    let mut findings: Vec<Finding> = faults.filter_map(|fault| finding(inputs, fault)).collect();
    if findings.len() > MOST_TOLD {
        let more = counted(findings.len() - MOST_TOLD, "more fault", "more faults");
        findings.truncate(MOST_TOLD);
        let text = format!("The same holds for {more}.");
        findings.push(Finding::new(Outcome::Unknown, "unreached", None, text));
    }
    findings
}

fn finding(inputs: &Inputs, fault: &Fault) -> Option<Finding> {
    let before = fault.start - NEAR..fault.start;
    let during = in_force(fault);
    let (when, span) = match (was_reached(inputs, &before), was_reached(inputs, &during)) {
        (true, true) => return None,
        (false, true) => ("just before", before),
        (true, false) => ("during", during),
        (false, false) => ("before or during", before.start..during.end),
    };
    let cause = match commonest_error(inputs.history, inputs.requests.during(span.clone())) {
        _ if 2 * inputs.stalls.time_within(span.clone()) > length(&span) => {
            "A host or the controller was stalled. Run again on a quieter machine.".to_owned()
        }
        Some(error) => format!("Clients mostly got \"{error}\"."),
        None => "No request was made in that time; raise workload.rate.".to_owned(),
    };
    let text = format!(
        "No request is known to have reached a server {when} the fault \"{}\", so it tested nothing. {cause}",
        fault.description
    );
    Some(Finding::new(Outcome::Unknown, "unreached", Some(fault.start), text))
}

/// From when the effect was seen until the heal began, widened to [`NEAR`] if that is shorter.
fn in_force(fault: &Fault) -> Range<Nanos> {
    let start = fault.confirmed_at.unwrap_or(fault.start);
    let end = fault.end.unwrap_or(start).max(start);
    let margin = (NEAR - (end - start)).max(0) / 2;
    start - margin..end + margin
}

fn was_reached(inputs: &Inputs, span: &Range<Nanos>) -> bool {
    // A request that spans a stall of the controller only seems to have been under way.
    let was_running = |request: &&Request| {
        let overlap = request.time.start.max(span.start)..request.time.end.min(span.end);
        length(&overlap) < NEAR || inputs.stalls.time_within(overlap.clone()) < length(&overlap)
    };
    let requests = inputs.requests.during(span.clone()).filter(was_running);
    let any = |result| requests.clone().any(|request| request.result == result);
    if any(RequestResult::Served) || any(RequestResult::ServerFailed) {
        return true;
    }

    // What is left says nothing by itself. It will do if the faults leave no more to expect.
    let served =
        inputs.requests.all.iter().filter(|request| request.result == RequestResult::Served);
    let earlier = served.map(|request| request.time.end).filter(|&end| end <= span.start);
    let Some(last_served) = earlier.max() else { return false };
    let silence = last_served..span.end;
    if !began_under_a_fault(inputs, inputs.requests.during(silence.clone()), last_served) {
        return false;
    }
    let periods = inputs.cluster.periods(silence.clone());
    if periods.iter().any(|period| !period.has_running_node) {
        return true;
    }
    let was_upset = if inputs.timeline.has_leader {
        !inputs.timeline.kept_one_leader(silence.start..silence.end + NEAR)
    } else {
        requests.clone().any(|request| length(&request.time) >= WAITED)
    };
    let was_handed_over = any(RequestResult::ProgramFailed) || any(RequestResult::ProgramHung);
    was_handed_over && (was_upset || !periods.iter().all(Period::has_majority))
}
