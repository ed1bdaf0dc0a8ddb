//! Finds outages: spans with no successful write, although a majority ran and was connected.

use std::ops::Range;

use serde::Serialize;

use super::majority::Period;
use super::repeated_line::RepeatedLine;
use super::requests::{Request, RequestResult, Requests, any_ended_as, commonest_error};
use super::service::{LONG_WAIT, ServiceRecord};
use crate::checker::Verdict;
use crate::history::client_errors::{CLIENT_HUNG, TIMEOUT};
use crate::history::fault::Fault;
use crate::spans::{Spans, length};
use crate::time::{Nanos, SECOND};

/// Clients pace themselves, so a pause in their attempts of up to this long is part of trying.
const LONGEST_PACING: Nanos = 5 * SECOND;
/// More outages are only counted, and get no line from the logs.
pub(super) const MOST_OUTAGES_TOLD: usize = 10;
/// An outage names at most this many faults.
const MAX_FAULTS_NAMED: usize = 3;
/// A write may meet a slow link or disk this often: on its way to the leader, to a follower, and back.
const DELAYS_IN_A_WRITE: Nanos = 4;

#[derive(Debug, Serialize)]
pub(super) struct Availability {
    pub verdict: Verdict,
    pub available_within: Nanos,
    /// The longest time without a write, while a majority was up and clients were trying.
    pub longest: Nanos,
    /// Those that are certainly the system's fault come first.
    pub outages: Vec<Outage>,
    /// The spans that are under the limit only because stalls and idle clients do not count.
    #[serde(skip)]
    pub excused: Vec<Outage>,
}

/// A span longer than the limit with a connected majority and no successful write.
#[derive(Debug, Serialize)]
pub(super) struct Outage {
    /// `unknown` if the clients may be to blame.
    pub verdict: Verdict,
    #[serde(skip)]
    pub doubt: Option<Doubt>,
    pub start: Nanos,
    pub end: Nanos,
    /// How much of the span counted: stalls, and times without attempts, do not.
    pub length: Nanos,
    /// The descriptions of the last few faults that began before the outage ended, in order.
    pub faults: Vec<String>,
    /// The commonest error of the writes that were tried.
    pub error: Option<String>,
    pub repeated_line: Option<RepeatedLine>,
}

/// Why the clients may be to blame for an outage.
#[derive(Clone, Copy, Debug)]
pub(super) enum Doubt {
    /// The requests failed in a way that does not show that they reached a server.
    MayNotHaveArrived,
    /// Every writer waited on one early request, so nobody tried the cluster again.
    NoFreshAttempt,
    /// A fault made the cluster slow, and the writes were given up before they could end.
    GaveUpTooSoon,
}

