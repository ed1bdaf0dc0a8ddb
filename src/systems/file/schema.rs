//! The keys of a system's file.

use std::num::{NonZeroU16, NonZeroUsize};
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::client::ClientSection;
use super::error::Text;
use super::exchange::Exchange;
use super::one_or_many::OneOrMany;
use crate::nemesis::StopSignal;
use crate::systems::config::Config;
use crate::workload::Ability;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SystemFile {
    pub name: Text,
    pub title: Option<String>,
    /// `keelhaul list` shows the description.
    #[serde(rename = "description")]
    _description: Option<String>,
    pub driver: Option<Text>,
    /// The system that this one runs on: its name, or the path of its file.
    pub on: Option<Text>,
    /// The only number of nodes that the system can have.
    pub nodes: Option<NonZeroUsize>,
    pub api_port: NonZeroU16,
    #[serde(default)]
    peer_ports: IndexMap<String, NonZeroU16>,
    #[serde(default, with = "humantime_serde")]
    pub election_timeout: Option<Duration>,
    pub election_timeout_from: Option<TimeoutSetting>,
    pub heartbeat_from: Option<TimeoutSetting>,
    /// The key of the server's configuration that turns pre-vote on when it is true.
    pub pre_vote_from: Option<String>,
    #[serde(default, with = "humantime_serde")]
    pub ready_within: Option<Duration>,
    #[serde(default)]
    pub stop_signal: StopSignal,
    /// Released files may name a path outside the server's data here, so that is not refused.
    #[serde(default)]
    pub write_ahead_log: OneOrMany<String>,
    /// Patterns for other files within the server's data, by the names that `corrupt` uses.
    #[serde(default)]
    pub data_files: IndexMap<String, Spanned<OneOrMany<String>>>,
    user: Option<Text>,
    pub token_header: Option<Text>,
    pub writes: Option<String>,
    #[serde(default)]
    pub reserved: Vec<String>,
    /// Files that the server logs to, beside its standard output and error.
    #[serde(default)]
    pub logs: Vec<String>,
    #[serde(default)]
    pub secrets: Vec<Text>,
    #[serde(default)]
    pub config: Config,
    /// The one of `files` that the configuration is merged into.
    pub config_file: Option<Text>,
    #[serde(default)]
    pub upload: IndexMap<String, Text>,
    pub release: Option<Spanned<ReleaseSection>>,
    #[serde(default)]
    pub files: IndexMap<String, Text>,
    pub commands: Commands,
    /// The processes that each node has beside its server.
    #[serde(default)]
    pub processes: IndexMap<String, ProcessSection>,
    pub ready: Option<Spanned<Exchange>>,
    pub role: Option<Spanned<Exchange>>,
    pub membership: Option<Spanned<MembershipSection>>,
    pub transfer: Option<Spanned<TransferSection>>,
    #[serde(default)]
    pub stores: Vec<StoreSection>,
    #[serde(default = "ClientSection::absent")]
    pub client: Spanned<ClientSection>,
    // `LogFormat::parse` reads these keys from the same text.
    #[serde(rename = "log")]
    _log: Option<IgnoredAny>,
    #[serde(rename = "log_rules")]
    _log_rules: Option<IgnoredAny>,
    #[serde(rename = "log_marks")]
    _log_marks: Option<IgnoredAny>,
    #[serde(rename = "log_time")]
    _log_time: Option<IgnoredAny>,
    #[serde(rename = "remedy")]
    _remedy: Option<IgnoredAny>,
    #[serde(rename = "known_bug")]
    _known_bug: Option<IgnoredAny>,
}

/// The key of the server's configuration that sets its election timeout or its heartbeat.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TimeoutSetting {
    pub key: String,
    /// What the number 1 stands for under that key.
    #[serde(with = "humantime_serde")]
    pub unit: Duration,
    /// The largest number that the server takes under that key.
    pub most: Option<u32>,
}

/// Where the makers publish each version's builds.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReleaseSection {
    pub url: Text,
    pub folder: Text,
    pub archive: Text,
    pub checksums: Text,
    /// The program's name within the archive, if that is not the first upload's name.
    pub program: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Commands {
    /// Shell that comes before every command of the file. It is not a template.
    #[serde(default)]
    pub preamble: String,
    pub prepare: Option<Text>,
    pub start: Text,
    pub initialise: Option<Text>,
    pub after_start: Option<Text>,
    /// Prints the version of a server that is running.
    pub version: Option<Text>,
    /// Prints the version of a program that has not been started.
    pub program_version: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProcessSection {
    pub start: Text,
    pub after_start: Option<Text>,
    /// Files that the process logs to, beside its standard output and error.
    #[serde(default)]
    pub logs: Vec<String>,
}

/// Without commands, the driver changes the membership.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MembershipSection {
    pub is_member: Option<Text>,
    pub remove: Option<Text>,
    pub add: Option<Text>,
    pub rejoins_with_data: Option<bool>,
}

/// Without a command, the driver transfers the lead.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TransferSection {
    pub since: Option<Text>,
    pub command: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoreSection {
    pub name: Text,
    pub since: Option<Text>,
    pub abilities: Option<Spanned<Vec<Ability>>>,
    pub reads: Spanned<Vec<ReadModeSection>>,
    pub fork_bug: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadModeSection {
    pub name: Text,
    pub caveat: Option<String>,
    /// The caveat holds only while the cluster is disturbed.
    #[serde(default)]
    pub fresh_when_healthy: bool,
}

impl SystemFile {
    /// The user that the file's commands run as, unless that is root.
    pub fn user(&self) -> Option<&Text> {
        self.user.as_ref().filter(|user| user.get_ref() != "root")
    }

    /// The name and number of each port between nodes. By default the nodes use the API's port.
    pub fn ports_between_nodes(&self) -> Vec<(&str, u16)> {
        if self.peer_ports.is_empty() {
            return vec![("api", self.api_port.get())];
        }
        self.peer_ports.iter().map(|(name, port)| (name.as_str(), port.get())).collect()
    }

    /// The name of the system that this one runs on. A path such as `../store.toml` names `store`.
    pub fn base_name(&self) -> Option<&str> {
        let on = self.on.as_ref()?.get_ref();
        let file_name = on.rsplit('/').next()?;
        Some(file_name.strip_suffix(".toml").unwrap_or(file_name))
    }
}

impl MembershipSection {
    /// The commands that the section gives.
    pub fn all(&self) -> impl Iterator<Item = &Text> {
        [&self.is_member, &self.remove, &self.add].into_iter().flatten()
    }
}
