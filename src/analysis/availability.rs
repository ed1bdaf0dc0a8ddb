//! The check `availability`: while a majority runs and is connected, writes must succeed. Pure.

use std::ops::Range;

use serde::Serialize;

use super::majority::{Cluster, Period};
use super::repeated_line::RepeatedLine;
use super::requests::{Request, RequestResult, Requests, commonest_error};
use super::verdict::{Finding, Outcome};
use crate::checker::Verdict;
use crate::history::History;
use crate::history::fault::Fault;
use crate::leadership::Timeline;
use crate::spans::{Spans, length};
use crate::time::{Nanos, SECOND};
use crate::words::{counted, format_duration, listed};

/// Clients pace themselves, so a pause in their attempts of up to this long is part of trying.
const LONGEST_PACING: Nanos = 5 * SECOND;
/// More outages are only counted, and get no line from the logs.
pub(super) const MOST_OUTAGES_TOLD: usize = 10;
/// A finding names at most this many faults.
const MOST_FAULTS_NAMED: usize = 3;

#[derive(Debug, Serialize)]
pub(crate) struct Availability {
    pub verdict: Verdict,
    pub available_within: Nanos,
    /// The longest time without a write that counted against the system.
    pub longest: Nanos,
    pub outages: Vec<Outage>,
}

/// A span longer than the limit with a connected majority and no successful write.
#[derive(Debug, Serialize)]
pub(crate) struct Outage {
    /// `unknown` if the clients may be to blame.
    pub verdict: Verdict,
    pub start: Nanos,
    pub end: Nanos,
    /// How much of the span counted: stalls, and times without attempts, do not.
    pub length: Nanos,
    /// The descriptions of the faults that began before its end, the latest few, in order.
    pub faults: Vec<String>,
    /// The commonest error of its writes.
    pub error: Option<String>,
    pub repeated_line: Option<RepeatedLine>,
}

/// What the check is made from.
pub(super) struct Inputs<'a> {
    pub history: &'a History,
    pub requests: &'a Requests,
    pub cluster: &'a Cluster<'a>,
    pub timeline: &'a Timeline,
    /// When a host or the controller did not run.
    pub stalls: &'a Spans,
    pub limit: Nanos,
}

pub(super) fn check(inputs: &Inputs) -> Availability {
    let mut outages = Vec::new();
    let mut longest = 0;
    for gap in spans_without_a_write(inputs.requests) {
        let periods = inputs.cluster.periods(gap);
        // A majority that comes back has the whole limit anew.
        for stretch in periods.split(|period| !period.has_majority()) {
            let Some(outage) = measure(inputs, stretch) else { continue };
            if outage.verdict == Verdict::Fail {
                longest = longest.max(outage.length);
            }
            if outage.length > inputs.limit {
                outages.push(outage);
            }
        }
    }
    outages.sort_by_key(|outage| outage.verdict != Verdict::Fail);
    let has_written = inputs.requests.all.iter().any(is_served_write);
    let otherwise = if has_written { Verdict::Pass } else { Verdict::Unknown };
    let verdict = outages.first().map_or(otherwise, |outage| outage.verdict);
    Availability { verdict, available_within: inputs.limit, longest, outages }
}

fn is_served_write(request: &Request) -> bool {
    request.is_write && request.result == RequestResult::Served
}

/// The spans of a second or more from one successful write to the next, or to the last request.
fn spans_without_a_write(requests: &Requests) -> Vec<Range<Nanos>> {
    let served = requests.all.iter().filter(|request| is_served_write(request));
    let mut bounds: Vec<Nanos> = served.map(|request| request.time.end).collect();
    let is_attempt =
        |request: &&Request| request.is_write || request.result != RequestResult::Served;
    bounds.extend(requests.all.first().map(|request| request.time.start));
    bounds.extend(requests.all.iter().filter(is_attempt).map(|request| request.time.end).max());
    bounds.sort_unstable();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).filter(|gap| length(gap) >= SECOND).collect()
}

/// Measures consecutive periods that all have a majority and no successful write.
fn measure(inputs: &Inputs, periods: &[Period]) -> Option<Outage> {
    let span = periods.first()?.span.start..periods.last()?.span.end;
    let during: Vec<&Request> = inputs.requests.during(span.clone()).collect();
    let nothing_was_served = !during.iter().any(|request| {
        request.result == RequestResult::Served && is_well_inside(request.time.end, &span)
    });
    // A CAS is tried only after its read, so where nothing works a failed read is an attempt too.
    let is_attempt = |request: &&Request| {
        let is_sent_to_majority = |period: &Period| {
            let overlaps =
                request.time.start < period.span.end && period.span.start < request.time.end;
            overlaps && request.node.is_none_or(|node| period.in_majority[usize::from(node)])
        };
        (request.is_write || nothing_was_served) && periods.iter().any(is_sent_to_majority)
    };
    let attempts: Vec<&Request> = during.iter().copied().filter(is_attempt).collect();
    let sent = attempts.iter().filter(|request| request.result != RequestResult::NotSent);
    let time_sent = counted_time(sent.map(|request| request.time.clone()), &span, inputs.stalls);
    let time_tried =
        counted_time(attempts.iter().map(|request| request.time.clone()), &span, inputs.stalls);

    let is_in_doubt = (time_sent <= inputs.limit && time_tried > inputs.limit)
        || (nothing_was_served && program_may_be_broken(inputs, &attempts, &span));
    let before = inputs.cluster.faults.iter().filter(|fault| fault.start < span.end);
    let mut faults: Vec<String> =
        before.rev().take(MOST_FAULTS_NAMED).map(|fault| fault.description.clone()).collect();
    faults.reverse();
    Some(Outage {
        verdict: if is_in_doubt { Verdict::Unknown } else { Verdict::Fail },
        start: span.start,
        end: span.end,
        length: if is_in_doubt { time_tried } else { time_sent },
        faults,
        error: commonest_error(inputs.history, attempts.into_iter()),
        repeated_line: None,
    })
}

