//! The systems under test. Nothing outside this folder branches on a system's name.

mod cluster;
pub(crate) mod consul;
mod credentials;
pub(crate) mod described;
pub(crate) mod etcd;
mod hashicorp;
mod http;
pub(crate) mod nomad;
pub(crate) mod secrets;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Map, Value};

use crate::checker::{Violation, ViolationKind};
use crate::host::Release;
use crate::leadership::Term;
use crate::logs::LogFormat;
use crate::nemesis::Request;
use crate::workload::{Ability, Client, Reply, WorkloadKind, unsupported};
pub(crate) use cluster::{Cluster, JOINS, Launch, Node, PROGRAM, Placement};

pub(crate) use crate::version::Version;
pub(crate) use credentials::{Credentials, Tls};
pub(crate) use http::Api;

pub(crate) static SYSTEMS: [&dyn System; 3] = [&etcd::Etcd, &consul::Consul, &nomad::Nomad];

pub(crate) fn find(name: &str) -> Option<&'static dyn System> {
    SYSTEMS.into_iter().find(|system| system.about().name == name)
}

/// The script that makes a server print its version. `command` is shell, already quoted.
pub(crate) fn version_script(command: &str) -> String {
    format!("{}CHECKPOINT_DISABLE=1 {command} --version", etcd::ALLOW_ARCHITECTURE)
}

/// A scenario's `system.config`, which goes to the server.
pub(crate) type Config = Map<String, Value>;

#[async_trait]
pub(crate) trait System: Sync {
    fn about(&self) -> &'static SystemSpec;

    /// How to start the node at place `node` of the cluster.
    fn launch(&self, cluster: &Cluster, node: usize) -> Result<Launch>;

    /// Runs once every node has been started. Gives the version, if it is only now known.
    async fn initialise(&self, _nodes: &[Node]) -> Result<Option<String>> {
        Ok(None)
    }

    /// Keys are kept under `prefix`. `store` and `mode` are from [`SystemSpec::stores`].
    fn client(&self, node: &Node, prefix: &str, store: &Store, mode: &ReadMode) -> Arc<dyn Client>;

    /// One node's own view, which it gives without asking another.
    async fn probe(&self, node: &Node) -> Reply<View>;

    /// Asks `via` about `member`, as far as [`SystemSpec::membership`] and [`SystemSpec::transfer_since`] allow.
    async fn ask(&self, via: &Node, request: Request, member: &Node) -> Reply<bool>;

    /// What a node of a cluster that keelhaul did not deploy says of it.
    async fn census(&self, _api: &Api) -> Reply<Census> {
        unsupported()
    }

    /// Deletes every key of such a cluster that begins with `prefix`.
    async fn purge(&self, _api: &Api, _store: &Store, _prefix: &str) -> Reply<()> {
        unsupported()
    }

    fn election_timeout(&self, config: &Config) -> Duration;
}

pub(crate) struct SystemSpec {
    /// Also the name of its program.
    pub name: &'static str,
    pub title: &'static str,
    /// Where a version's build for an architecture is published.
    pub release: Option<fn(&str, &str) -> Release>,
    /// What a run writes, in words, for asking consent.
    pub writes: &'static str,
    /// The HTTP header that carries a token.
    pub token_header: &'static str,
    /// Ports stay below the ephemeral range, where a client could be holding them.
    pub api_port: u16,
    /// The ports between nodes, by the names that schedules use. The first carries Raft.
    pub peer_ports: &'static [(&'static str, u16)],
    /// Keys of the configuration that keelhaul sets. Changing them could join or damage a real cluster.
    pub reserved: &'static [&'static str],
    /// The default is the first that the version has.
    pub stores: &'static [Store],
    pub logs: Option<&'static LogFormat>,
    pub has_leader: bool,
    /// Only the leader serves clients.
    pub leader_only: bool,
    /// Its client is a user's program, whose errors may be its own or a server's.
    pub client_is_program: bool,
    /// The system that it runs on.
    pub on: Option<&'static str>,
    /// Patterns for the files of its write-ahead log, within its data.
    pub write_ahead_log: &'static [&'static str],
    pub membership: Membership,
    /// From which version a leader can be told to hand over.
    pub transfer_since: Option<Version>,
    /// How long a new cluster may take to be healthy, beside ten election timeouts.
    pub patience: Duration,
}

/// With what a removed member can be added again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Membership {
    Fixed,
    Wiped,
    WipedOrKept,
}

/// A part of a system's API that can serve as a register.
#[derive(Debug)]
pub(crate) struct Store {
    pub name: &'static str,
    pub since: Version,
    pub abilities: &'static [Ability],
    /// From the strongest to the weakest.
    pub reads: &'static [ReadMode],
    /// What to say when several CASes win from one value, if that is a known bug.
    pub fork_bug: Option<&'static str>,
}

#[derive(Debug)]
pub(crate) struct ReadMode {
    pub name: &'static str,
    /// What the makers say of it, if it is not promised to be linearizable.
    pub caveat: Option<&'static str>,
}

