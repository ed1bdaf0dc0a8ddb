//! Turning one system's readings into observations: whose they are, and which are worth keeping.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use rustc_hash::FxHashMap;

use super::hand_over::HandOvers;
use super::matched_line::MatchedLine;
use super::nameless;
use super::own_address::{AdvertisedAddresses, ListedAddresses};
use super::reading::{NodeNames, Reading};
use super::roster::Roster;
use super::server_log::ServerLog;
use super::signal_filter::SignalFilter;
use super::skew::{self, ClockFinding};
use super::sources::Sources;
use super::{authors, misheard, order};
use crate::ids::{NodeId, PerNode};
use crate::leadership::{Detail, Evidence, Fact, Observation, UNLISTED_ADDRESS};
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::version::Version;

/// How much of the observed lines' text is kept, for quoting.
const QUOTED_BYTES: usize = 2 << 20;
/// How soon after the line that explains it a step-down is logged, also in whole seconds.
const STEP_DOWN_DELAY: Nanos = SECOND + MILLISECOND;
/// How soon after its win a leader logs that it has heard of the election.
const OWN_NEWS_DELAY: Nanos = SECOND / 2;

/// What the logs say of one system. Until it finishes, its nodes are entries of the roster.
#[derive(Default)]
pub(super) struct Collector {
    /// The oldest version seen, since a log may span an upgrade.
    pub version: Option<Version>,
    pub roster: Roster,
    /// The files in which servers' lines were mixed, so that their authors had to be guessed.
    pub merged_files: BTreeSet<u16>,
    /// The nodes of a run. Without a run, the cluster is all the nodes that were observed.
    nodes_of_run: Vec<NodeId>,
    server_logs: Vec<ServerLog>,
    log_of_author: FxHashMap<NodeId, ServerLogId>,
    evidence: Evidence,
    quoted_bytes: usize,
    pub signal_filter: SignalFilter,
    listed_addresses: ListedAddresses,
    advertised_addresses: AdvertisedAddresses,
    hand_overs: HandOvers,
}

#[derive(Clone, Copy)]
struct ServerLogId(usize);

impl Collector {
    pub fn add_node_of_run(&mut self, names: &NodeNames) -> Option<NodeId> {
        let node = self.roster.add_distinct(names)?;
        self.nodes_of_run.push(node);
        Some(node)
    }

    /// Takes lines in the order in which they were read.
    pub fn add_batch(&mut self, lines: &mut [MatchedLine], sources: &mut Sources) {
        // Names are tied together first, so that it is known which of them contradict each other.
        for line in lines.iter_mut() {
            self.learn_version(&line.reading);
            for member in &line.reading.members {
                self.roster.resolve(member);
            }
            line.peer = self.roster.resolve(&line.reading.peer);
        }
        order::into_stretches(lines);
        for stretch in lines.chunk_by_mut(|a, b| a.stretch == b.stretch) {
            let source = &mut sources[stretch[0].source];
            if authors::assign(stretch, source, &mut self.roster) {
                self.merged_files.insert(stretch[0].file);
            }
        }
        for line in lines.iter_mut() {
            line.author = line.author.map(|entry| self.roster.root(entry));
        }
        order::merge_stretches(lines);

        let first_new = self.evidence.observations.len();
        for line in lines.iter() {
            // A hand-over is told by lines that are missing, which needs their authors known.
            let hand_over = self.hand_overs.find(line).filter(|_| self.merged_files.is_empty());
            if let Some(seen) = hand_over {
                self.evidence.observations.push(seen);
                self.keep_text(&seen, &Detail::default(), line.text.as_deref());
            }
            if let Some(node) = line.author
                && self.advertised_addresses.is_unlisted(node, &line.reading)
            {
                self.add_unlisted_address(node, line);
            }
            if line.is_event {
                self.add(line);
            }
        }
        // A win stands in its campaign's place. Sorting it now spares memory for a larger sort.
        self.evidence.observations[first_new..].sort_by_key(|seen| seen.time);
        self.server_logs.iter_mut().for_each(|log| log.latest = None);
    }

