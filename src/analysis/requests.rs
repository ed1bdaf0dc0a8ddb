//! What each operation of a run shows of the way from its client to a server. Pure.

use std::collections::HashMap;
use std::ops::Range;

use super::traffic::only_reads;
use crate::bundle::Deployment;
use crate::history::client_errors::{
    CANNOT_CONNECT, CANNOT_START_CLIENT, CLIENT_HUNG, CLIENT_RESTARTED,
};
use crate::history::{History, Operation, Outcome, Symbol};
use crate::spans::length;
use crate::time::Nanos;

/// One system's completed operations.
pub(super) struct Requests {
    /// In the order of their calls.
    pub all: Vec<Request>,
    longest: Nanos,
}

pub(super) struct Request {
    /// From its call to its completion.
    pub time: Range<Nanos>,
    pub result: RequestResult,
    pub is_write: bool,
    /// The place of its node among the deployment's.
    pub node: Option<u16>,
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

impl Requests {
    /// A watcher's calls are left out, since they succeed while nothing happens.
    pub fn of(history: &History, deployment: &Deployment, client_is_program: bool) -> Requests {
        let mut nodes = HashMap::new();
        let mut results = HashMap::new();
        let watch = history.values.find(&"watch".into());
        let request = |operation: &Operation| {
            let time = operation.call_time.get()?..operation.ret_time.get()?;
            let is_write = !only_reads(operation);
            let node = *nodes.entry(operation.node.value()).or_insert_with(|| {
                let name = history.values.name(operation.node)?;
                deployment.nodes.iter().position(|node| node.name == name)?.try_into().ok()
            });
            let result = match operation.outcome {
                Outcome::Ok | Outcome::Mismatch => RequestResult::Served,
                outcome => {
                    let is_refused_write = is_write && outcome == Outcome::Fail;
                    *results.entry((operation.error.value(), is_refused_write)).or_insert_with(
                        || {
                            let error = history.values.name(operation.error).unwrap_or_default();
                            classify(&error, is_refused_write, client_is_program)
                        },
                    )
                }
            };
            Some(Request { time, result, is_write, node, error: operation.error })
        };
        let asked =
            history.operations.iter().filter(|operation| Some(operation.f.value()) != watch);
        let mut all: Vec<Request> = asked.filter_map(request).collect();
        all.sort_by_key(|request| request.time.start);
        let longest = all.iter().map(|request| length(&request.time)).max().unwrap_or(0);
        Requests { all, longest }
    }

    /// Those that were under way at some time in `span`.
    pub fn during(&self, span: Range<Nanos>) -> impl Iterator<Item = &Request> + Clone {
        let called_before =
            |moment| self.all.partition_point(|request| request.time.start < moment);
        let last = called_before(span.end);
        let first = called_before(span.start.saturating_sub(self.longest)).min(last);
        self.all[first..last].iter().filter(move |request| request.time.end > span.start)
    }

    /// When the last write was called. Only the final reads come after it.
    pub fn workload_end(&self) -> Option<Nanos> {
        self.all.iter().rfind(|request| request.is_write).map(|request| request.time.start)
    }
}

fn classify(error: &str, is_refused_write: bool, client_is_program: bool) -> RequestResult {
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

/// The error that most of `requests` ended with.
pub(super) fn commonest_error<'a>(
    history: &History,
    requests: impl Iterator<Item = &'a Request>,
) -> Option<String> {
    let mut counts = indexmap::IndexMap::new();
    for request in requests.filter(|request| request.result != RequestResult::Served) {
        counts.entry(request.error.value()).or_insert((0, request.error)).0 += 1;
    }
    let (_, error) = counts.into_values().max_by_key(|&(count, _)| count)?;
    history.values.name(error)
}