pub(crate) struct Census {
    pub version: Option<Version>,
    pub voters: usize,
    /// Where the node tells the others to call it.
    pub advertised: Option<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Leader,
    Follower,
    Candidate,
    /// It did not answer.
    Unobserved,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct View {
    pub role: Role,
    /// How the system names this node, and the leader that it knows.
    pub id: String,
    pub leader: Option<String>,
    /// Only if it is the node's current term.
    pub term: Option<Term>,
    /// The ids of the voters that it knows, where it says.
    pub voters: Option<Vec<String>>,
    /// Why it names no leader, where the fault may lie with the system's file.
    pub doubt: Option<String>,
}

impl View {
    /// As `leader`: a node that does not say whom it follows.
    pub const WHOEVER: &str = "*";
}

impl SystemSpec {
    const USUAL: SystemSpec = SystemSpec {
        name: "",
        title: "",
        release: None,
        writes: "keys under keelhaul/run-",
        token_header: "authorization",
        api_port: 0,
        peer_ports: &[],
        reserved: &[],
        stores: &[],
        logs: None,
        has_leader: true,
        leader_only: false,
        client_is_program: false,
        on: None,
        write_ahead_log: &[],
        membership: Membership::Fixed,
        transfer_since: None,
        patience: Duration::from_secs(60),
    };

    pub fn log_format(&self) -> &'static LogFormat {
        self.logs.unwrap_or_else(|| LogFormat::of_system_without_file(self.name))
    }

    /// An unknown version is taken to be the oldest that keelhaul runs.
    pub fn can_transfer(&self, version: Option<Version>) -> bool {
        let oldest = self.stores.iter().map(|store| store.since).min();
        self.transfer_since.is_some_and(|since| version.or(oldest) >= Some(since))
    }

    /// Like [`SystemSpec::can_transfer`], but an unknown version is taken to be a new one.
    pub fn may_transfer(&self, version: Option<Version>) -> bool {
        self.transfer_since.is_some_and(|since| version.is_none_or(|version| version >= since))
    }

    /// Why a store cannot take a workload, with the workload's key that has to change.
    pub fn refusal(
        &self,
        store: &Store,
        mode: &ReadMode,
        kind: WorkloadKind,
    ) -> Option<(&'static str, String)> {
        let (title, name) = (self.title, store.name);
        if let Some(lacking) =
            kind.needs().iter().find(|ability| !store.abilities.contains(ability))
        {
            let why = format!(
                "the workload {kind} needs `{lacking}`, which {title}'s store `{name}` lacks. `keelhaul list` shows what runs where"
            );
            return Some(("kind", why));
        }
        let why = format!(
            "the workload {kind} needs reads that are never stale, and {title}'s mode `{}` does not promise that",
            mode.name
        );
        (kind.needs_fresh_reads() && mode.caveat.is_some()).then_some(("reads", why))
    }

    pub fn store(&self, name: &str) -> Option<&'static Store> {
        self.stores.iter().find(|store| store.name == name)
    }

    /// The store and read mode to use. An unknown version is taken to be a new one.
    pub fn choose(
        &self,
        store: Option<&str>,
        version: Option<Version>,
        reads: &str,
    ) -> Result<(&'static Store, &'static ReadMode), Unsupported> {
        let mut named =
            self.stores.iter().filter(|candidate| store.is_none_or(|name| candidate.name == name));
        let Some(store) =
            named.clone().find(|store| version.is_none_or(|version| version >= store.since))
        else {
            let oldest = named.next_back().map(|store| {
                format!("the store `{}` needs {} {} or later", store.name, self.title, store.since)
            });
            return Err(Unsupported::Version(oldest.unwrap_or_default()));
        };
        let choices =
            || store.reads.iter().map(|mode| mode.name).chain(["strongest", "weakest"]).collect();
        Ok((store, store.read_mode(reads).ok_or_else(|| Unsupported::Reads(choices()))?))
    }
}

pub(crate) enum Unsupported {
    Version(String),
    /// The read modes that there are.
    Reads(Vec<&'static str>),
}

impl Store {
    /// Takes a mode's name, `strongest` or `weakest`.
    pub fn read_mode(&self, name: &str) -> Option<&'static ReadMode> {
        match name {
            "strongest" => self.reads.first(),
            "weakest" => self.reads.last(),
            _ => self.reads.iter().find(|mode| mode.name == name),
        }
    }

    /// Tells a violation that the makers allow or know of from a broken promise.
    pub fn remark(&self, title: &str, violation: &Violation) -> Option<String> {
        match violation.kind {
            ViolationKind::Fork => self.fork_bug.map(String::from),
            // No staleness, however great, shows a value that was never written or is yet to be.
            ViolationKind::StaleRead | ViolationKind::NoOrder => {
                let mut modes = violation
                    .details
                    .iter()
                    .filter_map(|operation| self.read_mode(operation.mode.as_deref()?));
                let (mode, caveat) = modes.find_map(|mode| Some((mode.name, mode.caveat?)))?;
                Some(format!("{title}'s read mode `{mode}` is documented to allow this: {caveat}"))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests;
