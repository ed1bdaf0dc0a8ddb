//! The facts about a system that the rest of keelhaul plans and reports with.

use std::num::NonZeroUsize;
use std::time::Duration;

use indexmap::IndexMap;

use super::store::{ReadMode, StoreSpec};
use crate::logs::LogFormat;
use crate::version::Version;
use crate::workload::WorkloadKind;

/// The `since` of whatever every version has.
pub(crate) const ANY_VERSION: Version = Version(0, 0, 0);

pub(crate) struct SystemSpec {
    /// The name in scenarios, folders and histories.
    pub name: &'static str,
    /// The name in sentences.
    pub title: &'static str,
    /// What a run writes, in words. The user is shown this before agreeing to attach.
    pub writes: &'static str,
    /// The HTTP header that carries a token.
    pub token_header: &'static str,
    /// The only number of nodes that the system can have.
    pub nodes: Option<NonZeroUsize>,
    pub api_port: u16,
    /// The ports between nodes, by the names that schedules use. The first carries replication.
    pub peer_ports: &'static [(&'static str, u16)],
    /// Keys that a scenario's configuration may not set, since a node could then join or damage
    /// a real cluster.
    pub reserved: &'static [&'static str],
    /// The default store is the first one that the running version has.
    pub stores: &'static [StoreSpec],
    pub logs: LogFormat,
    pub has_leader: bool,
    /// Only the leader serves clients.
    pub leader_only: bool,
    /// The file supplies the client, as requests or as a program, so the client may have mistakes.
    pub client_is_from_file: bool,
    /// The client is a program, whose errors may be its own or a server's.
    pub client_is_program: bool,
    /// The name of the system that this one runs on.
    pub on: Option<&'static str>,
    /// The processes of a node in the order that they start, which is the server first.
    pub processes: Vec<ProcessSpec>,
    /// The user that the processes and commands run as, unless that is root.
    pub user: Option<&'static str>,
    pub stop_signal: crate::nemesis::StopSignal,
    /// Patterns for files within the server's data folder, by name.
    pub data_files: IndexMap<String, Vec<String>>,
    pub membership: Membership,
    /// The first version whose leader can be told to hand over.
    pub transfer_since: Option<Version>,
    /// A new cluster has this long, plus ten election timeouts, to become healthy.
    pub ready_within: Duration,
}

pub(crate) struct ProcessSpec {
    /// The name in schedules and messages. The server has its system's name.
    pub name: String,
    pub name_on_host: String,
    /// The server is the process that is probed, and whose log is read for elections.
    pub is_server: bool,
}

/// Whether a member can be removed, and with which data it can be added again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Membership {
    Fixed,
    Wiped,
    WipedOrKept,
}

/// Why there is no store or read mode for what a scenario asks.
pub(crate) enum Unsupported {
    /// The version is too old. The text says which one is needed.
    Version(String),
    /// The store has no such read mode. These are the choices.
    Reads(Vec<&'static str>),
}

impl ProcessSpec {
    pub fn name_unless_server(&self) -> Option<&str> {
        (!self.is_server).then_some(&self.name)
    }
}

impl SystemSpec {
    /// Whether a transfer is sure to work. An unknown version is taken to be the oldest.
    pub fn can_transfer(&self, version: Option<Version>) -> bool {
        let oldest = self.stores.iter().map(|store| store.since).min();
        self.transfer_since.is_some_and(|since| version.or(oldest) >= Some(since))
    }

    /// Whether a transfer might work. An unknown version is taken to be a new one.
    pub fn may_transfer(&self, version: Option<Version>) -> bool {
        self.transfer_since.is_some_and(|since| version.is_none_or(|version| version >= since))
    }

    /// Why a store cannot take a workload: the workload's key that has to change, and a message.
    pub fn refusal(
        &self,
        store: &StoreSpec,
        mode: &ReadMode,
        kind: WorkloadKind,
    ) -> Option<(&'static str, String)> {
        let title = self.title;
        let lacking = kind.needs().iter().find(|ability| !store.abilities.contains(ability));
        if let Some(lacking) = lacking {
            let why = format!(
                "the workload {kind} needs `{lacking}`, which {title}'s store `{}` lacks. \
                 `keelhaul list` shows what runs where",
                store.name
            );
            return Some(("kind", why));
        }
        if kind.needs_fresh_reads() && !mode.is_fresh_when_healthy {
            let why = format!(
                "the workload {kind} needs reads that are never stale, and {title}'s mode `{}` \
                 does not promise that",
                mode.name
            );
            return Some(("reads", why));
        }
        None
    }

    /// Whether the file compares versions, which takes all three numbers of one.
    pub fn needs_whole_version(&self) -> bool {
        let mut firsts = self.stores.iter().map(|store| store.since).chain(self.transfer_since);
        firsts.any(|since| since > ANY_VERSION)
    }

    pub fn store(&self, name: &str) -> Option<&'static StoreSpec> {
        self.stores.iter().find(|store| store.name == name)
    }

    /// The store and the read mode to use. An unknown version is taken to be a new one.
    pub fn choose(
        &self,
        store_name: Option<&str>,
        version: Option<Version>,
        reads: &str,
    ) -> Result<(&'static StoreSpec, &'static ReadMode), Unsupported> {
        let is_wanted = |store: &&StoreSpec| store_name.is_none_or(|name| store.name == name);
        let is_present = |store: &&StoreSpec| version.is_none_or(|version| version >= store.since);
        let Some(store) = self.stores.iter().filter(is_wanted).find(is_present) else {
            let why = self.stores.iter().rfind(is_wanted).map(|store| {
                format!("the store `{}` needs {} {} or later", store.name, self.title, store.since)
            });
            return Err(Unsupported::Version(why.unwrap_or_default()));
        };
        let Some(mode) = store.read_mode(reads) else {
            let mut choices: Vec<&str> = store.reads.iter().map(|mode| mode.name).collect();
            choices.extend([ReadMode::STRONGEST, ReadMode::WEAKEST]);
            return Err(Unsupported::Reads(choices));
        };
        Ok((store, mode))
    }
}