/// Requests that are under way at either end of an outage may succeed, and say nothing of it.
fn is_well_inside(moment: Nanos, span: &Range<Nanos>) -> bool {
    (span.start + SECOND..span.end - SECOND).contains(&moment)
}

/// How much of `span` was spent on `attempts`, while neither a host nor the controller stalled.
fn counted_time(
    attempts: impl Iterator<Item = Range<Nanos>>,
    span: &Range<Nanos>,
    stalls: &Spans,
) -> Nanos {
    let pauses = attempts.collect::<Spans>().gaps(span.clone());
    let idle = pauses.into_iter().filter(|pause| pause == span || length(pause) > LONGEST_PACING);
    let excused: Spans = idle.chain(stalls.within(span.clone())).collect();
    length(span) - excused.time_within(span.clone())
}

/// A client program's failures do not say whose they are. They are the system's if a fault set
/// them off; and if the program only hung, the system must also have been seen to lose its leader.
fn program_may_be_broken(inputs: &Inputs, attempts: &[&Request], span: &Range<Nanos>) -> bool {
    let any = |result| attempts.iter().any(|request| request.result == result);
    if any(RequestResult::ServerFailed) {
        return false;
    }
    let kept_its_leader = inputs.timeline.kept_one_leader(span.clone());
    let only_hung = !any(RequestResult::ProgramFailed);
    !began_under_a_fault(inputs, attempts.iter().copied(), span.start)
        || (only_hung && kept_its_leader)
}

/// Whether a time without successes, which began at `since`, was set off by a fault, by its heal,
/// or by the loss of the leader.
/// `requests` are those that were under way in that time.
pub(super) fn began_under_a_fault<'a>(
    inputs: &Inputs,
    requests: impl Iterator<Item = &'a Request>,
    since: Nanos,
) -> bool {
    /// How long a heal may take to upset the cluster.
    const AFTERMATH: Nanos = 3 * SECOND;
    /// A request or two may fail at any time, as a follower's refusal does.
    const STRAY_FAILURES: usize = 2;
    const BLINK: Nanos = SECOND / 2;
    let timeline = inputs.timeline;
    if timeline.has_leader && !timeline.kept_one_leader(since..since + BLINK) {
        return true;
    }
    let is_relevant = |fault: &&Fault| fault.until().saturating_add(AFTERMATH) >= since;
    let Some(first) = inputs.cluster.faults.iter().find(is_relevant) else { return false };
    let failed_earlier =
        requests.filter(|request| (since..first.start - BLINK).contains(&request.time.start));
    failed_earlier.count() <= STRAY_FAILURES
}

impl Availability {
    pub(super) fn findings(&self) -> Vec<Finding> {
        let told = self.outages.iter().take(MOST_OUTAGES_TOLD);
        let mut findings: Vec<Finding> = told.map(|outage| self.finding(outage)).collect();
        if self.outages.len() > MOST_OUTAGES_TOLD {
            let text = format!("There are {} such spans in all.", self.outages.len());
            findings.push(Finding::new(Outcome::Pass, "unavailable", None, text));
        }
        findings
    }

    fn finding(&self, outage: &Outage) -> Finding {
        let mut text = format!(
            "No write succeeded for {}, from {} to {}, although a majority of the nodes was running and connected. The limit is {} (stability.available_within).",
            format_duration(outage.length),
            format_duration(outage.start),
            format_duration(outage.end),
            format_duration(self.available_within)
        );
        let faults: Vec<String> =
            outage.faults.iter().map(|fault| format!("\"{fault}\"")).collect();
        text += &match faults.is_empty() {
            true => " No fault came before it.".to_owned(),
            false => format!(" It came after {}.", listed(&faults)),
        };
        text.extend(outage.error.as_ref().map(|error| format!(" Clients mostly got \"{error}\".")));
        if outage.verdict == Verdict::Unknown {
            text +=
                " The requests may not have reached any server, so this may be the clients' doing.";
            return Finding::new(Outcome::Unknown, "unreached", Some(outage.start), text);
        }
        text += &match &outage.repeated_line {
            Some(RepeatedLine { text, file, line, count }) => format!(
                " The line that the servers logged most, {} ({file}:{line}):\n  | {text}",
                counted(*count, "time", "times")
            ),
            None => " The servers logged nothing in that time.".to_owned(),
        };
        Finding::new(Outcome::Fail, "unavailable", Some(outage.start), text)
    }
}
