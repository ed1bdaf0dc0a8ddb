//! `[system.attach]`: the keys that describe a cluster that is already running.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::text_file;
use crate::host::expand_home;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attach {
    /// The server's systemd unit. The unit's journal is the log, unless `log` is given.
    pub unit: Option<String>,
    /// The log file on each host. With a `*`, it is the newest file that matches.
    pub log: Option<String>,
    /// The commands with which the fault `restart` stops and starts a server that has no unit.
    pub stop: Option<String>,
    pub start: Option<String>,
    pub api_port: Option<NonZeroU16>,
    pub raft_port: Option<NonZeroU16>,
    /// The limits of `[stability]` grow with the election timeout.
    #[serde(default, with = "humantime_serde")]
    pub election_timeout: Option<std::time::Duration>,
    pub token: Option<Secret>,
    pub tls: Option<TlsSection>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TlsSection {
    pub ca: Option<Secret>,
    pub cert: Option<Secret>,
    pub key: Option<Secret>,
    /// The name in the servers' certificates, if they do not hold their addresses.
    pub server_name: Option<String>,
}

/// Where on the controller a secret is. A scenario never holds the secret itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write { env = \"NAME\" } or { file = \"PATH\" }; a scenario holds no secret"
)]
pub(crate) enum Secret {
    Env { env: String },
    File { file: PathBuf },
}

impl Secret {
    pub(super) fn read(&self) -> Result<String> {
        let from_file = |file: &Path| {
            text_file::read(&expand_home(file))
                .with_context(|| format!("cannot read {}", file.display()))
        };
        match self {
            Secret::File { file } => from_file(file),
            Secret::Env { env } => std::env::var(env)
                .ok()
                .filter(|value| !value.is_empty())
                .ok_or_else(|| anyhow!("the variable {env} is not set; export it")),
        }
    }

    /// A variable such as CONSUL_CACERT holds a file's path, but one in CI often holds the text.
    pub(super) fn read_pem(&self) -> Result<String> {
        match (self, self.read()?) {
            (Secret::Env { env }, value) if !value.contains("-----BEGIN") => {
                text_file::read(Path::new(&value)).with_context(|| {
                    format!("{env} holds neither PEM nor the path of a file that can be read")
                })
            }
            (_, text) => Ok(text),
        }
    }
}

impl Attach {
    pub(super) fn secrets_mut(&mut self) -> impl Iterator<Item = &mut Secret> {
        let tls = self.tls.iter_mut().flat_map(|tls| [&mut tls.ca, &mut tls.cert, &mut tls.key]);
        tls.chain([&mut self.token]).flatten()
    }
}
