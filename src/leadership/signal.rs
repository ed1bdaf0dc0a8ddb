//! Signals: the log lines that change no role, but show what a server was going through.
//!
//! A rule in a system's file gives a line a signal's name. The names here are those that keelhaul
//! has words for. A signal of any other name is drawn and quoted, but names no cause.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::observation::{Evidence, Magnitude, Observation};
use crate::time::Nanos;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SignalKind {
    /// What a rule's `signal` calls it.
    pub name: &'static str,
    /// What the node that wrote the line did. `{peer}` stands for the node that the line names.
    predicate: &'static str,
    pub group: SignalGroup,
}

/// Signals that share a row of the chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SignalGroup {
    SlowSyncs,
    LateHeartbeats,
    Silences,
    Restarts,
    Load,
    Snapshots,
    Errors,
    Other,
    /// The line gives a setting, and shows no trouble.
    Settings,
}

macro_rules! kinds {
    ($($constant:ident = $name:literal, $group:ident, $predicate:literal;)*) => {
        $(pub(crate) const $constant: SignalKind =
            SignalKind { name: $name, predicate: $predicate, group: SignalGroup::$group };)*
        const KINDS: &[SignalKind] = &[$($constant),*];
    };
}

kinds! {
    SLOW_SYNC = "slow-sync", SlowSyncs, "was slow to sync its log to disk";
    LATE_HEARTBEAT = "late-heartbeat", LateHeartbeats, "sent a heartbeat late";
    MISSED_TICK = "missed-tick", LateHeartbeats, "missed a tick of its own timer";
    SLOW_LOOP = "slow-loop", LateHeartbeats, "took too long over one turn of its main loop";
    NO_REPLY = "no-reply", Silences, "had no reply from {peer}";
    UNREACHABLE = "unreachable", Silences, "could not connect to {peer}";
    REFUSED = "refused", Silences, "found the port of {peer} closed";
    THOUGHT_DEAD = "thought-dead", Silences, "learnt that others had taken it for dead";
    VOTE_IGNORED = "vote-ignored", Silences, "still had a leader when {peer} asked for its vote";
    STREAM_LOST = "stream-lost", Silences, "lost its stream of messages with {peer}";
    SEND_BUFFER_FULL = "send-buffer-full", Silences,
        "dropped a message to {peer}, as its buffer for sending was full";
    GOSSIP_FAILED = "gossip-failed", Silences, "had no answer to its gossip from a member";
    UDP_FAILED = "udp-failed", Silences, "reached a member by TCP but not by UDP";
    LEAD_DENIED = "lead-denied", Silences, "asked its peers whether it still led, and was denied";
    FAILED_CHECK = "failed-check", Restarts,
        "had its server ended for failing a watchdog or a liveness probe";
    KILLED = "killed", Restarts, "had its server killed";
    OUT_OF_MEMORY = "out-of-memory", Restarts, "ran out of memory, which ended its server";
    CRASHED = "crashed", Restarts, "had its server exit on an error";
    SLOW_REQUEST = "slow-request", Load, "was slow to serve a request";
    SLOW_READ = "slow-read", Load, "waited too long for the leader to confirm a read";
    LARGE_ENTRY = "large-entry", Load, "was given a very large entry to replicate";
    COMPACTED = "compacted", Load, "was slow to compact its database";
    DEFRAGMENTED = "defragmented", Load, "defragmented its database, which holds up requests";
    LARGE_REQUEST = "large-request", Load, "was slow to serve a very large request";
    QUEUE_FULL = "queue-full", Load, "turned work away because a queue was full";
    SNAPSHOT_SENT = "snapshot-sent", Snapshots, "sent a snapshot to {peer}";
    SNAPSHOT_FAILED = "snapshot-failed", Snapshots, "failed to send a snapshot to {peer}";
    SNAPSHOT_INSTALLED = "snapshot-installed", Snapshots, "installed a snapshot from the leader";
    NO_SPACE = "no-space", Errors, "found no space on its disk";
    WRITE_FAILED = "write-failed", Errors, "could not write its log";
    SETUP_FAILED = "setup-failed", Errors, "failed to take office as the leader";
    STORE_ERROR = "store-error", Errors, "got an error from the store that holds the lock";
    DEMOTED_BY_STORE = "demoted-by-store", Errors, "gave up the lead as the lock's store failed";
    UNLISTED_ADDRESS = "unlisted-address", Errors,
        "started at an address that the cluster's configuration does not list";
    QUOTA_EXCEEDED = "quota-exceeded", Errors, "refused writes, as its database is at its quota";
    PEER_REJECTED = "peer-rejected", Errors, "met a peer of another cluster, or a removed one";
    HANDSHAKE_FAILED = "handshake-failed", Errors,
        "turned a connection or a packet away for its certificate or its encryption";
    ADDRESS_CONFLICT = "address-conflict", Errors, "found one member's name at two addresses";
    CLOCK_DRIFT = "clock-drift", Errors, "found its clock more than a second from that of {peer}";
    DAMAGED_LOG = "damaged-log", Errors, "found its log damaged or cut short";
    PRE_VOTE_UNSUPPORTED = "pre-vote-unsupported", Errors,
        "could not use pre-vote with every peer";
    FEW_DESCRIPTORS = "few-descriptors", Errors, "was running out of file descriptors";
    ELECTION_TIMEOUT = "election-timeout", Settings, "logged its election timeout";
    PRE_VOTE = "pre-vote", Settings, "uses pre-vote";
}

