//! Turning one system's readings into observations: whose they are, and which are worth keeping.

use std::num::NonZeroU32;

use super::own_address::ListedAddresses;
use super::reading::{NodeNames, Reading};
use super::roster::Roster;
use super::server_log::ServerLog;
use super::signal_filter::SignalFilter;
use crate::ids::{NodeId, PerNode};
use crate::leadership::{Detail, Evidence, Fact, Observation, UNLISTED_ADDRESS};
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::version::Version;

/// How much of the observed lines' text is kept, for quoting.
const QUOTED_BYTES: usize = 2 << 20;
const QUOTE_CHARS: usize = 600;
/// How soon after the line that explains it a step-down is logged, also in whole seconds.
const STEP_DOWN_DELAY: Nanos = SECOND + MILLISECOND;
/// How soon after its win a leader logs that it has heard of the election.
const OWN_NEWS_DELAY: Nanos = SECOND / 2;

/// What the logs say of one system. Until it finishes, its nodes are entries of the roster.
#[derive(Default)]
pub(super) struct Collector {
    /// The oldest version seen, since a log may span an upgrade.
    pub version: Option<Version>,
    roster: Roster,
    /// The nodes of a run. Without a run, the cluster is all the nodes that were observed.
    nodes_of_run: Vec<NodeId>,
    server_logs: Vec<ServerLog>,
    evidence: Evidence,
    quoted_bytes: usize,
    pub signal_filter: SignalFilter,
    listed_addresses: ListedAddresses,
}

#[derive(Clone, Copy)]
pub(super) struct ServerLogId(usize);

/// Where a reading came from.
pub(super) struct ObservedLine<'a> {
    pub time: Option<Nanos>,
    pub has_whole_seconds: bool,
    pub file: u16,
    pub number: u32,
    pub text: &'a str,
}

impl Collector {
    pub fn add_node_of_run(&mut self, names: &NodeNames) -> Option<ServerLogId> {
        let node = self.roster.add_distinct(names)?;
        self.nodes_of_run.push(node);
        Some(self.add_server_log(ServerLog::new(node, true)))
    }

    /// `label` is what to call the node if no line names it.
    pub fn add_unknown_node(&mut self, label: &str) -> Option<ServerLogId> {
        let node = self.roster.add(Some(label))?;
        Some(self.add_server_log(ServerLog::new(node, false)))
    }

    fn add_server_log(&mut self, log: ServerLog) -> ServerLogId {
        self.server_logs.push(log);
        ServerLogId(self.server_logs.len() - 1)
    }

    pub fn add(&mut self, id: ServerLogId, reading: &Reading, line: &ObservedLine) {
        let next_index = self.evidence.observations.len();
        let log = &mut self.server_logs[id.0];
        let time = line.time.map(|time| log.advance(time, line.has_whole_seconds, next_index));
        self.learn_version(reading);
        self.learn_own_names(id, &reading.own);
        for member in &reading.members {
            self.roster.resolve(member);
        }
        let Some((fact, time)) = reading.fact.zip(time) else { return };
        self.evidence.has_whole_seconds |= line.has_whole_seconds;

        let ServerLog { node, last_win, .. } = self.server_logs[id.0];
        // The winner hears of its own election, which may be all that gives its name away.
        if fact == Fact::HeardElected
            && time - last_win < OWN_NEWS_DELAY
            && !self.roster.is_named(node)
            && !self.roster.contradicts(node, &reading.peer)
        {
            self.roster.learn(node, &reading.peer);
        }
        let peer = self.roster.resolve(&reading.peer);
        let is_about_itself = peer == Some(self.roster.root(node));
        if is_about_itself && matches!(fact, Fact::HeardElected | Fact::RegainedContact) {
            return;
        }
        let seen = Observation {
            peer,
            term: reading.term,
            file: line.file,
            line: NonZeroU32::new(line.number),
            ..Observation::new(time, node, fact)
        };
        if self.listed_addresses.is_unlisted(id.0, reading) {
            let signal = Observation { fact: Fact::Signal, stepped_down: false, ..seen };
            let detail = Detail { signal: Some(UNLISTED_ADDRESS.name.into()), magnitude: None };
            if self.signal_filter.keeps(&signal, &detail, line.has_whole_seconds) {
                self.push(id, signal);
                self.keep_text(&signal, &detail, line.text);
            }
        }
        // The filter of signals thins a lost contact that has one, and tells its kinds apart.
        let refined = match seen.fact == Fact::LostContact && reading.detail.signal.is_some() {
            true => Some(seen),
            false => self.server_logs[id.0].refine(seen, reading.weight),
        };
        let Some(seen) = refined else { return };
        if !self.signal_filter.keeps(&seen, &reading.detail, line.has_whole_seconds) {
            return;
        }
        if !self.merge_step_down(id, &seen) {
            self.push(id, seen);
            self.keep_text(&seen, &reading.detail, line.text);
        }
    }