    /// Takes the lines of each author in the order in which they were written.
    pub fn add(&mut self, line: &MatchedLine) {
        let reading = &*line.reading;
        let time = line.time;
        let Some((fact, node)) = reading.fact.zip(line.author) else { return };
        let id = *self.log_of_author.entry(node).or_insert_with(|| {
            self.server_logs.push(ServerLog::default());
            ServerLogId(self.server_logs.len() - 1)
        });
        self.server_logs[id.0].advance(time);
        self.evidence.has_whole_seconds |= line.has_whole_seconds;

        let last_win = self.server_logs[id.0].last_win;
        // The winner hears of its own election, which may be all that gives its name away.
        if fact == Fact::HeardElected
            && time - last_win < OWN_NEWS_DELAY
            && !self.roster.is_named(node)
            && !self.roster.contradicts(node, &reading.peer)
        {
            self.roster.learn(node, &reading.peer);
        }
        let peer = line.peer.map(|entry| self.roster.root(entry));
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
            self.add_unlisted_address(node, line);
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
            self.keep_text(&seen, &reading.detail, line.text.as_deref());
        }
    }

    fn add_unlisted_address(&mut self, node: NodeId, line: &MatchedLine) {
        let signal = Observation {
            file: line.file,
            line: NonZeroU32::new(line.number),
            ..Observation::new(line.time, node, Fact::Signal)
        };
        let detail = Detail { signal: Some(UNLISTED_ADDRESS.name.into()), magnitude: None };
        if self.signal_filter.keeps(&signal, &detail, line.has_whole_seconds) {
            self.evidence.observations.push(signal);
            self.keep_text(&signal, &detail, line.text.as_deref());
        }
    }

    fn learn_version(&mut self, reading: &Reading) {
        if let Some(seen) = &reading.version
            && self.version.as_ref().is_none_or(|oldest| seen < oldest)
        {
            self.version.clone_from(&reading.version);
        }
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

    fn keep_text(&mut self, seen: &Observation, detail: &Detail, text: Option<&str>) {
        let Some(number) = seen.line else { return };
        if *detail != Detail::default() {
            self.evidence.details.insert((seen.file, number, seen.fact), detail.clone());
        }
        let Some(text) = text else { return };
        let bytes = text.len();
        let has_room = match &detail.signal {
            Some(name) => self.signal_filter.may_quote(name, bytes),
            None => {
                self.quoted_bytes += bytes;
                self.quoted_bytes < QUOTED_BYTES
            }
        };
        if has_room {
            self.evidence.lines.insert((seen.file, number), text.into());
        }
    }

    /// Whether the text of a line with this reading may yet be kept.
    pub fn may_quote(&self, reading: &Reading) -> bool {
        reading.detail.signal.is_some() || self.quoted_bytes < QUOTED_BYTES
    }

    /// Whether any line told of more than a signal or a stop, which any program might log.
    pub fn has_seen_a_role(&self) -> bool {
        let is_telling = |seen: &Observation| !matches!(seen.fact, Fact::Signal | Fact::Stopping);
        self.evidence.observations.iter().any(is_telling)
    }

    /// Comes before the clocks are corrected, which compares one node's lines with another's.
    pub fn name_nameless_logs(&mut self) {
        nameless::find_names(&self.evidence.observations, &mut self.roster);
    }

    pub fn correct_clocks(&mut self) -> Vec<ClockFinding> {
        for seen in &mut self.evidence.observations {
            seen.node = self.roster.root(seen.node);
            seen.peer = seen.peer.map(|peer| self.roster.root(peer));
        }
        let resolution = self.evidence.resolution();
        skew::correct(&mut self.evidence.observations, resolution)
    }

    /// Needs the clocks corrected.
    pub fn drop_misheard_leaders(&mut self) {
        misheard::drop_names(&mut self.evidence, &self.roster);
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