/// One line that has a signal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signal<'a> {
    pub name: &'a str,
    pub seen: &'a Observation,
    pub duration: Option<Nanos>,
}

impl<'a> Signal<'a> {
    pub fn of(evidence: &'a Evidence, seen: &'a Observation) -> Option<Signal<'a>> {
        let detail = evidence.detail(seen)?;
        let duration = match detail.magnitude {
            Some(Magnitude::Duration(length)) => Some(length),
            Some(Magnitude::Count(_)) | None => None,
        };
        Some(Signal { name: detail.signal.as_deref()?, seen, duration })
    }

    /// When the delay began. A server logs a delay as it ends.
    pub fn start(&self) -> Nanos {
        self.seen.time.saturating_sub(self.duration.unwrap_or(0))
    }

    fn kind(&self) -> Option<&'static SignalKind> {
        KINDS.iter().find(|kind| kind.name == self.name)
    }

    pub fn group(&self) -> SignalGroup {
        self.kind().map_or(SignalGroup::Other, |kind| kind.group)
    }

    /// What the line says, without its magnitude or a full stop.
    pub fn sentence(&self, evidence: &Evidence) -> String {
        let node = evidence.name(self.seen.node);
        let peer = self.seen.peer.map_or("another node", |peer| evidence.name(peer));
        match self.kind() {
            Some(kind) => format!("{node} {}", kind.predicate.replace("{peer}", peer)),
            None => format!("{node} logged the signal {}", self.name),
        }
    }
}

/// All signals of a cluster, by name and in time order.
pub(super) struct SignalIndex<'a> {
    by_name: HashMap<&'a str, Vec<Signal<'a>>>,
}

impl<'a> SignalIndex<'a> {
    /// The evidence must have been sorted.
    pub fn new(evidence: &'a Evidence) -> SignalIndex<'a> {
        let mut by_name = HashMap::<&str, Vec<Signal>>::new();
        for signal in evidence.observations.iter().filter_map(|seen| Signal::of(evidence, seen)) {
            by_name.entry(signal.name).or_default().push(signal);
        }
        SignalIndex { by_name }
    }

    pub fn all(&self, kind: SignalKind) -> &[Signal<'a>] {
        self.by_name.get(kind.name).map_or(&[], Vec::as_slice)
    }

    pub fn during(&self, kind: SignalKind, times: RangeInclusive<Nanos>) -> &[Signal<'a>] {
        let all = self.all(kind);
        let rest = &all[all.partition_point(|signal| signal.seen.time < *times.start())..];
        &rest[..rest.partition_point(|signal| signal.seen.time <= *times.end())]
    }
}