    fn learn_version(&mut self, reading: &Reading) {
        if let Some(seen) = &reading.version
            && self.version.as_ref().is_none_or(|oldest| seen < oldest)
        {
            self.version.clone_from(&reading.version);
        }
    }

    /// Names that contradict the known ones show that the log goes on with another server's lines.
    fn learn_own_names(&mut self, id: ServerLogId, names: &NodeNames) {
        if names.is_empty() {
            return;
        }
        let log = &mut self.server_logs[id.0];
        let joined_at = log.joined_at.take();
        if log.is_node_certain || !self.roster.contradicts(log.node, names) {
            self.roster.learn(log.node, names);
            return;
        }
        let Some(other) = self.roster.resolve(names) else { return };
        match joined_at {
            Some(index) => {
                let since_join = self.evidence.observations[index..].iter_mut();
                for seen in since_join.filter(|seen| seen.node == log.node) {
                    seen.node = other;
                }
            }
            None => log.forget_role(),
        }
        log.node = other;
    }

    /// The server's latest observation, unless that has a step-down already.
    fn open_observation(&mut self, id: ServerLogId) -> Option<&mut Observation> {
        let latest = &mut self.evidence.observations[self.server_logs[id.0].latest?];
        Some(latest).filter(|latest| !latest.stepped_down)
    }

    /// If `seen` is a step-down that the observation before it explains, this marks that
    /// observation and returns true.
    fn merge_step_down(&mut self, id: ServerLogId, seen: &Observation) -> bool {
        let Some(trigger) = self.open_observation(id) else { return false };
        let is_explained = seen.fact == Fact::Followed
            && trigger.fact.explains_step_down()
            && seen.time - trigger.time <= STEP_DOWN_DELAY;
        if is_explained {
            trigger.stepped_down = true;
            trigger.term = seen.term.or(trigger.term);
        }
        is_explained
    }

    /// A win takes the place of its campaign.
    fn push(&mut self, id: ServerLogId, seen: Observation) {
        if seen.fact == Fact::Won
            && let Some(campaign) = self.open_observation(id)
            && campaign.fact == Fact::Campaigned
            && campaign.term == seen.term
        {
            *campaign = seen;
            return;
        }
        // These may come between a step-down and the line that explains it.
        let is_aside = matches!(
            seen.fact,
            Fact::LostContact | Fact::RegainedContact | Fact::RefusedNonvoter | Fact::Signal
        );
        if !is_aside {
            self.server_logs[id.0].latest = Some(self.evidence.observations.len());
        }
        self.evidence.observations.push(seen);
    }

    fn keep_text(&mut self, seen: &Observation, detail: &Detail, text: &str) {
        let Some(number) = seen.line else { return };
        if *detail != Detail::default() {
            self.evidence.details.insert((seen.file, number, seen.fact), detail.clone());
        }
        let bytes = text.len().min(QUOTE_CHARS);
        let has_room = match &detail.signal {
            Some(name) => self.signal_filter.may_quote(name, bytes),
            None => {
                self.quoted_bytes += bytes;
                self.quoted_bytes < QUOTED_BYTES
            }
        };
        if has_room {
            let quote: Box<str> = text.trim().chars().take(QUOTE_CHARS).collect();
            self.evidence.lines.insert((seen.file, number), quote);
        }
    }

    pub fn first_time(&self) -> Option<Nanos> {
        self.evidence.observations.iter().map(|seen| seen.time).min()
    }

    /// Numbers the cluster's nodes, and counts times from `origin`.
    pub fn finish(self, origin: Nanos) -> Evidence {
        let members = match self.nodes_of_run.is_empty() {
            true => self.observed_nodes(),
            false => self.nodes_of_run.iter().copied().collect(),
        };
        let Collector { roster, mut evidence, .. } = self;
        let mut id_of_entry: PerNode<Option<NodeId>> = roster.entries().map(|_| None).collect();
        for (id, &entry) in members.iter_enumerated() {
            id_of_entry[entry] = Some(id);
        }
        for seen in &mut evidence.observations {
            seen.node = id_of_entry[roster.root(seen.node)].unwrap_or(seen.node);
            seen.peer = seen.peer.and_then(|peer| id_of_entry[roster.root(peer)]);
            seen.time -= origin;
        }
        Evidence { nodes: roster.describe_apart(&members), ..evidence }
    }

    /// The roster's entries for all nodes that some observation names, in order of name.
    fn observed_nodes(&self) -> PerNode<NodeId> {
        let mut is_observed: PerNode<bool> = self.roster.entries().map(|_| false).collect();
        for seen in &self.evidence.observations {
            for entry in [seen.node].into_iter().chain(seen.peer) {
                is_observed[self.roster.root(entry)] = true;
            }
        }
        let mut entries: Vec<NodeId> =
            self.roster.entries().filter(|&entry| is_observed[entry]).collect();
        entries.sort_by_cached_key(|&entry| self.roster.describe(entry).name);
        entries.into()
    }
}