impl ServiceRecord<'_> {
    /// `limit` is the longest that a connected majority may go without a successful write.
    pub fn availability(&self, limit: Nanos) -> Availability {
        let mut outages = Vec::new();
        let mut excused = Vec::new();
        let mut longest = 0;
        for gap in spans_without_a_write(self.requests) {
            let periods = self.cluster.periods(gap);
            // A majority that comes back has the whole limit anew.
            for stretch in periods.split(|period| !period.has_majority()) {
                let Some(outage) = self.measure(stretch, limit) else { continue };
                longest = longest.max(outage.length);
                if outage.length > limit {
                    outages.push(outage);
                } else if outage.end - outage.start > limit {
                    excused.push(outage);
                }
            }
        }
        outages.sort_by_key(|outage| outage.verdict != Verdict::Fail);
        let verdict = match outages.first() {
            Some(worst) => worst.verdict,
            None if self.requests.all.iter().any(is_served_write) => Verdict::Pass,
            None => Verdict::Unknown,
        };
        Availability { verdict, available_within: limit, longest, outages, excused }
    }

    /// Measures consecutive periods that all have a majority and no successful write.
    fn measure(&self, periods: &[Period], limit: Nanos) -> Option<Outage> {
        let span = periods.first()?.span.start..periods.last()?.span.end;
        let under_way = self.requests.during(span.clone());
        let nothing_was_served = !under_way
            .clone()
            .any(|request| request.was_served() && is_well_inside(request.time.end, &span));
        // A CAS is tried only after its read, so where nothing works a failed read is an attempt.
        let attempts: Vec<&Request> = under_way
            .filter(|request| request.is_write || nothing_was_served)
            .filter(|request| periods.iter().any(|period| went_to_majority(request, period)))
            .collect();

        let sent = attempts.iter().copied().filter(|request| !request.was_not_sent());
        let time_sent = self.time_spent_on(sent.clone(), &span);
        let time_tried = self.time_spent_on(attempts.iter().copied(), &span);
        let is_long_only_with_unsent = time_sent <= limit && time_tried > limit;
        let early_until = span.start + LONGEST_PACING.min(limit / 3);
        let doubt = if is_long_only_with_unsent
            || (nothing_was_served && self.program_may_be_broken(&attempts, &span))
        {
            Some(Doubt::MayNotHaveArrived)
        } else if sent.clone().all(|request| request.time.start < early_until) {
            Some(Doubt::NoFreshAttempt)
        } else if time_sent > limit && self.gave_up_too_soon(&attempts, &span, limit) {
            Some(Doubt::GaveUpTooSoon)
        } else {
            None
        };

        Some(Outage {
            verdict: if doubt.is_some() { Verdict::Unknown } else { Verdict::Fail },
            doubt,
            start: span.start,
            end: span.end,
            length: if doubt.is_some() { time_tried } else { time_sent },
            faults: self.last_faults_before(span.end),
            error: commonest_error(self.history, attempts.into_iter()),
            repeated_line: None,
        })
    }

    /// Whether the span is too long only for the time in which a fault slowed each write past
    /// its timeout. A delay over the `limit` excuses nothing, since no patience would help.
    fn gave_up_too_soon(&self, attempts: &[&Request], span: &Range<Nanos>, limit: Nanos) -> bool {
        let has_timed_out = |request: &&&Request| {
            let error = self.history.values.name(request.error);
            // A server may give up before its client does, with an error of its own.
            (!request.was_served() && length(&request.time) >= LONG_WAIT)
                || error.is_some_and(|error| [TIMEOUT, CLIENT_HUNG].contains(&error.as_str()))
        };
        let waits = attempts.iter().filter(has_timed_out).map(|request| length(&request.time));
        let Some(patience) = waits.max() else { return false };
        let outlasts_patience = |fault: &&Fault| {
            let delay = fault.effect.longest_delay.or(fault.effect.longest_stall);
            delay.is_some_and(|delay| delay <= limit && DELAYS_IN_A_WRITE * delay >= patience)
        };
        let slowing = self.cluster.faults.iter().filter(outlasts_patience);
        let slowed: Spans = slowing.map(|fault| fault.start..fault.until()).collect();
        // With no leader, no write would have succeeded however long it waited.
        let leaderless = self.timeline.leaderless().filter(|_| self.timeline.has_leader);
        let counted: Spans = slowed.gaps(span.clone()).into_iter().chain(leaderless).collect();
        counted.time_within(span.clone()) <= limit
    }

    fn last_faults_before(&self, moment: Nanos) -> Vec<String> {
        let earlier = self.cluster.faults.iter().filter(|fault| fault.start < moment);
        let mut descriptions: Vec<String> =
            earlier.rev().take(MAX_FAULTS_NAMED).map(|fault| fault.description.clone()).collect();
        descriptions.reverse();
        descriptions
    }

    /// How much of `span` was spent on `attempts`, while neither a host nor the controller stalled.
    fn time_spent_on<'r>(
        &self,
        attempts: impl Iterator<Item = &'r Request>,
        span: &Range<Nanos>,
    ) -> Nanos {
        let busy: Spans = attempts.map(|request| request.time.clone()).collect();
        let is_idle = |pause: &Range<Nanos>| pause == span || length(pause) > LONGEST_PACING;
        let idle = busy.gaps(span.clone()).into_iter().filter(is_idle);
        let excused: Spans = idle.chain(self.stalls.within(span.clone())).collect();
        length(span) - excused.time_within(span.clone())
    }

    /// A client program's failures do not say whose they are. They are the system's if a fault set
    /// them off. If the program only hung, or never worked again, the system must also have been
    /// seen to lose its leader.
    fn program_may_be_broken(&self, attempts: &[&Request], span: &Range<Nanos>) -> bool {
        if any_ended_as(attempts, RequestResult::ServerFailed) {
            return false;
        }
        let kept_its_leader = self.timeline.kept_one_leader(span.clone());
        let only_hung = !any_ended_as(attempts, RequestResult::ProgramFailed);
        let worked_again =
            self.requests.during(span.end - SECOND..Nanos::MAX).any(Request::was_served);
        !self.began_under_a_fault(attempts.iter().copied(), span.start)
            || (kept_its_leader && (only_hung || !worked_again))
    }
}

fn is_served_write(request: &Request) -> bool {
    request.is_write && request.was_served()
}

/// The spans of a second or more from one successful write to the next, or to the last attempt.
fn spans_without_a_write(requests: &Requests) -> Vec<Range<Nanos>> {
    let served = requests.all.iter().filter(|request| is_served_write(request));
    let attempts = requests.all.iter().filter(|request| request.is_write || !request.was_served());
    let mut bounds: Vec<Nanos> = served.map(|request| request.time.end).collect();
    bounds.extend(requests.all.first().map(|request| request.time.start));
    bounds.extend(attempts.map(|request| request.time.end).max());
    bounds.sort_unstable();
    let gaps = bounds.windows(2).map(|pair| pair[0]..pair[1]);
    gaps.filter(|gap| length(gap) >= SECOND).collect()
}

/// Whether a request was under way in `period`, to a node of that period's majority.
fn went_to_majority(request: &Request, period: &Period) -> bool {
    let overlaps = request.time.start < period.span.end && period.span.start < request.time.end;
    overlaps && request.node.is_none_or(|node| period.in_majority[node])
}

/// Requests that are under way at either end of an outage may succeed, and say nothing of it.
fn is_well_inside(moment: Nanos, span: &Range<Nanos>) -> bool {
    (span.start + SECOND..span.end - SECOND).contains(&moment)
}
