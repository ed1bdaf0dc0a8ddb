//! How far each operation of a run got on the way from its client to a server.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

use crate::bundle::Deployment;
use crate::history::client_errors::{
    CANNOT_CONNECT, CANNOT_START_CLIENT, CLIENT_HUNG, CLIENT_RESTARTED,
};
use crate::history::{History, Operation, Outcome, Symbol};
use crate::ids::NodeId;
use crate::spans::length;
use crate::time::Nanos;

/// The `f` of a watcher's call. It waits for a change and succeeds even if none comes, so it shows
/// neither that a server works nor how quickly.
pub(super) const WATCH: &str = "watch";

/// One system's completed operations, without the watchers' calls.
pub(super) struct Requests {
    /// In the order of their calls.
    pub all: Vec<Request>,
    /// How long the slowest request took.
    longest: Nanos,
}

pub(super) struct Request {
    /// From the call to the completion.
    pub time: Range<Nanos>,
    pub result: RequestResult,
    pub is_write: bool,
    /// None if the history names no node of the deployment.
    pub node: Option<NodeId>,
    pub error: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RequestResult {
    /// A server carried it out. A CAS that found another value was carried out too.
    Served,
    /// A server answered with an error, or took the request and did not answer.
    ServerFailed,
    /// A client program reported an error, which may be a server's or its own.
    ProgramFailed,
    /// A client program did not reply in time. It may have been waiting for a server.
    ProgramHung,
    /// No connection was made, or the client program did not start or broke down.
    NotSent,
}

impl Request {
    pub fn was_served(&self) -> bool {
        self.result == RequestResult::Served
    }

    pub fn was_not_sent(&self) -> bool {
        self.result == RequestResult::NotSent
    }
}

impl Requests {
    pub fn of(history: &History, deployment: &Deployment, client_is_program: bool) -> Requests {
        let watch = history.values.find(&WATCH.into());
        // Millions of operations share a few nodes and errors, so each is looked up only once.
        let mut nodes = HashMap::new();
        let mut failures = HashMap::new();
        let mut all = Vec::new();
        for operation in &history.operations {
            let Some(call) = operation.call_time.get() else { continue };
            let Some(completion) = operation.ret_time.get() else { continue };
            if Some(operation.f.value()) == watch {
                continue;
            }
            let is_write = !only_reads(operation);
            let node = *nodes.entry(operation.node.value()).or_insert_with(|| {
                let name = history.values.name(operation.node)?;
                NodeId::new(deployment.nodes.iter().position(|node| node.name == name)?)
            });
            let result = match operation.outcome {
                Outcome::Ok | Outcome::Mismatch => RequestResult::Served,
                Outcome::Fail | Outcome::Info => {
                    let is_refused_write = is_write && operation.outcome == Outcome::Fail;
                    let failure = failures.entry((operation.error.value(), is_refused_write));
                    *failure.or_insert_with(|| {
                        let error = history.values.name(operation.error).unwrap_or_default();
                        classify_failure(&error, is_refused_write, client_is_program)
                    })
                }
            };
            let time = call..completion;
            all.push(Request { time, result, is_write, node, error: operation.error });
        }
        all.sort_by_key(|request| request.time.start);
        let longest = all.iter().map(|request| length(&request.time)).max().unwrap_or(0);
        Requests { all, longest }
    }

    /// The requests that were under way at some time in `span`.
    pub fn during(&self, span: Range<Nanos>) -> impl Iterator<Item = &Request> + Clone {
        let called_before =
            |moment| self.all.partition_point(|request| request.time.start < moment);
        let last = called_before(span.end);
        let first = called_before(span.start.saturating_sub(self.longest)).min(last);
        self.all[first..last].iter().filter(move |request| request.time.end > span.start)
    }

    /// When a server last finished one of the requests that `counts`, up to `moment`.
    pub fn last_served_by(&self, moment: Nanos, counts: fn(&Request) -> bool) -> Option<Nanos> {
        let served = self.all.iter().filter(|request| request.was_served() && counts(request));
        served.map(|request| request.time.end).filter(|&end| end <= moment).max()
    }

    /// When the last write was called. Only the final reads come after it.
    pub fn workload_end(&self) -> Option<Nanos> {
        self.all.iter().rfind(|request| request.is_write).map(|request| request.time.start)
    }
}

/// Whether an operation changes nothing. A run records a read mode for exactly those.
pub(super) fn only_reads(operation: &Operation) -> bool {
    operation.mode != Symbol::NONE || operation.function.is_read()
}

fn classify_failure(error: &str, is_refused_write: bool, client_is_program: bool) -> RequestResult {
    if error.starts_with(CANNOT_CONNECT) || error.starts_with(CANNOT_START_CLIENT) {
        RequestResult::NotSent
    } else if !client_is_program {
        RequestResult::ServerFailed
    } else if error == CLIENT_HUNG && !is_refused_write {
        // Older bundles give this error also to a program that hung in `init`. A write is then
        // recorded as refused, since it was never handed over.
        RequestResult::ProgramHung
    } else if error.starts_with(CLIENT_RESTARTED) {
        RequestResult::NotSent
    } else {
        RequestResult::ProgramFailed
    }
}

pub(super) fn any_ended_as(requests: &[&Request], result: RequestResult) -> bool {
    requests.iter().any(|request| request.result == result)
}

/// The error that most of `requests` ended with.
pub(super) fn commonest_error<'a>(
    history: &History,
    requests: impl Iterator<Item = &'a Request>,
) -> Option<String> {
    let mut tallies = IndexMap::new();
    for request in requests.filter(|request| !request.was_served()) {
        let (_, count) = tallies.entry(request.error.value()).or_insert((request.error, 0));
        *count += 1;
    }
    let (error, _) = tallies.into_values().max_by_key(|&(_, count)| count)?;
    history.values.name(error)
}
